/* The CRC-32 of zip archives, and Castagnoli's CRC-32C. */
#ifndef HC_CODEC_CRC32_H
#define HC_CODEC_CRC32_H

#include "h5ckpt.h"

/* Goes on from the CRC of the bytes before, which is 0 for none. */
uint32_t hc_crc32(uint32_t before, const void *bytes, size_t size);
/* The CRC of two runs of bytes, one after the other, from the CRC of each. */
uint32_t hc_crc32_join(uint32_t first, uint32_t second, uint32_t second_size);
uint32_t hc_crc32c(uint32_t before, const void *bytes, size_t size);
uint32_t hc_crc32c_join(uint32_t first, uint32_t second, uint32_t second_size);
/* H5CKPT_ERR_CHECKSUM if they differ. */
h5ckpt_status hc_crc32_compare(uint32_t expected, uint32_t found, h5ckpt_error **err);

#endif
