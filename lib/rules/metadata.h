/* Which metadata texts a selection takes, and where they go. */
#ifndef HC_RULES_METADATA_H
#define HC_RULES_METADATA_H

#include "rules/selecting.h"

/* Once work->kept is known. A text is taken only if what it is about is (catalog/subject.h), and a tensor's
 * text follows the tensor through a rename. */
h5ckpt_status hc_select_metadata(struct hc_selecting *work);

#endif
