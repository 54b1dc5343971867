/* Checks the superblock before libhdf5 reads it: from 1.12 on, libhdf5 searches the plugin folder when a file
 * does not open. */
#ifndef HC_HDF5_READ_SUPERBLOCK_H
#define HC_HDF5_READ_SUPERBLOCK_H

#include "hdf5/read/container.h"

/* Sets the container's base, end, root and sizes of numbers, and checks the headers that opening the file
 * loads. */
h5ckpt_status hc_superblock_read(struct hc_container *h5, h5ckpt_error **err);
/* libhdf5 ignores what follows the end, and drivers leave padding or stale bytes there. So only the signature
 * of another file is an error. That may come after padding, or after a user block. */
h5ckpt_status hc_refuse_appended(const struct hc_container *h5, h5ckpt_error **err);

#endif
