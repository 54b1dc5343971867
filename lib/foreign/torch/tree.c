#include "foreign/torch/tree.h"

#include "base/error.h"
#include "catalog/lookup.h"
#include "catalog/subject.h"
#include "foreign/container/flat.h"
#include "foreign/torch/hidden.h"
#include "foreign/torch/outline.h"
#include "foreign/torch/tensor.h"
#include "foreign/torch/values.h"
#include "rules/selection.h"

#include <stdlib.h>
#include <string.h>

/* About what a value adds to the catalog, and each byte of its key. */
enum { COST_OF_VALUE = 256, COST_OF_KEY_BYTE = 2 };

/* A container whose items are being added. */
struct frame {
    struct hc_outlined outlined; /* without a container if it gets no outline, as the parts of a module */
    size_t position;
    size_t first_item;        /* in the walk's `items` */
    size_t n_entries;         /* with the hidden tensors, before its latest item */
    size_t key_length, depth; /* of the container's own key; a depth of 0 has none */
    bool is_shared;           /* it, or a container that holds it */
    bool is_in_module;
    bool is_script_state; /* the attributes of a TorchScript object */
    bool is_in_layer;     /* one of torch.nn's in TorchScript, whose plain values are its configuration */
};

struct walk {
    struct hc_torch_tree *tree;
    struct hc_torch_archive *archive;
    struct hc_text key;
    struct frame here; /* what a container at `key` starts from */
    HC_VECTOR(struct frame) frames;
    HC_VECTOR(struct hc_outlined_item) items; /* of the frames, as far as each has come */
    struct hc_outlined_item item;             /* what has become of the value at `key` */
    struct hc_map places;                     /* the keys of the items that are no tensors */
    struct hc_map shared;                     /* a container's address -> its number */
    struct hc_text outline;
    h5ckpt_error **err;
};

static struct frame *top_frame(const struct walk *walk)
{
    return walk->frames.count ? &walk->frames.items[walk->frames.count - 1] : NULL;
}

static const char *key_here(const struct walk *walk)
{
    return walk->here.depth ? hc_text_string(&walk->key) : HC_LONE_KEY;
}

static h5ckpt_status add_unreadable(struct walk *walk, const char *what, const char *name)
{
    h5ckpt_error *cause = NULL;
    hc_error_set(&cause, 0, "it is %s%.200s", what, name);
    return hc_torch_add_problem(walk->tree, key_here(walk), H5CKPT_ERR_UNSUPPORTED, cause, &walk->item.entry,
                                walk->err);
}

/* For an object whose contents are listed. The object's own key would be a prefix of its contents' keys, so a
 * filter could not remove the object alone. */
static h5ckpt_status add_placeholder(struct walk *walk, const char *name, const char *what, const char *maker)
{
    struct frame here = walk->here;
    hc_text_printf(&walk->key, "%s%s", walk->here.depth++ ? "." : "", name);
    h5ckpt_status status = walk->key.failed ? hc_nomem(walk->err) : add_unreadable(walk, what, maker);
    walk->here = here;
    walk->item.entry = NULL;
    return status;
}

static h5ckpt_status add_tensor(struct walk *walk, const struct hc_py *value)
{
    h5ckpt_status status =
        hc_torch_add_tensor(walk->tree, walk->archive, key_here(walk), value, &walk->item, walk->err);
    if (status || !walk->item.is_torch)
        return status;
    const h5ckpt_entry *entry = walk->item.entry;
    const struct frame *frame = top_frame(walk);
    bool is_outlined =
        frame ? frame->outlined.container != NULL : !walk->here.depth || walk->tree->is_state_dict;
    if (!is_outlined)
        status = hc_torch_mark_arrays(entry->node, walk->err);
    size_t first = walk->tree->file->left_out.count;
    if (!status)
        status = hc_torch_note_hidden(walk->tree, value, key_here(walk), walk->err);
    hc_file_assign_left_out(walk->tree->file, first, entry->node, entry);
    return status;
}

/* `container` is NULL if the items are to get no outline. */
static h5ckpt_status enter(struct walk *walk, struct hc_py *container, struct hc_contents contents)
{
    if (walk->here.depth > H5CKPT_MAX_DEPTH)
        return hc_fail(walk->err, H5CKPT_ERR_LIMIT, "containers are nested more than %d deep, at %.80s",
                       H5CKPT_MAX_DEPTH, key_here(walk));
    struct frame frame = walk->here;
    frame.outlined.container = container;
    frame.outlined.contents = contents;
    frame.is_shared |= container && container->is_recalled;
    for (size_t i = 0; contents.is_mapping && !frame.outlined.has_dotted_keys && i < contents.count; i++) {
        const struct hc_py *key = hc_contents_at(&contents, i).key;
        bool has_text = hc_py_string(key) || hc_py_is(key, HC_PY_GLOBAL);
        frame.outlined.has_dotted_keys =
            has_text && (key->length > H5CKPT_MAX_NAME_BYTES || memchr(key->text, '.', key->length));
    }
    h5ckpt_status status = hc_torch_spend(walk->tree, contents.count, walk->err);
    return status || HC_APPEND(&walk->frames, frame) ? status : hc_nomem(walk->err);
}

/* Does nothing for NULL, or for what is no container. */
static h5ckpt_status enter_attributes(struct walk *walk, struct hc_py *attributes)
{
    struct hc_contents contents;
    return hc_contents_of(attributes, &contents) ? enter(walk, NULL, contents) : H5CKPT_OK;
}

/* A module's tensors get the names that its state_dict() would give them. The last entered comes first. */
static h5ckpt_status enter_module(struct walk *walk, const struct hc_py *module)
{
    static const char *const parts[] = {"_modules", "_buffers", "_parameters"};
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && i < HC_COUNT(parts); i++)
        status = enter_attributes(walk, hc_py_attribute(module, parts[i]));
    return status;
}

static bool begins_with(const char *text, const char *start)
{
    return !strncmp(text, start, strlen(start));
}

bool hc_torch_is_scripted(const struct hc_py *value)
{
    return begins_with(hc_py_maker(value), "__torch__.");
}

static h5ckpt_status add_object(struct walk *walk, struct hc_py *object)
{
    const char *maker = hc_py_maker(object);
    /* The legacy format has a module's class stored with its source code. */
    if (hc_py_is(object->callable, HC_PY_PERSISTENT))
        maker = hc_py_name(hc_py_argument(object->callable, 1));
    h5ckpt_status status = object->has_pairs ? enter(walk, object, hc_pairs_of(object)) : H5CKPT_OK;
    if (status)
        return status;
    if (hc_torch_is_scripted(object)) {
        walk->here.is_script_state = true;
        walk->here.is_in_layer = begins_with(maker, "__torch__.torch.nn.modules.");
        if (!object->state || hc_py_is(object->state, HC_PY_DICT) || hc_py_is_sequence(object->state))
            return enter_attributes(walk, object->state);
    }
    if (!hc_py_attribute(object, "_modules")) {
        maker = *maker ? maker : "the result of a call";
        return object->has_pairs
                   ? add_placeholder(walk, "<object>",
                                     "a Python object, of which only the items can be read: ", maker)
                   : add_unreadable(walk, "a Python object: ", maker);
    }
    if (!walk->here.is_in_module)
        status = add_placeholder(walk, "<module>",
                                 "a module, of which only the parameters and buffers can be read: ", maker);
    walk->here.is_in_module = true;
    return status ? status : enter_module(walk, object);
}

static bool is_being_added(const struct hc_py *value)
{
    const struct hc_py *state = hc_py_is(value, HC_PY_OBJECT) ? value->state : NULL;
    const struct hc_py *children = hc_py_attribute(value, "_modules");
    return value->is_open || (state && state->is_open) || (children && children->is_open);
}

static h5ckpt_status add_value(struct walk *walk, struct hc_py *value)
{
    /* TorchScript wraps a list or dict in a call that gives it a type. */
    if (begins_with(hc_py_maker(value), "torch.jit._pickle.") && hc_py_argument(value, 0))
        value = hc_py_argument(value, 0);
    struct hc_python_tensor tensor;
    struct hc_contents contents;
    h5ckpt_status status =
        walk->key.failed
            ? hc_nomem(walk->err)
            : hc_torch_spend(walk->tree, COST_OF_VALUE + COST_OF_KEY_BYTE * walk->key.length, walk->err);
    if (status || value->kind == HC_PY_NONE)
        return status;
    if (hc_torch_is_tensor(value))
        return add_tensor(walk, value);
    if (is_being_added(value))
        return add_unreadable(walk, "a container that holds itself", "");
    if (hc_python_tensor_of(value, &tensor))
        return walk->here.is_in_layer ? hc_torch_spend(walk->tree, tensor.cost, walk->err)
                                      : hc_torch_add_python(walk->tree, walk->archive, key_here(walk), value,
                                                            &tensor, &walk->item, walk->err);
    if (hc_contents_of(value, &contents))
        return enter(walk, walk->here.is_in_layer ? NULL : value, contents);
    if (value->kind == HC_PY_OBJECT)
        return add_object(walk, value);
    return add_unreadable(walk,
                          value->kind == HC_PY_GLOBAL ? "a Python name: " : "a storage without a tensor",
                          hc_py_name(value));
}

static void move_to_item(struct walk *walk, const struct frame *frame, const struct hc_py *key)
{
    walk->key.length = frame->key_length;
    hc_text_add(&walk->key, ".", frame->depth ? 1 : 0);
    hc_add_item_name(&walk->key, key, frame->position - 1, walk->item.is_unnamed);
}

static bool is_taken(const struct walk *walk)
{
    char *name = walk->key.data;
    const h5ckpt_node *node = hc_catalog_root(&walk->tree->file->catalog);
    for (char *dot; node && (dot = strchr(name, '.')); name = dot + 1) {
        *dot = '\0';
        node = hc_find_child(node, name, (size_t)node->children.count - 1);
        *dot = '.';
    }
    return (node && hc_find_entry(node, name, SIZE_MAX)) ||
           hc_map_find(&walk->places, walk->key.data, walk->key.length, NULL);
}

/* A key that has no plain spelling, or whose place an earlier item has, goes by its position. */
static void name_item(struct walk *walk, const struct frame *frame, const struct hc_py *key)
{
    walk->item = (struct hc_outlined_item){.is_unnamed = !hc_is_spelled(key)};
    move_to_item(walk, frame, key);
    if (!key || walk->item.is_unnamed || walk->key.failed || !frame->outlined.container || !is_taken(walk))
        return;
    walk->item.is_unnamed = true;
    move_to_item(walk, frame, key);
}

/* Notes the place of an item that is no tensor, which the catalog does not show. */
static bool take_place(struct walk *walk)
{
    return hc_map_find(&walk->places, walk->key.data, walk->key.length, NULL) ||
           hc_map_add(&walk->places, walk->key.data, walk->key.length, 0);
}

static h5ckpt_status put_outline(struct walk *walk, h5ckpt_node *node, struct hc_outlined outlined)
{
    struct hc_torch_tree *tree = walk->tree;
    uint64_t before = hc_budget_for(tree->file, tree->pickled_bytes) + 1 - tree->spent, allowance = before;
    outlined.node = node;
    hc_write_outline(&walk->outline, &outlined, &allowance);
    h5ckpt_status status = walk->outline.failed
                               ? hc_nomem(walk->err)
                               : hc_torch_spend(tree, before - allowance + walk->outline.length, walk->err);
    return status || !walk->outline.length ? status
                                           : hc_put_metadata(node, HC_OUTLINE, walk->outline.data, walk->err);
}

static bool number_shared(struct walk *walk, struct hc_outlined *outlined)
{
    uintptr_t address = (uintptr_t)outlined->container;
    if (hc_map_find(&walk->shared, &address, sizeof address, &outlined->shared))
        return true;
    outlined->shared = ++walk->tree->n_shared;
    return hc_map_add(&walk->shared, &address, sizeof address, outlined->shared);
}

/* A container without tensors has no node, and lies in the outline of the one that holds it. A hidden tensor
 * counts, so that a filter can accept its loss. */
static h5ckpt_status outline_container(struct walk *walk, struct frame *frame)
{
    struct hc_torch_tree *tree = walk->tree;
    struct hc_outlined *outlined = &frame->outlined;
    outlined->items = outlined->contents.count ? walk->items.items + frame->first_item : NULL;
    walk->key.length = frame->key_length;
    hc_text_add(&walk->key, "", 0);
    size_t first = tree->file->left_out.count;
    h5ckpt_status status = hc_torch_note_hidden(
        tree, outlined->container, frame->depth ? hc_text_string(&walk->key) : "the root", walk->err);
    bool has_node = !frame->depth || tree->file->left_out.count > first;
    for (size_t i = 0; !has_node && i < outlined->contents.count; i++)
        has_node = outlined->items[i].entry || outlined->items[i].has_node;
    if (status || !has_node)
        return status;
    hc_text_add(&walk->key, ".", frame->depth ? 1 : 0);
    if (walk->key.failed || (frame->is_shared && !number_shared(walk, outlined)))
        return hc_nomem(walk->err);
    h5ckpt_node *node;
    status = hc_flat_descend(&tree->file->catalog, &(char *){walk->key.data}, '.', &node, walk->err);
    hc_file_assign_left_out(tree->file, first, node, NULL);
    return status ? status : put_outline(walk, node, *outlined);
}

static h5ckpt_status leave(struct walk *walk, struct frame *frame)
{
    h5ckpt_status status = frame->outlined.container ? outline_container(walk, frame) : H5CKPT_OK;
    walk->items.count = frame->first_item;
    walk->frames.count--;
    return status;
}

/* Every module has the flag, and a recurrent one lists its parameters a second time. */
static bool is_bookkeeping(const char *attribute, const struct hc_py *value)
{
    return attribute && (hc_py_is(value, HC_PY_BOOL) ? !strcmp(attribute, "training")
                                                     : !strcmp(attribute, "_flat_weights"));
}

static h5ckpt_status add_next(struct walk *walk)
{
    struct frame *frame = top_frame(walk);
    const struct hc_outlined *outlined = &frame->outlined;
    size_t n_entries = walk->tree->file->catalog.n_added_entries + walk->tree->file->left_out.count;
    bool has_outline = outlined->container;
    if (!frame->position) {
        frame->first_item = walk->items.count;
    } else if (has_outline) {
        struct hc_outlined_item *latest = &walk->items.items[walk->items.count - 1];
        latest->has_node = !latest->entry && n_entries > frame->n_entries;
    }
    frame->n_entries = n_entries;
    outlined->contents.holder->is_open = frame->position < outlined->contents.count;
    if (!outlined->contents.holder->is_open)
        return leave(walk, frame);
    struct hc_py_item item = hc_contents_at(&outlined->contents, frame->position++);
    if (frame->is_script_state && is_bookkeeping(hc_py_string(item.key), item.value))
        return hc_torch_spend(walk->tree, COST_OF_VALUE, walk->err);
    name_item(walk, frame, item.key);
    walk->here =
        (struct frame){.outlined.may_hold_others = outlined->may_hold_others || outlined->has_dotted_keys,
                       .key_length = walk->key.length,
                       .depth = frame->depth + 1,
                       .is_shared = frame->is_shared,
                       .is_in_module = frame->is_in_module,
                       .is_in_layer = frame->is_in_layer};
    uint64_t key_cost = hc_py_is(item.key, HC_PY_STR) && walk->item.is_unnamed ? item.key->length : 0;
    h5ckpt_status status = hc_torch_spend(walk->tree, key_cost, walk->err);
    if (!status)
        status = add_value(walk, item.value);
    if (status || !has_outline)
        return status;
    walk->key.length = walk->here.key_length;
    return HC_APPEND(&walk->items, walk->item) && (walk->item.entry || take_place(walk))
               ? H5CKPT_OK
               : hc_nomem(walk->err);
}

static h5ckpt_status outline_lone_value(struct walk *walk, struct hc_py *value)
{
    struct hc_py key = {HC_PY_STR, .text = HC_LONE_KEY, .length = strlen(HC_LONE_KEY)};
    struct hc_py holder = {HC_PY_DICT, true, .items = (struct hc_py *[]){&key, value}, .count = 2};
    return put_outline(walk, hc_catalog_root(&walk->tree->file->catalog),
                       (struct hc_outlined){.contents = hc_pairs_of(&holder), .items = &walk->item});
}

h5ckpt_status hc_torch_add(struct hc_torch_tree *tree, struct hc_torch_archive *archive, const char *key,
                           struct hc_py *value, h5ckpt_error **err)
{
    struct walk walk = {tree, archive, .err = err};
    tree->pickled_bytes += archive->pickled_bytes;
    archive->pickled_bytes = 0;
    hc_text_printf(&walk.key, "%s", key ? key : "");
    walk.here = (struct frame){.key_length = walk.key.length, .depth = key != NULL};
    h5ckpt_status status = add_value(&walk, value);
    if (!status && !key && (walk.item.entry || value->kind == HC_PY_NONE))
        status = outline_lone_value(&walk, value);
    while (!status && walk.frames.count)
        status = add_next(&walk);
    free(walk.frames.items);
    free(walk.items.items);
    hc_map_free(&walk.places);
    hc_map_free(&walk.shared);
    hc_text_free(&walk.outline);
    hc_text_free(&walk.key);
    return status;
}

/* transformers refuses safetensors that lack this item. */
h5ckpt_status hc_torch_finish(struct hc_torch_tree *tree, h5ckpt_error **err)
{
    struct hc_catalog *catalog = &tree->file->catalog;
    h5ckpt_status status = hc_node_add_metadata(hc_catalog_root(catalog), "format", "pt", err);
    if (!status && tree->is_state_dict)
        status = hc_put_metadata(hc_catalog_root(catalog), HC_OUTLINE, HC_OUTLINE_OF_STATE_DICT, err);
    return status ? status : hc_catalog_finish(catalog, HC_BREADTH_FIRST_IDS, err);
}
