/* A program's view, with what a transfer needs to know of it. */
#ifndef HC_TRANSFER_WINDOW_H
#define HC_TRANSFER_WINDOW_H

#include "transfer/copies.h"

/* A view, the box of the tensor that it holds, and the type of its items. */
struct hc_window {
    const struct hc_view *view; /* NULL: only check that the values would fit */
    size_t rank;
    struct hc_box box;
    h5ckpt_dtype dtype;
    bool distant;        /* see struct hc_strided */
    bool allow_overflow; /* in either direction */
    bool is_only_writer; /* no other thread stores meanwhile, so gaps can be read and written back */
    /* Optional. Copies that go straight to or from the device's scratch memory are left in flight here. */
    struct hc_copies *copies;
};

static inline struct hc_window hc_window_of(const h5ckpt_entry *bound, const struct hc_piece *piece)
{
    return (struct hc_window){piece->view, bound->rank, piece->box, bound->dtype};
}

#endif
