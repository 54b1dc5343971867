#include "foreign/container/array.h"

#include "base/dtype.h"
#include "base/error.h"
#include "codec/swap.h"
#include "transfer/copy.h"

#include <string.h>

static uint64_t bytes_of(const struct hc_stored_array *array)
{
    return hc_shape_elements(array->rank, array->shape) * h5ckpt_dtype_size(array->dtype);
}

h5ckpt_status hc_array_check(struct hc_stored_array *array, h5ckpt_error **err)
{
    uint64_t item_size = h5ckpt_dtype_size(array->dtype), size;
    bool fits = hc_shape_bytes(array->rank, array->shape, item_size, &size), is_dense = true;
    if (fits && !size) {
        array->strides = NULL;
        array->offset = 0;
        return H5CKPT_OK;
    }
    uint64_t end = item_size, dense = 1;
    for (size_t axis = array->rank; fits && axis-- > 0; dense *= array->shape[axis]) {
        uint64_t stride = array->strides && array->shape[axis] > 1 ? array->strides[axis] : dense, reach;
        is_dense &= stride == dense;
        fits = !__builtin_mul_overflow(stride, (array->shape[axis] - 1) * item_size, &reach) &&
               !__builtin_add_overflow(end, reach, &end);
    }
    if (!fits || array->offset > array->member->size || end > array->member->size - array->offset)
        return hc_fail(
            err, H5CKPT_ERR_FORMAT,
            "%s%s%s from byte %" PRIu64 " reaches past the %" PRIu64 " bytes that are stored for it",
            hc_type_label(array->dtype, array->rank, array->shape).text, is_dense ? "" : " with strides ",
            is_dense ? "" : hc_shape_label(array->rank, array->strides).text, array->offset,
            array->member->size);
    array->strides = is_dense ? NULL : array->strides;
    return H5CKPT_OK;
}

/* Copies `count` elements, from number `first` on, of the array that begins at `bytes`. */
static h5ckpt_status gather(const struct hc_stored_array *array, const char *bytes, uint64_t first,
                            uint64_t count, char *buffer, h5ckpt_error **err)
{
    size_t item_size = h5ckpt_dtype_size(array->dtype);
    struct hc_box whole = {hc_origin, array->shape};
    int64_t strides[H5CKPT_MAX_RANK], dense[H5CKPT_MAX_RANK];
    /* An axis of one element may have any stride, even one that overflows. */
    for (size_t axis = 0; axis < array->rank; axis++)
        strides[axis] = array->shape[axis] > 1 ? (int64_t)(array->strides[axis] * item_size) : 0;
    h5ckpt_status status = H5CKPT_OK;
    for (uint64_t done = 0; !status && done < count;) {
        struct hc_box_buffer run;
        char *out = buffer + done * item_size;
        done += hc_box_next_run(array->rank, whole, first + done, count - done, &run);
        hc_dense_strides(array->rank, run.extent, item_size, dense);
        const char *in = bytes + hc_distance(array->rank, strides, whole, hc_box_of(&run));
        status = hc_copy(array->rank, run.extent, (struct hc_strided){out, dense, array->dtype},
                         (struct hc_strided){(char *)in, strides, array->dtype}, err);
    }
    return status;
}

/* A view that fills most of its own span, as a transposed one does, needs only that span in memory. Views
 * that are spread thinly, as columns are, share the whole member. */
static h5ckpt_status read_strided(const h5ckpt_file *file, const struct hc_stored_array *array,
                                  uint64_t offset, char *buffer, size_t size, h5ckpt_error **err)
{
    uint64_t item_size = h5ckpt_dtype_size(array->dtype), span = item_size;
    for (size_t axis = 0; axis < array->rank; axis++)
        span += array->strides[axis] * (array->shape[axis] - 1) * item_size;
    bool is_compact = span / 2 <= bytes_of(array);
    uint64_t start = is_compact ? 0 : array->offset;
    struct hc_member source =
        hc_member_within(array->member, array->offset - start, is_compact ? span : array->member->size);
    const char *bytes;
    h5ckpt_status status = hc_member_lock(file, &source, size, &bytes, err);
    if (!status)
        status = gather(array, bytes + start, offset / item_size, size / item_size, buffer, err);
    hc_member_unlock(file, &source);
    return status;
}

static void flip_signs(unsigned char *bytes, size_t size, size_t first, size_t step)
{
    for (size_t at = first; at < size; at += step)
        bytes[at] ^= 0x80;
}

h5ckpt_status hc_array_read(const h5ckpt_file *file, const struct hc_stored_array *array, uint64_t offset,
                            void *buffer, size_t size, h5ckpt_error **err)
{
    size_t item_size = h5ckpt_dtype_size(array->dtype);
    bool is_complex = hc_dtype_family(array->dtype) == HC_COMPLEX;
    size_t word_size = item_size >> is_complex;
    h5ckpt_status status =
        array->strides ? read_strided(file, array, offset, buffer, size, err)
                       : hc_member_read(file, array->member, array->offset + offset, buffer, size, err);
    if (status)
        return status;
    if (array->is_big_endian)
        hc_swap_bytes(buffer, size, word_size);
    if (array->negates_real)
        flip_signs(buffer, size, word_size - 1, item_size);
    if (array->negates_imaginary && is_complex)
        flip_signs(buffer, size, item_size - 1, item_size);
    return H5CKPT_OK;
}

static bool is_as_stored(const struct hc_stored_array *array)
{
    return !array->strides && !array->is_big_endian && !array->negates_real && !array->negates_imaginary;
}

bool hc_array_expect_crc32(const struct hc_stored_array *array, struct hc_expected_crc32 *crc)
{
    *crc = array->member->crc;
    return array->member->has_crc && is_as_stored(array) && bytes_of(array) == array->member->size;
}

static h5ckpt_status read_piece(const h5ckpt_file *file, const struct hc_piece *piece, uint64_t offset,
                                void *buffer, size_t size, h5ckpt_error **err)
{
    return hc_array_read(file, piece->context, offset, buffer, size, err);
}

static h5ckpt_status verify_piece(const h5ckpt_file *file, const struct hc_piece *piece, h5ckpt_error **err)
{
    return hc_member_verify(file, ((const struct hc_stored_array *)piece->context)->member, err);
}

static bool expect_crc32(const h5ckpt_file *file, const struct hc_piece *piece, struct hc_expected_crc32 *crc)
{
    (void)file;
    return hc_array_expect_crc32(piece->context, crc);
}

static const struct hc_decoder plain = {NULL, verify_piece, false, expect_crc32};
static const struct hc_decoder converted = {read_piece, verify_piece, false, expect_crc32};
/* Threads that took turns with different members would each evict the other's member from the cache. */
static const struct hc_decoder through_memory = {read_piece, verify_piece, true, expect_crc32};

h5ckpt_status hc_array_place_piece(const h5ckpt_entry *entry, struct hc_piece *piece,
                                   const struct hc_stored_array *array, h5ckpt_error **err)
{
    const struct hc_member *member = array->member;
    bool is_packed = member->range.packing != HC_STORED;
    piece->file = member->range.file;
    piece->address = member->range.address + (is_packed ? 0 : array->offset);
    piece->decoder = member->memory                ? &converted
                     : is_packed || array->strides ? &through_memory
                     : is_as_stored(array)         ? &plain
                                                   : &converted;
    piece->context = hc_arena_copy(hc_catalog_arena(entry->node->catalog), array, 1, sizeof *array);
    return piece->context ? H5CKPT_OK : hc_nomem(err);
}

h5ckpt_status hc_array_place(h5ckpt_entry *entry, const struct hc_stored_array *array, h5ckpt_error **err)
{
    h5ckpt_status status = hc_entry_make_pieces(entry, 1, err);
    return status ? status : hc_array_place_piece(entry, entry->pieces, array, err);
}

static h5ckpt_status read_values(const h5ckpt_file *file, const struct hc_piece *piece, uint64_t offset,
                                 void *buffer, size_t size, h5ckpt_error **err)
{
    (void)file, (void)err;
    memcpy(buffer, (const char *)piece->context + offset, size);
    return H5CKPT_OK;
}

h5ckpt_status hc_values_place(h5ckpt_entry *entry, h5ckpt_bytes values, h5ckpt_error **err)
{
    static const struct hc_decoder in_memory = {read_values};
    entry->size = values.size;
    return hc_entry_set_piece(entry, (struct hc_piece){.decoder = &in_memory, .context = (void *)values.data},
                              err);
}
