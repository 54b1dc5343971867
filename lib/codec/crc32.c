#include "codec/crc32.h"

#include "base/error.h"
#include "base/memory.h"

#include <isa-l/crc.h>

uint32_t hc_crc32(uint32_t before, const void *bytes, size_t size)
{
    return crc32_gzip_refl(before, bytes, size);
}

uint32_t hc_crc32c(uint32_t before, const void *bytes, size_t size)
{
    enum { AT_ONCE = 1 << 30 };
    /* ISA-L takes an int length and a pointer that is not const, and leaves both inversions to its caller. */
    for (size_t done = 0; done < size; done += AT_ONCE)
        before = ~crc32_iscsi((unsigned char *)bytes + done, (int)hc_min(size - done, AT_ONCE), ~before);
    return before;
}

/* The product of two polynomials modulo a third. The top bit is the coefficient of x^0. */
static uint32_t multiply(uint32_t a, uint32_t b, uint32_t modulus)
{
    uint32_t product = 0;
    for (; a; a <<= 1, b = b >> 1 ^ (b & 1) * modulus)
        product ^= (a >> 31) * b;
    return product;
}

/* Each byte that follows multiplies the first CRC by x^8. */
static uint32_t join(uint32_t first, uint32_t second, uint32_t second_size, uint32_t modulus)
{
    for (uint32_t power = 0x80000000 >> 8; first && second_size; second_size >>= 1) {
        first = second_size & 1 ? multiply(power, first, modulus) : first;
        power = multiply(power, power, modulus);
    }
    return first ^ second;
}

uint32_t hc_crc32_join(uint32_t first, uint32_t second, uint32_t second_size)
{
    return join(first, second, second_size, 0xedb88320);
}

uint32_t hc_crc32c_join(uint32_t first, uint32_t second, uint32_t second_size)
{
    return join(first, second, second_size, 0x82f63b78);
}

h5ckpt_status hc_crc32_compare(uint32_t expected, uint32_t found, h5ckpt_error **err)
{
    return expected == found
               ? H5CKPT_OK
               : hc_fail(err, H5CKPT_ERR_CHECKSUM,
                         "changed or damaged: its bytes have the CRC-32 %08" PRIx32 ", expected %08" PRIx32,
                         found, expected);
}
