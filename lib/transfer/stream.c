#include "transfer/stream.h"

#include "base/dtype.h"
#include "base/error.h"
#include "transfer/device.h"

#include <stdlib.h>

/* A bus moves this much in about the time that it takes to start one more copy. */
enum { WIDEST_GAP = 32 << 10 };
enum { LARGEST_ALIGNMENT = 16, MOST_IN_FLIGHT = 256 };

/* A box is cut into tiles that each fit a stage. A tile is a few runs of the view's memory, which lie end to
 * end in the stage. The arrays are by axis, in the order of rising stride. */
struct tiling {
    struct hc_window window;
    size_t n_axes, n_inner; /* the inner ones lie within a run */
    uint64_t extent[H5CKPT_MAX_RANK], tile[H5CKPT_MAX_RANK];
    int64_t in_view[H5CKPT_MAX_RANK], in_stage[H5CKPT_MAX_RANK], in_other[H5CKPT_MAX_RANK];
    size_t stage_size;
    char *stage;
};

static void plan_tiles(struct tiling *tiling, struct hc_box box, const int64_t *other, bool spans_gaps)
{
    const int64_t *strides = tiling->window.view->strides;
    size_t axes[H5CKPT_MAX_RANK];
    tiling->n_axes = hc_axes_by_stride(tiling->window.rank, box.extent, strides, axes);
    int64_t size = (int64_t)h5ckpt_dtype_size(tiling->window.dtype);
    bool is_full = false;
    for (size_t i = 0; i < tiling->n_axes; i++) {
        int64_t stride = tiling->in_view[i] = strides[axes[i]];
        bool is_inner = tiling->n_inner == i && (spans_gaps ? stride <= size + WIDEST_GAP : stride == size);
        int64_t step = tiling->in_stage[i] = is_inner ? stride : size;
        uint64_t extent = tiling->extent[i] = box.extent[axes[i]];
        uint64_t fitting = step ? (uint64_t)((HC_STAGE_BYTES - size) / step) + 1 : extent;
        tiling->tile[i] = is_full ? 1 : hc_min(extent, fitting);
        tiling->in_other[i] = other[axes[i]];
        tiling->n_inner += is_inner;
        is_full |= tiling->tile[i] < extent;
        size += (int64_t)(tiling->tile[i] - 1) * step;
    }
    tiling->stage_size = (size_t)size;
}

struct tile {
    uint64_t extent[H5CKPT_MAX_RANK];
    int64_t in_view, in_other; /* where it begins */
    uint64_t n_runs;
    size_t run_size;
    bool has_gaps;
};

/* False past the last. */
static bool find_tile(const struct tiling *tiling, uint64_t number, struct tile *tile)
{
    size_t filled = h5ckpt_dtype_size(tiling->window.dtype);
    *tile = (struct tile){.n_runs = 1, .run_size = filled};
    for (size_t i = 0; i < tiling->n_axes; i++) {
        uint64_t across = hc_ceil_div(tiling->extent[i], tiling->tile[i]),
                 first = number % across * tiling->tile[i];
        number /= across;
        tile->extent[i] = hc_min(tiling->tile[i], tiling->extent[i] - first);
        tile->in_view += (int64_t)first * tiling->in_view[i];
        tile->in_other += (int64_t)first * tiling->in_other[i];
        if (i < tiling->n_inner) {
            tile->run_size += (tile->extent[i] - 1) * (size_t)tiling->in_view[i];
            filled *= tile->extent[i];
        } else {
            tile->n_runs *= tile->extent[i];
        }
    }
    tile->has_gaps = filled != tile->run_size;
    return !number;
}

static h5ckpt_status copy_runs(const struct tiling *tiling, const struct tile *tile,
                               enum hc_direction direction, h5ckpt_error **err)
{
    struct hc_copies copies = {0};
    h5ckpt_status status = H5CKPT_OK;
    for (uint64_t run = 0; !status && run < tile->n_runs; run++) {
        int64_t offset = tile->in_view;
        for (uint64_t i = tiling->n_inner, rest = run; i < tiling->n_axes; rest /= tile->extent[i++])
            offset += (int64_t)(rest % tile->extent[i]) * tiling->in_view[i];
        status = hc_copies_start(&copies, tiling->window.view, direction, offset,
                                 tiling->stage + run * tile->run_size, tile->run_size, err);
        if (copies.in_flight.count == MOST_IN_FLIGHT)
            status = hc_copies_wait(&copies, status, err);
    }
    return hc_copies_wait(&copies, status, err);
}

static h5ckpt_status move_tile(const struct tiling *tiling, const struct tile *tile,
                               enum hc_direction direction, struct hc_strided other, h5ckpt_error **err)
{
    struct hc_strided staged = {tiling->stage, tiling->in_stage, tiling->window.dtype,
                                .allow_overflow = tiling->window.allow_overflow};
    other.data += tile->in_other;
    other.strides = tiling->in_other;
    h5ckpt_status status = direction == HC_OUT_OF_VIEW || tile->has_gaps
                               ? copy_runs(tiling, tile, HC_OUT_OF_VIEW, err)
                               : H5CKPT_OK;
    if (status || direction == HC_OUT_OF_VIEW)
        return status ? status : hc_copy(tiling->n_axes, tile->extent, other, staged, err);
    status = hc_copy(tiling->n_axes, tile->extent, staged, other, err);
    return status ? status : copy_runs(tiling, tile, HC_INTO_VIEW, err);
}

/* Whether one copy can have the other side's own memory, as a stage would hold the same bytes. */
static bool needs_no_stage(struct hc_window window, struct hc_box box, struct hc_strided other, size_t size)
{
    int64_t dense[H5CKPT_MAX_RANK];
    hc_dense_strides(window.rank, box.extent, h5ckpt_dtype_size(window.dtype), dense);
    for (size_t axis = 0; axis < window.rank; axis++) {
        if (box.extent[axis] > 1 &&
            (other.strides[axis] != dense[axis] || window.view->strides[axis] != dense[axis]))
            return false;
    }
    return other.dtype == window.dtype &&
           (window.view->device ? hc_device_scratch_holds(window.view->device, other.data)
                                : size <= HC_STAGE_BYTES && (uintptr_t)other.data % LARGEST_ALIGNMENT == 0);
}

h5ckpt_status hc_stream(struct hc_window window, enum hc_direction direction, struct hc_box box,
                        struct hc_strided other, h5ckpt_error **err)
{
    const struct hc_view *view = window.view;
    int64_t start = hc_distance(window.rank, view->strides, window.box, box);
    size_t size = hc_shape_elements(window.rank, box.extent) * h5ckpt_dtype_size(window.dtype);
    h5ckpt_status status = H5CKPT_OK;
    if (needs_no_stage(window, box, other, size)) {
        struct hc_copies own = {0};
        status = hc_copies_start(window.copies ? window.copies : &own, view, direction, start, other.data,
                                 size, err);
        return hc_copies_wait(&own, status, err);
    }
    struct tiling tiling = {window};
    plan_tiles(&tiling, box, other.strides,
               view->allows_gaps &&
                   (direction == HC_OUT_OF_VIEW || (window.is_only_writer && (view->device || view->get))));
    if (view->device)
        status = hc_device_lend_stage(view->device, &tiling.stage, err);
    else if (!(tiling.stage = hc_aligned(tiling.stage_size)))
        status = hc_nomem(err);
    struct tile tile;
    for (uint64_t number = 0; !status && find_tile(&tiling, number, &tile); number++) {
        tile.in_view += start;
        status = move_tile(&tiling, &tile, direction, other, err);
    }
    if (view->device)
        hc_device_take_back(view->device, tiling.stage);
    else
        free(tiling.stage);
    return status;
}
