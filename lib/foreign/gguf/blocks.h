/* ggml's types, and the decoding of its quantised blocks. */
#ifndef HC_FOREIGN_GGUF_BLOCKS_H
#define HC_FOREIGN_GGUF_BLOCKS_H

#include "h5ckpt.h"

enum { HC_GGML_LARGEST_BLOCK = 256 }; /* elements */

struct hc_ggml_type {
    const char *name;
    unsigned elements, bytes; /* of a block */
    /* Gives the bits that the gguf package does. NULL for a plain type, and for one that we cannot decode. */
    void (*decode)(const uint8_t *block, float *out);
    h5ckpt_dtype dtype; /* of a plain type */
};

/* NULL for a number that is retired or unknown. */
const struct hc_ggml_type *hc_ggml_type_of(uint64_t number);
bool hc_is_ggml_type_name(const char *name);

#endif
