/* Reads a tensor a chunk at a time, so that memory does not grow with it. */
#ifndef CLI_VALUES_H
#define CLI_VALUES_H

#include "labels.h"
#include "output.h"

/* The type that holds every value of `dtype` exactly: i64, u64, f64 or c128. Other types stay as they are. */
h5ckpt_dtype widened(h5ckpt_dtype dtype);

static inline bool is_integer(h5ckpt_dtype dtype)
{
    return widened(dtype) == H5CKPT_I64 || widened(dtype) == H5CKPT_U64;
}

/* At most 4 MiB, and in every type a whole number of checksum blocks, so that none is read twice. */
enum { CHUNK_ELEMENTS = 1 << 18 };

struct reader {
    h5ckpt_file *file;
    const h5ckpt_entry *entry;
    h5ckpt_dtype dtype; /* of `data`: the entry's own, or widened */
    char *key;
    void *data;
    size_t count; /* elements in `data` */
};

struct reader reader_open(h5ckpt_file *file, const h5ckpt_entry *entry, h5ckpt_dtype dtype);
/* Reads the chunk that begins at element `first`. A failure is reported. */
enum outcome reader_fill(struct reader *reader, uint64_t first);
void reader_close(struct reader *reader);

/* Whether it is a float or complex type that the library casts to. */
bool can_round_to(h5ckpt_dtype dtype);
/* Rounds `count` elements of the widened type to such a type. `widened_again` may be NULL. */
h5ckpt_status round_values(const double *wide, uint64_t count, h5ckpt_dtype dtype, void *out,
                           double *widened_again, h5ckpt_error **error);

/* The value of the low four bits, as a half of f4e2m1x2. */
double f4_value(unsigned code);
/* Value 0 or 1 of element `i` of a chunk of f4e2m1x2. */
double paired_value(const struct reader *reader, size_t i, unsigned which);
/* Element `i` of the chunk of a reader that widens. Not for strings. */
struct label value_label(const struct reader *reader, size_t i);

#endif
