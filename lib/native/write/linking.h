/* Choosing the parts of a base that are worth keeping, and linking them. */
#ifndef HC_NATIVE_WRITE_LINKING_H
#define HC_NATIVE_WRITE_LINKING_H

#include "native/write/changes.h"

/* Adds the parts that it links to the plan's layout. `numbers` is by the base's file numbers, and receives
 * the number that each of those parts has in the new checkpoint. */
h5ckpt_status hc_link_parts(struct hc_save *save, struct hc_base *base, const hc_reusable_pieces *unchanged,
                            uint32_t *numbers, h5ckpt_error **err);

#endif
