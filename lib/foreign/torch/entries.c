#include "foreign/torch/entries.h"

#include "base/error.h"
#include "catalog/subject.h"
#include "foreign/container/flat.h"
#include "foreign/torch/tensor.h"

#include <stdlib.h>
#include <string.h>

/* About what a node adds to the catalog. */
enum { COST_OF_SEGMENT = 128 };

/* Values that are shared can have more paths to them than any file could list. */
h5ckpt_status hc_torch_spend(struct hc_torch_tree *tree, uint64_t cost, h5ckpt_error **err)
{
    uint64_t limit = hc_budget_for(tree->file, tree->pickled_bytes);
    tree->spent += cost;
    return tree->spent <= limit ? H5CKPT_OK
                                : hc_fail(err, H5CKPT_ERR_LIMIT,
                                          "listing its values takes more than %" PRIu64
                                          " bytes, the limit for this file (max_bytes raises it)",
                                          limit);
}

/* Two values can still come to one key, as those under 0.5 and "<key 0>" do. *entry is then NULL, and neither
 * can be read. */
static h5ckpt_status add_entry(struct hc_torch_tree *tree, const char *key, h5ckpt_dtype dtype, size_t rank,
                               const uint64_t *shape, h5ckpt_entry **entry, h5ckpt_error **err)
{
    struct hc_catalog *catalog = &tree->file->catalog;
    size_t n_nodes = catalog->nodes.count;
    h5ckpt_error *error = NULL;
    *entry = NULL;
    h5ckpt_status status = hc_flat_add(catalog, key, '.', dtype, rank, shape, entry, &error);
    if (!status || !*entry) {
        hc_error_move(err, error);
        return status ? status
                      : hc_torch_spend(tree, (catalog->nodes.count - n_nodes) * COST_OF_SEGMENT, err);
    }
    h5ckpt_error_free(error);
    h5ckpt_entry *first = *entry;
    *entry = NULL;
    first->same_as = NULL;
    return hc_entry_set_problem(first, H5CKPT_ERR_DUPLICATE, err,
                                "two values have this key, once it is joined by dots");
}

h5ckpt_status hc_torch_add_problem(struct hc_torch_tree *tree, const char *key, h5ckpt_status fault,
                                   h5ckpt_error *cause, const h5ckpt_entry **added, h5ckpt_error **err)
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
    if (added)
        *added = entry;
    return status;
}

h5ckpt_status hc_torch_mark_arrays(h5ckpt_node *node, h5ckpt_error **err)
{
    return h5ckpt_metadata(node, HC_OUTLINE)
               ? H5CKPT_OK
               : hc_node_add_metadata(node, HC_OUTLINE, HC_OUTLINE_OF_TENSORS, err);
}

/* Ties the entry to the first that had this identity, if there is one. False if memory ran out. */
static bool tie(struct hc_torch_archive *archive, h5ckpt_entry *entry, const uint64_t *identity, size_t count)
{
    size_t first;
    if (!hc_map_find(&archive->views, identity, count * sizeof *identity, &first))
        return hc_map_add(&archive->views, identity, count * sizeof *identity, archive->viewers.count) &&
               HC_APPEND(&archive->viewers, entry);
    entry->same_as = archive->viewers.items[first];
    return true;
}

/* Tensors are tied if they are the same view of the same storage. */
static h5ckpt_status place_or_tie(struct hc_torch_archive *archive, h5ckpt_entry *entry,
                                  const struct hc_stored_array *array, h5ckpt_error **err)
{
    enum { FIXED = 6 };
    uint64_t view[FIXED + 2 * H5CKPT_MAX_RANK] = {
        (uintptr_t)array->member, array->offset,           array->dtype, array->rank,
        array->negates_real,      array->negates_imaginary};
    size_t count = FIXED;
    for (size_t axis = 0; axis < array->rank; axis++) {
        view[count++] = array->shape[axis];
        view[count++] = array->strides ? array->strides[axis] + 1 : 0;
    }
    if (entry->size && !tie(archive, entry, view, count))
        return hc_nomem(err);
    return entry->same_as ? H5CKPT_OK : hc_array_place(entry, array, err);
}

h5ckpt_status hc_torch_add_tensor(struct hc_torch_tree *tree, struct hc_torch_archive *archive,
                                  const char *key, const struct hc_py *value, struct hc_outlined_item *item,
                                  h5ckpt_error **err)
{
    struct hc_stored_array array;
    h5ckpt_error *cause = NULL;
    h5ckpt_status status = hc_torch_array_of(archive, value, &array, &cause);
    if (status)
        return hc_torch_add_problem(tree, key, status, cause, &item->entry, err);
    h5ckpt_entry *entry;
    status = add_entry(tree, key, array.dtype, array.rank, array.shape, &entry, err);
    if (status || !entry)
        return status;
    item->entry = entry;
    item->strides = array.strides;
    item->is_torch = true;
    return place_or_tie(archive, entry, &array, err);
}

/* A tensor whose name has no room for the suffix is not marked. */
static h5ckpt_status mark_bytes(const h5ckpt_entry *entry, h5ckpt_error **err)
{
    char *name = hc_format("%s" HC_BYTES_SUFFIX, entry->name);
    h5ckpt_status status = !name ? hc_nomem(err)
                           : strlen(name) > H5CKPT_MAX_NAME_BYTES
                               ? H5CKPT_OK
                               : hc_node_add_metadata(entry->node, name, "true", err);
    free(name);
    return status;
}

h5ckpt_status hc_torch_add_python(struct hc_torch_tree *tree, struct hc_torch_archive *archive,
                                  const char *key, const struct hc_py *value, struct hc_python_tensor *tensor,
                                  struct hc_outlined_item *item, h5ckpt_error **err)
{
    h5ckpt_entry *entry = NULL;
    h5ckpt_status status = hc_torch_spend(tree, tensor->cost, err);
    if (!status)
        status = add_entry(tree, key, tensor->dtype, tensor->array.rank, tensor->array.shape, &entry, err);
    if (status || !entry)
        return status;
    item->entry = entry;
    if ((status = hc_python_tensor_place(tree->file, entry, tensor, err)))
        hc_error_prefix(err, "%s", key);
    if (!status && tensor->is_numpy_array && entry->size && !entry->problem &&
        !tie(archive, entry, &(uint64_t){(uintptr_t)value}, 1))
        return hc_nomem(err);
    return !status && tensor->is_bytes ? mark_bytes(entry, err) : status;
}
