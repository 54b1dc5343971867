/* Moving a box into or out of a program's view, be it memory, callbacks or a device. */
#ifndef HC_TRANSFER_VIEW_H
#define HC_TRANSFER_VIEW_H

#include "transfer/copy.h"
#include "transfer/window.h"

/* Moves what `box` and the window have in common. `dense` holds all of `box`, in C order. */
h5ckpt_status hc_window_move(struct hc_window window, enum hc_direction direction, struct hc_box box,
                             void *dense, h5ckpt_dtype dense_dtype, h5ckpt_error **err);
/* Whether the view's memory runs along another axis than the last. */
bool hc_window_is_transposed(struct hc_window window);

#endif
