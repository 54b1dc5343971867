/* Compares a sealed file's tree with its catalog, one group at a time. */
#include "base/dtype.h"
#include "base/path.h"
#include "catalog/lookup.h"
#include "hdf5/read/chunks.h"
#include "hdf5/read/links.h"
#include "hdf5/read/opening.h"
#include "hdf5/read/scan.h"
#include "hdf5/read/virtual.h"
#include "hdf5/types.h"
#include "index/header.h"
#include "storage/watch.h"

#include <stdlib.h>
#include <string.h>

#define differs(err, ...) hc_fail(err, H5CKPT_ERR_FORMAT, __VA_ARGS__)

struct tree_check {
    const h5ckpt_file *file;
    struct hc_container h5;
    struct hc_part_datasets part_datasets;
    /* The addresses of the objects met so far, by node id and by entry index; 0 is the superblock's. */
    uint64_t *groups, *tensors;
    HC_VECTOR(const h5ckpt_node *) queue;
};

static bool lies_at(const struct hc_dataset *dataset, uint64_t address)
{
    return !hc_shape_elements(dataset->rank, dataset->shape) ||
           (dataset->is_plain && dataset->offset == address);
}

static bool is_same_chunk(size_t rank, const struct hc_piece *a, const struct hc_piece *b)
{
    return a->chunk && !a->file && a->address == b->address && hc_box_equal(rank, a->box, b->box) &&
           a->chunk->stored_size == b->chunk->stored_size && b->chunk->is_shuffled &&
           hc_shape_equal(rank, hc_chunk_shape(a), rank, hc_chunk_shape(b));
}

static h5ckpt_status check_chunks(struct tree_check *check, const struct hc_dataset *dataset,
                                  const h5ckpt_entry *entry, h5ckpt_error **err)
{
    struct hc_arena arena = {0};
    h5ckpt_entry shown = {0};
    h5ckpt_status status =
        hc_chunks_band_bytes(dataset) ? hc_chunks_list(&check->h5, dataset, &arena, &shown, err) : H5CKPT_OK;
    bool same = !status && shown.n_pieces == entry->n_pieces;
    for (size_t i = 0; same && i < entry->n_pieces; i++)
        same = is_same_chunk(entry->rank, &entry->pieces[i], &shown.pieces[i]);
    hc_arena_free(&arena);
    return status || same ? status : differs(err, "the dataset's chunks are not those of the index");
}

static h5ckpt_status check_place(struct tree_check *check, const struct hc_tree_tensor *tensor,
                                 const h5ckpt_entry *entry, h5ckpt_error **err)
{
    if (hc_tree_tensor_is_virtual(tensor)) {
        const h5ckpt_entry *shown = NULL;
        if (hc_virtual_identify(&check->part_datasets, tensor, &shown, NULL) || shown != entry)
            return differs(err, "the virtual dataset does not map the index's pieces");
        return H5CKPT_OK;
    }
    if (!entry->size)
        return H5CKPT_OK;
    const struct hc_piece *piece = entry->pieces;
    if (entry->n_pieces && piece->chunk)
        return check_chunks(check, &tensor->data, entry, err);
    if (entry->n_pieces != 1 || piece->file ||
        !lies_at(&tensor->data, piece->address + hc_entry_lengths_size(entry)) ||
        (tensor->has_lengths && !lies_at(&tensor->lengths, piece->address)))
        return differs(err, "the dataset does not lie where the index says");
    return H5CKPT_OK;
}

static h5ckpt_status check_tensor(struct tree_check *check, const h5ckpt_entry *entry, uint64_t address,
                                  h5ckpt_error **err)
{
    entry = entry->same_as ? entry->same_as : entry;
    uint64_t *known = &check->tensors[entry->index];
    if (*known)
        return *known == address ? H5CKPT_OK
                                 : differs(err, "the index ties it to %s", hc_key_label(entry).text);
    *known = address;
    struct hc_object object;
    struct hc_attributes attributes = {0};
    h5ckpt_status status = hc_object_open(&check->h5, address, true, &object, err);
    if (!status)
        status = hc_attributes_read(&check->h5, &object, &attributes, err);
    if (status) {
        hc_hdf5_release(object.id);
        hc_attributes_free(&attributes);
        return status;
    }
    struct hc_tree_tensor tensor;
    status = hc_tree_tensor_describe(&check->h5, object, &attributes, true, &tensor, err);
    if (!status && !hc_tree_tensor_matches(&tensor, entry))
        status = differs(err, "the index has %s of %" PRIu64 " bytes, the tree %s of %" PRIu64,
                         hc_entry_type_label(entry).text, entry->size,
                         hc_type_label(tensor.dtype, tensor.rank, tensor.shape).text, tensor.size);
    if (!status)
        status = check_place(check, &tensor, entry, err);
    hc_tree_tensor_close(&tensor);
    hc_attributes_free(&attributes);
    return status;
}

static h5ckpt_status check_edge(struct tree_check *check, const h5ckpt_node *child, uint64_t address,
                                h5ckpt_error **err)
{
    uint64_t *known = &check->groups[child->id];
    if (*known)
        return *known == address ? H5CKPT_OK : differs(err, "it does not lead to node %" PRIu32, child->id);
    *known = address;
    return HC_APPEND(&check->queue, child) ? H5CKPT_OK : hc_nomem(err);
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct hc_link *)a)->name, ((const struct hc_link *)b)->name);
}

static h5ckpt_status find_link(const struct hc_links *links, const char *name, uint64_t *address,
                               h5ckpt_error **err)
{
    struct hc_link key = {name};
    const struct hc_link *link =
        links->list.count ? bsearch(&key, links->list.items, links->list.count, sizeof key, by_name) : NULL;
    *address = link ? link->address : HC_NO_ADDRESS;
    return *address != HC_NO_ADDRESS ? H5CKPT_OK : differs(err, "the tree has no hard link '%.200s'", name);
}

/* Finds each of the names, which are a node's children or its tensors, among `expected` links. */
static h5ckpt_status check_links(struct tree_check *check, struct hc_links *links,
                                 const struct hc_names *names, bool are_tensors, size_t expected,
                                 h5ckpt_error **err)
{
    struct hc_text link_name = {0};
    HC_SORT(&links->list, by_name);
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && i < names->count; i++) {
        uint64_t address;
        hc_text_clear(&link_name);
        hc_path_add(&link_name, names->items[i].name);
        status = link_name.failed ? hc_nomem(err) : find_link(links, link_name.data, &address, err);
        if (status)
            break;
        status = are_tensors ? check_tensor(check, names->items[i].value, address, err)
                             : check_edge(check, names->items[i].value, address, err);
        if (status)
            hc_error_prefix(err, "%s '%.200s'", are_tensors ? "tensor" : "child", names->items[i].name);
    }
    hc_text_free(&link_name);
    if (!status && links->list.count != expected)
        return differs(err, "the index has %zu links%s, the tree %zu", expected,
                       are_tensors ? " in " HC_ATTRIBUTES : "", links->list.count);
    return status;
}

static h5ckpt_status check_metadata(const h5ckpt_node *node, const struct hc_attributes *attributes,
                                    h5ckpt_error **err)
{
    if (hc_attributes_node_id(attributes) != node->id)
        return differs(err, "the index has the id %" PRIu32 ", the tree %" PRId64, node->id,
                       hc_attributes_node_id(attributes));
    struct hc_text name = {0};
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && i < node->metadata.count; i++) {
        const struct hc_item *item = &node->metadata.items[i];
        hc_text_clear(&name);
        hc_attribute_name(item->name, &name);
        const struct hc_attribute *found = hc_attribute_find(attributes, hc_text_string(&name));
        if (name.failed)
            status = hc_nomem(err);
        else if (!found || !found->text || strcmp(found->text, item->value) != 0)
            status = differs(err, "the tree does not have the index's metadata '%.200s'", item->name);
    }
    hc_text_free(&name);
    if (!status && attributes->list.count != node->metadata.count + 1)
        return differs(err, "the index has %" PRIu32 " metadata items, the tree %zu", node->metadata.count,
                       attributes->list.count - 1);
    return status;
}

/* `attributes` may be NULL. */
static h5ckpt_status read_group(struct tree_check *check, uint64_t address, struct hc_links *links,
                                struct hc_attributes *attributes, h5ckpt_error **err)
{
    struct hc_object group;
    h5ckpt_status status = hc_object_open(&check->h5, address, true, &group, err);
    if (!status)
        status = group.kind == H5I_GROUP ? hc_links_list(&check->h5, group.id, links, err)
                                         : differs(err, "expected a group");
    if (!status && attributes)
        status = hc_attributes_read(&check->h5, &group, attributes, err);
    hc_hdf5_release(group.id);
    return status;
}

/* The datasets that show the index must be the index itself. */
static h5ckpt_status check_tables(struct tree_check *check, const struct hc_links *root_links,
                                  h5ckpt_error **err)
{
    struct hc_header header;
    enum hc_header_state state;
    struct hc_links links = {0};
    uint64_t address;
    h5ckpt_status status = hc_header_read(check->file, 0, &header, &state, err);
    if (!status)
        status = find_link(root_links, HC_INDEX_GROUP, &address, err);
    if (!status)
        status = read_group(check, address, &links, NULL, err);
    if (!status)
        status = check_links(check, &links, &(struct hc_names){0}, false, HC_TABLE_COUNT, err);
    for (enum hc_table table = 0; !status && table < HC_TABLE_COUNT; table++) {
        struct hc_dataset dataset;
        status = find_link(&links, hc_table_name(table), &address, err);
        if (status)
            break;
        status = hc_dataset_open(&check->h5, address, false, &dataset, err);
        if (!status && (dataset.rank != 1 || dataset.shape[0] != header.counts[table] ||
                        dataset.element.size != hc_row_size(table) ||
                        !lies_at(&dataset, header.data_end + hc_table_offset(header.counts, table))))
            status = differs(err, "the dataset '%s' is not the index's table", hc_table_name(table));
        hc_dataset_close(&dataset);
    }
    hc_links_free(&links);
    return status;
}

static h5ckpt_status check_node(struct tree_check *check, const h5ckpt_node *node, h5ckpt_error **err)
{
    struct hc_links links = {0}, tensors = {0};
    struct hc_attributes attributes = {0};
    size_t n_links = (size_t)node->children.count + (node->entries.count ? 1 : 0) + (node->id ? 0 : 1);
    h5ckpt_status status = read_group(check, check->groups[node->id], &links, &attributes, err);
    if (!status)
        status = check_metadata(node, &attributes, err);
    if (!status)
        status = check_links(check, &links, &node->children, false, n_links, err);
    if (!status && !node->id)
        status = check_tables(check, &links, err);
    if (!status && node->entries.count) {
        uint64_t address;
        status = find_link(&links, HC_ATTRIBUTES, &address, err);
        if (!status)
            status = read_group(check, address, &tensors, NULL, err);
        if (!status)
            status = check_links(check, &tensors, &node->entries, true, node->entries.count, err);
    }
    hc_links_free(&links);
    hc_links_free(&tensors);
    hc_attributes_free(&attributes);
    if (status)
        hc_error_prefix(err, "%s", hc_node_label(node).text);
    return status;
}

static h5ckpt_status check_nodes(void *context, h5ckpt_error **err)
{
    struct tree_check *check = context;
    h5ckpt_status status = hc_container_open(&check->h5, err);
    if (!status)
        status = check_edge(check, hc_catalog_root(&check->file->catalog), check->h5.root, err);
    for (size_t i = 0; !status && i < check->queue.count; i++)
        status = check_node(check, check->queue.items[i], err);
    hc_container_close(&check->h5);
    return status;
}

h5ckpt_status hc_hdf5_check_tree(const h5ckpt_file *file, h5ckpt_error **err)
{
    struct tree_check check = {file, .groups = hc_array(file->catalog.nodes.count, sizeof *check.groups),
                               .tensors = hc_array(file->catalog.entries.count, sizeof *check.tensors)};
    hc_container_init(&check.h5, file);
    h5ckpt_status status = check.groups && check.tensors
                               ? hc_part_datasets_list(&check.part_datasets, file, &file->catalog, err)
                               : hc_nomem(err);
    struct hc_watch watch;
    hc_watch_begin(&watch);
    if (!status)
        status = hc_hdf5_call(check_nodes, &check, err);
    hc_part_datasets_free(&check.part_datasets);
    free(check.groups);
    free(check.tensors);
    free(check.queue.items);
    if (hc_is_damage(status) || status == H5CKPT_ERR_UNSUPPORTED) {
        hc_error_prefix(err, "the HDF5 tree and the index differ");
        status = H5CKPT_ERR_FORMAT;
    }
    return hc_watch_end(&watch, status, err);
}
