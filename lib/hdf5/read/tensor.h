/* A tensor as the tree shows it: one dataset, or in our own layout the two of a string array. */
#ifndef HC_HDF5_READ_TENSOR_H
#define HC_HDF5_READ_TENSOR_H

#include "hdf5/read/attributes.h"
#include "hdf5/read/dataset.h"

struct hc_tree_tensor {
    h5ckpt_dtype dtype;
    size_t rank;
    const uint64_t *shape;
    uint64_t size; /* logical bytes; for HDF5's own string types, with the padding or references */
    struct hc_dataset data, lengths;
    bool has_lengths;
};

/* Whether a group with these attributes is a string array of ours. */
bool hc_is_string_array(const struct hc_attributes *attributes);

/* Takes over the object, a dataset or such a group; close the tensor also after a failure. A `dtype`
 * attribute that gives the tensor its type is left without text. */
h5ckpt_status hc_tree_tensor_describe(struct hc_container *h5, struct hc_object object,
                                      struct hc_attributes *attributes, bool allow_virtual,
                                      struct hc_tree_tensor *tensor, h5ckpt_error **err);
void hc_tree_tensor_close(struct hc_tree_tensor *tensor);

bool hc_tree_tensor_is_virtual(const struct hc_tree_tensor *tensor);
/* Whether dtype, shape and size agree. */
bool hc_tree_tensor_matches(const struct hc_tree_tensor *tensor, const h5ckpt_entry *entry);

#endif
