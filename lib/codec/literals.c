#include "codec/literals.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

/* ISA-L decodes codes of up to 12 bits in one step, and four of them fit in what is left of 64 bits. */
enum { END_OF_BLOCK = 256, SYMBOLS = 257, LONGEST_CODE = 12, CODES_AT_ONCE = 8, MOST_BITS_AT_ONCE = 56 };
/* The block's header, its end, the empty stored block that aligns the next, and what the last write spills.
 */
enum { FRAME_BYTES = 160 };

struct code {
    uint16_t bits[SYMBOLS]; /* as they are written: the first in the lowest place */
    uint8_t lengths[SYMBOLS];
};

struct writer {
    uint8_t *out;
    uint64_t bits;
    unsigned count;
};

/* Four tables, since counting one value again must wait for its last count. */
static void count_symbols(const uint8_t *bytes, size_t size, uint32_t *counts)
{
    uint32_t tables[4][256] = {{0}};
    size_t at = 0;
    for (; at + 4 <= size; at += 4) {
        tables[0][bytes[at]]++;
        tables[1][bytes[at + 1]]++;
        tables[2][bytes[at + 2]]++;
        tables[3][bytes[at + 3]]++;
    }
    for (; at < size; at++)
        tables[0][bytes[at]]++;
    for (size_t value = 0; value < 256; value++)
        counts[value] = tables[0][value] + tables[1][value] + tables[2][value] + tables[3][value];
    counts[END_OF_BLOCK] = 1;
}

static int rising(const void *a, const void *b)
{
    return hc_order(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* Huffman's algorithm, on two queues: the leaves, and the nodes that are made in rising order. A leaf is its
 * count above 16 bits of symbol. Returns the greatest length. */
static unsigned find_lengths(const uint64_t *leaves, size_t count, uint64_t least_weight, uint8_t *lengths)
{
    uint64_t weights[2 * SYMBOLS] = {0};
    size_t parents[2 * SYMBOLS] = {0}, next_leaf = 0, next_node = count, root = 2 * count - 2;
    for (size_t i = 0; i < count; i++)
        weights[i] = hc_max(leaves[i] >> 16, least_weight);
    for (size_t node = count; node <= root; node++) {
        for (int side = 0; side < 2; side++) {
            bool takes_leaf =
                next_leaf < count && (next_node == node || weights[next_leaf] <= weights[next_node]);
            size_t child = takes_leaf ? next_leaf++ : next_node++;
            weights[node] += weights[child];
            parents[child] = node;
        }
    }
    uint8_t depths[2 * SYMBOLS] = {0};
    for (size_t node = root; node-- > 0;)
        depths[node] = (uint8_t)(depths[parents[node]] + 1);
    for (size_t i = 0; i < count; i++)
        lengths[leaves[i] & 0xffff] = depths[i];
    return depths[0];
}

static uint16_t reversed(unsigned bits, unsigned length)
{
    unsigned result = 0;
    for (; length; length--, bits >>= 1)
        result = result << 1 | (bits & 1);
    return (uint16_t)result;
}

/* Rare symbols count as less rare until no code is too long, which keeps the code complete. */
static void make_code(const uint32_t *counts, size_t total, struct code *code)
{
    uint64_t leaves[SYMBOLS];
    size_t count = 0;
    for (uint64_t symbol = 0; symbol < SYMBOLS; symbol++) {
        if (counts[symbol])
            leaves[count++] = (uint64_t)counts[symbol] << 16 | symbol;
    }
    qsort(leaves, count, sizeof *leaves, rising);
    uint64_t least_weight = (total >> LONGEST_CODE) + 1;
    while (find_lengths(leaves, count, least_weight, code->lengths) > LONGEST_CODE)
        least_weight *= 2;
    unsigned next = 0;
    for (unsigned length = 1; length <= LONGEST_CODE; length++, next <<= 1) {
        for (size_t symbol = 0; symbol < SYMBOLS; symbol++) {
            if (code->lengths[symbol] == length)
                code->bits[symbol] = reversed(next++, length);
        }
    }
}

static inline void put(struct writer *writer, uint64_t bits, unsigned count)
{
    writer->bits |= bits << writer->count;
    writer->count += count;
    memcpy(writer->out, &writer->bits, sizeof writer->bits);
    writer->out += writer->count / 8;
    writer->bits >>= writer->count & ~7U;
    writer->count %= 8;
}

/* The lengths are given plainly, in four bits each. Two distance codes go unused, as in zlib's own output. */
static void put_header(struct writer *writer, const struct code *code)
{
    enum { DYNAMIC = 2, DISTANCES = 2, LENGTH_CODES = 19, REPEAT_CODES = 3 };
    put(writer, DYNAMIC << 1, 3);
    put(writer, SYMBOLS - 257, 5);
    put(writer, DISTANCES - 1, 5);
    put(writer, LENGTH_CODES - 4, 4);
    for (int i = 0; i < LENGTH_CODES; i++)
        put(writer, i < REPEAT_CODES ? 0 : 4, 3);
    for (size_t symbol = 0; symbol < SYMBOLS + DISTANCES; symbol++)
        put(writer, reversed(symbol < SYMBOLS ? code->lengths[symbol] : 1, 4), 4);
}

/* Of the values that occur, which are mostly few, so that little of the table is touched. An entry is the
 * joined codes above 8 bits of length. */
static void make_pairs(const struct code *code, uint32_t *pairs)
{
    uint8_t values[256];
    size_t count = 0;
    for (size_t value = 0; value < 256; value++) {
        values[count] = (uint8_t)value;
        count += code->lengths[value] != 0;
    }
    for (const uint8_t *second = values; second < values + count; second++) {
        for (const uint8_t *first = values; first < values + count; first++) {
            uint32_t bits = code->bits[*first] | (uint32_t)code->bits[*second] << code->lengths[*first];
            pairs[*second << 8 | *first] =
                bits << 8 | (uint32_t)(code->lengths[*first] + code->lengths[*second]);
        }
    }
}

static inline uint64_t join_pairs(const uint32_t *pairs, const uint8_t *bytes, unsigned *count)
{
    uint16_t indexes[2];
    memcpy(indexes, bytes, sizeof indexes);
    uint32_t first = pairs[indexes[0]], second = pairs[indexes[1]];
    *count = (uint8_t)(first + second);
    return first >> 8 | (uint64_t)(second >> 8) << (first & 63);
}

/* Eight codes nearly always fit in one write. */
static struct writer put_literals(struct writer writer, const uint32_t *pairs, const uint8_t *bytes,
                                  size_t size)
{
    for (const uint8_t *end = bytes + size; bytes < end; bytes += CODES_AT_ONCE) {
        unsigned low_count, high_count;
        uint64_t low = join_pairs(pairs, bytes, &low_count), high = join_pairs(pairs, bytes + 4, &high_count);
        if (low_count + high_count <= MOST_BITS_AT_ONCE) {
            put(&writer, low | high << low_count, low_count + high_count);
        } else {
            put(&writer, low, low_count);
            put(&writer, high, high_count);
        }
    }
    return writer;
}

size_t hc_deflate_literals(uint8_t *out, const uint8_t *bytes, size_t size, struct hc_code_pairs *pairs)
{
    if (size <= FRAME_BYTES)
        return 0;
    uint32_t counts[SYMBOLS];
    struct code code = {0};
    count_symbols(bytes, size, counts);
    make_code(counts, size, &code);
    uint64_t total_bits = 0;
    for (size_t symbol = 0; symbol < SYMBOLS; symbol++)
        total_bits += (uint64_t)counts[symbol] * code.lengths[symbol];
    if (total_bits / 8 + FRAME_BYTES >= size)
        return 0;
    struct writer writer = {out};
    put_header(&writer, &code);
    make_pairs(&code, pairs->entries);
    size_t grouped = size - size % CODES_AT_ONCE;
    writer = put_literals(writer, pairs->entries, bytes, grouped);
    for (size_t at = grouped; at < size; at++)
        put(&writer, code.bits[bytes[at]], code.lengths[bytes[at]]);
    put(&writer, code.bits[END_OF_BLOCK], code.lengths[END_OF_BLOCK]);
    put(&writer, 0, 3);
    put(&writer, 0, (8 - writer.count) % 8);
    put(&writer, 0xffff0000, 32);
    return (size_t)(writer.out - out);
}
