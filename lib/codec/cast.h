/* Converting runs of elements. Pointers need no alignment. */
#ifndef HC_CODEC_CAST_H
#define HC_CODEC_CAST_H

#include "h5ckpt.h"

#include <string.h>

/* Between different types for which hc_can_cast holds. Floats round to nearest even. A finite value that
 * does not fit is H5CKPT_ERR_RANGE; with `allow_overflow`, such a float becomes infinite instead, or NaN in a
 * type that has no infinity. With a NULL `out`, the values are only checked. */
h5ckpt_status hc_cast(void *out, h5ckpt_dtype to, const void *in, h5ckpt_dtype from, size_t count,
                      bool allow_overflow, h5ckpt_error **err);
bool hc_cast_can_fail(h5ckpt_dtype from, h5ckpt_dtype to, bool allow_overflow);
bool hc_cast_overflows_to_nan(h5ckpt_dtype to);
/* The bits of an f16 as an f32. Unlike a hardware conversion, it leaves a signalling NaN as it is. */
uint32_t hc_widen_half(uint16_t code);

static inline uint32_t hc_bits_of(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float hc_float_of(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

#endif
