/* Writes TensorFlow checkpoints that TensorFlow would not, with valid CRCs. It shares no code with the
 * reader.
 */
#ifndef TEST_FORMAT_TENSORFLOW_CRAFT_H
#define TEST_FORMAT_TENSORFLOW_CRAFT_H

#include "support.h"

enum { TF_F32 = 1, TF_I16 = 5, TF_STRING = 7, TF_C64 = 8 };

#define RAW(literal) ((h5ckpt_bytes){literal, sizeof(literal) - 1})
#define JOIN(...)                                                                                            \
    join_bytes((const h5ckpt_bytes[]){__VA_ARGS__}, COUNT(((const h5ckpt_bytes[]){__VA_ARGS__})))
h5ckpt_bytes join_bytes(const h5ckpt_bytes *parts, size_t count);
h5ckpt_bytes varint(uint64_t value);
h5ckpt_bytes little32(uint32_t value);
uint32_t masked_crc(h5ckpt_bytes bytes);

/* Fields of protocol buffers. */
h5ckpt_bytes number(unsigned field, uint64_t value);
h5ckpt_bytes nested(unsigned field, h5ckpt_bytes content);

/* Parts of a tensor's record. `store` appends to the data file, and gives the offset, size and CRC. */
#define TYPED(dtype, ...) typed(dtype, COUNT(SHAPE(__VA_ARGS__)), SHAPE(__VA_ARGS__))
h5ckpt_bytes typed(unsigned dtype, size_t rank, const uint64_t *shape);
h5ckpt_bytes store(h5ckpt_bytes bytes, h5ckpt_bytes covered_by_crc);
h5ckpt_bytes store_strings(const h5ckpt_bytes *strings, size_t count, bool big_endian);
h5ckpt_bytes slice(uint64_t start, uint64_t length); /* of rank 1 */
h5ckpt_bytes scalar(float value);                    /* a whole record */

/* Parts of an object. */
h5ckpt_bytes child(const char *name, uint64_t id);
h5ckpt_bytes attribute(const char *name, const char *key);
h5ckpt_bytes slot(const char *name, uint64_t variable, uint64_t id);
#define OBJECT(...) nested(1, JOIN(__VA_ARGS__))
#define EMPTY_OBJECT nested(1, RAW(""))

/* Rows go into the index in the order of the calls. */
void add_row(h5ckpt_bytes key, h5ckpt_bytes value);
void add_header(void);
void add_graph(h5ckpt_bytes objects);

/* A block's content, and the block with its trailer. */
h5ckpt_bytes with_restarts(h5ckpt_bytes rows);
h5ckpt_bytes with_trailer(h5ckpt_bytes content, uint8_t compression);
/* Writes ckpt.index with a data block that is listed `times` times. */
void write_index(h5ckpt_bytes block, size_t times);
/* Writes ckpt.index and its data file from what was added, and starts afresh. */
void write_checkpoint(void);
void write_checkpoint_as(bool is_compressed);

h5ckpt_status try_open(const char *path);
float read_scalar(h5ckpt_file *file, const char *key);

#endif
