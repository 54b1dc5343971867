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

/* At most 4 MiB, and in every type a whole number of checksum blocks, so that none is read twice. Compressed
 * values are inflated 1 MiB at a time, and fewer of them twice if the chunk is longer. */
enum { CHUNK_ELEMENTS = 1 << 18, COMPRESSED_CHUNK_ELEMENTS = 1 << 20 };

/* A chunk is worked through in blocks that stay in the fastest cache. */
enum { BLOCK_VALUES = 1024 };

static inline size_t block_length(size_t first, size_t count)
{
    return count - first < BLOCK_VALUES ? count - first : BLOCK_VALUES;
}

/* Compilers vectorise no sum of floats by themselves, since that changes its order. Comparing gives a mask.
 */
enum { LANES = 2 };
typedef double real_lanes __attribute__((vector_size(LANES * 8), aligned(8), may_alias));
typedef uint64_t bit_lanes __attribute__((vector_size(LANES * 8)));

struct reader {
    h5ckpt_file *file;
    const h5ckpt_entry *entry;
    h5ckpt_dtype dtype; /* of `data`: the entry's own, or widened */
    char *key;
    void *data;
    size_t count; /* elements in `data` */
    size_t most;  /* of them; it may be raised before the first chunk */
};

struct reader reader_open(h5ckpt_file *file, const h5ckpt_entry *entry, h5ckpt_dtype dtype);
/* Reads the chunk that begins at element `first`, on the calling thread alone. */
h5ckpt_status reader_fill(struct reader *reader, uint64_t first, h5ckpt_error **error);
void reader_close(struct reader *reader);

/* False for formats whose tensors are inflated one at a time, so that threads would take turns and evict each
 * other's. */
bool suits_threads(const h5ckpt_file *file);

/* Whether it is a float or complex type that the library casts to. */
bool can_round_to(h5ckpt_dtype dtype);
/* Rounds `count` elements of the widened type to such a type. `widened_again` may be NULL. */
h5ckpt_status round_values(const double *wide, uint64_t count, h5ckpt_dtype dtype, void *out,
                           double *widened_again, h5ckpt_error **error);

/* The value of the low four bits, as a half of f4e2m1x2. */
double f4_value(unsigned code);
/* Value 0 or 1 of element `i` of a chunk of f4e2m1x2. */
double paired_value(const struct reader *reader, size_t i, unsigned which);
/* `count` values of the chunk of a reader that widens, from number `first` on, as doubles: the chunk's own,
 * or in `room`. Complex numbers give their magnitudes. */
const double *reals_at(const struct reader *reader, size_t first, size_t count, double *room);
/* Writes element `i` of the chunk of a reader that widens, in no more room than a label has, and returns the
 * place of its NUL. Not for strings. */
char *spell_value(char *out, const struct reader *reader, size_t i);

#endif
