/* Finding the saved node or tensor that a path of the program leads to, through the renames. */
#ifndef HC_RESTORE_PAIRING_H
#define HC_RESTORE_PAIRING_H

#include "catalog/dotted.h"
#include "restore/matcher.h"

/* Walks the program's graph from `node` and the saved node with that id, which must exist. */
h5ckpt_status hc_pair_nodes(struct hc_matcher *matcher, h5ckpt_node *node, h5ckpt_id saved_id,
                            struct hc_visit_range *range, h5ckpt_error **err);

/* Completes `step`, a visit of which only the parent is set, with the tensor at `position` of the parent's
 * node. `base` is the target's saved node. *saved becomes NULL if the file has nothing there, and *alike gets
 * what is spelled alike if nothing is spelled exactly so. False if memory ran out. */
bool hc_pair_tensor(struct hc_matcher *matcher, const h5ckpt_node *base, struct hc_visit *step,
                    size_t position, const h5ckpt_entry **saved, struct hc_alike *alike);

#endif
