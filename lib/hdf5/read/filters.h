/* Undoing a chunk's filters. libhdf5 never compares what its filters give with the size of a chunk: it copies
 * a whole chunk out of a shorter buffer. So we undo deflate, shuffle and Fletcher-32, and check the
 * parameters and sizes that its other filters trust. */
#ifndef HC_HDF5_READ_FILTERS_H
#define HC_HDF5_READ_FILTERS_H

#include "hdf5/read/chunks.h"

/* Starts zeroed but for the first two. */
struct hc_filters {
    struct hc_container *h5;
    const struct hc_dataset *dataset;
    char *buffers[2]; /* for free() */
    size_t capacities[2];
};

/* Points *items at the chunk's elements until the next call, or at NULL if H5Dread must decode the chunk. */
h5ckpt_status hc_filters_undo(struct hc_filters *filters, struct hc_stored_chunk stored, const char **items,
                              h5ckpt_error **err);

#endif
