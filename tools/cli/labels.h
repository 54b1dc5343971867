/* How paths, types, sizes and numbers are spelled. */
#ifndef CLI_LABELS_H
#define CLI_LABELS_H

#include "h5ckpt.h"

/* Release these with free(). */
char *path_of(const h5ckpt_node *node);
char *key_of(const h5ckpt_entry *entry);
char *source_key_of(const h5ckpt_entry *entry);
/* `path`, which may be empty, and below it the raw `name`, escaped as a segment. */
char *path_join(const char *path, const char *name);

/* Returned by value, so that it can be used within a call: print_line("%s", size_label(size).text). */
struct label {
    char text[H5CKPT_MAX_RANK * 21 + 16];
};

/* "f32[2,3]" */
struct label type_label(const h5ckpt_entry *entry);
/* "[1,0]", for the element of that number in C order. */
struct label index_label(const h5ckpt_entry *entry, uint64_t element);
/* "1.5 MiB" */
struct label size_label(uint64_t bytes);
/* Enough digits, and few more, to read back as the same value of `dtype`. */
struct label real_label(double value, h5ckpt_dtype dtype);

#endif
