/* Readers go on past damage where they can, and so does libhdf5, but a failed callback must fail the call in
 * hand whatever its status. A watch notes the first such failure on its thread, and has the last word. */
#ifndef HC_STORAGE_WATCH_H
#define HC_STORAGE_WATCH_H

#include "h5ckpt.h"

struct hc_watch {
    struct hc_watch *outer;
    h5ckpt_status status;
    h5ckpt_error *error;
};

void hc_watch_begin(struct hc_watch *watch);
/* Returns the callback's status if one has failed, and else `status`. A message that does not tell of the
 * callback is replaced. */
h5ckpt_status hc_watch_end(struct hc_watch *watch, h5ckpt_status status, h5ckpt_error **err);
/* For callbacks.c. */
void hc_watch_note(h5ckpt_status status, const h5ckpt_error *error);

#endif
