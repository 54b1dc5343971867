/* Finding a tensor's pieces by place, and checking that they tile it. */
#ifndef HC_CATALOG_SHARDS_H
#define HC_CATALOG_SHARDS_H

#include "catalog/catalog.h"

/* A bounding-box tree over the pieces that are not empty; NULL if memory runs out. */
struct hc_box_tree *hc_box_tree_new(struct hc_arena *arena, size_t rank, const struct hc_piece *pieces,
                                    size_t count);

/* Yields the pieces that share an element with a box. */
struct hc_box_search {
    const struct hc_box_tree *tree;
    struct hc_box box;
    size_t next;
};

/* NULL after the last. */
const struct hc_piece *hc_box_search_next(struct hc_box_search *search);

enum hc_tiling { HC_DISJOINT, HC_DISJOINT_AND_COMPLETE };

/* H5CKPT_ERR_SHARD_OVERLAP names both boxes, H5CKPT_ERR_SHARD_GAP an uncovered index. The key is left to the
 * caller. `rank` and `shape` are those that the entry's boxes refer to. */
h5ckpt_status hc_check_tiling(const h5ckpt_entry *entry, size_t rank, const uint64_t *shape,
                              enum hc_tiling wanted, h5ckpt_error **err);

#endif
