/* Opening a damaged checkpoint by its index alone. */
#ifndef HC_NATIVE_SALVAGE_H
#define HC_NATIVE_SALVAGE_H

#include "storage/file.h"

/* The reader for H5CKPT_OPEN_SALVAGE. It needs neither the header, the seal, the HDF5 tree nor all parts: a
 * tensor whose bytes are gone gets a problem. If no index verifies, it sets *is_found to false and does
 * nothing. */
h5ckpt_status hc_read_by_index(h5ckpt_file *file, bool *is_found, h5ckpt_error **err);

#endif
