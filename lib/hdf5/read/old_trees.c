#include "hdf5/read/old_trees.h"

#include <stdlib.h>

enum { GROUP_TREE, CHUNK_TREE, NODE_PREFIX_BYTES = 8 };

/* A node has a key before each child, and one after the last. */
enum key_kind { BEFORE_NODE, BEFORE_LEAF, LAST };

struct node {
    char *bytes;
    struct hc_fields rest;
    unsigned level;
};

struct tree {
    struct hc_container *h5;
    char kind;
    size_t key_size;
    h5ckpt_status (*visit)(struct tree *tree, struct hc_fields key, enum key_kind kind, uint64_t child,
                           h5ckpt_error **err);
    void *context;
    uint64_t bytes_left; /* nodes do not overlap, so they add up to less than the file */
    HC_VECTOR(struct node) path;
};

static h5ckpt_status damaged(const struct tree *tree, h5ckpt_error **err)
{
    return hc_fail(err, H5CKPT_ERR_FORMAT, "its %s is damaged",
                   tree->kind == GROUP_TREE ? "list of links" : "index of chunks");
}

static h5ckpt_status load(struct tree *tree, uint64_t address, uint64_t size, char **bytes,
                          h5ckpt_error **err)
{
    if (size > tree->bytes_left)
        return damaged(tree, err);
    tree->bytes_left -= size;
    return hc_container_load(tree->h5, address, size, bytes, err);
}

static h5ckpt_status descend(struct tree *tree, uint64_t address, h5ckpt_error **err)
{
    char prefix[NODE_PREFIX_BYTES];
    h5ckpt_status status = hc_container_read(tree->h5, address, prefix, sizeof prefix, err);
    if (status)
        return status;
    struct node node = {.level = (unsigned char)prefix[5]};
    uint64_t count = hc_number_at(prefix + 6, 2), width = tree->h5->address_size;
    if (memcmp(prefix, "TREE", 4) != 0 || prefix[4] != tree->kind ||
        (tree->path.count && (!count || node.level + 1 != tree->path.items[tree->path.count - 1].level)))
        return damaged(tree, err);
    if (!count)
        return H5CKPT_OK;
    uint64_t size = count * (tree->key_size + width) + tree->key_size;
    status = load(tree, address + sizeof prefix + 2 * width, size, &node.bytes, err);
    node.rest = (struct hc_fields){node.bytes, size};
    if (!status && HC_APPEND(&tree->path, node))
        return H5CKPT_OK;
    free(node.bytes);
    return status ? status : hc_nomem(err);
}

static h5ckpt_status visit_keys(struct tree *tree, uint64_t root, h5ckpt_error **err)
{
    h5ckpt_status status = descend(tree, root, err);
    while (!status && tree->path.count) {
        struct node *node = &tree->path.items[tree->path.count - 1];
        struct hc_fields key = hc_take(&node->rest, tree->key_size);
        enum key_kind kind = !node->rest.left ? LAST : node->level ? BEFORE_NODE : BEFORE_LEAF;
        uint64_t child = hc_take_number(&node->rest, tree->h5->address_size);
        status = tree->visit(tree, key, kind, child, err);
        if (!status && kind == BEFORE_NODE)
            status = descend(tree, child, err);
        else if (kind == LAST)
            free(tree->path.items[--tree->path.count].bytes);
    }
    while (tree->path.count)
        free(tree->path.items[--tree->path.count].bytes);
    free(tree->path.items);
    return status;
}

/* Sets *names_end to the offset after the heap's last NUL. */
static h5ckpt_status check_name_heap(struct tree *tree, uint64_t address, uint64_t *names_end,
                                     h5ckpt_error **err)
{
    enum { NO_FREE_BLOCK = 1 };
    struct hc_container *h5 = tree->h5;
    char prefix[8 + 3 * sizeof(uint64_t)], *bytes = NULL;
    size_t width = h5->length_size;
    h5ckpt_status status = hc_container_read(h5, address, prefix, 8 + 2 * width + h5->address_size, err);
    if (status)
        return status;
    uint64_t size = hc_number_at(prefix + 8, width), block = hc_number_at(prefix + 8 + width, width);
    /* The heap doubles as it grows, and all names together have a budget. */
    if (memcmp(prefix, "HEAP", 5) != 0 || size > UINT32_MAX / 8)
        return damaged(tree, err);
    status = load(tree, hc_number_at(prefix + 8 + 2 * width, h5->address_size), size, &bytes, err);
    for (uint64_t room = size; !status && block != NO_FREE_BLOCK;) {
        struct hc_fields fields = {bytes, size};
        hc_take(&fields, block);
        block = hc_take_number(&fields, width);
        hc_fields_require(&fields, fields.left >= width && room >= 2 * width);
        room -= 2 * width;
        status = fields.is_wrong ? damaged(tree, err) : H5CKPT_OK;
    }
    for (*names_end = size; !status && *names_end && bytes[*names_end - 1];)
        --*names_end;
    free(bytes);
    return status;
}

static h5ckpt_status visit_symbols(struct tree *tree, struct hc_fields key, enum key_kind kind,
                                   uint64_t child, h5ckpt_error **err)
{
    enum { SOFT_LINK = 2, SCRATCH_BYTES = 16 };
    struct hc_container *h5 = tree->h5;
    uint64_t names_end = *(const uint64_t *)tree->context;
    if (hc_take_number(&key, h5->length_size) >= names_end)
        return damaged(tree, err);
    if (kind != BEFORE_LEAF)
        return H5CKPT_OK;
    char prefix[NODE_PREFIX_BYTES], *bytes = NULL;
    h5ckpt_status status = hc_container_read(h5, child, prefix, sizeof prefix, err);
    if (status)
        return status;
    uint64_t size = hc_number_at(prefix + 6, 2) * (h5->length_size + h5->address_size + 8 + SCRATCH_BYTES);
    status = load(tree, child + sizeof prefix, size, &bytes, err);
    struct hc_fields fields = {bytes, size};
    while (!status && fields.left) {
        hc_fields_require(&fields, hc_take_number(&fields, h5->length_size) < names_end);
        hc_take(&fields, h5->address_size);
        uint64_t cached = hc_take_number(&fields, 8) & UINT32_MAX;
        struct hc_fields scratch = hc_take(&fields, SCRATCH_BYTES);
        hc_fields_require(&fields, cached != SOFT_LINK || hc_take_number(&scratch, 4) < names_end);
    }
    free(bytes);
    return !status && (fields.is_wrong || !size) ? damaged(tree, err) : status;
}

h5ckpt_status hc_symbol_table_check(struct hc_container *h5, struct hc_fields message, h5ckpt_error **err)
{
    uint64_t names_end = 0, root = hc_take_number(&message, h5->address_size);
    uint64_t heap = hc_take_number(&message, h5->address_size), identity[] = {root, heap};
    struct tree tree = {h5, GROUP_TREE, h5->length_size, visit_symbols, &names_end, h5->end};
    if (message.is_wrong)
        return damaged(&tree, err);
    if (hc_map_find(&h5->sound_trees, identity, sizeof identity, NULL))
        return H5CKPT_OK;
    h5ckpt_status status = check_name_heap(&tree, heap, &names_end, err);
    if (!status)
        status = visit_keys(&tree, root, err);
    return status || hc_map_add(&h5->sound_trees, identity, sizeof identity, 0) ? status : hc_nomem(err);
}

/* A key is a position in the grid of chunks, with a last axis that is 0 for a chunk. */
struct chunk_order {
    size_t rank;
    const uint64_t *chunk;
    const hsize_t *most;
    uint64_t floor[H5S_MAX_RANK + 1]; /* the least that the next key may be */
};

static h5ckpt_status visit_chunk(struct tree *tree, struct hc_fields key, enum key_kind kind, uint64_t child,
                                 h5ckpt_error **err)
{
    (void)child;
    struct chunk_order *order = tree->context;
    uint64_t position[H5S_MAX_RANK + 1];
    bool is_on_grid = true;
    hc_take(&key, 8);
    for (size_t axis = 0; axis < order->rank; axis++) {
        uint64_t offset = hc_take_number(&key, 8);
        position[axis] = offset / order->chunk[axis];
        is_on_grid &= offset % order->chunk[axis] == 0 && offset < order->most[axis];
    }
    position[order->rank] = hc_take_number(&key, 8) != 0;
    size_t axis = 0;
    while (axis < order->rank && position[axis] == order->floor[axis])
        axis++;
    if (position[axis] < order->floor[axis] ||
        (kind == BEFORE_LEAF && (!is_on_grid || position[order->rank])))
        return damaged(tree, err);
    if (kind != LAST) {
        memcpy(order->floor, position, (order->rank + 1) * sizeof *position);
        order->floor[order->rank] |= kind == BEFORE_LEAF;
    }
    return H5CKPT_OK;
}

h5ckpt_status hc_chunk_tree_check(struct hc_container *h5, uint64_t root, size_t rank, const uint64_t *chunk,
                                  const hsize_t *most, h5ckpt_error **err)
{
    if (!root || hc_map_find(&h5->sound_trees, &root, sizeof root, NULL))
        return H5CKPT_OK;
    struct chunk_order order = {rank, chunk, most};
    struct tree tree = {h5, CHUNK_TREE, 8 * (rank + 2), visit_chunk, &order, h5->end};
    h5ckpt_status status = visit_keys(&tree, root, err);
    return status || hc_map_add(&h5->sound_trees, &root, sizeof root, 0) ? status : hc_nomem(err);
}
