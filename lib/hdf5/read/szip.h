/* libaec, which decodes szip for libhdf5, takes a stream that ends early for a success, and the rest of the
 * chunk is then whatever the heap held. No call tells how much was decoded, so we count the stream's blocks.
 */
#ifndef HC_HDF5_READ_SZIP_H
#define HC_HDF5_READ_SZIP_H

#include "h5ckpt.h"

/* Whether the filter's four parameters are valid, and the stream has enough for `size` bytes. */
bool hc_szip_is_complete(const unsigned *parameters, h5ckpt_bytes stream, uint64_t size);

#endif
