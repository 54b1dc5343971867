/* Strided copies against a loop over every element. */
#include "transfer/copy.h"
#include "base/dtype.h"
#include "codec/cast.h"
#include "support.h"

enum { MOST_AXES = 5, TRIALS = 100 };

struct array {
    char *memory;
    size_t size;
    int64_t start, strides[MOST_AXES];
};

/* Random bytes, with the axes in any order, reversed, spaced or padded. */
static struct array random_array(uint64_t *seed, size_t rank, const uint64_t *extent, h5ckpt_dtype dtype)
{
    size_t order[MOST_AXES] = {0};
    bool shuffled = random_below(seed, 3);
    for (size_t i = 0; i < rank; i++) {
        size_t other = shuffled ? random_below(seed, i + 1) : i;
        order[i] = order[other];
        order[other] = i;
    }
    struct array array = {.size = h5ckpt_dtype_size(dtype) * (random_below(seed, 4) ? 1 : 2)};
    for (size_t i = rank; i-- > 0;) {
        size_t axis = order[i];
        bool reversed = !random_below(seed, 5);
        array.strides[axis] = reversed ? -(int64_t)array.size : (int64_t)array.size;
        array.start += reversed ? (int64_t)(array.size * (extent[axis] - 1)) : 0;
        array.size *= extent[axis] + !random_below(seed, 4);
    }
    array.memory = scratch(array.size);
    random_fill(seed, array.memory, array.size);
    return array;
}

static int64_t place_of(const struct array *array, size_t rank, const uint64_t *extent, uint64_t element)
{
    int64_t place = array->start;
    for (size_t axis = rank; axis-- > 0; element /= extent[axis])
        place += (int64_t)(element % extent[axis]) * array->strides[axis];
    return place;
}

static const h5ckpt_dtype pairs[][2] = {
    {H5CKPT_U8, H5CKPT_U8},     {H5CKPT_F16, H5CKPT_F16},  {H5CKPT_F32, H5CKPT_F32}, {H5CKPT_I64, H5CKPT_I64},
    {H5CKPT_C128, H5CKPT_C128}, {H5CKPT_F32, H5CKPT_BF16}, {H5CKPT_I8, H5CKPT_I64},
};

TEST_EACH(a_copy_moves_each_element_and_touches_nothing_else, COUNT(pairs))
{
    h5ckpt_dtype from = pairs[_i][0], to = pairs[_i][1];
    uint64_t seed = (uint64_t)_i, extent[MOST_AXES];
    for (int trial = 0; trial < TRIALS; trial++) {
        size_t rank = random_below(&seed, MOST_AXES + 1);
        /* Some planes are larger than a tile both ways, and some lines long enough to be streamed. */
        uint64_t longest = rank == 1 ? 10000 : rank == 2 ? 700 : 5;
        for (size_t axis = 0; axis < rank; axis++)
            extent[axis] = 1 + random_below(&seed, trial % 3 ? longest : 5);
        struct array source = random_array(&seed, rank, extent, from),
                     target = random_array(&seed, rank, extent, to);
        char *wanted = memcpy(scratch(target.size), target.memory, target.size);
        for (uint64_t i = 0, count = hc_shape_elements(rank, extent); i < count; i++) {
            char *out = wanted + place_of(&target, rank, extent, i),
                 *in = source.memory + place_of(&source, rank, extent, i);
            if (from == to)
                memcpy(out, in, h5ckpt_dtype_size(to));
            else
                OK(hc_cast(out, to, in, from, 1, true, ERR));
        }
        OK(hc_copy(rank, extent,
                   (struct hc_strided){target.memory + target.start, target.strides, to, trial % 2, true},
                   (struct hc_strided){source.memory + source.start, source.strides, from}, ERR));
        ck_assert_msg(!memcmp(target.memory, wanted, target.size), "trial %d differs", trial);
    }
}
END_TEST

TEST(a_streamed_run_may_begin_and_end_anywhere_in_a_cache_line)
{
    enum { LINE = 64, RUN = 4096, ROOM = RUN + 3 * LINE };
    static char source[ROOM], found[ROOM], wanted[ROOM];
    uint64_t seed = 1;
    random_fill(&seed, source, ROOM);
    for (size_t start = 0; start < LINE; start++) {
        for (size_t size = RUN; size < RUN + LINE; size++) {
            memset(found, 0, ROOM);
            memset(wanted, 0, ROOM);
            memcpy(wanted + start, source, size);
            OK(hc_copy_run(size, (struct hc_strided){found + start, NULL, H5CKPT_U8, .distant = true},
                           (struct hc_strided){source, NULL, H5CKPT_U8}, ERR));
            hc_copy_flush();
            ck_assert_msg(!memcmp(found, wanted, ROOM), "%zu bytes at %zu differ", size, start);
        }
    }
}
END_TEST

TEST(a_check_sees_only_the_box_and_stores_nothing)
{
    int32_t values[2][3] = {{1, 2, 999}, {3, 4, 5}};
    const struct hc_strided nowhere = {.dtype = H5CKPT_I8},
                            from = {(char *)values, STRIDES(12, 4), H5CKPT_I32};
    OK(hc_copy(2, SHAPE(2, 2), nowhere, from, ERR));
    FAILS(H5CKPT_ERR_RANGE, hc_copy(2, SHAPE(2, 3), nowhere, from, ERR), "999");
    FAILS(H5CKPT_ERR_RANGE, hc_copy_run(6, nowhere, from, ERR), "999");
    ck_assert_mem_eq(values, ((int32_t[]){1, 2, 999, 3, 4, 5}), sizeof values);
}
END_TEST
