#include "foreign/tensorflow/objects.h"

#include "base/error.h"
#include "base/path.h"
#include "catalog/lookup.h"
#include "catalog/variable.h"
#include "foreign/tensorflow/table.h"
#include "foreign/tensorflow/values.h"

#include <stdlib.h>
#include <string.h>

/* A node's right to the keys that begin with a prefix: the graph does not record the suffixes that a legacy
 * saveable or a registered saver chooses. Such a tensor is named `name` and its suffix. */
struct claim {
    h5ckpt_bytes prefix;
    h5ckpt_node *node;
    const char *name;
    const struct claim *shorter; /* a claim whose prefix begins this one's */
};

struct builder {
    struct hc_tf_bundle *bundle;
    HC_VECTOR(struct claim) claims;
};

static h5ckpt_status add_children(struct hc_tf_bundle *bundle, h5ckpt_node *node,
                                  const Hc__Tf__Object *object, h5ckpt_error **err)
{
    const struct hc_catalog *catalog = node->catalog;
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && i < object->n_children; i++) {
        uint32_t id = object->children[i]->id;
        const char *name = hc_tf_text(bundle, hc_tf_bytes(object->children[i]->name));
        if (!name)
            return hc_nomem(err);
        if (id >= catalog->nodes.count)
            return hc_fail(err, H5CKPT_ERR_FORMAT,
                           "child '%.200s' of node %" PRIu32 " is node %" PRIu32 ", but there are %zu", name,
                           node->id, id, catalog->nodes.count);
        if (hc_find_child(node, name, SIZE_MAX) == catalog->nodes.items[id])
            continue;
        name = hc_tf_free_name(bundle, &node->children, name);
        status = name ? hc_node_link(node, name, catalog->nodes.items[id], err) : hc_nomem(err);
    }
    return status;
}

/* A legacy saveable's name is raw, and any other name is escaped. So a name that is not valid as escaped text
 * is left as it is. */
static char *unescape_attribute(char *name)
{
    for (const char *at = name; at && (at = strpbrk(at, "./")); at += 2) {
        if (*at == '/' || (at[1] != '.' && at[1] != 'S'))
            return name;
    }
    struct hc_name raw;
    if (name && hc_unescape((struct hc_segment){name, strlen(name)}, &raw))
        memcpy(name, raw.text, strlen(raw.text) + 1);
    return name;
}

static h5ckpt_status add_exact(struct hc_tf_bundle *bundle, h5ckpt_node *node, const char *name,
                               h5ckpt_bytes key, h5ckpt_error **err)
{
    struct hc_tf_record *record = hc_tf_find(bundle, key);
    if (!record || !hc_tf_is_tensor(record) || (record->used && !record->entry))
        return H5CKPT_OK;
    return hc_tf_add_tensor(bundle, record, node, name, err);
}

static h5ckpt_status add_claim(struct builder *builder, h5ckpt_node *node, const char *name,
                               h5ckpt_bytes prefix, h5ckpt_error **err)
{
    if (!name)
        return hc_nomem(err);
    /* A real key ends in the name. A longer name, copied for each tensor, could outgrow the file. */
    if (!prefix.size || strlen(name) > prefix.size)
        return H5CKPT_OK;
    return HC_APPEND(&builder->claims, (struct claim){prefix, node, name}) ? H5CKPT_OK : hc_nomem(err);
}

/* A registered saver is handed each object's path, and mostly builds its keys on that. */
static h5ckpt_status add_saver(struct builder *builder, h5ckpt_node *node, h5ckpt_bytes path,
                               h5ckpt_error **err)
{
    static const char *const endings[] = {"/", "/" HC_ATTRIBUTES "/"};
    h5ckpt_status status = add_exact(builder->bundle, node, HC_VARIABLE_VALUE, path, err);
    for (size_t i = 0; !status && i < HC_COUNT(endings); i++) {
        size_t size = path.size + strlen(endings[i]);
        char *prefix = hc_arena_array(&builder->bundle->arena, size + 1, 1);
        if (!prefix)
            return hc_nomem(err);
        memcpy(prefix, path.data, path.size);
        memcpy(prefix + path.size, endings[i], strlen(endings[i]) + 1);
        status = add_claim(builder, node, "", (h5ckpt_bytes){prefix, size}, err);
    }
    return status;
}

static h5ckpt_status add_attributes(struct builder *builder, h5ckpt_node *node, const Hc__Tf__Object *object,
                                    h5ckpt_error **err)
{
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && i < object->n_attributes; i++) {
        const Hc__Tf__Attribute *attribute = object->attributes[i];
        const char *name = unescape_attribute(hc_tf_text(builder->bundle, hc_tf_bytes(attribute->name)));
        status = add_claim(builder, node, name, hc_tf_bytes(attribute->key), err);
        if (!status)
            status = add_exact(builder->bundle, node, name, hc_tf_bytes(attribute->key), err);
    }
    if (!status && object->n_saver && object->saver[0]->object_name.len)
        status = add_saver(builder, node, hc_tf_bytes(object->saver[0]->object_name), err);
    return status;
}

/* Among equal prefixes, the claim of the node with the lowest id comes last, and so wins. */
static int compare_claims(const void *left, const void *right)
{
    const struct claim *a = left, *b = right;
    int order = hc_bytes_order(a->prefix, b->prefix);
    if (!order)
        order = hc_order(b->node->id, a->node->id);
    return order ? order : strcmp(b->name, a->name);
}

static const struct claim *longest_on(const struct claim *claim, h5ckpt_bytes key)
{
    while (claim &&
           (claim->prefix.size > key.size || memcmp(claim->prefix.data, key.data, claim->prefix.size) != 0))
        claim = claim->shorter;
    return claim;
}

static h5ckpt_status add_claimed(struct hc_tf_bundle *bundle, struct hc_tf_record *record,
                                 const struct claim *claim, h5ckpt_error **err)
{
    const struct claim root = {.node = hc_catalog_root(&bundle->file->catalog), .name = ""};
    claim = claim ? claim : &root;
    const char *suffix =
        hc_tf_text(bundle, (h5ckpt_bytes){(const char *)record->key.data + claim->prefix.size,
                                          record->key.size - claim->prefix.size});
    const char *name = suffix ? hc_arena_format(&bundle->arena, "%s%s", claim->name, suffix) : NULL;
    return hc_tf_add_tensor(bundle, record, claim->node, name, err);
}

/* Walks the claims and the keys together in order. A claim that does not begin one key begins no later one,
 * so each is dropped once. */
static h5ckpt_status settle_claims(struct builder *builder, h5ckpt_error **err)
{
    struct hc_tf_bundle *bundle = builder->bundle;
    struct claim *claims = builder->claims.items;
    HC_SORT(&builder->claims, compare_claims);
    const struct claim *longest = NULL;
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0, next = 0; !status && i < bundle->records.count; i++) {
        struct hc_tf_record *record = &bundle->records.items[i];
        if (record->used || !hc_tf_is_tensor(record))
            continue;
        while (claims && next < builder->claims.count &&
               hc_bytes_order(claims[next].prefix, record->key) <= 0) {
            claims[next].shorter = longest_on(longest, claims[next].prefix);
            longest = &claims[next++];
        }
        longest = longest_on(longest, record->key);
        status = add_claimed(bundle, record, longest, err);
    }
    return status;
}

h5ckpt_status hc_tf_add_objects(struct hc_tf_bundle *bundle, const Hc__Tf__Graph *graph, h5ckpt_error **err)
{
    struct hc_catalog *catalog = &bundle->file->catalog;
    h5ckpt_status status = H5CKPT_OK;
    for (h5ckpt_node *node; !status && catalog->nodes.count < graph->n_objects;)
        status = hc_node_new(catalog, &node, err);
    struct builder builder = {bundle};
    for (size_t id = 0; !status && id < graph->n_objects; id++) {
        status = add_children(bundle, catalog->nodes.items[id], graph->objects[id], err);
        if (!status)
            status = add_attributes(&builder, catalog->nodes.items[id], graph->objects[id], err);
    }
    if (!status)
        status = settle_claims(&builder, err);
    free(builder.claims.items);
    return status;
}
