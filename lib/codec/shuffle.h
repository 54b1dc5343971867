/* HDF5's shuffle filter: plane n holds byte n of every item. `width` is an item's size, and
 * `stride` the distance from one plane to the next. */
#ifndef HC_CODEC_SHUFFLE_H
#define HC_CODEC_SHUFFLE_H

#include <stddef.h>
#include <stdint.h>

void hc_shuffle(uint8_t *planes, size_t stride, const uint8_t *items, size_t count, size_t width);
void hc_unshuffle(uint8_t *items, const uint8_t *planes, size_t stride, size_t count, size_t width);

#endif
