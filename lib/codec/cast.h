/* Converting and inspecting runs of elements. Pointers need no alignment. */
#ifndef HC_CODEC_CAST_H
#define HC_CODEC_CAST_H

#include "h5ckpt.h"

/* Between different types for which hc_can_cast holds. Floats round to nearest even and overflow to infinity
 * (or to NaN, in a type that has none). An integer that does not fit is H5CKPT_ERR_RANGE. */
h5ckpt_status hc_cast(void *out, h5ckpt_dtype to, const void *in, h5ckpt_dtype from, size_t count,
                      h5ckpt_error **err);
bool hc_cast_can_fail(h5ckpt_dtype from, h5ckpt_dtype to);
bool hc_cast_overflows_to_nan(h5ckpt_dtype to);
/* The bits of an f16 as an f32. Unlike a hardware conversion, it leaves a signalling NaN as it is. */
uint32_t hc_widen_half(uint16_t code);

/* The number of the first element that is NaN or infinite, or `count`. */
size_t hc_first_not_finite(const void *values, h5ckpt_dtype dtype, size_t count);
size_t hc_count_not_finite(const void *values, h5ckpt_dtype dtype, size_t count);

#endif
