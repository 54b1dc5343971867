/* What the ranks of a team exchange to save one checkpoint: each writes parts of its own, and rank 0
 * describes them all. Only metadata crosses ranks. Both steps are collective. */
#ifndef HC_NATIVE_WRITE_RANKS_H
#define HC_NATIVE_WRITE_RANKS_H

#include "native/write/base.h"
#include "native/write/merge.h"

/* Starts zeroed. */
struct hc_ranks {
    struct hc_merge merge; /* only `roles` on the ranks other than 0 */
    char *gathered;
    uint64_t *sizes;
};

/* Outlines the selection, checks the ranks' shards and replicas, and leaves pieces only to the entries that
 * this rank is to write. Sets the base's clearance. `status` is this rank's so far, and all ranks get the
 * same back. */
h5ckpt_status hc_ranks_divide(struct hc_ranks *ranks, struct hc_save *save, struct hc_base *base,
                              h5ckpt_status status, h5ckpt_error **err);
/* Takes this rank's complete index. On rank 0, ranks->merge then has the catalog and the parts of all. */
h5ckpt_status hc_ranks_join(struct hc_ranks *ranks, const struct hc_save *save, const struct hc_index *index,
                            h5ckpt_error **err);
void hc_ranks_free(struct hc_ranks *ranks);

#endif
