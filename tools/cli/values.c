#include "values.h"

#include "decimal.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

h5ckpt_dtype widened(h5ckpt_dtype dtype)
{
    if (dtype >= H5CKPT_I8 && dtype <= H5CKPT_I64)
        return H5CKPT_I64;
    if (dtype >= H5CKPT_U8 && dtype <= H5CKPT_U64)
        return H5CKPT_U64;
    if ((dtype >= H5CKPT_F8E4M3 && dtype <= H5CKPT_F64) ||
        (dtype >= H5CKPT_F8E4M3FNUZ && dtype <= H5CKPT_F8E8M0))
        return H5CKPT_F64;
    return dtype == H5CKPT_C64 ? H5CKPT_C128 : dtype;
}

struct reader reader_open(h5ckpt_file *file, const h5ckpt_entry *entry, h5ckpt_dtype dtype)
{
    bool is_compressed = h5ckpt_entry_stored_size(entry) < h5ckpt_entry_size(entry);
    return (struct reader){file, entry, dtype, key_of(entry),
                           .most = is_compressed ? COMPRESSED_CHUNK_ELEMENTS : CHUNK_ELEMENTS};
}

/* The library keeps the strings that it has read until the file is closed, so chunks would save nothing. */
static size_t chunk_elements(const struct reader *reader, uint64_t first)
{
    uint64_t left = h5ckpt_entry_elements(reader->entry) - first;
    bool whole = reader->dtype == H5CKPT_STRING && !h5ckpt_entry_problem(reader->entry);
    return whole || left < reader->most ? (size_t)left : reader->most;
}

h5ckpt_status reader_fill(struct reader *reader, uint64_t first, h5ckpt_error **error)
{
    size_t size = h5ckpt_dtype_size(reader->dtype);
    /* Zeroing the chunk would take as long as reading it. Only the number of strings is unbounded. */
    if (!reader->data)
        reader->data = reader->dtype == H5CKPT_STRING
                           ? allocate(chunk_elements(reader, 0), size)
                           : must_have(malloc(chunk_elements(reader, 0) * size + 1));
    reader->count = chunk_elements(reader, first);
    h5ckpt_restore_options options = {
        .struct_size = sizeof options, .flags = H5CKPT_ALLOW_CAST, .threads = 1};
    return h5ckpt_read_range(reader->file, reader->key, reader->dtype, reader->data, first, reader->count,
                             &options, error);
}

void reader_close(struct reader *reader)
{
    free(reader->key);
    free(reader->data);
}

bool suits_threads(const h5ckpt_file *file)
{
    h5ckpt_format format = h5ckpt_file_format(file);
    return format != H5CKPT_FORMAT_HDF5 && format != H5CKPT_FORMAT_NUMPY && format != H5CKPT_FORMAT_KERAS;
}

bool can_round_to(h5ckpt_dtype dtype)
{
    return (widened(dtype) == H5CKPT_F64 && dtype != H5CKPT_F8E8M0) || widened(dtype) == H5CKPT_C128;
}

/* Through a checkpoint in memory, so that it is the library that rounds, once. */
h5ckpt_status round_values(const double *wide, uint64_t count, h5ckpt_dtype dtype, void *out,
                           double *widened_again, h5ckpt_error **error)
{
    if (widened(dtype) == H5CKPT_C128) {
        count *= 2;
        dtype = dtype == H5CKPT_C64 ? H5CKPT_F32 : H5CKPT_F64;
    }
    h5ckpt_graph *graph = h5ckpt_graph_new();
    h5ckpt_bind(h5ckpt_root(graph), "values", H5CKPT_F64, (void *)wide, 1, &count);
    h5ckpt_save_options saving = {.struct_size = sizeof saving,
                                  .flags = H5CKPT_ALLOW_OVERFLOW,
                                  .threads = 1,
                                  .cast_floats = dtype,
                                  .format = H5CKPT_FORMAT_SAFETENSORS};
    h5ckpt_restore_options reading = {.struct_size = sizeof reading, .flags = H5CKPT_ALLOW_CAST};
    void *bytes;
    size_t size;
    h5ckpt_file *file = NULL;
    h5ckpt_status status = h5ckpt_save_memory(graph, &saving, &bytes, &size, error);
    if (!status)
        status = h5ckpt_open_memory(bytes, size, NULL, &file, error);
    if (!status)
        status = h5ckpt_read(file, "values", dtype, out, 1, &count, error);
    if (!status && widened_again)
        status = h5ckpt_read_range(file, "values", H5CKPT_F64, widened_again, 0, count, &reading, error);
    h5ckpt_close(file);
    free(bytes);
    h5ckpt_graph_free(graph);
    return status;
}

double f4_value(unsigned code)
{
    static const double magnitudes[] = {0, 0.5, 1, 1.5, 2, 3, 4, 6};
    return code & 8 ? -magnitudes[code & 7] : magnitudes[code & 7];
}

double paired_value(const struct reader *reader, size_t i, unsigned which)
{
    return f4_value((unsigned)((const uint8_t *)reader->data)[i] >> 4 * which);
}

static double magnitude(const double *parts)
{
    return isnan(parts[0]) || isnan(parts[1]) ? NAN : hypot(parts[0], parts[1]);
}

const double *reals_at(const struct reader *reader, size_t first, size_t count, double *room)
{
    if (reader->dtype == H5CKPT_F64)
        return (const double *)reader->data + first;
    for (size_t i = first; i < first + count; i++) {
        room[i - first] = reader->dtype == H5CKPT_I64        ? (double)((const int64_t *)reader->data)[i]
                          : reader->dtype == H5CKPT_U64      ? (double)((const uint64_t *)reader->data)[i]
                          : reader->dtype == H5CKPT_C128     ? magnitude((const double *)reader->data + 2 * i)
                          : reader->dtype == H5CKPT_F4E2M1X2 ? paired_value(reader, i / 2, i % 2)
                                                             : ((const uint8_t *)reader->data)[i] != 0;
    }
    return room;
}

char *spell_value(char *out, const struct reader *reader, size_t i)
{
    const double *reals = reader->data;
    bool is_double = h5ckpt_entry_dtype(reader->entry) == reader->dtype;
    switch (reader->dtype) {
    case H5CKPT_F64:
        return spell_real(out, reals[i], is_double);
    case H5CKPT_C128:
        out = spell_real(out, reals[2 * i], is_double);
        if (!signbit(reals[2 * i + 1]) || isnan(reals[2 * i + 1]))
            *out++ = '+';
        return stpcpy(spell_real(out, reals[2 * i + 1], is_double), "j");
    case H5CKPT_F4E2M1X2:
        out = stpcpy(spell_real(out, paired_value(reader, i, 0), false), ",");
        return spell_real(out, paired_value(reader, i, 1), false);
    case H5CKPT_I64:
    case H5CKPT_U64: {
        uint64_t bits = ((const uint64_t *)reader->data)[i];
        bool is_negative = reader->dtype == H5CKPT_I64 && bits >> 63;
        return spell_integer(out, is_negative, is_negative ? 0 - bits : bits);
    }
    default:
        return stpcpy(out, ((const uint8_t *)reader->data)[i] ? "true" : "false");
    }
}
