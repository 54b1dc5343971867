/* Reading a catalog from the HDF5 tree itself, through libhdf5. */
#ifndef HC_HDF5_READ_SCAN_H
#define HC_HDF5_READ_SCAN_H

#include "index/index.h"

/* The reader for any HDF5 file without an intact seal. `broken_seal` says what is wrong with the seal, or is
 * NULL if the file has no header of ours (it may yet have our index). `summary` is the header's, or NULL if
 * that is not intact. Sets file->format, and for a file that was ours, file->changes and file->stamp. */
h5ckpt_status hc_hdf5_scan(h5ckpt_file *file, const char *broken_seal, const struct hc_summary_row *summary,
                           h5ckpt_error **err);

/* For a sealed file: H5CKPT_ERR_FORMAT, naming the first difference, unless the HDF5 tree shows the same
 * nodes, ids, edges, metadata, tensors and places as the catalog that came from the index. */
h5ckpt_status hc_hdf5_check_tree(const h5ckpt_file *file, h5ckpt_error **err);

#endif
