/* Undoing a chunk's filters. libhdf5 never compares what its filters give with the size of a chunk: it copies
 * a whole chunk out of a shorter buffer. So we undo deflate, shuffle and Fletcher-32, and check the
 * parameters and sizes that its other filters trust. */
#ifndef HC_HDF5_READ_FILTERS_H
#define HC_HDF5_READ_FILTERS_H

#include "hdf5/read/chunks.h"

struct hc_filter {
    H5Z_filter_t id;
    size_t n_parameters;
    unsigned parameters[20]; /* the first ones */
};

struct hc_filters {
    struct hc_container *h5;
    const struct hc_dataset *dataset;
    size_t count;
    struct hc_filter items[H5Z_MAX_NFILTERS];
    bool skip_edges; /* a chunk that reaches past the dataset is stored unfiltered */
    char *buffers[2];
    size_t capacities[2];
};

/* Free the filters also after a failure. */
h5ckpt_status hc_filters_read(struct hc_container *h5, const struct hc_dataset *dataset,
                              struct hc_filters *filters, h5ckpt_error **err);
void hc_filters_free(struct hc_filters *filters);

/* Points *items at the chunk's elements until the next call, or at NULL if H5Dread must decode the chunk. */
h5ckpt_status hc_filters_undo(struct hc_filters *filters, struct hc_stored_chunk stored, const char **items,
                              h5ckpt_error **err);

#endif
