#include "codec/shuffle.h"

#include <stdbool.h>
#include <string.h>

/* Each is compiled once for each width, so that its loops unroll and its vectors stay in registers. */
#define FOR_A_WIDTH static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")

#ifdef __SSE2__

#include <emmintrin.h>

enum { LANES = 16, MOST_WIDTH = 16 };

/* Parts the even bytes from the odd ones, or does the reverse. Each doubling of the width takes one round. */
FOR_A_WIDTH void mix(__m128i *vectors, size_t width, bool parts)
{
    const __m128i low = _mm_set1_epi16(0xff);
    __m128i before[MOST_WIDTH];
    UNROLLED
    for (size_t i = 0; i < width; i++)
        before[i] = vectors[i];
    UNROLLED
    for (size_t i = 0; i < width / 2; i++) {
        if (parts) {
            __m128i a = before[2 * i], b = before[2 * i + 1];
            vectors[i] = _mm_packus_epi16(_mm_and_si128(a, low), _mm_and_si128(b, low));
            vectors[i + width / 2] = _mm_packus_epi16(_mm_srli_epi16(a, 8), _mm_srli_epi16(b, 8));
        } else {
            vectors[2 * i] = _mm_unpacklo_epi8(before[i], before[i + width / 2]);
            vectors[2 * i + 1] = _mm_unpackhi_epi8(before[i], before[i + width / 2]);
        }
    }
}

/* Returns how many items it has moved. */
FOR_A_WIDTH size_t move_vectors(uint8_t *to, const uint8_t *from, size_t stride, size_t count, size_t width,
                                bool shuffles)
{
    size_t done = 0;
    for (; done + LANES <= count; done += LANES) {
        __m128i vectors[MOST_WIDTH];
        UNROLLED
        for (size_t i = 0; i < width; i++)
            vectors[i] = _mm_loadu_si128(
                (const void *)(from + (shuffles ? done * width + i * LANES : done + i * stride)));
        UNROLLED
        for (int round = 0; round < __builtin_ctzl(width); round++)
            mix(vectors, width, shuffles);
        UNROLLED
        for (size_t i = 0; i < width; i++)
            _mm_storeu_si128((void *)(to + (shuffles ? done + i * stride : done * width + i * LANES)),
                             vectors[i]);
    }
    return done;
}

#endif

/* On Arm, compilers turn this loop into interleaving loads and stores. */
FOR_A_WIDTH void move_bytes(uint8_t *restrict to, const uint8_t *restrict from, size_t stride, size_t done,
                            size_t count, size_t width, bool shuffles)
{
    for (; done < count; done++) {
        for (size_t i = 0; i < width; i++) {
            size_t in_item = done * width + i, in_plane = done + i * stride;
            to[shuffles ? in_plane : in_item] = from[shuffles ? in_item : in_plane];
        }
    }
}

FOR_A_WIDTH void move_items(uint8_t *restrict to, const uint8_t *restrict from, size_t stride, size_t count,
                            size_t width, bool shuffles)
{
    size_t done = 0;
#ifdef __SSE2__
    done = move_vectors(to, from, stride, count, width, shuffles);
#endif
    move_bytes(to, from, stride, done, count, width, shuffles);
}

FOR_A_WIDTH void move(uint8_t *to, const uint8_t *from, size_t stride, size_t count, size_t width,
                      bool shuffles)
{
    if (width == 1)
        memcpy(to, from, count);
    else if (width == 2)
        move_items(to, from, stride, count, 2, shuffles);
    else if (width == 4)
        move_items(to, from, stride, count, 4, shuffles);
    else if (width == 8)
        move_items(to, from, stride, count, 8, shuffles);
    else if (width == 16)
        move_items(to, from, stride, count, 16, shuffles);
    else
        move_bytes(to, from, stride, 0, count, width, shuffles);
}

void hc_shuffle(uint8_t *planes, size_t stride, const uint8_t *items, size_t count, size_t width)
{
    move(planes, items, stride, count, width, true);
}

void hc_unshuffle(uint8_t *items, const uint8_t *planes, size_t stride, size_t count, size_t width)
{
    move(items, planes, stride, count, width, false);
}
