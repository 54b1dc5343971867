/* The exact bytes of memory that a view covers. */
#ifndef HC_RESTORE_FOOTPRINT_H
#define HC_RESTORE_FOOTPRINT_H

#include "transfer/view.h"

/* Runs of `run_size` bytes from `low` on, laid out by axes in the order of their strides. One axis may step
 * into the gaps of another, so the runs need not come by rising address. */
struct hc_footprint {
    uintptr_t low, high;
    uint64_t run_size, n_runs;
    size_t n_axes;
    uint64_t counts[H5CKPT_MAX_RANK], strides[H5CKPT_MAX_RANK];
};

/* The address of a view's first element, on the host or in a device's buffer. */
static inline uintptr_t hc_view_origin(const struct hc_view *view)
{
    return view->device ? view->address : (uintptr_t)view->data;
}

enum hc_overlap { HC_APART, HC_OVERLAP, HC_OVERLAP_NO_MEMORY };

/* For a window that is not empty. */
void hc_footprint_of(struct hc_window window, struct hc_footprint *footprint);
/* It may look at every run. */
bool hc_footprint_holds(const struct hc_footprint *footprint, uintptr_t address);

/* Whether two elements of a window that is not empty are in the same place. */
enum hc_overlap hc_elements_overlap(struct hc_window window);
/* Whether any two share a byte; `pair` then receives their positions. None may overlap itself, and they are
 * in the order of `low`. */
enum hc_overlap hc_footprints_overlap(const struct hc_footprint *footprints, size_t count, size_t pair[2]);

#endif
