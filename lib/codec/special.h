/* Finding NaNs, infinities and large values in runs of elements of any dtype. Pointers need no alignment. */
#ifndef HC_CODEC_SPECIAL_H
#define HC_CODEC_SPECIAL_H

#include "h5ckpt.h"

static inline h5ckpt_dtype hc_component_of(h5ckpt_dtype dtype)
{
    return dtype == H5CKPT_C64 ? H5CKPT_F32 : dtype == H5CKPT_C128 ? H5CKPT_F64 : dtype;
}

/* A complex number counts if either component does. */
enum hc_special { HC_NAN, HC_NAN_OR_INFINITY };

/* `size` is in bytes, of whole elements. */
bool hc_has_special(const void *values, size_t size, h5ckpt_dtype dtype, enum hc_special kind);
/* The number of the first such element, or `count`. */
size_t hc_first_special(const void *values, size_t count, h5ckpt_dtype dtype, enum hc_special kind);
size_t hc_count_special(const void *values, size_t count, h5ckpt_dtype dtype, enum hc_special kind);
/* The number of the first finite float whose bits, without the sign, are `threshold` or more; else `count`.
 * For the types of the family HC_FLOAT. */
size_t hc_first_large(const void *values, size_t count, h5ckpt_dtype dtype, uint64_t threshold);

#endif
