/* Bob Jenkins's lookup3 hash with seed 0: the checksum of HDF5's structures, which libhdf5 keeps private. */
#ifndef HC_HDF5_LOOKUP3_H
#define HC_HDF5_LOOKUP3_H

#include <stddef.h>
#include <stdint.h>

uint32_t hc_lookup3(const void *bytes, size_t size);

#endif
