/* Moving a box into or out of a program's view, be it memory or callbacks. */
#ifndef HC_TRANSFER_VIEW_H
#define HC_TRANSFER_VIEW_H

#include "catalog/catalog.h"
#include "transfer/copy.h"

/* A view, the box of the tensor that it holds, and the type of its items. */
struct hc_window {
    const struct hc_view *view; /* NULL: only check that the values would fit */
    size_t rank;
    struct hc_box box;
    h5ckpt_dtype dtype;
    bool distant;        /* see struct hc_strided */
    bool allow_overflow; /* in either direction */
};

static inline struct hc_window hc_window_of(const h5ckpt_entry *bound, const struct hc_piece *piece)
{
    return (struct hc_window){piece->view, bound->rank, piece->box, bound->dtype};
}

enum hc_direction { HC_INTO_VIEW, HC_OUT_OF_VIEW };

/* Moves what `box` and the window have in common. `dense` holds all of `box`, in C order. */
h5ckpt_status hc_window_move(struct hc_window window, enum hc_direction direction, struct hc_box box,
                             void *dense, h5ckpt_dtype dense_dtype, h5ckpt_error **err);
/* Whether the view's memory runs along another axis than the last. */
bool hc_window_is_transposed(struct hc_window window);

#endif
