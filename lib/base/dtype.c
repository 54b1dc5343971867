#include "base/dtype.h"

#include "base/memory.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static const struct dtype {
    const char *name;
    size_t size;
    enum hc_family family;
} dtypes[HC_LAST_DTYPE + 1] = {
    [H5CKPT_BOOL] = {"bool", 1, HC_NO_FAMILY},
    [H5CKPT_I8] = {"i8", 1, HC_INTEGER},
    [H5CKPT_I16] = {"i16", 2, HC_INTEGER},
    [H5CKPT_I32] = {"i32", 4, HC_INTEGER},
    [H5CKPT_I64] = {"i64", 8, HC_INTEGER},
    [H5CKPT_U8] = {"u8", 1, HC_INTEGER},
    [H5CKPT_U16] = {"u16", 2, HC_INTEGER},
    [H5CKPT_U32] = {"u32", 4, HC_INTEGER},
    [H5CKPT_U64] = {"u64", 8, HC_INTEGER},
    [H5CKPT_F8E4M3] = {"f8e4m3", 1, HC_FLOAT},
    [H5CKPT_F8E5M2] = {"f8e5m2", 1, HC_FLOAT},
    [H5CKPT_F16] = {"f16", 2, HC_FLOAT},
    [H5CKPT_BF16] = {"bf16", 2, HC_FLOAT},
    [H5CKPT_F32] = {"f32", 4, HC_FLOAT},
    [H5CKPT_F64] = {"f64", 8, HC_FLOAT},
    [H5CKPT_C64] = {"c64", 8, HC_COMPLEX},
    [H5CKPT_C128] = {"c128", 16, HC_COMPLEX},
    [H5CKPT_STRING] = {"string", sizeof(h5ckpt_bytes), HC_NO_FAMILY},
    [H5CKPT_F8E4M3FNUZ] = {"f8e4m3fnuz", 1, HC_FLOAT},
    [H5CKPT_F8E5M2FNUZ] = {"f8e5m2fnuz", 1, HC_FLOAT},
    [H5CKPT_F8E8M0] = {"f8e8m0", 1, HC_NO_FAMILY},
    [H5CKPT_F4E2M1X2] = {"f4e2m1x2", 1, HC_NO_FAMILY},
};

static const struct dtype *describe(h5ckpt_dtype dtype)
{
    return &dtypes[(size_t)dtype < HC_COUNT(dtypes) ? dtype : H5CKPT_DTYPE_NONE];
}

const char *h5ckpt_dtype_name(h5ckpt_dtype dtype)
{
    return describe(dtype)->name;
}

size_t h5ckpt_dtype_size(h5ckpt_dtype dtype)
{
    return describe(dtype)->size;
}

h5ckpt_dtype h5ckpt_dtype_from_name(const char *name)
{
    for (size_t i = H5CKPT_BOOL; name && i < HC_COUNT(dtypes); i++) {
        if (!strcmp(name, dtypes[i].name))
            return (h5ckpt_dtype)i;
    }
    return H5CKPT_DTYPE_NONE;
}

enum hc_family hc_dtype_family(h5ckpt_dtype dtype)
{
    return describe(dtype)->family;
}

bool hc_dtype_is_signed(h5ckpt_dtype dtype)
{
    return dtype >= H5CKPT_I8 && dtype <= H5CKPT_I64;
}

bool hc_can_cast(h5ckpt_dtype from, h5ckpt_dtype to)
{
    if (from == H5CKPT_F8E8M0)
        return to == H5CKPT_BF16 || to == H5CKPT_F32 || to == H5CKPT_F64;
    return hc_dtype_family(from) != HC_NO_FAMILY && hc_dtype_family(from) == hc_dtype_family(to);
}

bool hc_shape_bytes(size_t rank, const uint64_t *shape, size_t item_size, uint64_t *bytes)
{
    uint64_t product = item_size;
    bool empty = false;
    for (size_t axis = 0; axis < rank; axis++) {
        empty |= shape[axis] == 0;
        if (__builtin_mul_overflow(product, hc_max(shape[axis], 1), &product))
            return false;
    }
    *bytes = empty ? 0 : product;
    return product <= HC_MAX_TENSOR_BYTES;
}

uint64_t hc_shape_elements(size_t rank, const uint64_t *shape)
{
    uint64_t product = 1;
    for (size_t axis = 0; axis < rank; axis++)
        product *= shape[axis];
    return product;
}

bool hc_shape_equal(size_t rank_a, const uint64_t *a, size_t rank_b, const uint64_t *b)
{
    return rank_a == rank_b && (!rank_a || !memcmp(a, b, rank_a * sizeof *a));
}

static struct hc_label shape_after(const char *prefix, size_t rank, const uint64_t *shape)
{
    struct hc_label label;
    _Static_assert(sizeof label.text > H5CKPT_MAX_RANK * 21 + 16, "a label holds the longest shape");
    char *end = label.text + sizeof label.text;
    char *at = label.text + snprintf(label.text, sizeof label.text, "%s[", prefix);
    for (size_t axis = 0; axis < hc_min(rank, H5CKPT_MAX_RANK); axis++)
        at += snprintf(at, (size_t)(end - at), "%s%" PRIu64, axis ? "," : "", shape[axis]);
    memcpy(at, "]", 2);
    return label;
}

struct hc_label hc_shape_label(size_t rank, const uint64_t *shape)
{
    return shape_after("", rank, shape);
}

struct hc_label hc_type_label(h5ckpt_dtype dtype, size_t rank, const uint64_t *shape)
{
    const char *name = h5ckpt_dtype_name(dtype);
    return shape_after(name ? name : "unknown", rank, shape);
}
