#include "transfer/view.h"

#include "base/dtype.h"
#include "base/error.h"

#include <stdlib.h>

enum { STAGE_BYTES = 4 << 20, LARGEST_ALIGNMENT = 16 };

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

static h5ckpt_status call(const struct hc_view *view, enum hc_direction direction, int64_t offset,
                          char *buffer, size_t size, h5ckpt_error **err)
{
    const char *name = direction == HC_INTO_VIEW ? "set" : "get";
    if (direction == HC_INTO_VIEW ? !view->set : !view->get)
        return hc_fail(err, H5CKPT_ERR_INVALID, "the binding has no %s callback", name);
    h5ckpt_status status = direction == HC_INTO_VIEW ? view->set(view->user, (uint64_t)offset, buffer, size)
                                                     : view->get(view->user, (uint64_t)offset, buffer, size);
    return status ? hc_fail(err, status, "the %s callback returned %s at byte %" PRId64, name,
                            h5ckpt_status_name(status), offset)
                  : H5CKPT_OK;
}

/* The stage holds `box` in the view's own order of axes, so each call covers as long a run as the view has.
 */
static h5ckpt_status call_for_runs(struct hc_window window, enum hc_direction direction, struct hc_box box,
                                   const size_t *axes, size_t n_axes, char *stage, h5ckpt_error **err)
{
    const int64_t *strides = window.view->strides;
    size_t item_size = h5ckpt_dtype_size(window.dtype), run_size = item_size, inner = 0;
    for (; inner < n_axes && strides[axes[inner]] == (int64_t)run_size; inner++)
        run_size *= box.extent[axes[inner]];
    uint64_t n_runs = hc_shape_elements(window.rank, box.extent) * item_size / run_size;
    int64_t start = hc_distance(window.rank, strides, window.box, box);
    h5ckpt_status status = H5CKPT_OK;
    for (uint64_t run = 0; !status && run < n_runs; run++) {
        int64_t offset = start;
        for (uint64_t i = inner, rest = run; i < n_axes; rest /= box.extent[axes[i++]])
            offset += (int64_t)(rest % box.extent[axes[i]]) * strides[axes[i]];
        status = call(window.view, direction, offset, stage + run * run_size, run_size, err);
    }
    return status;
}

static h5ckpt_status stream_box(struct hc_window window, enum hc_direction direction, struct hc_box box,
                                struct hc_strided other, char *stage, h5ckpt_error **err)
{
    size_t axes[H5CKPT_MAX_RANK],
        n_axes = hc_axes_by_stride(window.rank, box.extent, window.view->strides, axes);
    int64_t strides[H5CKPT_MAX_RANK] = {0}, stride = (int64_t)h5ckpt_dtype_size(window.dtype);
    for (size_t i = 0; i < n_axes; stride *= (int64_t)box.extent[axes[i++]])
        strides[axes[i]] = stride;
    struct hc_strided staged = {stage, strides, window.dtype, .allow_overflow = window.allow_overflow};
    h5ckpt_status status =
        direction == HC_INTO_VIEW ? hc_copy(window.rank, box.extent, staged, other, err) : H5CKPT_OK;
    if (!status)
        status = call_for_runs(window, direction, box, axes, n_axes, stage, err);
    return !status && direction == HC_OUT_OF_VIEW ? hc_copy(window.rank, box.extent, other, staged, err)
                                                  : status;
}

/* Whether the callbacks can have the other side's own memory, as a stage would hold the same bytes. */
static bool needs_no_stage(struct hc_window window, struct hc_box box, struct hc_strided other)
{
    int64_t dense[H5CKPT_MAX_RANK];
    hc_dense_strides(window.rank, box.extent, h5ckpt_dtype_size(window.dtype), dense);
    for (size_t axis = 0; axis < window.rank; axis++) {
        if (box.extent[axis] > 1 &&
            (other.strides[axis] != dense[axis] || window.view->strides[axis] != dense[axis]))
            return false;
    }
    return other.dtype == window.dtype && (uintptr_t)other.data % LARGEST_ALIGNMENT == 0;
}

static h5ckpt_status stream(struct hc_window window, enum hc_direction direction, struct hc_box box,
                            struct hc_strided other, h5ckpt_error **err)
{
    size_t item_size = h5ckpt_dtype_size(window.dtype);
    uint64_t count = hc_shape_elements(window.rank, box.extent),
             most = hc_min(count, STAGE_BYTES / item_size);
    if (count == most && needs_no_stage(window, box, other))
        return call(window.view, direction, hc_distance(window.rank, window.view->strides, window.box, box),
                    other.data, count * item_size, err);
    char *stage = hc_aligned(most * item_size);
    h5ckpt_status status = stage ? H5CKPT_OK : hc_nomem(err);
    for (uint64_t done = 0; !status && done < count;) {
        struct hc_box_buffer run;
        done += hc_box_next_run(window.rank, box, done, hc_min(count - done, most), &run);
        struct hc_strided part = other;
        part.data += hc_distance(window.rank, other.strides, box, hc_box_of(&run));
        status = stream_box(window, direction, hc_box_of(&run), part, stage, err);
    }
    free(stage);
    return status;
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
        return stream(window, direction, common, other, err);
    struct hc_strided memory = {window.view->data +
                                    hc_distance(window.rank, window.view->strides, window.box, common),
                                window.view->strides, window.dtype, window.distant, window.allow_overflow};
    return direction == HC_INTO_VIEW ? hc_copy(window.rank, common.extent, memory, other, err)
                                     : hc_copy(window.rank, common.extent, other, memory, err);
}
