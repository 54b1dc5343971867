#include "restore/panels.h"

#include "base/dtype.h"
#include "base/error.h"
#include "base/system.h"
#include "catalog/lookup.h"
#include "catalog/shards.h"
#include "transfer/device.h"
#include "transfer/panel.h"

#include <stdlib.h>

enum { ALIGNMENT = 64, MOST_BOXES = 1024 };

static struct hc_window window_of(const struct hc_delivery *delivery)
{
    return (struct hc_window){delivery->view, delivery->from->rank, delivery->box, delivery->dtype,
                              .is_only_writer = true};
}

static bool is_dense(struct hc_window window)
{
    int64_t dense[H5CKPT_MAX_RANK];
    hc_dense_strides(window.rank, window.box.extent, h5ckpt_dtype_size(window.dtype), dense);
    return !memcmp(dense, window.view->strides, window.rank * sizeof *dense);
}

/* As when columns were saved. The first piece stands for all. */
static bool has_scattered_pieces(const struct hc_delivery *delivery)
{
    const h5ckpt_entry *saved = delivery->from;
    struct hc_box_search search = {saved->tree, delivery->box, 0};
    const struct hc_piece *piece = saved->tree ? hc_box_search_next(&search) : NULL;
    struct hc_box_buffer common;
    uint64_t first;
    return piece && hc_box_intersect(saved->rank, piece->box, delivery->box, &common) &&
           !hc_box_is_run(saved->rank, delivery->box, hc_box_of(&common), &first);
}

static bool goes_by_panels(const struct hc_delivery *delivery)
{
    struct hc_window window = window_of(delivery);
    return !window.view->data && hc_shape_elements(window.rank, window.box.extent) &&
           (hc_window_is_transposed(window) || (window.view->allows_gaps && !is_dense(window)) ||
            has_scattered_pieces(delivery));
}

struct held_box {
    const struct hc_delivery *target;
    struct hc_box_buffer box;
    int64_t strides[H5CKPT_MAX_RANK];
    struct hc_view view;
};

/* Boxes of one or several targets. They are read together, since they often share blocks. */
struct round {
    const h5ckpt_file *file;
    const struct hc_read_options *options;
    struct held_box *boxes;
    struct hc_delivery *deliveries;
    size_t count, used;
    char *bytes;
};

static h5ckpt_status finish_round(struct round *round, h5ckpt_error **err)
{
    h5ckpt_status status =
        hc_transfer_read(round->file, round->deliveries, round->count, round->options, err);
    for (const struct held_box *held = round->boxes; !status && held < round->boxes + round->count; held++) {
        status = hc_window_move(window_of(held->target), HC_INTO_VIEW, hc_box_of(&held->box), held->view.data,
                                held->target->dtype, err);
        if (status)
            hc_error_prefix(err, "%s", hc_key_label(held->target->from).text);
    }
    round->count = round->used = 0;
    return status;
}

static h5ckpt_status add_target(struct round *round, const struct hc_delivery *target, h5ckpt_error **err)
{
    size_t rank = target->from->rank, item_size = h5ckpt_dtype_size(target->dtype);
    uint64_t all = hc_shape_elements(rank, target->box.extent), most = hc_panel_elements(window_of(target));
    for (uint64_t done = 0, count; done < all; done += count) {
        struct hc_box_buffer box;
        count = hc_box_next_run(rank, target->box, done, hc_min(most, all - done), &box);
        if (round->count == MOST_BOXES || round->used + count * item_size > HC_PANEL_BYTES) {
            h5ckpt_status status = finish_round(round, err);
            if (status)
                return status;
        }
        struct held_box *held = &round->boxes[round->count];
        *held = (struct held_box){target, box, .view = {round->bytes + round->used, held->strides, true}};
        hc_dense_strides(rank, box.extent, item_size, held->strides);
        round->deliveries[round->count++] =
            (struct hc_delivery){target->from, hc_box_of(&held->box), &held->view, target->dtype};
        round->used += hc_round_up(count * item_size, ALIGNMENT);
    }
    return H5CKPT_OK;
}

static h5ckpt_status read_both_kinds(struct round *round, const struct hc_delivery *deliveries, size_t count,
                                     h5ckpt_error **err)
{
    size_t n_direct = 0;
    for (size_t i = 0; i < count; i++) {
        if (!goes_by_panels(&deliveries[i]))
            round->deliveries[n_direct++] = deliveries[i];
    }
    h5ckpt_status status = hc_transfer_read(round->file, round->deliveries, n_direct, round->options, err);
    for (size_t i = 0; !status && i < count; i++)
        status = goes_by_panels(&deliveries[i]) ? add_target(round, &deliveries[i], err) : H5CKPT_OK;
    return status ? status : finish_round(round, err);
}

h5ckpt_status hc_read_into_views(const h5ckpt_file *file, const struct hc_delivery *deliveries, size_t count,
                                 const struct hc_read_options *options, h5ckpt_error **err)
{
    h5ckpt_status status = H5CKPT_OK;
    h5ckpt_device *begun = NULL;
    uint64_t size = 0;
    for (size_t i = 0; !status && i < count; i++) {
        const struct hc_delivery *it = &deliveries[i];
        status = hc_device_begin(it->view->device, &begun, err);
        if (goes_by_panels(it))
            size +=
                hc_shape_elements(it->from->rank, it->box.extent) * h5ckpt_dtype_size(it->dtype) + ALIGNMENT;
    }
    if (status || !size)
        return status ? status : hc_transfer_read(file, deliveries, count, options, err);
    size = hc_min(size, HC_PANEL_BYTES);
    struct round round = {file, options, hc_aligned(MOST_BOXES * sizeof(struct held_box)),
                          hc_array(hc_max(count, MOST_BOXES), sizeof *deliveries), .bytes = hc_aligned(size)};
    if (round.boxes && round.deliveries && round.bytes) {
        hc_prefer_huge_pages(round.bytes, size);
        status = read_both_kinds(&round, deliveries, count, err);
    } else {
        status = hc_nomem(err);
    }
    free(round.boxes);
    free(round.deliveries);
    free(round.bytes);
    return status;
}
