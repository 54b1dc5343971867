/* The matcher's search for saved tensors that nothing took. Each is filtered by the paths that it would have
 * in the program, and counts if any of them is selected. */
#ifndef HC_RESTORE_UNUSED_H
#define HC_RESTORE_UNUSED_H

#include "restore/matcher.h"

/* Searches the whole file. */
void hc_match_unused(struct hc_matcher *matcher);
/* Searches at and below the saved node of a target's first visit. */
void hc_match_unused_below(struct hc_matcher *matcher, const struct hc_visit *target);

#endif
