/* A deflate block of Huffman-coded literals alone (RFC 1951, 3.2.7). For bytes with few values and no
 * repeats, as exponents are, that is both smaller and faster than searching for matches. */
#ifndef HC_CODEC_LITERALS_H
#define HC_CODEC_LITERALS_H

#include <stddef.h>
#include <stdint.h>

/* Memory to work in. */
struct hc_code_pairs {
    uint32_t entries[1 << 16];
};

/* Writes blocks that are not the last, and that end at a byte. Returns their size; or 0, having written
 * nothing, if that would be `size` or more. `out` has room for `size` bytes. */
size_t hc_deflate_literals(uint8_t *out, const uint8_t *bytes, size_t size, struct hc_code_pairs *pairs);

#endif
