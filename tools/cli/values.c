#include "values.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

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
    return (struct reader){.file = file, .entry = entry, .dtype = dtype, .key = key_of(entry)};
}

/* The library keeps the strings that it has read until the file is closed, so chunks would save nothing. */
static size_t chunk_elements(const struct reader *reader, uint64_t first)
{
    uint64_t left = h5ckpt_entry_elements(reader->entry) - first;
    bool whole = reader->dtype == H5CKPT_STRING && !h5ckpt_entry_problem(reader->entry);
    return whole || left < CHUNK_ELEMENTS ? (size_t)left : CHUNK_ELEMENTS;
}

enum outcome reader_fill(struct reader *reader, uint64_t first)
{
    if (!reader->data)
        reader->data = allocate(chunk_elements(reader, 0), h5ckpt_dtype_size(reader->dtype));
    reader->count = chunk_elements(reader, first);
    h5ckpt_restore_options options = {.struct_size = sizeof options, .flags = H5CKPT_ALLOW_CAST};
    h5ckpt_error *error = NULL;
    return outcome_of(h5ckpt_read_range(reader->file, reader->key, reader->dtype, reader->data, first,
                                        reader->count, &options, &error),
                      &error);
}

void reader_close(struct reader *reader)
{
    free(reader->key);
    free(reader->data);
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

struct label value_label(const struct reader *reader, size_t i)
{
    const double *reals = reader->data;
    h5ckpt_dtype saved = h5ckpt_entry_dtype(reader->entry);
    struct label label;
    switch (reader->dtype) {
    case H5CKPT_F64:
        return real_label(reals[i], saved);
    case H5CKPT_C128: {
        struct label imaginary = real_label(reals[2 * i + 1], saved);
        snprintf(label.text, sizeof label.text, "%.32s%s%.32sj", real_label(reals[2 * i], saved).text,
                 imaginary.text[0] == '-' ? "" : "+", imaginary.text);
        return label;
    }
    case H5CKPT_F4E2M1X2:
        snprintf(label.text, sizeof label.text, "%g,%g", paired_value(reader, i, 0),
                 paired_value(reader, i, 1));
        return label;
    case H5CKPT_I64:
        snprintf(label.text, sizeof label.text, "%" PRId64, ((const int64_t *)reader->data)[i]);
        return label;
    case H5CKPT_U64:
        snprintf(label.text, sizeof label.text, "%" PRIu64, ((const uint64_t *)reader->data)[i]);
        return label;
    default:
        snprintf(label.text, sizeof label.text, "%s", ((const uint8_t *)reader->data)[i] ? "true" : "false");
        return label;
    }
}
