/* Between big-endian and little-endian. */
#ifndef HC_CODEC_SWAP_H
#define HC_CODEC_SWAP_H

#include <stddef.h>

/* Reverses each word of `width` bytes, in place. `size` is a multiple of that. */
void hc_swap_bytes(void *words, size_t size, size_t width);

#endif
