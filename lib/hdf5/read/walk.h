/* From the HDF5 tree to a catalog that is not yet finished, breadth-first. */
#ifndef HC_HDF5_READ_WALK_H
#define HC_HDF5_READ_WALK_H

#include "hdf5/read/saved.h"
#include "hdf5/read/slab.h"

/* With `saved` NULL the file is a plain one. Otherwise it has our layout, and *stored_ids is set to each
 * node's node_id attribute, or -1, by the node's present id; it lives in the catalog's arena. */
h5ckpt_status hc_hdf5_walk(h5ckpt_file *file, struct hc_reader *reader, struct hc_saved *saved,
                           const int64_t **stored_ids, h5ckpt_error **err);

#endif
