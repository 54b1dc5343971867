#include "catalog/catalog.h"

#include "base/dtype.h"
#include "base/error.h"
#include "base/path.h"
#include "catalog/spelling.h"

#include <stdlib.h>
#include <string.h>

h5ckpt_status hc_catalog_init(struct hc_catalog *catalog, enum hc_catalog_kind kind, h5ckpt_error **err)
{
    *catalog = (struct hc_catalog){.kind = kind};
    h5ckpt_node *root;
    h5ckpt_status status =
        hc_name_store_init(&catalog->store) ? hc_node_new(catalog, &root, err) : hc_nomem(err);
    if (status)
        hc_catalog_free(catalog);
    return status;
}

void hc_catalog_free(struct hc_catalog *catalog)
{
    hc_name_store_free(&catalog->store);
    free(catalog->nodes.items);
    free(catalog->entries.items);
    *catalog = (struct hc_catalog){0};
}

h5ckpt_status hc_check_name(const char *name, h5ckpt_error **err)
{
    if (strnlen(name, H5CKPT_MAX_NAME_BYTES + 1) > H5CKPT_MAX_NAME_BYTES)
        return hc_fail(err, H5CKPT_ERR_LIMIT, "the name '%.40s...' has %zu bytes; the limit is %d", name,
                       strlen(name), H5CKPT_MAX_NAME_BYTES);
    return H5CKPT_OK;
}

h5ckpt_status hc_node_new(struct hc_catalog *catalog, h5ckpt_node **out, h5ckpt_error **err)
{
    if (catalog->nodes.count >= H5CKPT_MAX_COUNT)
        return hc_fail(err, H5CKPT_ERR_LIMIT, "more than %d nodes", H5CKPT_MAX_COUNT);
    h5ckpt_node *node = hc_arena_array(&catalog->store.arena, 1, sizeof *node);
    if (!node || !HC_APPEND(&catalog->nodes, node))
        return hc_nomem(err);
    node->catalog = catalog;
    node->name = "";
    node->id = (uint32_t)(catalog->nodes.count - 1);
    *out = node;
    return H5CKPT_OK;
}

static h5ckpt_status append_named(h5ckpt_node *node, struct hc_names *list, const char *name, void *value,
                                  h5ckpt_error **err)
{
    struct hc_name_store *store = &node->catalog->store;
    const char *copy = hc_arena_string(&store->arena, name);
    return copy && value && hc_names_append(store, list, copy, value) ? H5CKPT_OK : hc_nomem(err);
}

static h5ckpt_status check_unused(const h5ckpt_node *node, const struct hc_names *list, const char *what,
                                  const char *name, h5ckpt_error **err)
{
    if (hc_names_find(&node->catalog->store, list, name, SIZE_MAX))
        return hc_fail(err, H5CKPT_ERR_DUPLICATE, "%s already has a %s named '%s'", hc_node_label(node).text,
                       what, name);
    return H5CKPT_OK;
}

static h5ckpt_status add_named(h5ckpt_node *node, struct hc_names *list, const char *what, const char *name,
                               void *value, h5ckpt_error **err)
{
    h5ckpt_status status = hc_check_name(name, err);
    if (!status)
        status = check_unused(node, list, what, name, err);
    return status ? status : append_named(node, list, name, value, err);
}

static h5ckpt_status set_path(h5ckpt_node *node, h5ckpt_node *parent, const char *name, h5ckpt_error **err)
{
    size_t length = parent->path_length + (parent->depth ? 1U : 0U) + hc_escaped_length(name);
    if (parent->depth >= H5CKPT_MAX_DEPTH)
        return hc_fail(err, H5CKPT_ERR_LIMIT, "nodes are nested more than %d deep, at %.80s",
                       H5CKPT_MAX_DEPTH, hc_node_label(parent).text);
    if (length > H5CKPT_MAX_PATH_BYTES)
        return hc_fail(err, H5CKPT_ERR_LIMIT, "a path below %.80s has %zu bytes; the limit is %d",
                       hc_node_label(parent).text, length, H5CKPT_MAX_PATH_BYTES);
    node->parent = parent;
    node->name = name;
    node->depth = parent->depth + 1;
    node->path_length = (uint32_t)length;
    return H5CKPT_OK;
}

h5ckpt_status hc_node_link(h5ckpt_node *parent, const char *name, h5ckpt_node *child, h5ckpt_error **err)
{
    return add_named(parent, &parent->children, "child", name, child, err);
}

h5ckpt_status hc_node_add_metadata(h5ckpt_node *node, const char *name, const char *value, h5ckpt_error **err)
{
    char *copy = hc_arena_string(&node->catalog->store.arena, value);
    return add_named(node, &node->metadata, "metadata item", name, copy, err);
}

h5ckpt_status hc_node_child(h5ckpt_node *parent, const char *name, h5ckpt_node **out, h5ckpt_error **err)
{
    /* Flat names mostly come sorted, so the child wanted is often the last one added. */
    const struct hc_item *found =
        hc_names_find(&parent->catalog->store, &parent->children, name, (size_t)parent->children.count - 1);
    *out = found ? found->value : NULL;
    return *out ? H5CKPT_OK : hc_node_append_child(parent, name, out, err);
}

h5ckpt_status hc_node_append_child(h5ckpt_node *parent, const char *name, h5ckpt_node **out,
                                   h5ckpt_error **err)
{
    h5ckpt_node *child = NULL;
    h5ckpt_status status = hc_check_name(name, err);
    if (!status)
        status = hc_node_new(parent->catalog, &child, err);
    if (!status)
        status = set_path(child, parent, name, err);
    if (!status)
        status = append_named(parent, &parent->children, name, child, err);
    if (status)
        return status;
    child->name = parent->children.items[parent->children.count - 1].name;
    *out = child;
    return H5CKPT_OK;
}

h5ckpt_status hc_node_descend(h5ckpt_node *from, const char *path, h5ckpt_node **out, h5ckpt_error **err)
{
    struct hc_segment segment;
    struct hc_name name;
    h5ckpt_status status = H5CKPT_OK;
    for (*out = from; !status && hc_path_next(&path, &segment);) {
        if (!hc_unescape(segment, &name))
            return hc_fail(err, H5CKPT_ERR_LIMIT, "the name '%.40s...' has more than %d bytes", segment.text,
                           H5CKPT_MAX_NAME_BYTES);
        status = hc_node_child(*out, name.text, out, err);
    }
    return status;
}

struct hc_grid hc_entry_grid(const h5ckpt_entry *entry)
{
    if (entry->dtype == H5CKPT_STRING)
        return (struct hc_grid){1, &entry->size, H5CKPT_U8, 1};
    return (struct hc_grid){entry->rank, entry->shape, entry->dtype, h5ckpt_dtype_size(entry->dtype)};
}

uint64_t hc_entry_lengths_size(const h5ckpt_entry *entry)
{
    bool has_lengths = entry->dtype == H5CKPT_STRING && entry->rank;
    return has_lengths ? hc_shape_elements(entry->rank, entry->shape) * sizeof(uint64_t) : 0;
}

uint64_t hc_entry_memory(const h5ckpt_entry *entry)
{
    return entry->problem || entry->same_as ? 0 : entry->size + 2 * hc_entry_lengths_size(entry);
}

h5ckpt_status hc_entry_add(h5ckpt_node *node, const char *name, h5ckpt_dtype dtype, size_t rank,
                           const uint64_t *shape, h5ckpt_entry **out, h5ckpt_error **err)
{
    h5ckpt_status status = check_unused(node, &node->entries, "tensor", name, err);
    return status ? status : hc_entry_append(node, name, dtype, rank, shape, out, err);
}

h5ckpt_status hc_entry_append(h5ckpt_node *node, const char *name, h5ckpt_dtype dtype, size_t rank,
                              const uint64_t *shape, h5ckpt_entry **out, h5ckpt_error **err)
{
    struct hc_catalog *catalog = node->catalog;
    uint64_t size;
    if (rank > H5CKPT_MAX_RANK)
        return hc_fail(err, H5CKPT_ERR_LIMIT, "tensor '%s' has rank %zu; the limit is %d", name, rank,
                       H5CKPT_MAX_RANK);
    if (!hc_shape_bytes(rank, shape, hc_max(h5ckpt_dtype_size(dtype), 1), &size))
        return hc_fail(err, H5CKPT_ERR_FORMAT, "the size of tensor '%s', %s, overflows", name,
                       hc_type_label(dtype, rank, shape).text);
    if (catalog->n_added_entries++ >= H5CKPT_MAX_COUNT)
        return hc_fail(err, H5CKPT_ERR_LIMIT, "more than %d tensors", H5CKPT_MAX_COUNT);
    const uint64_t *shape_copy = hc_arena_copy(&catalog->store.arena, shape, rank, sizeof *shape);
    h5ckpt_entry *entry = shape_copy ? hc_arena_array(&catalog->store.arena, 1, sizeof *entry) : NULL;
    if (!entry)
        return hc_nomem(err);
    h5ckpt_status status = hc_check_name(name, err);
    if (!status)
        status = append_named(node, &node->entries, name, entry, err);
    if (status)
        return status;
    *entry = (h5ckpt_entry){.name = node->entries.items[node->entries.count - 1].name,
                            .node = node,
                            .shape = shape_copy,
                            .size = dtype && dtype != H5CKPT_STRING ? size : 0,
                            .dtype = dtype,
                            .rank = (uint16_t)rank};
    *out = entry;
    return H5CKPT_OK;
}

h5ckpt_status hc_entry_make_pieces(h5ckpt_entry *entry, size_t count, h5ckpt_error **err)
{
    if (count > H5CKPT_MAX_COUNT)
        return hc_fail(err, H5CKPT_ERR_LIMIT, "tensor '%s' has more than %d pieces", entry->name,
                       H5CKPT_MAX_COUNT);
    entry->pieces = hc_arena_array(hc_catalog_arena(entry->node->catalog), count, sizeof *entry->pieces);
    if (!entry->pieces)
        return hc_nomem(err);
    entry->n_pieces = (uint32_t)count;
    for (size_t i = 0; i < count; i++) {
        entry->pieces[i].box = (struct hc_box){hc_origin, hc_entry_grid(entry).shape};
        entry->pieces[i].size = entry->size;
    }
    return H5CKPT_OK;
}

h5ckpt_status hc_entry_set_piece(h5ckpt_entry *entry, struct hc_piece piece, h5ckpt_error **err)
{
    piece.box = (struct hc_box){hc_origin, hc_entry_grid(entry).shape};
    piece.size = entry->size;
    entry->pieces = hc_arena_copy(hc_catalog_arena(entry->node->catalog), &piece, 1, sizeof piece);
    entry->n_pieces = entry->pieces != NULL;
    return entry->pieces ? H5CKPT_OK : hc_nomem(err);
}

h5ckpt_status hc_piece_set_box(const h5ckpt_entry *entry, struct hc_piece *piece, struct hc_box box,
                               h5ckpt_error **err)
{
    struct hc_grid grid = hc_entry_grid(entry);
    struct hc_arena *arena = hc_catalog_arena(entry->node->catalog);
    if (!hc_box_fits(grid.rank, box, grid.shape))
        return hc_fail(err, H5CKPT_ERR_FORMAT, "box %s of tensor '%s' is out of bounds for its shape %s",
                       hc_box_label(grid.rank, box).text, entry->name,
                       hc_shape_label(grid.rank, grid.shape).text);
    piece->box.offset = hc_arena_copy(arena, box.offset, grid.rank, sizeof *box.offset);
    piece->box.extent = hc_arena_copy(arena, box.extent, grid.rank, sizeof *box.extent);
    piece->size = hc_shape_elements(grid.rank, box.extent) * grid.item_size;
    return piece->box.offset && piece->box.extent ? H5CKPT_OK : hc_nomem(err);
}

h5ckpt_status hc_entry_set_problem(h5ckpt_entry *entry, h5ckpt_status status, h5ckpt_error **err,
                                   const char *format, ...)
{
    struct hc_arena *arena = hc_catalog_arena(entry->node->catalog);
    va_list arguments;
    va_start(arguments, format);
    struct hc_problem problem = {status, hc_arena_vprintable(arena, format, arguments)};
    va_end(arguments);
    entry->problem = problem.message ? hc_arena_copy(arena, &problem, 1, sizeof problem) : NULL;
    return entry->problem ? H5CKPT_OK : hc_nomem(err);
}

h5ckpt_status hc_entry_check_readable(const h5ckpt_entry *entry, h5ckpt_error **err)
{
    if (!entry->problem)
        return H5CKPT_OK;
    return hc_fail(err, entry->problem->status, "%s: %s", hc_key_label(entry).text, entry->problem->message);
}

#define HOW_TO_ACCEPT "(H5CKPT_NO_VERIFY, or `h5ckpt convert --no-verify`, accepts the values as they are)"

h5ckpt_status hc_catalog_check_verifiable(const struct hc_catalog *catalog, h5ckpt_error **err)
{
    if (!catalog->checksums_lost)
        return H5CKPT_OK;
    return hc_fail(err, H5CKPT_ERR_CHECKSUM, "no value can be checked, since %s " HOW_TO_ACCEPT,
                   catalog->checksums_lost);
}

h5ckpt_status hc_entry_check_verifiable(const h5ckpt_entry *entry, h5ckpt_error **err)
{
    if (!(entry->flags & HC_SUSPECT))
        return hc_catalog_check_verifiable(entry->node->catalog, err);
    return hc_fail(
        err, H5CKPT_ERR_CHECKSUM,
        "%s: changed or damaged: it was not saved with this name, type and shape, and a tensor that "
        "was saved is missing " HOW_TO_ACCEPT,
        hc_key_label(entry).text);
}

/* Lists the reachable nodes in breadth-first order, giving each the first path that leads to it. */
static h5ckpt_status walk_breadth_first(struct hc_catalog *catalog, h5ckpt_node **order, size_t *count,
                                        h5ckpt_error **err)
{
    for (size_t id = 0; id < catalog->nodes.count; id++) {
        if (catalog->nodes.items[id])
            catalog->nodes.items[id]->parent = NULL;
    }
    order[0] = hc_catalog_root(catalog);
    *count = 1;
    for (size_t next = 0; next < *count; next++) {
        const struct hc_names *children = &order[next]->children;
        for (size_t i = 0; i < children->count; i++) {
            h5ckpt_node *child = children->items[i].value;
            if (child->parent || child == order[0])
                continue;
            h5ckpt_status status = set_path(child, order[next], children->items[i].name, err);
            if (status)
                return status;
            order[(*count)++] = child;
        }
    }
    return H5CKPT_OK;
}

static h5ckpt_status list_entries(struct hc_catalog *catalog, h5ckpt_error **err)
{
    catalog->entries.count = 0;
    if (!HC_RESERVE(&catalog->entries, catalog->n_added_entries))
        return hc_nomem(err);
    for (size_t id = 0; id < catalog->nodes.count; id++) {
        const h5ckpt_node *node = catalog->nodes.items[id];
        if (node && id && !node->parent)
            return hc_fail(err, H5CKPT_ERR_FORMAT, "no edge leads from the root to node %zu", id);
        for (size_t i = 0; node && i < node->entries.count; i++) {
            h5ckpt_entry *entry = node->entries.items[i].value;
            entry->index = (uint32_t)catalog->entries.count;
            if (entry->same_as) {
                entry->pieces = entry->same_as->pieces;
                entry->n_pieces = entry->same_as->n_pieces;
            }
            if (!HC_APPEND(&catalog->entries, entry))
                return hc_nomem(err);
        }
    }
    return H5CKPT_OK;
}

h5ckpt_status hc_catalog_finish(struct hc_catalog *catalog, enum hc_numbering numbering, h5ckpt_error **err)
{
    h5ckpt_node **order = hc_array(catalog->nodes.count, sizeof(h5ckpt_node *));
    if (!order)
        return hc_nomem(err);
    size_t count;
    h5ckpt_status status = walk_breadth_first(catalog, order, &count, err);
    if (!status && numbering == HC_BREADTH_FIRST_IDS) {
        catalog->nodes.count = count;
        for (size_t id = 0; id < count; id++) {
            catalog->nodes.items[id] = order[id];
            order[id]->id = (uint32_t)id;
        }
    }
    free(order);
    return status ? status : list_entries(catalog, err);
}

int hc_by_place(const void *a, const void *b)
{
    const struct hc_piece *left = ((const struct hc_placed *)a)->piece,
                          *right = ((const struct hc_placed *)b)->piece;
    return left->file != right->file ? hc_order(left->file, right->file)
                                     : hc_order(left->address, right->address);
}

const uint64_t *hc_chunk_shape(const struct hc_piece *piece)
{
    return piece->chunk->shape ? piece->chunk->shape : piece->box.extent;
}

uint64_t hc_chunk_size(const h5ckpt_entry *entry, const struct hc_piece *piece)
{
    return hc_shape_elements(entry->rank, hc_chunk_shape(piece)) * h5ckpt_dtype_size(entry->dtype);
}

h5ckpt_status hc_piece_set_place(const h5ckpt_entry *entry, struct hc_piece *piece,
                                 const struct hc_piece *from, h5ckpt_error **err)
{
    piece->file = from->file;
    piece->address = from->address;
    piece->checksums = from->checksums;
    piece->chunk = from->chunk ? hc_arena_copy(hc_catalog_arena(entry->node->catalog), from->chunk, 1,
                                               sizeof *from->chunk)
                               : NULL;
    return from->chunk && !piece->chunk ? hc_nomem(err) : H5CKPT_OK;
}
