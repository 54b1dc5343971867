/* Reading boxes of a dataset. No chunk gets to H5Dread before its sizes have been checked. */
#ifndef HC_HDF5_READ_BOXES_H
#define HC_HDF5_READ_BOXES_H

#include "hdf5/read/dataset.h"

/* Reads `count` elements of a box in C order, from number `first` on, as hc_element_begin_read and
 * hc_element_swap make them. `out` is zeroed, since what was never written may have no fill value. */
h5ckpt_status hc_box_read(struct hc_container *h5, const struct hc_dataset *dataset, struct hc_box box,
                          uint64_t first, uint64_t count, char *out, h5ckpt_error **err);
/* Reads all of a dataset that is not empty, and has libhdf5 convert it. */
h5ckpt_status hc_dataset_read_as(struct hc_container *h5, const struct hc_dataset *dataset, hid_t memory_type,
                                 void *out, h5ckpt_error **err);

#endif
