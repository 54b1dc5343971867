#include "foreign/tfjs/decode.h"

#include "base/error.h"
#include "base/float_mode.h"
#include "codec/cast.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { WINDOW_BYTES = 16 << 10, LENGTH_BYTES = 4 };

/* Saves a system call for each short string. */
struct window {
    const h5ckpt_file *file;
    const struct hc_tfjs_group *group;
    uint64_t start, size;
    char bytes[WINDOW_BYTES];
};

/* The range lies within the group. */
static h5ckpt_status read_group(const h5ckpt_file *file, const struct hc_tfjs_group *group, uint64_t offset,
                                void *buffer, size_t size, h5ckpt_error **err)
{
    h5ckpt_status status = H5CKPT_OK;
    for (size_t done = 0; !status && done < size;) {
        size_t shard = hc_last_at_most(group->starts, group->n_shards, sizeof(uint64_t), offset + done);
        size_t part = hc_min(size - done, group->starts[shard + 1] - offset - done);
        status = hc_file_read(file, group->first_file + (uint32_t)shard, offset + done - group->starts[shard],
                              (char *)buffer + done, part, err);
        done += part;
    }
    return status;
}

static h5ckpt_status read_windowed(struct window *window, uint64_t offset, void *buffer, size_t size,
                                   h5ckpt_error **err)
{
    if (size >= WINDOW_BYTES)
        return read_group(window->file, window->group, offset, buffer, size, err);
    if (offset < window->start || offset + size > window->start + window->size) {
        window->start = offset;
        window->size = hc_min(WINDOW_BYTES, hc_tfjs_group_size(window->group) - offset);
        h5ckpt_status status =
            read_group(window->file, window->group, offset, window->bytes, window->size, err);
        if (status)
            return status;
    }
    memcpy(buffer, window->bytes + (offset - window->start), size);
    return H5CKPT_OK;
}

static h5ckpt_status read_straddling(const h5ckpt_file *file, const struct hc_piece *piece, uint64_t offset,
                                     void *buffer, size_t size, h5ckpt_error **err)
{
    const struct hc_tfjs_weight *weight = piece->context;
    return read_group(file, weight->group, weight->start + offset, buffer, size, err);
}

/* JavaScript's Math.round, whose halves go up, and then its store into an Int32Array, which wraps. */
static uint32_t round_to_int32(double value)
{
    if (!isfinite(value))
        return 0;
    double whole = floor(value);
    return (uint32_t)(int64_t)fmod(value - whole >= 0.5 ? whole + 1 : whole, 0x1p32);
}

static uint32_t decode(const struct hc_tfjs_weight *weight, uint16_t code)
{
    if (weight->code == H5CKPT_F16)
        return hc_widen_half(code);
    double value = code * weight->scale + weight->min;
    return weight->entry->dtype == H5CKPT_F32 ? hc_bits_of((float)value) : round_to_int32(value);
}

static h5ckpt_status read_quantised(const h5ckpt_file *file, const struct hc_piece *piece, uint64_t offset,
                                    void *buffer, size_t size, h5ckpt_error **err)
{
    const struct hc_tfjs_weight *weight = piece->context;
    size_t code_size = h5ckpt_dtype_size(weight->code), count = size / sizeof(uint32_t);
    uint8_t *bytes = buffer;
    h5ckpt_status status =
        read_straddling(file, piece, offset / sizeof(uint32_t) * code_size, bytes, count * code_size, err);
    struct hc_float_mode host;
    hc_float_mode_reset(&host);
    /* In place and backwards, so that a value only overwrites codes that are done with. */
    for (size_t i = count; !status && i-- > 0;) {
        uint16_t code = (uint16_t)(code_size == 1 ? bytes[i] : bytes[2 * i] | bytes[2 * i + 1] << 8);
        uint32_t value = decode(weight, code);
        memcpy(bytes + i * sizeof value, &value, sizeof value);
    }
    hc_float_mode_restore(&host);
    return status;
}

/* Copies what a range takes from the table of lengths, and returns how many bytes that is. */
static size_t copy_lengths(const struct hc_tfjs_weight *weight, uint64_t offset, uint8_t *buffer, size_t size)
{
    uint64_t table_size = hc_entry_lengths_size(weight->entry);
    size_t count = offset < table_size ? hc_min(size, table_size - offset) : 0;
    for (size_t i = 0; i < count; i++) {
        const uint64_t *start = &weight->string_starts[(offset + i) / sizeof *start];
        buffer[i] = (uint8_t)((start[1] - start[0]) >> 8 * ((offset + i) % sizeof *start));
    }
    return count;
}

/* In the group, each string follows its own length. */
static h5ckpt_status read_strings(const h5ckpt_file *file, const struct hc_piece *piece, uint64_t offset,
                                  void *buffer, size_t size, h5ckpt_error **err)
{
    const struct hc_tfjs_weight *weight = piece->context;
    size_t done = copy_lengths(weight, offset, buffer, size);
    if (done == size)
        return H5CKPT_OK;
    struct window window = {file, weight->group};
    uint64_t position = offset + done - hc_entry_lengths_size(weight->entry);
    size_t i = hc_last_at_most(weight->string_starts, h5ckpt_entry_elements(weight->entry), sizeof(uint64_t),
                               position);
    h5ckpt_status status = H5CKPT_OK;
    for (; !status && done < size; i++) {
        size_t part = hc_min(size - done, weight->string_starts[i + 1] - position);
        status = read_windowed(&window, weight->start + (i + 1) * LENGTH_BYTES + position,
                               (char *)buffer + done, part, err);
        position += part;
        done += part;
    }
    return status;
}

static const struct hc_decoder straddling_decoder = {read_straddling};
static const struct hc_decoder quantised_decoder = {read_quantised};
static const struct hc_decoder string_decoder = {read_strings};

static h5ckpt_status add_decoded_piece(const struct hc_tfjs_weight *weight, const struct hc_decoder *decoder,
                                       h5ckpt_error **err)
{
    struct hc_piece piece = {.decoder = decoder};
    piece.context = hc_arena_copy(hc_catalog_arena(weight->entry->node->catalog), weight, 1, sizeof *weight);
    return piece.context ? hc_entry_set_piece(weight->entry, piece, err) : hc_nomem(err);
}

static h5ckpt_status place_strings(h5ckpt_file *file, struct hc_tfjs_weight *weight, uint64_t *end,
                                   h5ckpt_error **err)
{
    h5ckpt_entry *entry = weight->entry;
    uint64_t count = h5ckpt_entry_elements(entry), available = hc_tfjs_group_size(weight->group);
    *end = weight->start + count * LENGTH_BYTES;
    if (*end > available)
        return H5CKPT_OK;
    uint64_t *starts = hc_arena_array(hc_catalog_arena(&file->catalog), count + 1, sizeof *starts);
    if (!starts)
        return hc_nomem(err);
    struct window window = {file, weight->group};
    for (uint64_t i = 0; i < count; i++) {
        uint32_t length;
        h5ckpt_status status =
            read_windowed(&window, weight->start + i * LENGTH_BYTES + starts[i], &length, sizeof length, err);
        if (status)
            return status;
        starts[i + 1] = starts[i] + length;
        *end += length;
        if (*end > available)
            return H5CKPT_OK;
    }
    weight->string_starts = starts;
    entry->size = hc_entry_lengths_size(entry) + starts[count];
    return add_decoded_piece(weight, &string_decoder, err);
}

h5ckpt_status hc_tfjs_place(h5ckpt_file *file, struct hc_tfjs_weight *weight, uint64_t *end,
                            h5ckpt_error **err)
{
    const struct hc_tfjs_group *group = weight->group;
    h5ckpt_entry *entry = weight->entry;
    if (entry->dtype == H5CKPT_STRING)
        return place_strings(file, weight, end, err);
    *end = weight->start + h5ckpt_entry_elements(entry) * h5ckpt_dtype_size(weight->code);
    if (!entry->size || *end > hc_tfjs_group_size(group))
        return hc_entry_make_pieces(entry, 1, err);
    if (weight->code != entry->dtype)
        return add_decoded_piece(weight, &quantised_decoder, err);
    size_t shard = hc_last_at_most(group->starts, group->n_shards, sizeof(uint64_t), weight->start);
    if (*end > group->starts[shard + 1])
        return add_decoded_piece(weight, &straddling_decoder, err);
    struct hc_piece piece = {.file = group->first_file + (uint32_t)shard,
                             .address = weight->start - group->starts[shard]};
    return hc_entry_set_piece(entry, piece, err);
}
