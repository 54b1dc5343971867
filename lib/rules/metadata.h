/* Which metadata texts a selection takes, and where they go. */
#ifndef HC_RULES_METADATA_H
#define HC_RULES_METADATA_H

#include "rules/item_filter.h"
#include "rules/selecting.h"

/* After the walk, when `kept` tells by id which copies stay. A text is taken only if what it is about is
 * (catalog/subject.h), and a tensor's text follows the tensor through a rename. The last two may be NULL. */
h5ckpt_status hc_select_metadata(struct hc_selecting *work, const bool *kept,
                                 const char *const *root_metadata, const struct hc_item_filter *filter);

#endif
