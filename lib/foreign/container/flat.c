#include "foreign/container/flat.h"

#include "base/error.h"
#include "base/map.h"
#include "base/path.h"
#include "catalog/lookup.h"
#include "catalog/subject.h"
#include "catalog/variable.h"
#include "foreign/container/json_file.h"

#include <stdlib.h>
#include <string.h>

/* A few dozen nodes that share their children have more paths than any file could list. */
enum { MAX_FURTHER_NAMES = 1000 * 1000 };

h5ckpt_status hc_flat_descend(struct hc_catalog *catalog, char **name, char separator, h5ckpt_node **node,
                              h5ckpt_error **err)
{
    h5ckpt_status status = H5CKPT_OK;
    *node = hc_catalog_root(catalog);
    for (char *end; !status && (end = strchr(*name, separator)); *name = end + 1) {
        *end = '\0';
        status = hc_node_child(*node, *name, node, err);
        *end = separator;
    }
    return status;
}

h5ckpt_status hc_flat_add(struct hc_catalog *catalog, const char *name, char separator, h5ckpt_dtype dtype,
                          size_t rank, const uint64_t *shape, h5ckpt_entry **out, h5ckpt_error **err)
{
    char *copy = hc_arena_string(hc_catalog_arena(catalog), name), *segment = copy;
    h5ckpt_node *node;
    h5ckpt_status status = copy ? hc_flat_descend(catalog, &segment, separator, &node, err) : hc_nomem(err);
    if (status)
        return status;
    *out = hc_find_entry(node, segment, SIZE_MAX);
    if (*out)
        return hc_fail(err, H5CKPT_ERR_FORMAT, "the name '%s' occurs twice", name);
    status = hc_entry_add(node, segment, dtype, rank, shape, out, err);
    if (!status)
        (*out)->source_key = copy;
    return status;
}

h5ckpt_status hc_flat_find_owner(h5ckpt_node *root, const char **name, h5ckpt_node **owner,
                                 h5ckpt_error **err)
{
    const char *slash = strrchr(*name, '/');
    struct hc_name path;
    *owner = root;
    if (!slash || !hc_is_python_hint(*name) || (size_t)(slash - *name) >= sizeof path.text)
        return H5CKPT_OK;
    *stpncpy(path.text, *name, (size_t)(slash - *name)) = '\0';
    bool is_outline = !strcmp(slash + 1, HC_OUTLINE);
    h5ckpt_node *node = hc_follow_path(root, path.text);
    /* A container may have no tensor. A name with a dot, though, has been split into other nodes. */
    h5ckpt_status status = !node && is_outline && !strstr(path.text, "..")
                               ? hc_node_descend(root, path.text, &node, err)
                               : H5CKPT_OK;
    if (!status && node && (is_outline || hc_tensor_of_metadata(node, slash + 1))) {
        *owner = node;
        *name = slash + 1;
    }
    return status;
}

h5ckpt_status hc_flat_check_name(const h5ckpt_node *node, const char *name, h5ckpt_error **err)
{
    return hc_is_text(name, strlen(name))
               ? H5CKPT_OK
               : hc_fail(err, H5CKPT_ERR_UNSUPPORTED, "%.200s has the name '%.200s', which is not UTF-8",
                         hc_node_label(node).text, name);
}

struct flattening {
    struct hc_flat *flat;
    struct hc_arena *arena;
    char separator[2];
    struct hc_map taken; /* name -> position in flat->tensors */
    uint64_t further_names, name_bytes;
    struct hc_text name;
    h5ckpt_error **err;
};

static h5ckpt_status keep_name(struct flattening *work, const char **copy)
{
    work->name_bytes += work->name.length;
    if (work->name_bytes > HC_MAX_JSON_BYTES)
        return hc_fail(work->err, H5CKPT_ERR_LIMIT, "the names would have more than %d bytes",
                       HC_MAX_JSON_BYTES);
    *copy = work->name.failed ? NULL : hc_arena_text(work->arena, work->name.data, work->name.length);
    return *copy ? H5CKPT_OK : hc_nomem(work->err);
}

static h5ckpt_status add_tensor(struct flattening *work, struct hc_flat_path path, const h5ckpt_entry *entry)
{
    const char *prefix = path.prefix;
    struct hc_flat_tensor tensor = {
        .entry = entry,
        .piece = {.box = {hc_origin, hc_entry_grid(entry).shape}, .size = entry->size},
        .is_repeat = path.is_further};
    bool by_node = *prefix && hc_is_named_by_node(entry);
    hc_text_clear(&work->name);
    hc_text_printf(&work->name, "%.*s%s", (int)(strlen(prefix) - by_node), prefix,
                   by_node ? "" : entry->name);
    h5ckpt_status status = keep_name(work, &tensor.name);
    if (status)
        return status;
    size_t other;
    if (!hc_is_text(tensor.name, work->name.length))
        return hc_fail(work->err, H5CKPT_ERR_UNSUPPORTED, "the name of %s is not UTF-8",
                       hc_key_label(entry).text);
    if (hc_map_find(&work->taken, tensor.name, work->name.length, &other))
        return hc_fail(
            work->err, H5CKPT_ERR_DUPLICATE, "%s and %s would both be named '%s'; rename or exclude one",
            hc_key_label(work->flat->tensors.items[other].entry).text, hc_key_label(entry).text, tensor.name);
    return hc_map_add(&work->taken, tensor.name, work->name.length, work->flat->tensors.count) &&
                   HC_APPEND(&work->flat->tensors, tensor)
               ? H5CKPT_OK
               : hc_nomem(work->err);
}

static bool passes(const struct hc_flat *flat, size_t number, const h5ckpt_node *node)
{
    while (number && flat->paths.items[number].node != node)
        number = flat->paths.items[number].parent;
    return flat->paths.items[number].node == node;
}

static h5ckpt_status add_path(struct flattening *work, size_t parent, struct hc_item edge)
{
    struct hc_flat_path from = work->flat->paths.items[parent];
    struct hc_flat_path path = {
        .node = edge.value, .edge = edge.name, .parent = parent, .depth = from.depth + 1};
    path.is_further = from.is_further || !hc_is_path_edge(from.node, edge);
    if (path.is_further && passes(work->flat, parent, path.node))
        return H5CKPT_OK;
    if (path.depth > H5CKPT_MAX_DEPTH)
        return hc_fail(work->err, H5CKPT_ERR_LIMIT, "a path to the shared node %.200s has more than %d edges",
                       hc_node_label(path.node).text, H5CKPT_MAX_DEPTH);
    hc_text_clear(&work->name);
    hc_text_printf(&work->name, "%s%s%s", from.prefix, edge.name, work->separator);
    h5ckpt_status status = keep_name(work, &path.prefix);
    return status || HC_APPEND(&work->flat->paths, path) ? status : hc_nomem(work->err);
}

static h5ckpt_status expand(struct flattening *work, size_t number)
{
    struct hc_flat_path path = work->flat->paths.items[number];
    const h5ckpt_node *node = path.node;
    if (path.is_further)
        work->further_names += (uint64_t)node->entries.count + node->children.count + node->metadata.count;
    if (work->further_names > MAX_FURTHER_NAMES)
        return hc_fail(
            work->err, H5CKPT_ERR_LIMIT,
            "shared nodes such as %.200s would add more than %d names; exclude the paths that are not needed",
            hc_node_label(node).text, MAX_FURTHER_NAMES);
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && i < node->entries.count; i++)
        status = add_tensor(work, path, node->entries.items[i].value);
    for (size_t i = 0; !status && i < node->children.count; i++)
        status = add_path(work, number, node->children.items[i]);
    return status;
}

h5ckpt_status hc_flatten(struct hc_catalog *selection, char separator, struct hc_flat *flat,
                         h5ckpt_error **err)
{
    struct flattening work = {flat, hc_catalog_arena(selection), {separator}, .err = err};
    h5ckpt_status status = HC_APPEND(&flat->paths, (struct hc_flat_path){hc_catalog_root(selection), "", ""})
                               ? H5CKPT_OK
                               : hc_nomem(err);
    for (size_t number = 0; !status && number < flat->paths.count; number++)
        status = expand(&work, number);
    hc_map_free(&work.taken);
    hc_text_free(&work.name);
    return status;
}

void hc_flat_name_metadata(const struct hc_flat *flat, size_t number, const char *name, struct hc_text *text)
{
    const char *edges[H5CKPT_MAX_DEPTH];
    size_t depth = 0;
    for (; number; number = flat->paths.items[number].parent)
        edges[depth++] = flat->paths.items[number].edge;
    while (depth)
        hc_path_add(text, edges[--depth]);
    hc_text_printf(text, "%s%s", text->length ? "/" : "", name);
}

void hc_flat_free(struct hc_flat *flat)
{
    free(flat->paths.items);
    free(flat->tensors.items);
}
