/* Telling which tensor of the index a virtual dataset shows. Its values are never read through libhdf5. */
#ifndef HC_HDF5_READ_VIRTUAL_H
#define HC_HDF5_READ_VIRTUAL_H

#include "hdf5/read/tensor.h"

/* The datasets of a checkpoint's parts. Starts zeroed. */
struct hc_part_datasets {
    HC_VECTOR(struct hc_placed) list; /* by part, then by address */
    struct hc_map numbers;            /* a part's name -> its number */
};

/* For a catalog from the index, whose parts are open in `file`. */
h5ckpt_status hc_part_datasets_list(struct hc_part_datasets *datasets, const h5ckpt_file *file,
                                    const struct hc_catalog *catalog, h5ckpt_error **err);
void hc_part_datasets_free(struct hc_part_datasets *datasets);

/* Finds the entry, itself not tied, that has the tensor's type and shape and exactly the pieces that it maps.
 * H5CKPT_ERR_UNSUPPORTED if there is none. */
h5ckpt_status hc_virtual_identify(const struct hc_part_datasets *datasets,
                                  const struct hc_tree_tensor *tensor, const h5ckpt_entry **entry,
                                  h5ckpt_error **err);

#endif
