/* The exact bytes of memory that a view covers. */
#ifndef HC_RESTORE_FOOTPRINT_H
#define HC_RESTORE_FOOTPRINT_H

#include "transfer/view.h"

/* Runs of `run_size` bytes at rising addresses, laid out by axes from the innermost on. */
struct hc_footprint {
    uintptr_t low, high;
    uint64_t run_size, n_runs;
    size_t n_axes;
    uint64_t counts[H5CKPT_MAX_RANK], strides[H5CKPT_MAX_RANK];
};

/* For a window that is not empty. False if its own elements overlap or interleave. */
bool hc_footprint_of(struct hc_window window, struct hc_footprint *footprint);
bool hc_footprint_holds(const struct hc_footprint *footprint, uintptr_t address);

/* Whether any two share a byte; `pair` receives their positions. False too if memory ran out, which sets
 * *out_of_memory. The footprints are in the order of `low`. */
bool hc_footprints_overlap(const struct hc_footprint *footprints, size_t count, size_t pair[2],
                           bool *out_of_memory);

#endif
