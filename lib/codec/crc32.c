#include "codec/crc32.h"

#include "base/error.h"

#include <isa-l/crc.h>
#include <zlib.h>

uint32_t hc_crc32(uint32_t before, const void *bytes, size_t size)
{
    return crc32_gzip_refl(before, bytes, size);
}

uint32_t hc_crc32_join(uint32_t first, uint32_t second, uint32_t second_size)
{
    return (uint32_t)crc32_combine(first, second, second_size);
}

h5ckpt_status hc_crc32_compare(uint32_t expected, uint32_t found, h5ckpt_error **err)
{
    return expected == found
               ? H5CKPT_OK
               : hc_fail(err, H5CKPT_ERR_CHECKSUM,
                         "changed or damaged: its bytes have the CRC-32 %08" PRIx32 ", expected %08" PRIx32,
                         found, expected);
}
