/* What each dtype is, and the arithmetic of shapes. */
#ifndef HC_BASE_DTYPE_H
#define HC_BASE_DTYPE_H

#include "base/text.h"

enum { HC_LAST_DTYPE = H5CKPT_F4E2M1X2 };

/* Casts stay within a family. f8e8m0 has none, since nothing is rounded to it, but it can be widened. */
enum hc_family { HC_NO_FAMILY, HC_INTEGER, HC_FLOAT, HC_COMPLEX };

enum hc_family hc_dtype_family(h5ckpt_dtype dtype);
bool hc_dtype_is_signed(h5ckpt_dtype dtype);
bool hc_can_cast(h5ckpt_dtype from, h5ckpt_dtype to);

/* The bytes of such an array. False if they, or the bytes it would have without its zero axes, pass
 * HC_MAX_TENSOR_BYTES; so strides and offsets of an accepted shape cannot overflow, even after a cast. */
#define HC_MAX_TENSOR_BYTES (UINT64_C(1) << 58)
#define HC_MAX_SAVED_BYTES (HC_MAX_TENSOR_BYTES * 8) /* of all tensors */
bool hc_shape_bytes(size_t rank, const uint64_t *shape, size_t item_size, uint64_t *bytes);
/* For shapes that passed hc_shape_bytes. */
uint64_t hc_shape_elements(size_t rank, const uint64_t *shape);
bool hc_shape_equal(size_t rank_a, const uint64_t *a, size_t rank_b, const uint64_t *b);

/* "[10,128]" and "f32[10,128]". */
struct hc_label hc_shape_label(size_t rank, const uint64_t *shape);
struct hc_label hc_type_label(h5ckpt_dtype dtype, size_t rank, const uint64_t *shape);

#endif
