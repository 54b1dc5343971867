#include "compare.h"

enum { LENGTH = 300000 };

static const struct {
    h5ckpt_dtype dtype;
    uint64_t largest, infinity; /* the bits of one component; f8e4m3 has only NaN */
} floats[] = {
    {H5CKPT_F8E4M3, 0xfe, 0xff},          {H5CKPT_F8E5M2, 0xfb, 0x7c},
    {H5CKPT_F16, 0x7bff, 0xfc00},         {H5CKPT_BF16, 0x7f7f, 0x7f80},
    {H5CKPT_F32, 0x7f7fffff, 0x7f800000}, {H5CKPT_F64, 0x7fefffffffffffff, 0xfff0000000000000},
    {H5CKPT_C64, 0x7f7fffff, 0xff800000}, {H5CKPT_C128, 0x7fefffffffffffff, 0x7ff0000000000000},
};

TEST_EACH(require_finite_names_the_element, COUNT(floats))
{
    h5ckpt_dtype dtype = floats[_i].dtype;
    size_t size = h5ckpt_dtype_size(dtype), component = dtype >= H5CKPT_C64 ? size / 2 : size;
    char *values = scratch(LENGTH * size), *last = values + LENGTH * size - component;
    int32_t all_ones = -1;
    h5ckpt_graph *graph = new_graph();
    H5CKPT_BIND_SCALAR(h5ckpt_root(graph), "integer", &all_ones);
    H5CKPT_BIND_AS(h5ckpt_root(graph), "w", dtype, values, 3, LENGTH / 3);
    const h5ckpt_save_options *finite =
        SAVE_OPTIONS(.flags = H5CKPT_SAVE_REQUIRE_FINITE | H5CKPT_SAVE_NO_SYNC);
    memcpy(last, &floats[_i].largest, component);
    OK(h5ckpt_save(graph, "a.h5", finite, ERR));
    memcpy(last, &floats[_i].infinity, component);
    FAILS(H5CKPT_ERR_NOT_FINITE, h5ckpt_save(graph, "b.h5", finite, ERR), "b.h5", "w: expected finite",
          "[2,99999]");
    ck_assert_str_eq(list_folder("."), "a.h5 ");
    OK(h5ckpt_save(graph, "a.h5", NULL, ERR));
    FAILS(H5CKPT_ERR_NOT_FINITE,
          h5ckpt_convert(open_file("a.h5"), "b.h5", CONVERT_OPTIONS(.save = finite), ERR), "[2,99999]");
}
END_TEST

TEST(a_cast_that_loses_a_value_fails_the_save)
{
    float large = 1e6F;
    int64_t count = 300;
    h5ckpt_graph *graph = new_graph();
    H5CKPT_BIND_SCALAR(h5ckpt_root(graph), "large", &large);
    H5CKPT_BIND_SCALAR(h5ckpt_root(graph), "count", &count);
    FAILS(H5CKPT_ERR_NOT_FINITE,
          h5ckpt_save(graph, "a.safetensors",
                      SAVE_OPTIONS(.flags = H5CKPT_SAVE_REQUIRE_FINITE | H5CKPT_ALLOW_OVERFLOW,
                                   .cast_floats = H5CKPT_F16),
                      ERR),
          "large");
    FAILS(H5CKPT_ERR_RANGE, h5ckpt_save(graph, "a.h5", SAVE_OPTIONS(.cast_integers = H5CKPT_U8), ERR),
          "count", "300", "u8");
    ck_assert_str_eq(list_folder("."), "");
}
END_TEST

static h5ckpt_status get_bytes(void *memory, uint64_t offset, void *buffer, size_t size)
{
    memcpy(buffer, (char *)memory + offset, size);
    return H5CKPT_OK;
}

TEST_EACH(a_transposed_or_fetched_tensor_is_saved_in_c_order, 6)
{
    enum { ROWS = 700, COLUMNS = 500 };
    int32_t *by_column = scratch(ROWS * COLUMNS * sizeof(int32_t)),
            *by_row = scratch(ROWS * COLUMNS * sizeof(int32_t));
    for (int32_t i = 0; i < ROWS * COLUMNS; i++)
        by_row[i] = by_column[i % COLUMNS * ROWS + i / COLUMNS] = i;
    h5ckpt_graph *graph = new_graph(), *plain = new_graph();
    H5CKPT_BIND(h5ckpt_root(plain), "w", by_row, ROWS, COLUMNS);
    h5ckpt_bind_tensor(h5ckpt_root(graph), "w",
                       TENSOR(.dtype = H5CKPT_I32, .rank = 2, .shape = SHAPE(ROWS, COLUMNS),
                              .strides = STRIDES(1, ROWS), .data = _i % 2 ? NULL : by_column,
                              .get = _i % 2 ? get_bytes : NULL, .user = by_column));
    const char *path = _i / 2 == 2 ? "a.safetensors" : "a.h5";
    OK(h5ckpt_save(graph, path, SAVE_OPTIONS(.max_part_bytes = _i / 2 == 1 ? 500000 : 0), ERR));
    check_holds(open_file(path), plain);
}
END_TEST

struct watch {
    uint64_t done, total;
};

static bool watch_progress(void *user, uint64_t done, uint64_t total)
{
    struct watch *watch = user;
    ck_assert(done >= watch->done && done <= total);
    *watch = (struct watch){done, total};
    return true;
}

TEST_EACH(progress_rises_to_the_bytes_stored, 4)
{
    struct watch watch = {0};
    h5ckpt_graph *graph = new_graph();
    for (int i = 0; i < 3; i++)
        H5CKPT_BIND(h5ckpt_root(graph), format("%d", i), (float *)scratch(LENGTH * sizeof(float)), LENGTH);
    OK(h5ckpt_save(graph, _i % 2 ? "a.safetensors" : "a.h5",
                   SAVE_OPTIONS(.progress = watch_progress, .user = &watch, .cast_floats = H5CKPT_BF16,
                                .max_part_bytes = _i / 2 ? 1000000 : 0),
                   ERR));
    ck_assert_uint_eq(watch.done, 3 * 2 * LENGTH);
    ck_assert_uint_eq(watch.total, watch.done);
}
END_TEST

TEST(the_format_option_wins_over_the_name)
{
    h5ckpt_graph *graph = new_graph();
    OK(h5ckpt_save(graph, "a.h5", SAVE_OPTIONS(.format = H5CKPT_FORMAT_SAFETENSORS), ERR));
    OK(h5ckpt_save(graph, "a.safetensors", SAVE_OPTIONS(.format = H5CKPT_FORMAT_H5CKPT), ERR));
    ck_assert_int_eq(h5ckpt_file_format(open_file("a.h5")), H5CKPT_FORMAT_SAFETENSORS);
    ck_assert_int_eq(h5ckpt_file_format(open_file("a.safetensors")), H5CKPT_FORMAT_H5CKPT);
    FAILS(H5CKPT_ERR_UNSUPPORTED,
          h5ckpt_save(graph, "b", SAVE_OPTIONS(.format = H5CKPT_FORMAT_TENSORFLOW), ERR), "not written");
}
END_TEST

TEST(a_string_without_data_is_refused)
{
    h5ckpt_bytes words[] = {{"a", 1}, {NULL, 3}};
    h5ckpt_graph *graph = new_graph();
    H5CKPT_BIND(h5ckpt_root(graph), "words", words, 2);
    FAILS(H5CKPT_ERR_INVALID, h5ckpt_save(graph, "a.h5", NULL, ERR), "words", "string 1", "NULL");
    words[1] = (h5ckpt_bytes){"", SIZE_MAX};
    FAILS(H5CKPT_ERR_INVALID, h5ckpt_save(graph, "a.h5", NULL, ERR), "words", "overflows");
    ck_assert_str_eq(list_folder("."), "");
}
END_TEST
