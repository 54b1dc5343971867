/* Which checkpoints stay. */
#ifndef HC_MANAGER_RETENTION_H
#define HC_MANAGER_RETENTION_H

#include "manager/records.h"

struct hc_retention {
    uint64_t last, best, every;
    bool higher_is_better;
    bool ranks_as_saved; /* nobody has said which is better, so the latest step with a metric does */
};

static inline bool hc_retention_prunes(const struct hc_retention *retention)
{
    return retention->last || retention->best || retention->every;
}

/* Sets is_kept in the listed records before the stamp's step, as it will be once that step is saved. It goes
 * by headers alone. */
h5ckpt_status hc_foresee_kept(struct hc_records *records, const struct hc_retention *retention,
                              struct hc_stamp stamp, h5ckpt_error **err);

/* Deletes the main files that the rules do not keep, now that `saved_step` is durable. Their parts are left
 * for hc_sweep. Later steps were passed over or are another writer's, so they neither count nor go. */
h5ckpt_status hc_prune(struct hc_records *records, const struct hc_retention *retention, int64_t saved_step,
                       h5ckpt_error **err);

/* The usable step with the best metric, or -1. */
h5ckpt_status hc_best_step(struct hc_records *records, const struct hc_retention *retention, int64_t *step,
                           h5ckpt_error **err);

#endif
