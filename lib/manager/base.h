/* Choosing the step that an incremental save shares parts with. The new step has no part in common with the
 * newest one that stays beside it, so no part belongs to all that are kept. */
#ifndef HC_MANAGER_BASE_H
#define HC_MANAGER_BASE_H

#include "manager/retention.h"

/* In place of a step. */
enum { HC_NO_BASE = -1, HC_BASE_OF_OPTIONS = -2 };

/* Takes records that were just listed, and sets the stamp's generation and ancestors. Those are stored in
 * each step, so that `full_every` holds across restarts. */
h5ckpt_status hc_choose_base(struct hc_records *records, const struct hc_retention *retention,
                             uint64_t full_every, struct hc_stamp *stamp, int64_t *base, h5ckpt_error **err);

#endif
