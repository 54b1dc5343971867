#include "catalog/shards.h"

#include "base/dtype.h"
#include "base/error.h"

#include <stdlib.h>
#include <string.h>

/* Nodes lie in preorder, so a subtree of n pieces is the 2n - 1 nodes from its root on, and a search needs no
 * stack: it steps into a subtree or jumps over it. */
struct tree_node {
    const uint64_t *low, *high;
    const struct hc_piece *piece; /* in a leaf */
    size_t first, count;          /* its pieces, while the tree is built */
};

struct hc_box_tree {
    size_t rank, n_nodes;
    struct tree_node *nodes;
};

struct sortable {
    uint64_t key;
    const struct hc_piece *piece;
};

static int by_key(const void *a, const void *b)
{
    const struct sortable *left = a, *right = b;
    int order = hc_order(left->key, right->key);
    return order ? order : hc_order((uintptr_t)left->piece, (uintptr_t)right->piece);
}

/* Sets the bounds, and returns the axis along which the most pieces would fit side by side. */
static size_t measure(size_t rank, const struct sortable *members, size_t count, uint64_t *low,
                      uint64_t *high)
{
    size_t best_axis = 0;
    double best_spread = 0;
    for (size_t axis = 0; axis < rank; axis++) {
        double extents = 0;
        low[axis] = UINT64_MAX;
        for (size_t i = 0; i < count; i++) {
            struct hc_box box = members[i].piece->box;
            low[axis] = hc_min(low[axis], box.offset[axis]);
            high[axis] = hc_max(high[axis], box.offset[axis] + box.extent[axis]);
            extents += (double)box.extent[axis];
        }
        double spread = (double)(high[axis] - low[axis]) / extents;
        if (spread > best_spread) {
            best_spread = spread;
            best_axis = axis;
        }
    }
    return best_axis;
}

static void sort_along(size_t axis, struct sortable *members, size_t count)
{
    bool sorted = true;
    for (size_t i = 0; i < count; i++) {
        members[i].key = members[i].piece->box.offset[axis];
        sorted &= !i || members[i - 1].key <= members[i].key;
    }
    if (!sorted)
        qsort(members, count, sizeof *members, by_key);
}

static void build(struct hc_box_tree *tree, struct sortable *members, uint64_t *bounds)
{
    for (size_t i = 0; i < tree->n_nodes; i++, bounds += 2 * tree->rank) {
        struct tree_node *node = &tree->nodes[i];
        node->low = bounds;
        node->high = bounds + tree->rank;
        size_t axis = measure(tree->rank, members + node->first, node->count, bounds, bounds + tree->rank);
        if (node->count == 1) {
            node->piece = members[node->first].piece;
            continue;
        }
        if (tree->rank)
            sort_along(axis, members + node->first, node->count);
        size_t half = node->count / 2;
        node[1] = (struct tree_node){.first = node->first, .count = half};
        node[2 * half] = (struct tree_node){.first = node->first + half, .count = node->count - half};
    }
}

struct hc_box_tree *hc_box_tree_new(struct hc_arena *arena, size_t rank, const struct hc_piece *pieces,
                                    size_t count)
{
    struct sortable *members = hc_array(count, sizeof *members);
    size_t n_members = 0;
    for (size_t i = 0; members && i < count; i++) {
        if (hc_shape_elements(rank, pieces[i].box.extent))
            members[n_members++].piece = &pieces[i];
    }
    size_t n_nodes = n_members ? 2 * n_members - 1 : 0;
    struct hc_box_tree *tree = hc_arena_array(arena, 1, sizeof *tree);
    struct tree_node *nodes = hc_arena_array(arena, n_nodes + 1, sizeof *nodes);
    uint64_t *bounds = hc_arena_array(arena, n_nodes, 2 * rank * sizeof *bounds);
    if (members && tree && nodes && bounds) {
        *tree = (struct hc_box_tree){rank, n_nodes, nodes};
        nodes[0].count = n_members;
        build(tree, members, bounds);
    } else {
        tree = NULL;
    }
    free(members);
    return tree;
}

static bool touches(size_t rank, const struct tree_node *node, struct hc_box box)
{
    for (size_t axis = 0; axis < rank; axis++) {
        if (hc_max(box.offset[axis], node->low[axis]) >=
            hc_min(box.offset[axis] + box.extent[axis], node->high[axis]))
            return false;
    }
    return true;
}

const struct hc_piece *hc_box_search_next(struct hc_box_search *search)
{
    const struct hc_box_tree *tree = search->tree;
    while (search->next < tree->n_nodes) {
        const struct tree_node *node = &tree->nodes[search->next];
        bool touched = touches(tree->rank, node, search->box);
        search->next += touched ? 1 : 2 * node->count - 1;
        if (touched && node->piece)
            return node->piece;
    }
    return NULL;
}

static h5ckpt_status check_disjoint(const h5ckpt_entry *entry, const struct hc_box_tree *tree,
                                    h5ckpt_error **err)
{
    for (const struct hc_piece *piece = entry->pieces; piece < entry->pieces + entry->n_pieces; piece++) {
        struct hc_box_search search = {tree, piece->box, 0};
        for (const struct hc_piece *other; (other = hc_box_search_next(&search));) {
            if (other != piece)
                return hc_fail(err, H5CKPT_ERR_SHARD_OVERLAP, "shards %s and %s overlap",
                               hc_box_label(tree->rank, piece->box).text,
                               hc_box_label(tree->rank, other->box).text);
        }
    }
    return H5CKPT_OK;
}

/* The pieces are disjoint, so a region is covered exactly if their shares of it add up. */
static bool covers(const struct hc_box_tree *tree, struct hc_box region)
{
    uint64_t covered = 0;
    struct hc_box_search search = {tree, region, 0};
    struct hc_box_buffer common;
    for (const struct hc_piece *piece; (piece = hc_box_search_next(&search));) {
        if (hc_box_intersect(tree->rank, piece->box, region, &common))
            covered += hc_shape_elements(tree->rank, common.extent);
    }
    return covered == hc_shape_elements(tree->rank, region.extent);
}

static h5ckpt_status check_complete(const struct hc_box_tree *tree, const uint64_t *shape, h5ckpt_error **err)
{
    if (covers(tree, (struct hc_box){hc_origin, shape}))
        return H5CKPT_OK;
    struct hc_box_buffer gap = {0};
    memcpy(gap.extent, shape, tree->rank * sizeof *shape);
    for (size_t axis = 0; axis < tree->rank; axis++) {
        while (gap.extent[axis] > 1) {
            uint64_t both_halves = gap.extent[axis];
            gap.extent[axis] /= 2;
            if (covers(tree, hc_box_of(&gap))) {
                gap.offset[axis] += gap.extent[axis];
                gap.extent[axis] = both_halves - gap.extent[axis];
            }
        }
    }
    return hc_fail(err, H5CKPT_ERR_SHARD_GAP, "no shard covers index %s of shape %s",
                   hc_shape_label(tree->rank, gap.offset).text, hc_shape_label(tree->rank, shape).text);
}

h5ckpt_status hc_check_tiling(const h5ckpt_entry *entry, size_t rank, const uint64_t *shape,
                              enum hc_tiling wanted, h5ckpt_error **err)
{
    if (entry->n_pieces == 1 &&
        (wanted == HC_DISJOINT || hc_shape_equal(rank, entry->pieces[0].box.extent, rank, shape)))
        return H5CKPT_OK;
    struct hc_arena arena = {0};
    const struct hc_box_tree *tree =
        entry->tree ? entry->tree : hc_box_tree_new(&arena, rank, entry->pieces, entry->n_pieces);
    h5ckpt_status status = tree ? check_disjoint(entry, tree, err) : hc_nomem(err);
    if (!status && wanted == HC_DISJOINT_AND_COMPLETE)
        status = check_complete(tree, shape, err);
    hc_arena_free(&arena);
    return status;
}
