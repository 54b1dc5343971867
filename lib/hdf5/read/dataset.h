/* What a dataset holds and how it is stored. */
#ifndef HC_HDF5_READ_DATASET_H
#define HC_HDF5_READ_DATASET_H

#include "hdf5/read/element.h"
#include "hdf5/read/object.h"

/* The bytes of a dataset that are decoded at first, unless one chunk or element is larger. */
enum { HC_SLAB_BYTES = 16 << 20 };

struct hc_filter {
    H5Z_filter_t id;
    size_t n_parameters;
    unsigned parameters[20]; /* the first ones */
};

struct hc_dataset {
    struct hc_object object;
    hid_t type, creation;
    struct hc_element element;
    size_t stored_item_size;
    bool has_no_shape; /* HDF5's null dataspace */
    size_t rank;
    uint64_t shape[H5CKPT_MAX_RANK];
    hsize_t most[H5S_MAX_RANK]; /* the shape that it may grow to */
    H5D_layout_t layout;
    uint64_t chunk[H5CKPT_MAX_RANK]; /* all ones unless it is chunked */
    uint64_t chunk_bytes;
    bool is_plain;   /* its elements lie in one place, as they are */
    uint64_t offset; /* of that place in the file */
    size_t n_filters;
    struct hc_filter filters[H5Z_MAX_NFILTERS];
    bool skips_edges; /* a chunk that reaches past the dataset is stored unfiltered */
};

/* Takes over the object; close the dataset also after a failure. A virtual dataset that could grow is
 * H5CKPT_ERR_UNSUPPORTED, since libhdf5 would open its sources to learn its shape. */
h5ckpt_status hc_dataset_describe(struct hc_container *h5, struct hc_object object,
                                  struct hc_dataset *dataset, h5ckpt_error **err);
h5ckpt_status hc_dataset_open(struct hc_container *h5, uint64_t address, bool allow_virtual,
                              struct hc_dataset *dataset, h5ckpt_error **err);
void hc_dataset_close(struct hc_dataset *dataset);

/* H5CKPT_ERR_UNSUPPORTED or H5CKPT_ERR_LIMIT if the dataset must not be given to H5Dread. */
h5ckpt_status hc_dataset_check_readable(const struct hc_container *h5, const struct hc_dataset *dataset,
                                        h5ckpt_error **err);

#endif
