#include "transfer/view.h"

#include "transfer/stream.h"

bool hc_window_is_transposed(struct hc_window window)
{
    size_t axes[H5CKPT_MAX_RANK];
    size_t count = window.view->contiguous
                       ? 0
                       : hc_axes_by_stride(window.rank, window.box.extent, window.view->strides, axes);
    for (size_t i = 1; i < count; i++) {
        if (axes[i] > axes[0])
            return true;
    }
    return false;
}

h5ckpt_status hc_window_move(struct hc_window window, enum hc_direction direction, struct hc_box box,
                             void *dense, h5ckpt_dtype dense_dtype, h5ckpt_error **err)
{
    struct hc_box_buffer buffer;
    if (!hc_box_intersect(window.rank, window.box, box, &buffer))
        return H5CKPT_OK;
    struct hc_box common = hc_box_of(&buffer);
    int64_t strides[H5CKPT_MAX_RANK];
    hc_dense_strides(window.rank, box.extent, h5ckpt_dtype_size(dense_dtype), strides);
    struct hc_strided other = {(char *)dense + hc_distance(window.rank, strides, box, common), strides,
                               dense_dtype, .allow_overflow = window.allow_overflow};
    if (!window.view)
        return hc_copy(window.rank, common.extent,
                       (struct hc_strided){.dtype = window.dtype, .allow_overflow = window.allow_overflow},
                       other, err);
    if (!window.view->data)
        return hc_stream(window, direction, common, other, err);
    struct hc_strided memory = {window.view->data +
                                    hc_distance(window.rank, window.view->strides, window.box, common),
                                window.view->strides, window.dtype, window.distant, window.allow_overflow};
    return direction == HC_INTO_VIEW ? hc_copy(window.rank, common.extent, memory, other, err)
                                     : hc_copy(window.rank, common.extent, other, memory, err);
}
