/* Moving a box into or out of a view that the host cannot address, in as few copies as its strides allow. */
#ifndef HC_TRANSFER_STREAM_H
#define HC_TRANSFER_STREAM_H

#include "transfer/copy.h"
#include "transfer/window.h"

/* `box` lies within the window, and `other` is the host's side of it. */
h5ckpt_status hc_stream(struct hc_window window, enum hc_direction direction, struct hc_box box,
                        struct hc_strided other, h5ckpt_error **err);

#endif
