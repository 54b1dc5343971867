#include "format/torch/tree.h"

#include "base/error.h"
#include "format/flat.h"
#include "format/torch/tensor.h"
#include "format/torch/values.h"

#include <stdlib.h>
#include <string.h>

/* About what a value adds to the catalog, and each byte of its key. */
enum { COST_OF_VALUE = 256, COST_OF_KEY_BYTE = 2, COST_OF_SEGMENT = 128 };

/* A container whose items are being added. */
struct frame {
    struct hc_py *container;
    size_t position;
    size_t key_length, depth; /* of the container's own key; a depth of 0 has none */
    bool lists_pairs;         /* a list of [key, value], as Python 2 gives an OrderedDict */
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
    h5ckpt_error **err;
};

/* Values that are shared can have more paths to them than any file could list. */
static h5ckpt_status spend(struct hc_torch_tree *tree, uint64_t cost, h5ckpt_error **err)
{
    uint64_t limit = hc_budget_for(tree->file, tree->pickled_bytes);
    tree->spent += cost;
    return tree->spent <= limit ? H5CKPT_OK
                                : hc_fail(err, H5CKPT_ERR_LIMIT,
                                          "listing its values takes more than %" PRIu64
                                          " bytes, the limit for this file (max_bytes raises it)",
                                          limit);
}

/* Two values can come to one key, as those under 0 and "0" do. *entry is then NULL, and neither can be read.
 */
static h5ckpt_status add_entry(struct hc_torch_tree *tree, const char *key, h5ckpt_dtype dtype, size_t rank,
                               const uint64_t *shape, h5ckpt_entry **entry, h5ckpt_error **err)
{
    struct hc_catalog *catalog = &tree->file->catalog;
    size_t n_entries = catalog->n_added_entries, n_nodes = catalog->nodes.count;
    h5ckpt_error *error = NULL;
    *entry = NULL;
    h5ckpt_status status = hc_flat_add(catalog, key, '.', dtype, rank, shape, entry, &error);
    if (!status || !*entry || catalog->n_added_entries != n_entries) {
        hc_error_move(err, error);
        return status ? status : spend(tree, (catalog->nodes.count - n_nodes) * COST_OF_SEGMENT, err);
    }
    h5ckpt_error_free(error);
    h5ckpt_entry *first = *entry;
    *entry = NULL;
    first->same_as = NULL;
    return hc_entry_set_problem(first, H5CKPT_ERR_DUPLICATE, err,
                                "two values have this key, once it is joined by dots");
}

h5ckpt_status hc_torch_add_problem(struct hc_torch_tree *tree, const char *key, h5ckpt_status fault,
                                   h5ckpt_error *cause, h5ckpt_error **err)
{
    if (fault == H5CKPT_ERR_NOMEM || fault == H5CKPT_ERR_IO) {
        hc_error_move(err, cause);
        return fault;
    }
    h5ckpt_entry *entry;
    h5ckpt_status status = add_entry(tree, key, H5CKPT_DTYPE_NONE, 0, NULL, &entry, err);
    if (!status && entry)
        status = hc_entry_set_problem(entry, fault, err, "%s", h5ckpt_error_message(cause));
    h5ckpt_error_free(cause);
    return status;
}

static const char *key_here(const struct walk *walk)
{
    return walk->here.depth ? hc_text_string(&walk->key) : HC_LONE_KEY;
}

static h5ckpt_status add_unreadable(struct walk *walk, const char *what, const char *name)
{
    h5ckpt_error *cause = NULL;
    hc_error_set(&cause, 0, "it is %s%.200s", what, name);
    return hc_torch_add_problem(walk->tree, key_here(walk), H5CKPT_ERR_UNSUPPORTED, cause, walk->err);
}

/* For an object whose contents are listed. Its own key would shadow theirs, and a filter could not remove the
 * one without the others. */
static h5ckpt_status add_placeholder(struct walk *walk, const char *name, const char *what, const char *maker)
{
    struct frame here = walk->here;
    hc_text_printf(&walk->key, "%s%s", walk->here.depth++ ? "." : "", name);
    h5ckpt_status status = walk->key.failed ? hc_nomem(walk->err) : add_unreadable(walk, what, maker);
    walk->here = here;
    return status;
}

/* Tensors are tied if they are the same view of the same storage. */
static h5ckpt_status place_or_tie(struct hc_torch_archive *archive, h5ckpt_entry *entry,
                                  const struct hc_stored_array *array, h5ckpt_error **err)
{
    enum { FIXED = 6 };
    uint64_t view[FIXED + 2 * H5CKPT_MAX_RANK] = {
        (uintptr_t)array->member, array->offset,           array->dtype, array->rank,
        array->negates_real,      array->negates_imaginary};
    size_t count = FIXED, address;
    for (size_t axis = 0; axis < array->rank; axis++) {
        view[count++] = array->shape[axis];
        view[count++] = array->strides ? array->strides[axis] + 1 : 0;
    }
    if (!entry->size)
        return hc_array_place(entry, array, err);
    if (hc_map_find(&archive->views, view, count * sizeof *view, &address)) {
        entry->same_as = archive->viewers.items[address];
        return H5CKPT_OK;
    }
    return hc_map_add(&archive->views, view, count * sizeof *view, archive->viewers.count) &&
                   HC_APPEND(&archive->viewers, entry)
               ? hc_array_place(entry, array, err)
               : hc_nomem(err);
}

static h5ckpt_status add_tensor(struct walk *walk, const struct hc_py *value)
{
    struct hc_stored_array array;
    h5ckpt_error *cause = NULL;
    h5ckpt_status status = hc_torch_array_of(walk->archive, value, &array, &cause);
    if (status)
        return hc_torch_add_problem(walk->tree, key_here(walk), status, cause, walk->err);
    h5ckpt_entry *entry;
    status = add_entry(walk->tree, key_here(walk), array.dtype, array.rank, array.shape, &entry, walk->err);
    return status || !entry ? status : place_or_tie(walk->archive, entry, &array, walk->err);
}

static h5ckpt_status add_python_tensor(struct walk *walk, struct hc_python_tensor *tensor)
{
    h5ckpt_entry *entry = NULL;
    h5ckpt_status status = spend(walk->tree, tensor->cost, walk->err);
    if (!status)
        status = add_entry(walk->tree, key_here(walk), tensor->dtype, tensor->array.rank, tensor->array.shape,
                           &entry, walk->err);
    if (!status && entry && (status = hc_python_tensor_place(walk->tree->file, entry, tensor, walk->err)))
        hc_error_prefix(walk->err, "%s", key_here(walk));
    return status;
}

/* Does nothing for NULL, or for what holds no items. */
static h5ckpt_status enter(struct walk *walk, struct hc_py *container, bool lists_pairs)
{
    if (!container || (!container->has_pairs && hc_py_collection(container) != container))
        return H5CKPT_OK;
    if (walk->here.depth > H5CKPT_MAX_DEPTH)
        return hc_fail(walk->err, H5CKPT_ERR_LIMIT, "containers are nested more than %d deep, at %.80s",
                       H5CKPT_MAX_DEPTH, key_here(walk));
    struct frame frame = walk->here;
    frame.container = container;
    frame.lists_pairs = lists_pairs && !container->has_pairs;
    return HC_APPEND(&walk->frames, frame) ? H5CKPT_OK : hc_nomem(walk->err);
}

/* A module's tensors get the names that its state_dict() would give them. The last entered comes first. */
static h5ckpt_status enter_module(struct walk *walk, const struct hc_py *module)
{
    static const char *const parts[] = {"_modules", "_buffers", "_parameters"};
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && i < HC_COUNT(parts); i++)
        status = enter(walk, hc_py_attribute(module, parts[i]), false);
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
    if (!strcmp(maker, "argparse.Namespace") || !strcmp(maker, "optparse.Values"))
        return enter(walk, object->state, false);
    h5ckpt_status status = enter(walk, object, false);
    if (!status && (!strcmp(maker, "collections.OrderedDict") || !strcmp(maker, "collections.Counter")))
        return enter(walk, hc_py_argument(object, 0), true);
    if (status || !strcmp(maker, "collections.defaultdict"))
        return status;
    if (hc_torch_is_scripted(object)) {
        walk->here.is_script_state = true;
        walk->here.is_in_layer = begins_with(maker, "__torch__.torch.nn.modules.");
        if (!object->state || hc_py_is(object->state, HC_PY_DICT) || hc_py_is_sequence(object->state))
            return enter(walk, object->state, false);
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
    h5ckpt_status status =
        walk->key.failed ? hc_nomem(walk->err)
                         : spend(walk->tree, COST_OF_VALUE + COST_OF_KEY_BYTE * walk->key.length, walk->err);
    if (status || value->kind == HC_PY_NONE)
        return status;
    if (hc_torch_is_tensor(value))
        return add_tensor(walk, value);
    if (is_being_added(value))
        return add_unreadable(walk, "a container that holds itself", "");
    if (hc_python_tensor_of(value, &tensor))
        return walk->here.is_in_layer ? spend(walk->tree, tensor.cost, walk->err)
                                      : add_python_tensor(walk, &tensor);
    if (value->kind == HC_PY_DICT || hc_py_collection(value))
        return enter(walk, value->kind == HC_PY_DICT ? value : hc_py_collection(value), false);
    if (value->kind == HC_PY_OBJECT)
        return add_object(walk, value);
    return add_unreadable(walk,
                          value->kind == HC_PY_BIG_INT  ? "an int beyond 512 bits"
                          : value->kind == HC_PY_GLOBAL ? "a Python name: "
                                                        : "a storage without a tensor",
                          hc_py_name(value));
}

/* A key that has no plain spelling goes by its position. */
static void add_key(struct hc_text *text, const struct hc_py *key, size_t position)
{
    if (!key)
        hc_text_printf(text, "%zu", position);
    else if (hc_py_string(key) || hc_py_is(key, HC_PY_GLOBAL) || (hc_py_is(key, HC_PY_BIG_INT) && key->text))
        hc_text_add(text, key->text, key->length);
    else if (hc_py_is(key, HC_PY_INT))
        hc_text_printf(text, "%" PRId64, key->integer);
    else if (hc_py_is(key, HC_PY_UINT))
        hc_text_printf(text, "%" PRIu64, (uint64_t)key->integer);
    else if (hc_py_is(key, HC_PY_BOOL))
        hc_text_printf(text, "%s", key->integer ? "True" : "False");
    else if (hc_py_is(key, HC_PY_NONE))
        hc_text_printf(text, "None");
    else
        hc_text_printf(text, "<key %zu>", position);
}

/* Every module has the flag, and a recurrent one lists its parameters a second time. */
static bool is_bookkeeping(const char *attribute, const struct hc_py *value)
{
    return attribute && (hc_py_is(value, HC_PY_BOOL) ? !strcmp(attribute, "training")
                                                     : !strcmp(attribute, "_flat_weights"));
}

static h5ckpt_status add_next(struct walk *walk)
{
    struct frame *frame = &walk->frames.items[walk->frames.count - 1];
    struct hc_py *container = frame->container;
    size_t position = frame->position++, at = position << container->has_pairs;
    container->is_open = at < container->count;
    if (!container->is_open) {
        walk->frames.count--;
        return H5CKPT_OK;
    }
    struct hc_py *key = container->has_pairs ? container->items[at] : NULL;
    struct hc_py *value = container->items[at + container->has_pairs];
    if (frame->lists_pairs && hc_py_at(value, 1)) {
        key = hc_py_at(value, 0);
        value = hc_py_at(value, 1);
    }
    if (frame->is_script_state && is_bookkeeping(hc_py_string(key), value))
        return spend(walk->tree, COST_OF_VALUE, walk->err);
    walk->key.length = frame->key_length;
    hc_text_add(&walk->key, ".", frame->depth ? 1 : 0);
    add_key(&walk->key, key, position);
    walk->here = (struct frame){.key_length = walk->key.length,
                                .depth = frame->depth + 1,
                                .is_in_module = frame->is_in_module,
                                .is_in_layer = frame->is_in_layer};
    return add_value(walk, value);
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
    while (!status && walk.frames.count)
        status = add_next(&walk);
    free(walk.frames.items);
    hc_text_free(&walk.key);
    return status;
}

/* transformers refuses safetensors that lack this item. */
h5ckpt_status hc_torch_finish(struct hc_torch_tree *tree, h5ckpt_error **err)
{
    struct hc_catalog *catalog = &tree->file->catalog;
    h5ckpt_status status = hc_node_add_metadata(hc_catalog_root(catalog), "format", "pt", err);
    return status ? status : hc_catalog_finish(catalog, HC_BREADTH_FIRST_IDS, err);
}
