#include "codec/sampling.h"

#include "base/memory.h"

#include <math.h>
#include <string.h>

enum { SPOTS = 32, SPOT_BYTES = 128, WINDOWS = 2, WINDOW_BYTES = 16 << 10 };
/* What deflate pays for a match, about. */
enum { MATCH_BITS = 20, SHORTEST_MATCH = 4, LONGEST_MATCH = 258 };
enum { TABLE_BITS = 11, WIDEST_STEP = 32 };

struct spread {
    double bits;    /* that Huffman's code takes for a byte */
    double in_runs; /* the share of the spots that are all one value */
};

static struct spread look_all_over(const uint8_t *bytes, size_t size)
{
    uint32_t counts[256] = {0};
    size_t length = hc_min(size, SPOT_BYTES), spots = hc_min(size / length, SPOTS), runs = 0;
    for (size_t i = 0; i < spots; i++) {
        const uint8_t *spot = bytes + i * (size / spots);
        for (size_t at = 0; at < length; at++)
            counts[spot[at]]++;
        runs += !memcmp(spot, spot + 1, length - 1);
    }
    /* A sample looks less even than it is by about this much for each value in it (Miller and Madow). */
    const float total = (float)(spots * length), bias = 0.72F;
    float bits = 0;
    for (size_t value = 0; value < 256; value++)
        bits += counts[value] ? (float)counts[value] * log2f(total / (float)counts[value]) + bias : 0;
    return (struct spread){fmin(fmax(bits / total, 1), 8), (double)runs / (double)spots};
}

static size_t match_length(const uint8_t *earlier, const uint8_t *here, size_t most)
{
    size_t length = 0;
    while (length < most && earlier[length] == here[length])
        length++;
    return length;
}

/* The share of a window's bits that matches would save. It strides ever wider while it finds none that pays.
 * The bytes choose each stride, so that it falls into step with itself where they repeat. */
static double look_for_matches(const uint8_t *window, size_t size, double bits)
{
    uint16_t last_seen[1 << TABLE_BITS] = {0};
    size_t paying = hc_max((size_t)(MATCH_BITS / bits) + 1, SHORTEST_MATCH);
    double saved = 0;
    for (size_t at = 1, misses = 0; at + sizeof(uint64_t) <= size;) {
        uint64_t word;
        memcpy(&word, window + at, sizeof word);
        word <<= 64 - 8 * hc_min(paying, sizeof word);
        size_t hash = word * UINT64_C(0x9e3779b97f4a7c15) >> (64 - TABLE_BITS);
        uint16_t *seen = &last_seen[hash];
        size_t length = match_length(window + *seen, window + at, hc_min(size - at, LONGEST_MATCH));
        *seen = (uint16_t)at;
        if (length < paying) {
            at += 1 + (hash * hc_min(misses++ / 4, WIDEST_STEP) >> TABLE_BITS);
            continue;
        }
        saved += (double)length * bits - MATCH_BITS;
        at += length;
        misses /= 2;
    }
    return saved / ((double)size * bits);
}

struct hc_prospect hc_prospect_of(const uint8_t *bytes, size_t size)
{
    struct spread spread = look_all_over(bytes, size);
    size_t length = hc_min(size, WINDOW_BYTES), windows = size >= 8 * WINDOW_BYTES ? WINDOWS : 1;
    double saved = 0;
    for (size_t i = 0; i < windows; i++)
        saved += look_for_matches(bytes + (size - length) * (2 * i + 1) / (2 * windows), length, spread.bits);
    double as_literals = spread.bits / 8;
    return (struct hc_prospect){as_literals,
                                as_literals * (1 - fmax(saved / (double)windows, spread.in_runs))};
}
