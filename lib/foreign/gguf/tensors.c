#include "foreign/gguf/tensors.h"

#include "base/dtype.h"
#include "base/error.h"
#include "base/float_mode.h"
#include "catalog/subject.h"
#include "foreign/container/array.h"
#include "foreign/container/flat.h"
#include "foreign/gguf/blocks.h"

#include <stdlib.h>
#include <string.h>

struct tensor_info {
    size_t rank;
    uint64_t shape[H5CKPT_MAX_RANK]; /* slowest first, which is the reverse of the file's order */
    uint64_t type, offset;
};

static void describe(struct hc_gguf_cursor *cursor, struct tensor_info *tensor)
{
    hc_gguf_name(cursor);
    tensor->rank = hc_gguf_number(cursor, sizeof(uint32_t));
    if (tensor->rank > H5CKPT_MAX_RANK)
        cursor->status = hc_fail(cursor->err, H5CKPT_ERR_LIMIT, "tensor '%s' has rank %zu; the limit is %d",
                                 cursor->name, tensor->rank, H5CKPT_MAX_RANK);
    for (size_t axis = tensor->rank; !cursor->status && axis-- > 0;)
        tensor->shape[axis] = hc_gguf_number(cursor, sizeof(uint64_t));
    tensor->type = hc_gguf_number(cursor, sizeof(uint32_t));
    tensor->offset = hc_gguf_number(cursor, sizeof(uint64_t));
}

static h5ckpt_status read_decoded(const h5ckpt_file *file, const struct hc_piece *piece, uint64_t offset,
                                  void *buffer, size_t size, h5ckpt_error **err)
{
    const struct hc_ggml_type *type = piece->context;
    size_t decoded_size = type->elements * sizeof(float), skipped = offset % decoded_size;
    size_t stored_size = hc_ceil_div(skipped + size, decoded_size) * type->bytes;
    uint8_t *blocks = hc_aligned(stored_size);
    h5ckpt_status status =
        blocks ? hc_file_read(file, piece->file, piece->address + offset / decoded_size * type->bytes, blocks,
                              stored_size, err)
               : hc_nomem(err);
    const uint8_t *block = blocks;
    struct hc_float_mode host;
    hc_float_mode_reset(&host);
    for (size_t done = 0; !status && done < size; block += type->bytes, skipped = 0) {
        float values[HC_GGML_LARGEST_BLOCK];
        size_t step = hc_min(decoded_size - skipped, size - done);
        type->decode(block, values);
        memcpy((char *)buffer + done, (const char *)values + skipped, step);
        done += step;
    }
    hc_float_mode_restore(&host);
    free(blocks);
    return status;
}

/* `stored` says where the blocks' bytes lie. */
static h5ckpt_status place_quantised(struct hc_gguf_cursor *cursor, h5ckpt_entry *entry,
                                     const struct hc_ggml_type *type, const struct hc_stored_array *stored)
{
    static const struct hc_decoder decoder = {read_decoded};
    char *name = hc_format("%s" HC_QUANTIZATION_SUFFIX, entry->name);
    h5ckpt_status status =
        name ? hc_node_add_metadata(entry->node, name, type->name, cursor->err) : hc_nomem(cursor->err);
    free(name);
    if (status)
        return status;
    if (!entry->dtype)
        return hc_entry_set_problem(
            entry, H5CKPT_ERR_UNSUPPORTED, cursor->err,
            "h5ckpt cannot decode %s%s (H5CKPT_OPEN_RAW_BLOCKS, or --blocks, gives its bytes)",
            cursor->is_big_endian ? "big-endian " : "", type->name);
    struct hc_piece piece = {.file = stored->member->range.file,
                             .address = stored->offset,
                             .decoder = entry->dtype == stored->dtype ? NULL : &decoder,
                             .context = (void *)type};
    return hc_entry_set_piece(entry, piece, cursor->err);
}

static h5ckpt_status add_tensor(struct hc_gguf_cursor *cursor, const struct tensor_info *tensor,
                                uint64_t data_start, uint64_t *data_end)
{
    const struct hc_ggml_type *type = hc_ggml_type_of(tensor->type);
    struct hc_catalog *catalog = &cursor->file->catalog;
    h5ckpt_entry *entry;
    if (!type) {
        *data_end = cursor->whole->size;
        h5ckpt_status status = hc_flat_add(catalog, cursor->name, '.', H5CKPT_DTYPE_NONE, tensor->rank,
                                           tensor->shape, &entry, cursor->err);
        return status ? status
                      : hc_entry_set_problem(entry, H5CKPT_ERR_UNSUPPORTED, cursor->err,
                                             "h5ckpt does not know ggml's type %" PRIu64, tensor->type);
    }
    struct tensor_info blocks = *tensor;
    uint64_t row = tensor->rank ? tensor->shape[tensor->rank - 1] : 1;
    if (row % type->elements || row > HC_MAX_TENSOR_BYTES)
        return hc_fail(cursor->err, H5CKPT_ERR_FORMAT,
                       "rows of %" PRIu64 " elements are no whole blocks of %s", row, type->name);
    if (!type->dtype)
        blocks.shape[blocks.rank - 1] = row / type->elements * type->bytes;
    struct hc_stored_array stored = {cursor->whole,
                                     data_start + hc_min(tensor->offset, INT64_MAX),
                                     type->dtype ? type->dtype : H5CKPT_U8,
                                     blocks.rank,
                                     blocks.shape,
                                     NULL,
                                     cursor->is_big_endian};
    h5ckpt_status status = hc_array_check(&stored, cursor->err);
    if (status)
        return status;
    *data_end = hc_max(*data_end, stored.offset + hc_shape_elements(stored.rank, stored.shape) *
                                                      h5ckpt_dtype_size(stored.dtype));
    bool is_as_stored = type->dtype || cursor->file->open_flags & H5CKPT_OPEN_RAW_BLOCKS;
    h5ckpt_dtype decoded = type->decode && !cursor->is_big_endian ? H5CKPT_F32 : H5CKPT_DTYPE_NONE;
    status = hc_flat_add(catalog, cursor->name, '.', is_as_stored ? stored.dtype : decoded, tensor->rank,
                         is_as_stored ? stored.shape : tensor->shape, &entry, cursor->err);
    if (status)
        return status;
    stored.shape = entry->shape;
    return type->dtype ? hc_array_place(entry, &stored, cursor->err)
                       : place_quantised(cursor, entry, type, &stored);
}

/* Padding is all zeros, so the later start is wrong if anything else lies before it. */
static uint64_t choose_alignment(struct hc_gguf_cursor *cursor, const uint64_t *alignments)
{
    uint64_t least = hc_min(alignments[0], alignments[1]), most = hc_max(alignments[0], alignments[1]);
    uint64_t list_end = cursor->position, end = hc_min(hc_round_up(list_end, most), cursor->whole->size);
    bool is_padding = true;
    cursor->position = hc_min(hc_round_up(list_end, least), end);
    while (!cursor->status && is_padding && cursor->position < end)
        is_padding = !hc_gguf_number(cursor, 1);
    cursor->position = list_end;
    return is_padding ? most : least;
}

/* Other bytes after the tensors do no harm, unless they show that the alignment was guessed wrong. */
static h5ckpt_status check_end(struct hc_gguf_cursor *cursor, uint64_t data_end, uint64_t alignment,
                               bool is_guessed)
{
    uint64_t size = cursor->whole->size, ends[] = {data_end, hc_round_up(data_end, alignment)};
    if (is_guessed && size > ends[1])
        return hc_fail(cursor->err, H5CKPT_ERR_FORMAT,
                       "it does not state its alignment, and fits neither the first split's nor the default: "
                       "expected %" PRIu64 " bytes, found %" PRIu64,
                       ends[1], size);
    for (size_t i = 0; i < HC_COUNT(ends) && ends[i] + strlen(HC_GGUF_MAGIC) <= size; i++) {
        char next[sizeof HC_GGUF_MAGIC] = "";
        h5ckpt_status status =
            hc_member_read(cursor->file, cursor->whole, ends[i], next, sizeof next - 1, cursor->err);
        if (status || !strcmp(next, HC_GGUF_MAGIC))
            return status ? status
                          : hc_fail(cursor->err, H5CKPT_ERR_FORMAT,
                                    "another GGUF file was appended at byte %" PRIu64, ends[i]);
    }
    return H5CKPT_OK;
}

/* Offsets count from the end of the list, so it is gone through twice. */
h5ckpt_status hc_gguf_read_tensors(struct hc_gguf_cursor *cursor, uint64_t count, const uint64_t *alignments)
{
    struct tensor_info tensor = {0};
    uint64_t start = cursor->position;
    for (uint64_t i = 0; !cursor->status && i < count; i++)
        describe(cursor, &tensor);
    uint64_t alignment = choose_alignment(cursor, alignments), data_end = cursor->position;
    uint64_t data_start = hc_round_up(cursor->position, alignment);
    bool is_guessed = alignments[0] != alignments[1];
    cursor->position = start;
    for (uint64_t i = 0; !cursor->status && i < count; i++) {
        describe(cursor, &tensor);
        if (!cursor->status && (cursor->status = add_tensor(cursor, &tensor, data_start, &data_end)))
            hc_error_prefix(cursor->err, "%s", cursor->name);
    }
    return cursor->status ? cursor->status : check_end(cursor, data_end, alignment, is_guessed);
}
