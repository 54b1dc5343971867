/* Our chunks, held against zlib. */
#include "codec/chunk.h"

#include "base/memory.h"
#include "codec/shuffle.h"
#include "support.h"

#include <zlib.h>

TEST_EACH(planes_hold_each_byte_of_the_items, 5)
{
    size_t width = (size_t)1 << _i;
    uint64_t seed = 1;
    for (size_t count = 0; count < 70; count++) {
        uint8_t items[70 * 16], planes[73 * 16] = {0}, again[sizeof items];
        random_fill(&seed, items, sizeof items);
        hc_shuffle(planes, count + 3, items, count, width);
        for (size_t i = 0; i < count * width; i++) {
            if (planes[i % width * (count + 3) + i / width] != items[i])
                ck_abort_msg("byte %zu of %zu items is misplaced", i, count);
        }
        hc_unshuffle(again, planes, count + 3, count, width);
        ck_assert(!memcmp(again, items, count * width));
    }
}
END_TEST

enum kind { NOISE, CONSTANT, FEW, GEOMETRIC, RUNS, PERIODIC, RARE, HALF_NOISE, KINDS };

/* GEOMETRIC would give Huffman's codes of up to 20 bits. */
static void fill_plane(uint64_t *seed, enum kind kind, uint8_t *first, size_t count, size_t width)
{
    size_t period = 1 + random_below(seed, 3000);
    for (size_t i = 0; i < count; i++) {
        uint64_t draw = random_next(seed);
        const uint64_t values[KINDS] = {draw,
                                        period,
                                        draw % 5,
                                        (uint64_t)__builtin_ctzll(draw | 1 << 30),
                                        i / period,
                                        i < period ? draw : first[(i - period) * width],
                                        draw % 64 ? 0 : draw >> 8,
                                        i < count / 2 ? draw : 0};
        first[i * width] = (uint8_t)values[kind];
    }
}

/* With exact allocations, so that the sanitizer sees any overrun. Returns the stored size. */
static size_t check_round_trip(struct hc_chunk_items chunk)
{
    size_t size = chunk.capacity * chunk.width;
    uint8_t *stream = malloc(hc_chunk_bound(size)), *planes = scratch(size), *inflated = scratch(size);
    void *workspace = hc_aligned(hc_chunk_workspace(size));
    for (size_t i = 0; i < chunk.count * chunk.width; i++)
        planes[i % chunk.width * chunk.capacity + i / chunk.width] = ((const uint8_t *)chunk.items)[i];
    size_t stored = hc_chunk_deflate(chunk, stream, workspace);
    uLong inflated_size = size, taken = stored;
    ck_assert_int_eq(uncompress2(inflated, &inflated_size, stream, &taken), Z_OK);
    ck_assert(inflated_size == size && taken == stored && !memcmp(inflated, planes, size));
    for (int checks_adler = 0; checks_adler <= 1; checks_adler++) {
        memset(workspace, 0xa5, hc_chunk_workspace(size));
        OK(hc_chunk_inflate((h5ckpt_bytes){stream, stored}, size, checks_adler, workspace, ERR));
        ck_assert(!memcmp(workspace, planes, size));
    }
    uint8_t *again = scratch(hc_chunk_bound(size));
    ck_assert(hc_chunk_deflate(chunk, again, workspace) == stored && !memcmp(again, stream, stored));
    free(stream);
    free(workspace);
    return stored;
}

TEST(zlib_inflates_any_mix_of_planes)
{
    for (uint64_t round = 0; round < 300; round++) {
        uint64_t seed = round;
        size_t width = (size_t)1 << random_below(&seed, 5);
        size_t count =
            1 + random_below(&seed, ((size_t)32 << random_below(&seed, round % 10 ? 11 : 16)) / width);
        uint8_t *items = scratch(count * width);
        for (size_t plane = 0; plane < width; plane++)
            fill_plane(&seed, (enum kind)random_below(&seed, KINDS), items + plane, count, width);
        size_t padding = random_below(&seed, 2) ? 0 : random_below(&seed, count);
        check_round_trip((struct hc_chunk_items){items, count, count + padding, width});
        release_test_resources();
    }
}
END_TEST

TEST_EACH(each_kind_of_plane_is_about_as_small_as_zlib_makes_it, KINDS)
{
    enum { SIZE = 256 << 10 };
    uint64_t seed = 5;
    uint8_t *bytes = scratch(SIZE);
    uLong theirs = compressBound(SIZE);
    fill_plane(&seed, _i, bytes, SIZE, 1);
    ck_assert_int_eq(compress2(scratch(theirs), &theirs, bytes, SIZE, 1), Z_OK);
    ck_assert_uint_le(check_round_trip((struct hc_chunk_items){bytes, SIZE, SIZE, 1}),
                      theirs + theirs / 10 + 500);
}
END_TEST

TEST(distant_repeats_are_found_whatever_the_workspace_held)
{
    enum { SIZE = 64 << 10, PERIOD = 12000 };
    uint8_t *bytes = scratch(SIZE), *stream = scratch(hc_chunk_bound(SIZE));
    random_fill(&(uint64_t){1}, bytes, PERIOD);
    for (size_t i = PERIOD; i < SIZE; i++)
        bytes[i] = bytes[i - PERIOD];
    size_t size = hc_chunk_workspace(SIZE);
    uint16_t *workspace = hc_aligned(size);
    for (uint16_t held = 0; held < 16; held++) {
        for (size_t i = 0; i < size / sizeof *workspace; i++)
            workspace[i] = held;
        ck_assert_uint_lt(hc_chunk_deflate((struct hc_chunk_items){bytes, SIZE, SIZE, 1}, stream, workspace),
                          PERIOD + 2000);
    }
    free(workspace);
}
END_TEST

TEST(padding_is_not_stored_as_noise)
{
    enum { COUNT = 50000 };
    uint32_t *items = scratch(COUNT * sizeof *items);
    random_fill(&(uint64_t){1}, items, COUNT * sizeof *items);
    ck_assert_uint_le(check_round_trip((struct hc_chunk_items){items, COUNT, COUNT + 3000, 4}),
                      4 * COUNT + 500);
}
END_TEST

TEST(a_stream_of_another_size_or_with_a_wrong_sum_is_damage)
{
    uint8_t zeros[1000] = {0}, stream[100];
    uLong size = sizeof stream;
    void *workspace = hc_aligned(hc_chunk_workspace(1001));
    ck_assert_int_eq(compress(stream, &size, zeros, sizeof zeros), Z_OK);
    FAILS(H5CKPT_ERR_CHECKSUM, hc_chunk_inflate((h5ckpt_bytes){stream, size}, 999, true, workspace, ERR),
          "longer");
    FAILS(H5CKPT_ERR_CHECKSUM, hc_chunk_inflate((h5ckpt_bytes){stream, size}, 1001, true, workspace, ERR),
          "shorter");
    stream[size - 1]++;
    FAILS(H5CKPT_ERR_CHECKSUM, hc_chunk_inflate((h5ckpt_bytes){stream, size}, 1000, true, workspace, ERR),
          "damaged");
    free(workspace);
}
END_TEST
