/* Finding the saved node or tensor that a path of the program leads to, through the renames. */
#ifndef HC_RESTORE_PAIRING_H
#define HC_RESTORE_PAIRING_H

#include "catalog/dotted.h"
#include "restore/matcher.h"

/* Walks the program's graph from `node` and the saved node with that id, which must exist. */
h5ckpt_status hc_pair_nodes(struct hc_matcher *matcher, h5ckpt_node *node, h5ckpt_id saved_id,
                            struct hc_visit_range *range, h5ckpt_error **err);

/* Where one more name leads. */
struct hc_step {
    uint32_t state;
    bool renamed;          /* a rename ends at this name */
    uint64_t path_hash;    /* with renames: of the path in the file */
    struct hc_alike alike; /* what is spelled alike, if nothing is spelled exactly so */
};

/* Steps from visit `number` to its node's tensor at `position`; `base` is the target's saved node. Sets
 * *saved, to NULL if the file has nothing there. False if memory ran out. */
bool hc_pair_tensor(struct hc_matcher *matcher, const h5ckpt_node *base, uint32_t number, size_t position,
                    const h5ckpt_entry **saved, struct hc_step *to);

#endif
