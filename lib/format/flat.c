#include "format/flat.h"

#include "base/error.h"
#include "base/map.h"
#include "catalog/lookup.h"

#include <string.h>

h5ckpt_status hc_flat_add(struct hc_catalog *catalog, const char *name, char separator, h5ckpt_dtype dtype,
                          size_t rank, const uint64_t *shape, h5ckpt_entry **out, h5ckpt_error **err)
{
    char *copy = hc_arena_string(hc_catalog_arena(catalog), name);
    if (!copy)
        return hc_nomem(err);
    h5ckpt_node *node = hc_catalog_root(catalog);
    char *segment = copy;
    for (char *end; (end = strchr(segment, separator)); segment = end + 1) {
        *end = '\0';
        h5ckpt_status status = hc_node_child(node, segment, &node, err);
        *end = separator;
        if (status)
            return status;
    }
    if (hc_find_entry(node, segment, SIZE_MAX))
        return hc_fail(err, H5CKPT_ERR_FORMAT, "the name '%s' occurs twice", name);
    h5ckpt_status status = hc_entry_add(node, segment, dtype, rank, shape, out, err);
    if (!status)
        (*out)->source_key = copy;
    return status;
}

/* A TensorFlow variable goes by its node's name, unless a flat file spelled the name out. */
static bool goes_by_its_node(const h5ckpt_entry *entry)
{
    const h5ckpt_entry *source = entry->source;
    const char *spelled = source->node->catalog->kind == HC_OF_FILE ? source->source_key : NULL;
    bool was_flat = spelled && !strstr(spelled, ".ATTRIBUTES/");
    return entry->node->parent && hc_variable_of(entry->node) && !was_flat;
}

static char *join(struct hc_arena *arena, const h5ckpt_entry *entry, char separator)
{
    bool by_node = goes_by_its_node(entry);
    const char *last = by_node ? entry->node->name : entry->name;
    const h5ckpt_node *parent = by_node ? entry->node->parent : entry->node;
    size_t start = 0;
    for (const h5ckpt_node *node = parent; node->parent; node = node->parent)
        start += strlen(node->name) + 1;
    char *name = hc_arena_array(arena, start + strlen(last) + 1, 1);
    if (!name)
        return NULL;
    memcpy(name + start, last, strlen(last) + 1);
    for (const h5ckpt_node *node = parent; node->parent; node = node->parent) {
        size_t length = strlen(node->name);
        name[--start] = separator;
        start -= length;
        memcpy(name + start, node->name, length);
    }
    return name;
}

static h5ckpt_status claim(struct hc_map *taken, const h5ckpt_entry *entry, const char *name,
                           h5ckpt_error **err)
{
    size_t other;
    if (!hc_is_text(name, strlen(name)))
        return hc_fail(err, H5CKPT_ERR_UNSUPPORTED, "the name of %s is not UTF-8", hc_key_label(entry).text);
    if (hc_map_find(taken, name, strlen(name), &other))
        return hc_fail(err, H5CKPT_ERR_DUPLICATE, "%s and %s would both be named '%s'",
                       hc_key_label(entry->node->catalog->entries.items[other]).text,
                       hc_key_label(entry).text, name);
    return hc_map_add(taken, name, strlen(name), entry->index) ? H5CKPT_OK : hc_nomem(err);
}

h5ckpt_status hc_flat_names(struct hc_catalog *selection, char separator, const char ***names,
                            h5ckpt_error **err)
{
    struct hc_arena *arena = hc_catalog_arena(selection);
    *names = hc_arena_array(arena, selection->entries.count, sizeof **names);
    if (!*names)
        return hc_nomem(err);
    struct hc_map taken = {0};
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && i < selection->entries.count; i++) {
        (*names)[i] = join(arena, selection->entries.items[i], separator);
        status = (*names)[i] ? claim(&taken, selection->entries.items[i], (*names)[i], err) : hc_nomem(err);
    }
    hc_map_free(&taken);
    return status;
}
