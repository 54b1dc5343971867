#include "hdf5/lookup3.h"

#include "base/memory.h"

#include <string.h>

enum { WORDS = 3, BLOCK_BYTES = WORDS * sizeof(uint32_t) };

static uint32_t rotate(uint32_t word, unsigned bits)
{
    return word << bits | word >> (32 - bits);
}

static void absorb(uint32_t *state, const char *bytes, size_t size)
{
    uint32_t words[WORDS] = {0};
    memcpy(words, bytes, size);
    for (size_t i = 0; i < WORDS; i++)
        state[i] += words[i];
}

static void mix(uint32_t *state)
{
    static const unsigned rotations[] = {4, 6, 8, 16, 19, 4};
    for (size_t i = 0; i < HC_COUNT(rotations); i++) {
        uint32_t *word = &state[i % WORDS], *previous = &state[(i + 2) % WORDS];
        *word = (*word - *previous) ^ rotate(*previous, rotations[i]);
        *previous += state[(i + 1) % WORDS];
    }
}

static void finish(uint32_t *state)
{
    static const unsigned rotations[] = {14, 11, 25, 16, 4, 14, 24};
    for (size_t i = 0; i < HC_COUNT(rotations); i++) {
        uint32_t *word = &state[(i + 2) % WORDS], previous = state[(i + 1) % WORDS];
        *word = (*word ^ previous) - rotate(previous, rotations[i]);
    }
}

uint32_t hc_lookup3(const void *bytes, size_t size)
{
    uint32_t start = 0xdeadbeef + (uint32_t)size, state[WORDS] = {start, start, start};
    const char *next = bytes;
    for (; size > BLOCK_BYTES; size -= BLOCK_BYTES, next += BLOCK_BYTES) {
        absorb(state, next, BLOCK_BYTES);
        mix(state);
    }
    if (size) {
        absorb(state, next, size);
        finish(state);
    }
    return state[2];
}
