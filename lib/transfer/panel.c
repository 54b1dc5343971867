#include "transfer/panel.h"

#include "base/dtype.h"
#include "base/error.h"
#include "base/system.h"

#include <stdlib.h>

uint64_t hc_panel_elements(struct hc_window window)
{
    uint64_t most = HC_PANEL_BYTES / h5ckpt_dtype_size(window.dtype), row = 1;
    for (size_t axis = window.rank; axis-- > 0; row *= window.box.extent[axis]) {
        if (window.box.extent[axis] > most / row)
            return most / row * row;
    }
    return row;
}

static h5ckpt_status load(struct hc_panel *panel, struct hc_window window, uint64_t first, uint64_t count,
                          h5ckpt_error **err)
{
    size_t item_size = h5ckpt_dtype_size(window.dtype), size = count * item_size;
    if (!panel->bytes || panel->capacity < size) {
        free(panel->bytes);
        panel->view = NULL;
        panel->bytes = hc_aligned(size);
        if (!panel->bytes)
            return hc_nomem(err);
        hc_prefer_huge_pages(panel->bytes, panel->capacity = size);
    }
    h5ckpt_status status = H5CKPT_OK;
    for (uint64_t done = 0; !status && done < count;) {
        struct hc_box_buffer run;
        char *dense = panel->bytes + done * item_size;
        done += hc_box_next_run(window.rank, window.box, first + done, count - done, &run);
        status = hc_window_move(window, HC_OUT_OF_VIEW, hc_box_of(&run), dense, window.dtype, err);
    }
    panel->view = status ? NULL : window.view;
    panel->first = first;
    return status;
}

h5ckpt_status hc_panel_get(struct hc_panel *panel, struct hc_window window, uint64_t first, uint64_t count,
                           char *out, h5ckpt_dtype dtype, h5ckpt_error **err)
{
    uint64_t most = hc_panel_elements(window), all = hc_shape_elements(window.rank, window.box.extent);
    h5ckpt_status status = H5CKPT_OK;
    for (uint64_t done = 0, taken; !status && done < count; done += taken) {
        uint64_t skipped = (first + done) % most, start = first + done - skipped;
        taken = hc_min(count - done, most - skipped);
        if (panel->view != window.view || panel->first != start)
            status = load(panel, window, start, hc_min(most, all - start), err);
        if (!status)
            status = hc_copy_run(taken,
                                 (struct hc_strided){out + done * h5ckpt_dtype_size(dtype), NULL, dtype,
                                                     .allow_overflow = window.allow_overflow},
                                 (struct hc_strided){panel->bytes + skipped * h5ckpt_dtype_size(window.dtype),
                                                     NULL, window.dtype},
                                 err);
    }
    return status;
}
