/* Matching by node id: finding each target's saved node, and pairing its tensors. */
#ifndef HC_RESTORE_TARGETS_H
#define HC_RESTORE_TARGETS_H

#include "restore/matcher.h"

/* What is wrong with a target goes into the matcher's report. */
h5ckpt_status hc_match_targets(struct hc_matcher *matcher, const h5ckpt_target *targets, size_t count,
                               h5ckpt_error **err);

#endif
