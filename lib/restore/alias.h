/* Destinations that share memory are fine only if the checkpoint has the same values for them. */
#ifndef HC_RESTORE_ALIAS_H
#define HC_RESTORE_ALIAS_H

#include "restore/findings.h"
#include "transfer/read.h"

struct hc_deliveries {
    HC_VECTOR(struct hc_delivery) list;
    bool overlapping; /* some write the same bytes, so one thread must do all */
};

/* Lists the deliveries of all pairs but strings, once for each destination, and reports H5CKPT_ERR_ALIAS for
 * conflicts. It reads the file only for destinations that overlap. */
h5ckpt_status hc_plan_deliveries(const h5ckpt_file *file, const struct hc_pair *pairs, size_t count,
                                 uint32_t flags, h5ckpt_report *report, struct hc_deliveries *deliveries,
                                 h5ckpt_error **err);

#endif
