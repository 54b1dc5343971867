/* Looking things up in an open checkpoint, with errors that name the nearest. */
#include "base/error.h"
#include "base/path.h"
#include "catalog/dotted.h"
#include "catalog/lookup.h"
#include "storage/file.h"

#include <string.h>

static h5ckpt_status not_found(const h5ckpt_file *file, const char *what, const char *path,
                               h5ckpt_error **err)
{
    struct hc_text nearest = {0};
    if (err)
        hc_text_add_nearest(&nearest, hc_catalog_root(&file->catalog), path);
    hc_error_set(err, 0, "%s: no %s '%s'", file->path, what, path);
    if (nearest.length)
        hc_error_append(err, "; the nearest is '%s'", nearest.data);
    hc_text_free(&nearest);
    return H5CKPT_ERR_NOT_FOUND;
}

/* *out is NULL if there is none. */
static h5ckpt_status find_alike(const h5ckpt_file *file, const char *path, bool wants_nodes, const void **out,
                                h5ckpt_error **err)
{
    struct hc_alike alike = {wants_nodes};
    if (!hc_find_typed(hc_catalog_root(&file->catalog), path, &alike))
        return hc_nomem(err);
    *out = hc_only_alike(&alike);
    if (alike.found[1])
        return hc_fail(err, H5CKPT_ERR_DUPLICATE, "%s: '%s' could mean %s", file->path, path,
                       hc_alike_label(&alike).text);
    return H5CKPT_OK;
}

h5ckpt_status h5ckpt_find_node(const h5ckpt_file *file, const char *path, h5ckpt_id *out, h5ckpt_error **err)
{
    if (!file || !path || !out)
        return hc_fail(err, H5CKPT_ERR_INVALID, "h5ckpt_find_node: an argument is NULL");
    const void *node = hc_follow_path(hc_catalog_root(&file->catalog), path);
    h5ckpt_status status = node ? H5CKPT_OK : find_alike(file, path, true, &node, err);
    *out = h5ckpt_node_id(node);
    if (status || node)
        return status;
    if (h5ckpt_find_entry(hc_catalog_root(&file->catalog), path))
        return hc_fail(err, H5CKPT_ERR_NOT_FOUND, "%s: '%s' is a tensor, not a node", file->path, path);
    return not_found(file, "node", path, err);
}

/* Running out of memory here is harmless: what is not hashed is scanned. */
static void hash_source_keys(h5ckpt_file *file)
{
    for (; file->n_source_keys_seen < file->catalog.entries.count; file->n_source_keys_seen++) {
        const char *key = file->catalog.entries.items[file->n_source_keys_seen]->source_key;
        if (key && !hc_map_find(&file->source_keys, key, strlen(key), NULL) &&
            !hc_map_add(&file->source_keys, key, strlen(key), file->n_source_keys_seen))
            return;
    }
}

static const h5ckpt_entry *find_by_source_key(h5ckpt_file *file, const char *key)
{
    pthread_mutex_lock(&file->lock);
    hash_source_keys(file);
    size_t first = file->n_source_keys_seen;
    hc_map_find(&file->source_keys, key, strlen(key), &first);
    pthread_mutex_unlock(&file->lock);
    for (size_t i = first; i < file->catalog.entries.count; i++) {
        const h5ckpt_entry *entry = file->catalog.entries.items[i];
        if (entry->source_key && !strcmp(entry->source_key, key))
            return entry;
    }
    return NULL;
}

static bool is_spelled_otherwise(const h5ckpt_entry *entry, const char *key)
{
    return entry->source_key && strcmp(entry->source_key, key) != 0;
}

h5ckpt_status h5ckpt_find_tensor(const h5ckpt_file *file, const char *key, const h5ckpt_entry **out,
                                 h5ckpt_error **err)
{
    if (!file || !key || !out)
        return hc_fail(err, H5CKPT_ERR_INVALID, "the file, the key or the place for the result is NULL");
    const h5ckpt_node *root = hc_catalog_root(&file->catalog);
    const void *entry = hc_follow_key(root, key);
    /* The source key "p/q" is also the short key of "p.q", which has other spellings. A full key has none. */
    if (!entry || (!strstr(key, HC_ATTRIBUTES "/") && is_spelled_otherwise(entry, key))) {
        const h5ckpt_entry *own = find_by_source_key((h5ckpt_file *)file, key);
        entry = own ? own : entry;
    }
    h5ckpt_status status = entry ? H5CKPT_OK : find_alike(file, key, false, &entry, err);
    *out = entry;
    if (status)
        return status;
    if (!*out && h5ckpt_find_child(root, key))
        return hc_fail(err, H5CKPT_ERR_NOT_FOUND, "%s: '%s' is a node, not a tensor", file->path, key);
    return *out ? H5CKPT_OK : not_found(file, "tensor", key, err);
}
