/* A panel is a large run of a tensor's elements, held on the host in C order. A batch is a few rows, which in
 * a transposed view are thousands of short runs. So if the host cannot address the view, a save reads ahead
 * by panels, and a restore collects one before it stores any of it. */
#ifndef HC_TRANSFER_PANEL_H
#define HC_TRANSFER_PANEL_H

#include "transfer/view.h"

enum { HC_PANEL_BYTES = 64 << 20 };

/* The elements in each of a window's panels but the last: whole rows, of the outermost axis that allows it.
 */
uint64_t hc_panel_elements(struct hc_window window);

static inline bool hc_is_saved_by_panels(struct hc_window window)
{
    return !window.view->data && hc_window_is_transposed(window);
}

/* The panel that a save read last. Starts zeroed, and ends with free(panel.bytes). */
struct hc_panel {
    const struct hc_view *view;
    uint64_t first; /* element */
    char *bytes;
    size_t capacity;
};

/* Gets `count` of the window's elements from `first` on, as `dtype`. Only on the calling thread. */
h5ckpt_status hc_panel_get(struct hc_panel *panel, struct hc_window window, uint64_t first, uint64_t count,
                           char *out, h5ckpt_dtype dtype, h5ckpt_error **err);

#endif
