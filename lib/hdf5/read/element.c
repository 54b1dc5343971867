#include "hdf5/read/element.h"

#include "base/dtype.h"
#include "codec/swap.h"
#include "hdf5/read/heap.h"
#include "hdf5/types.h"

#include <string.h>

static struct hc_element ordered(h5ckpt_dtype dtype, hid_t type)
{
    H5T_order_t order = H5Tget_order(type);
    if (order != H5T_ORDER_LE && order != H5T_ORDER_BE)
        return (struct hc_element){0};
    return (struct hc_element){dtype,
                               order == H5T_ORDER_BE && H5Tget_size(type) > 1 ? HC_SWAPPED : HC_AS_STORED};
}

static struct hc_element integer_of(hid_t type, bool is_bitfield)
{
    size_t size = H5Tget_size(type), precision = H5Tget_precision(type), log2_size = 0;
    int offset = H5Tget_offset(type);
    if (size > sizeof(uint64_t) || !precision || offset < 0 || precision + offset > 8 * size)
        return (struct hc_element){0};
    while ((size_t)1 << log2_size < size)
        log2_size++;
    bool is_signed = !is_bitfield && H5Tget_sign(type) == H5T_SGN_2;
    h5ckpt_dtype dtype = (h5ckpt_dtype)((is_signed ? H5CKPT_I8 : H5CKPT_U8) + log2_size);
    if (precision == 8 * h5ckpt_dtype_size(dtype))
        return ordered(dtype, type);
    return is_bitfield ? (struct hc_element){0} : (struct hc_element){dtype, HC_CONVERTED};
}

static struct hc_element float_of(hid_t type)
{
    static const struct {
        h5ckpt_dtype dtype;
        size_t exponent_bits, mantissa_bits;
    } layouts[] = {{H5CKPT_F32, 8, 23}, {H5CKPT_F64, 11, 52},  {H5CKPT_F16, 5, 10},
                   {H5CKPT_BF16, 8, 7}, {H5CKPT_F8E5M2, 5, 2}, {H5CKPT_F8E4M3, 4, 3}};
    size_t sign_at, exponent_at, exponent_bits, mantissa_at, mantissa_bits;
    if (H5Tget_class(type) != H5T_FLOAT || H5Tget_norm(type) != H5T_NORM_IMPLIED ||
        H5Tget_fields(type, &sign_at, &exponent_at, &exponent_bits, &mantissa_at, &mantissa_bits) < 0)
        return (struct hc_element){0};
    size_t bits = 1 + exponent_bits + mantissa_bits;
    bool packed = !mantissa_at && exponent_at == mantissa_bits && sign_at == bits - 1 &&
                  8 * H5Tget_size(type) == bits && H5Tget_precision(type) == bits && !H5Tget_offset(type);
    for (size_t i = 0; packed && i < HC_COUNT(layouts); i++) {
        if (exponent_bits == layouts[i].exponent_bits && mantissa_bits == layouts[i].mantissa_bits &&
            H5Tget_ebias(type) == ((size_t)1 << (exponent_bits - 1)) - 1)
            return ordered(layouts[i].dtype, type);
    }
    return (struct hc_element){0};
}

static bool has_value(hid_t type, const char *name, char wanted)
{
    int member = H5Tget_member_index(type, name);
    char value[sizeof(uint64_t)];
    return member >= 0 && H5Tget_member_value(type, (unsigned)member, value) >= 0 && value[0] == wanted;
}

static struct hc_element enum_of(hid_t type)
{
    hid_t base = H5Tget_super(type);
    bool is_bool = base >= 0 && H5Tget_size(base) == 1 && H5Tget_size(type) == 1 &&
                   H5Tget_nmembers(type) == 2 && has_value(type, "FALSE", 0) && has_value(type, "TRUE", 1);
    hc_hdf5_release(base);
    return (struct hc_element){is_bool ? H5CKPT_BOOL : H5CKPT_DTYPE_NONE};
}

/* Takes over `part`. */
static struct hc_element pair_of(hid_t part)
{
    struct hc_element element = part < 0 ? (struct hc_element){0} : float_of(part);
    hc_hdf5_release(part);
    if (element.dtype != H5CKPT_F32 && element.dtype != H5CKPT_F64)
        return (struct hc_element){0};
    return (struct hc_element){element.dtype == H5CKPT_F32 ? H5CKPT_C64 : H5CKPT_C128, element.form};
}

static struct hc_element compound_of(hid_t type)
{
    /* h5py's names, then those of MATLAB and Octave, of Julia, and of others. */
    static const char *const names[][2] = {{"r", "i"}, {"real", "imag"}, {"re", "im"}, {"Re", "Im"}};
    size_t style = 0;
    while (style + 1 < HC_COUNT(names) && H5Tget_member_index(type, names[style][0]) < 0)
        style++;
    int real = H5Tget_member_index(type, names[style][0]),
        imaginary = H5Tget_member_index(type, names[style][1]);
    if (real < 0 || imaginary < 0 || H5Tget_nmembers(type) != 2)
        return (struct hc_element){0};
    struct hc_element first = pair_of(H5Tget_member_type(type, (unsigned)real));
    struct hc_element second = pair_of(H5Tget_member_type(type, (unsigned)imaginary));
    size_t size = H5Tget_size(type), part_size = h5ckpt_dtype_size(first.dtype) / 2;
    size_t real_at = H5Tget_member_offset(type, (unsigned)real);
    size_t imaginary_at = H5Tget_member_offset(type, (unsigned)imaginary);
    if (!first.dtype || first.dtype != second.dtype || hc_max(real_at, imaginary_at) + part_size > size)
        return (struct hc_element){0};
    if (first.form != second.form || real_at || imaginary_at != part_size || size != 2 * part_size)
        first.form = HC_CONVERTED;
    /* libhdf5 converts members by name, and would leave ours unfilled. */
    return first.form == HC_CONVERTED && style ? (struct hc_element){0} : first;
}

static struct hc_element classify(hid_t type, H5T_class_t class)
{
    switch (class) {
    case H5T_INTEGER:
    case H5T_BITFIELD:
        return integer_of(type, class == H5T_BITFIELD);
    case H5T_FLOAT:
        return float_of(type);
    case H5T_ENUM:
        return enum_of(type);
    case H5T_COMPOUND:
        return compound_of(type);
#if H5_VERSION_GE(2, 0, 0)
    case H5T_COMPLEX:
        return pair_of(H5Tget_super(type));
#endif
    case H5T_STRING:
        return (struct hc_element){H5CKPT_STRING,
                                   H5Tis_variable_str(type) > 0 ? HC_HEAP_STRING : HC_FIXED_STRING,
                                   .padding = H5Tget_strpad(type)};
    default:
        return (struct hc_element){0};
    }
}

struct hc_element hc_element_of(const struct hc_container *h5, hid_t type)
{
    H5T_class_t class = H5Tget_class(type);
    struct hc_element element = classify(type, class);
    element.class = class;
    element.size = element.form == HC_HEAP_STRING ? hc_heap_reference_size(h5)
                   : element.form == HC_CONVERTED ? h5ckpt_dtype_size(element.dtype)
                                                  : H5Tget_size(type);
    bool fits =
        element.dtype == H5CKPT_STRING ? element.size : element.size == h5ckpt_dtype_size(element.dtype);
    if (!fits)
        element.dtype = H5CKPT_DTYPE_NONE;
    return element;
}

const char *hc_element_kind(const struct hc_element *element)
{
    static const char *const kinds[H5T_NCLASSES] = {
        [H5T_INTEGER] = "an integer type of this width",
        [H5T_FLOAT] = "a float type of this layout",
        [H5T_OPAQUE] = "an opaque type",
        [H5T_COMPOUND] = "a compound type",
        [H5T_REFERENCE] = "a reference type",
        [H5T_ENUM] = "an enum type",
        [H5T_VLEN] = "a variable-length sequence type",
        [H5T_ARRAY] = "an array type",
    };
    return (size_t)element->class < HC_COUNT(kinds) && kinds[element->class] ? kinds[element->class]
                                                                             : "this type";
}

bool hc_element_rename(struct hc_element *element, const char *dtype_name)
{
    /* Keras stores NumPy's extra types as opaque bytes; we store the floats that HDF5 lacks as u8. */
    static const struct {
        const char *name;
        H5T_class_t class;
        h5ckpt_dtype dtype;
    } names[] = {{"bfloat16", H5T_OPAQUE, H5CKPT_BF16},
                 {"float8_e4m3fn", H5T_OPAQUE, H5CKPT_F8E4M3},
                 {"float8_e5m2", H5T_OPAQUE, H5CKPT_F8E5M2},
                 {"float8_e4m3fnuz", H5T_OPAQUE, H5CKPT_F8E4M3FNUZ},
                 {"float8_e5m2fnuz", H5T_OPAQUE, H5CKPT_F8E5M2FNUZ},
                 {"float8_e8m0fnu", H5T_OPAQUE, H5CKPT_F8E8M0},
                 {"f8e4m3", H5T_INTEGER, H5CKPT_F8E4M3},
                 {"f8e4m3fnuz", H5T_INTEGER, H5CKPT_F8E4M3FNUZ},
                 {"f8e5m2fnuz", H5T_INTEGER, H5CKPT_F8E5M2FNUZ},
                 {"f8e8m0", H5T_INTEGER, H5CKPT_F8E8M0},
                 {"f4e2m1x2", H5T_INTEGER, H5CKPT_F4E2M1X2}};
    for (size_t i = 0; i < HC_COUNT(names); i++) {
        if (!strcmp(dtype_name, names[i].name) && element->class == names[i].class &&
            element->form == HC_AS_STORED && element->size == h5ckpt_dtype_size(names[i].dtype)) {
            element->dtype = names[i].dtype;
            return true;
        }
    }
    return false;
}

hid_t hc_element_begin_read(const struct hc_container *h5, const struct hc_element *element, hid_t stored)
{
    if (element->form == HC_HEAP_STRING)
        return hc_heap_begin_references(h5);
    return element->form == HC_CONVERTED ? hc_hdf5_type(element->dtype) : H5Tcopy(stored);
}

void hc_element_end_read(const struct hc_element *element, hid_t memory_type)
{
    if (element->form == HC_HEAP_STRING)
        hc_heap_end_references(memory_type);
    else
        hc_hdf5_release(memory_type);
}

void hc_element_swap(const struct hc_element *element, char *items, size_t count)
{
    if (element->form != HC_SWAPPED)
        return;
    size_t width = hc_dtype_family(element->dtype) == HC_COMPLEX ? element->size / 2 : element->size;
    hc_swap_bytes(items, count * element->size, width);
}

uint64_t hc_string_length(const struct hc_element *element, const char *item)
{
    if (element->form == HC_HEAP_STRING)
        return hc_heap_string_length(item);
    if (element->padding == H5T_STR_NULLTERM)
        return strnlen(item, element->size);
    size_t length = element->size;
    while (length && !item[length - 1])
        length--;
    while (element->padding == H5T_STR_SPACEPAD && length && item[length - 1] == ' ')
        length--;
    return length;
}

h5ckpt_status hc_string_read(struct hc_container *h5, const struct hc_element *element, const char *item,
                             uint64_t offset, void *out, size_t size, h5ckpt_error **err)
{
    if (element->form == HC_HEAP_STRING)
        return hc_heap_read_string(h5, item, offset, out, size, err);
    memcpy(out, item + offset, size);
    return H5CKPT_OK;
}
