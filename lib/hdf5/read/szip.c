/* The stream is Rice-coded as in CCSDS 121.0: lines of blocks of pixels, each block with one of four codings.
 */
#include "hdf5/read/szip.h"

#include "hdf5/read/container.h"

enum { OPTIONS, BLOCK_PIXELS, PIXEL_BITS, LINE_PIXELS };
enum { MOST_BLOCKS_PER_LINE = 128, BLOCKS_PER_SEGMENT = 64, REST_OF_SEGMENT = 5 };

/* The position may pass the end, where all bits are 0. */
struct bits {
    h5ckpt_bytes stream;
    uint64_t position;
};

struct coding {
    uint64_t block_pixels, pixel_bits, line_blocks;
    bool has_references; /* a line's first pixel is stored as it is */
};

/* The next 57 bits or more, from the top down, then zeros. */
static uint64_t peek(const struct bits *bits)
{
    uint64_t at = hc_min(bits->position / 8, bits->stream.size);
    uint64_t word = hc_number_at((const char *)bits->stream.data + at, hc_min(8, bits->stream.size - at));
    return __builtin_bswap64(word) << bits->position % 8;
}

static uint64_t take(struct bits *bits, unsigned count)
{
    uint64_t number = peek(bits) >> (64 - count);
    bits->position += count;
    return number;
}

static bool has_overrun(const struct bits *bits)
{
    return bits->position > 8 * (uint64_t)bits->stream.size;
}

/* A unary code is a run of zeros and a one. */
static void skip_unary_codes(struct bits *bits, uint64_t count)
{
    while (count && !has_overrun(bits)) {
        uint64_t word = peek(bits), used = 64 - bits->position % 8;
        for (; count && word; count--) {
            int zeros = __builtin_clzll(word);
            word ^= UINT64_C(1) << (63 - zeros);
            used = count == 1 ? (uint64_t)zeros + 1 : used;
        }
        bits->position += used;
    }
}

/* Returns how many blocks the next code stands for, which is block `number` of its line. */
static uint64_t skip_code(struct bits *bits, const struct coding *coding, uint64_t number)
{
    unsigned id_bits = coding->pixel_bits > 16 ? 5 : coding->pixel_bits > 8 ? 4 : 3;
    uint64_t id = take(bits, id_bits), n_references = coding->has_references && !number;
    if (id == (1U << id_bits) - 1) {
        bits->position += coding->block_pixels * coding->pixel_bits;
        return 1;
    }
    bool has_pairs = !id && take(bits, 1);
    bits->position += n_references * coding->pixel_bits;
    if (id || has_pairs) {
        uint64_t n_codes = has_pairs ? coding->block_pixels / 2 : coding->block_pixels - n_references;
        skip_unary_codes(bits, n_codes);
        bits->position += id ? n_codes * (id - 1) : 0;
        return 1;
    }
    uint64_t start = bits->position;
    skip_unary_codes(bits, 1);
    uint64_t n_zero_blocks = bits->position - start;
    if (n_zero_blocks == REST_OF_SEGMENT)
        return hc_min(coding->line_blocks - number, BLOCKS_PER_SEGMENT - number % BLOCKS_PER_SEGMENT);
    return n_zero_blocks - (n_zero_blocks > REST_OF_SEGMENT);
}

bool hc_szip_is_complete(const unsigned *parameters, h5ckpt_bytes stream, uint64_t size)
{
    uint64_t block = parameters[BLOCK_PIXELS], line = parameters[LINE_PIXELS], width = parameters[PIXEL_BITS];
    /* Such pixels are coded as planes of bytes. */
    if (width == 32 || width == 64)
        width = 8;
    if (!block || block % 2 || block > H5_SZIP_MAX_PIXELS_PER_BLOCK || !line ||
        line > block * MOST_BLOCKS_PER_LINE || !width || width > 32)
        return false;
    struct coding coding = {block, width, hc_ceil_div(line, block),
                            parameters[OPTIONS] & H5_SZIP_NN_OPTION_MASK};
    uint64_t pixels = size / (width > 16 ? 4 : width > 8 ? 2 : 1);
    uint64_t needed = pixels / line * coding.line_blocks + hc_ceil_div(pixels % line, block);
    struct bits bits = {stream};
    for (uint64_t done = 0; done < needed && !has_overrun(&bits);)
        done += skip_code(&bits, &coding, done % coding.line_blocks);
    return !has_overrun(&bits);
}
