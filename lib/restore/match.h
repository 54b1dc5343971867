/* The matcher's verdict on each tensor of the program. */
#ifndef HC_RESTORE_MATCH_H
#define HC_RESTORE_MATCH_H

#include "restore/matcher.h"

/* For a range from hc_pair_nodes. By id, it reports the target's unused tensors too. */
void hc_match_tensors(struct hc_matcher *matcher, struct hc_visit_range range);
void hc_match_conclude(struct hc_matcher *matcher);

#endif
