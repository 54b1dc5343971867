#include "foreign/numpy/types.h"

#include "base/dtype.h"
#include "base/error.h"
#include "foreign/container/array.h"

#include <stdlib.h>
#include <string.h>

static const char *without_order(const char *type)
{
    return type + (*type && strchr("<>|=", *type));
}

/* The number after 'S' or 'U'. */
static bool parse_width(const char *code, uint64_t *width)
{
    enum { MOST_DIGITS = 10 };
    size_t digits = strspn(code + 1, "0123456789");
    *width = strtoull(code + 1, NULL, 10);
    return digits && digits <= MOST_DIGITS && !code[1 + digits];
}

h5ckpt_dtype hc_numpy_dtype(const char *type)
{
    /* NumPy has no code for bfloat16, and saves it as two raw bytes; JAX and Keras read those as such. */
    static const char *const codes[] = {
        [H5CKPT_BOOL] = "b1", [H5CKPT_I8] = "i1",  [H5CKPT_I16] = "i2",  [H5CKPT_I32] = "i4",
        [H5CKPT_I64] = "i8",  [H5CKPT_U8] = "u1",  [H5CKPT_U16] = "u2",  [H5CKPT_U32] = "u4",
        [H5CKPT_U64] = "u8",  [H5CKPT_F16] = "f2", [H5CKPT_BF16] = "V2", [H5CKPT_F8E5M2] = "f1",
        [H5CKPT_F32] = "f4",  [H5CKPT_F64] = "f8", [H5CKPT_C64] = "c8",  [H5CKPT_C128] = "c16"};
    const char *code = without_order(type);
    uint64_t width;
    if ((*code == 'S' || *code == 'U') && parse_width(code, &width))
        return H5CKPT_STRING;
    for (size_t dtype = 0; dtype < HC_COUNT(codes); dtype++) {
        if (codes[dtype] && !strcmp(code, codes[dtype]))
            return (h5ckpt_dtype)dtype;
    }
    return H5CKPT_DTYPE_NONE;
}

bool hc_numpy_size(const struct hc_numpy_array *array, uint64_t *size)
{
    const char *code = without_order(array->type);
    h5ckpt_dtype dtype = hc_numpy_dtype(array->type);
    uint64_t item_size = h5ckpt_dtype_size(dtype);
    if (dtype == H5CKPT_STRING && parse_width(code, &item_size))
        item_size *= *code == 'U' ? sizeof(uint32_t) : 1;
    return dtype && hc_shape_bytes(array->rank, array->shape, item_size, size);
}

static void fill_fortran_strides(size_t rank, const uint64_t *shape, uint64_t item_size, uint64_t *strides)
{
    for (size_t axis = 0; axis < rank; axis++)
        strides[axis] = axis ? strides[axis - 1] * shape[axis - 1] : item_size;
}

/* Returns the new length, or SIZE_MAX for what is no character. The result is never longer than its source.
 */
static size_t utf32_to_utf8(unsigned char *text, size_t n_characters)
{
    size_t length = 0;
    for (size_t i = 0; i < n_characters; i++) {
        uint32_t code;
        memcpy(&code, text + i * sizeof code, sizeof code);
        if (code > 0x10ffff)
            return SIZE_MAX;
        size_t trailing = (size_t)(code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
        text[length++] = (unsigned char)((trailing ? 0xff80U >> trailing : 0) | code >> 6 * trailing);
        while (trailing--)
            text[length++] = (unsigned char)(0x80 | (code >> 6 * trailing & 0x3f));
    }
    return length;
}

/* Turns `count` padded strings, which follow room for their lengths, into logical bytes in place. */
static h5ckpt_status strip_strings(h5ckpt_entry *entry, unsigned char *bytes, uint64_t count, uint64_t width,
                                   size_t character_size, h5ckpt_error **err)
{
    unsigned char *padded = bytes + hc_entry_lengths_size(entry), *end = padded;
    for (uint64_t i = 0; i < count; i++, padded += width * character_size) {
        uint64_t length = character_size == 1 ? width : utf32_to_utf8(padded, width);
        if (length == SIZE_MAX)
            return hc_entry_set_problem(entry, H5CKPT_ERR_FORMAT, err, "string %" PRIu64 " is not Unicode",
                                        i);
        while (length && !padded[length - 1])
            length--;
        memmove(end, padded, length);
        end += length;
        if (entry->rank)
            memcpy(bytes + i * sizeof length, &length, sizeof length);
    }
    size_t size = (size_t)(end - bytes);
    void *kept = hc_arena_copy(hc_catalog_arena(entry->node->catalog), bytes, size, 1);
    return kept ? hc_values_place(entry, (h5ckpt_bytes){kept, size}, err) : hc_nomem(err);
}

/* Strings are read as an array of characters with one more axis. */
static h5ckpt_status place_strings(const h5ckpt_file *file, h5ckpt_entry *entry,
                                   const struct hc_numpy_array *array, h5ckpt_error **err)
{
    const char *code = without_order(array->type);
    size_t rank = array->rank;
    if (rank == H5CKPT_MAX_RANK)
        return hc_entry_set_problem(entry, H5CKPT_ERR_LIMIT, err, "an array of strings has rank %zu", rank);
    uint64_t shape[H5CKPT_MAX_RANK], strides[H5CKPT_MAX_RANK];
    memcpy(shape, array->shape, sizeof shape);
    parse_width(code, &shape[rank]);
    fill_fortran_strides(rank, shape, shape[rank], strides);
    strides[rank] = 1;
    struct hc_stored_array characters = {array->member,      0,     *code == 'U' ? H5CKPT_U32 : H5CKPT_U8,
                                         rank + 1,           shape, array->is_fortran ? strides : NULL,
                                         *array->type == '>'};
    h5ckpt_status status = hc_array_check(&characters, err);
    if (status)
        return status;
    size_t character_size = h5ckpt_dtype_size(characters.dtype);
    uint64_t size = hc_shape_elements(rank + 1, shape) * character_size,
             lengths = hc_entry_lengths_size(entry);
    if (hc_catalog_arena(entry->node->catalog)->total + lengths + size > hc_file_budget(file))
        return hc_entry_set_problem(entry, H5CKPT_ERR_LIMIT, err,
                                    "the strings take more than %" PRIu64 " bytes (max_bytes raises that)",
                                    hc_file_budget(file));
    unsigned char *bytes = hc_aligned(lengths + size);
    status = bytes ? hc_member_verify(file, array->member, err) : hc_nomem(err);
    if (!status && size)
        status = hc_array_read(file, &characters, 0, bytes + lengths, size, err);
    if (!status)
        status =
            strip_strings(entry, bytes, hc_shape_elements(rank, shape), shape[rank], character_size, err);
    free(bytes);
    return status;
}

h5ckpt_status hc_numpy_place(const h5ckpt_file *file, h5ckpt_entry *entry, const struct hc_numpy_array *array,
                             h5ckpt_error **err)
{
    if (!entry->dtype)
        return hc_entry_set_problem(entry, H5CKPT_ERR_UNSUPPORTED, err, "h5ckpt lacks NumPy's type %s",
                                    array->type);
    if (entry->dtype == H5CKPT_STRING)
        return place_strings(file, entry, array, err);
    uint64_t *strides = NULL;
    if (array->is_fortran) {
        strides = hc_arena_array(hc_catalog_arena(entry->node->catalog), entry->rank, sizeof *strides);
        if (!strides)
            return hc_nomem(err);
        fill_fortran_strides(entry->rank, entry->shape, 1, strides);
    }
    struct hc_stored_array stored = {array->member, 0,       entry->dtype,       entry->rank,
                                     entry->shape,  strides, *array->type == '>'};
    h5ckpt_status status = hc_array_check(&stored, err);
    return status ? status : hc_array_place(entry, &stored, err);
}
