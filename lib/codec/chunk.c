/* Each plane becomes deflate blocks of the kind that suits it. A float's mantissa is noise, and is stored;
 * its exponent takes a Huffman code; what repeats goes to ISA-L. All end at a byte, so they can be joined. */
#include "codec/chunk.h"

#include "base/error.h"
#include "base/memory.h"
#include "codec/literals.h"
#include "codec/sampling.h"
#include "codec/shuffle.h"

#include <isa-l/igzip_lib.h>
#include <string.h>

enum { LONGEST_STORED_BLOCK = 65535, LEAST_PADDING_APART = 256 };

/* Less is not worth the time that it takes to inflate. */
static const double worthwhile = 0.97;

union engine {
    struct {
        struct isal_zstream stream;
        uint8_t tables[ISAL_DEF_LVL3_DEFAULT];
    } deflating;
    struct hc_code_pairs pairs;
    struct inflate_state inflating;
};

static union engine *engine_of(void *workspace, size_t size)
{
    return (void *)((char *)workspace + hc_round_up(size, 64));
}

size_t hc_chunk_workspace(size_t size)
{
    return hc_round_up(size, 64) + hc_round_up(sizeof(union engine), 64);
}

double hc_chunk_prospect(struct hc_chunk_items chunk, void *workspace)
{
    hc_shuffle(workspace, chunk.count, chunk.items, chunk.count, chunk.width);
    double sum = 0;
    for (size_t plane = 0; plane < chunk.width; plane++)
        sum += hc_prospect_of((uint8_t *)workspace + plane * chunk.count, chunk.count).with_matches;
    return sum / (double)chunk.width;
}

static size_t store(uint8_t *out, const uint8_t *bytes, size_t size)
{
    uint8_t *end = out;
    for (size_t done = 0; done < size; done += LONGEST_STORED_BLOCK) {
        uint16_t length = (uint16_t)hc_min(size - done, LONGEST_STORED_BLOCK);
        *end++ = 0;
        memcpy(end, (uint16_t[]){length, (uint16_t)~length}, 4);
        memcpy(end + 4, bytes + done, length);
        end += 4 + length;
    }
    return (size_t)(end - out);
}

/* 0 if it takes more than `size` bytes. Below its highest level, ISA-L hurries through noise and misses that
 * it repeats. */
static size_t deflate_matches(uint8_t *out, uint8_t *bytes, size_t size, bool is_noisy, union engine *engine)
{
    struct isal_zstream *stream = &engine->deflating.stream;
    isal_deflate_stateless_init(stream);
    /* ISA-L 2.30 leaves this as it finds it, and takes a number from 1 to 14 for a smaller window. */
    stream->hist_bits = 0;
    stream->level = is_noisy ? 3 : 2;
    stream->level_buf = engine->deflating.tables;
    stream->level_buf_size = sizeof engine->deflating.tables;
    stream->flush = FULL_FLUSH;
    stream->next_in = bytes;
    stream->next_out = out;
    stream->avail_in = stream->avail_out = (uint32_t)size;
    return isal_deflate_stateless(stream) == COMP_OK ? stream->total_out : 0;
}

static size_t deflate_plane(uint8_t *out, uint8_t *bytes, size_t size, union engine *engine)
{
    struct hc_prospect prospect = hc_prospect_of(bytes, size);
    size_t written = 0;
    if (prospect.with_matches < worthwhile * prospect.as_literals)
        written = deflate_matches(out, bytes, size, prospect.as_literals > worthwhile, engine);
    bool has_disappointed = worthwhile * (double)written > prospect.as_literals * (double)size;
    if ((!written || has_disappointed) && prospect.as_literals < worthwhile)
        written = hc_deflate_literals(out, bytes, size, &engine->pairs);
    return written ? written : store(out, bytes, size);
}

size_t hc_chunk_deflate(struct hc_chunk_items chunk, void *out, void *workspace)
{
    static const uint8_t header[] = {0x78, 0x01}, empty_last_block[] = {0x03, 0x00};
    size_t size = chunk.capacity * chunk.width, padding = chunk.capacity - chunk.count;
    size_t apart = padding >= LEAST_PADDING_APART ? padding : 0;
    uint8_t *planes = workspace, *end = (uint8_t *)memcpy(out, header, sizeof header) + sizeof header;
    hc_shuffle(planes, chunk.capacity, chunk.items, chunk.count, chunk.width);
    for (uint8_t *plane = planes; plane < planes + size; plane += chunk.capacity) {
        memset(plane + chunk.count, 0, padding);
        end += deflate_plane(end, plane, chunk.capacity - apart, engine_of(workspace, size));
        if (apart)
            end += deflate_plane(end, plane + chunk.count, apart, engine_of(workspace, size));
    }
    uint32_t adler = __builtin_bswap32(isal_adler32(1, planes, size));
    memcpy(end, empty_last_block, sizeof empty_last_block);
    memcpy(end + sizeof empty_last_block, &adler, sizeof adler);
    return (size_t)(end - (uint8_t *)out) + sizeof empty_last_block + sizeof adler;
}

static int inflate(h5ckpt_bytes stream, size_t size, bool checks_adler, void *workspace, size_t *found)
{
    enum { HEADER_BYTES = 2 };
    struct inflate_state *state = &engine_of(workspace, size)->inflating;
    size_t skipped = checks_adler ? 0 : hc_min(stream.size, HEADER_BYTES);
    isal_inflate_init(state);
    state->crc_flag = checks_adler ? ISAL_ZLIB : ISAL_DEFLATE;
    state->next_in = (uint8_t *)stream.data + skipped;
    state->avail_in = (uint32_t)(stream.size - skipped);
    state->next_out = workspace;
    state->avail_out = (uint32_t)size;
    int result = isal_inflate_stateless(state);
    *found = size - state->avail_out;
    return result;
}

h5ckpt_status hc_chunk_inflate_up_to(h5ckpt_bytes stream, size_t most, void *workspace, size_t *size,
                                     h5ckpt_error **err)
{
    int result = inflate(stream, most, true, workspace, size);
    if (result == ISAL_DECOMP_OK)
        return H5CKPT_OK;
    return hc_fail(err, H5CKPT_ERR_CHECKSUM, "expected a zlib stream of at most %zu bytes, found a %s one",
                   most, result == ISAL_OUT_OVERFLOW ? "longer" : "damaged");
}

h5ckpt_status hc_chunk_inflate(h5ckpt_bytes stream, size_t size, bool checks_adler, void *workspace,
                               h5ckpt_error **err)
{
    size_t found;
    int result = inflate(stream, size, checks_adler, workspace, &found);
    if (result == ISAL_DECOMP_OK && found == size)
        return H5CKPT_OK;
    return hc_fail(err, H5CKPT_ERR_CHECKSUM, "expected a zlib stream of %zu bytes, found %s", size,
                   result == ISAL_DECOMP_OK      ? "a shorter one"
                   : result == ISAL_OUT_OVERFLOW ? "a longer one"
                                                 : "a damaged one");
}
