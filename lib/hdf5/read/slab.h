/* Decoded runs of datasets' elements. Reading in C order passes through each chunk many times, so a slab
 * reaches to the end of a band of chunks. A band can be as large as the dataset, as when its chunks are
 * columns. So the first slab of a large band is small, which suits a look at a few values, and the next slab
 * is the whole band. */
#ifndef HC_HDF5_READ_SLAB_H
#define HC_HDF5_READ_SLAB_H

#include "hdf5/read/dataset.h"

/* What is remembered of a dataset for reading it later. */
struct hc_values {
    uint64_t address;
    size_t rank;
    uint64_t count;
    struct hc_element element;
};

struct hc_slab {
    uint64_t address;
    const struct hc_box *box;
    uint64_t first, count;
    uint64_t last_use;
    char *items; /* NULL if the slab is free */
};

/* One slab for each of a few threads that share the file. It is the file's format_state. */
struct hc_reader {
    struct hc_container h5;
    struct hc_slab slabs[4];
    uint64_t uses;
    struct hc_arena chunks; /* the lists of chunks that are read without libhdf5 */
};

struct hc_run {
    const char *items; /* until the next call */
    uint64_t count;
};

struct hc_values hc_values_of(const struct hc_dataset *dataset);

/* Gives from 1 to `count` elements, from number `first` on, of a box of the dataset or with NULL of all of
 * it. The box is known by its address. */
h5ckpt_status hc_slab_get(struct hc_reader *reader, const struct hc_values *values, const struct hc_box *box,
                          uint64_t first, uint64_t count, struct hc_run *run, h5ckpt_error **err);
/* Frees the slab of a box that has been read to its end. */
void hc_slab_drop(struct hc_reader *reader, const struct hc_values *values, const struct hc_box *box);

#endif
