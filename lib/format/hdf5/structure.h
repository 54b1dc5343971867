/* A look at HDF5's own structures before libhdf5 has one, for it takes damage badly. It parses a virtual
 * dataset's mappings before it checks their checksum; 1.10 leaks a header that it rejects, and complains of
 * that as the program exits; and from 1.12 on it searches the plugin folder when a file does not open. */
#ifndef HC_FORMAT_HDF5_STRUCTURE_H
#define HC_FORMAT_HDF5_STRUCTURE_H

#include "format/hdf5/container.h"

/* Sets the container's base, root and sizes of numbers, and checks the headers that opening the file loads.
 */
h5ckpt_status hc_superblock_read(struct hc_container *h5, h5ckpt_error **err);
/* A virtual dataset is H5CKPT_ERR_UNSUPPORTED without `allow_virtual`, and with it needs intact mappings.
 * Leaves the header's later blocks with hc_container_keep. */
h5ckpt_status hc_object_header_check(struct hc_container *h5, uint64_t address, bool allow_virtual,
                                     h5ckpt_error **err);
h5ckpt_status hc_refuse_virtual(h5ckpt_error **err);

#endif
