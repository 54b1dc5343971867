/* A cast that would make a finite value infinite, on each path that casts. */
#include "compare.h"

#include <math.h>

enum { ROWS = 300, COLUMNS = 400, ELEMENTS = ROWS * COLUMNS, HALF_ONE = 0x3c00, HALF_INFINITY = 0x7c00 };
enum binding { PLAIN, TRANSPOSED, BY_CALLBACK, N_BINDINGS };

static h5ckpt_status get(void *user, uint64_t offset, void *buffer, size_t size)
{
    memcpy(buffer, (char *)user + offset, size);
    return H5CKPT_OK;
}

static h5ckpt_status set(void *user, uint64_t offset, const void *buffer, size_t size)
{
    memcpy((char *)user + offset, buffer, size);
    return H5CKPT_OK;
}

/* Binds "fits" and "large" to the two halves of `data`. */
static h5ckpt_graph *graph_over(void *data, h5ckpt_dtype dtype, enum binding binding)
{
    h5ckpt_graph *graph = new_graph();
    for (size_t i = 0; i < 2; i++) {
        char *half = (char *)data + i * ELEMENTS * h5ckpt_dtype_size(dtype);
        h5ckpt_tensor *tensor =
            TENSOR(.dtype = dtype, .rank = 2, .shape = SHAPE(ROWS, COLUMNS),
                   .strides = binding == TRANSPOSED ? STRIDES(1, ROWS) : NULL, .data = half);
        if (binding == BY_CALLBACK)
            tensor->data = NULL, tensor->get = get, tensor->set = set, tensor->user = half;
        h5ckpt_bind_tensor(h5ckpt_root(graph), i ? "large" : "fits", tensor);
    }
    return graph;
}

/* Ones, with an infinity and a NaN that any cast may keep, and last a value that f16 cannot hold. */
static h5ckpt_graph *wide_graph(enum binding binding)
{
    float *values = scratch(sizeof(float[2][ELEMENTS]));
    for (size_t i = 0; i < 2 * (size_t)ELEMENTS; i++)
        values[i] = 1;
    values[1] = -INFINITY;
    values[2] = NAN;
    values[2 * ELEMENTS - 1] = 1e5F;
    return graph_over(values, H5CKPT_F32, binding);
}

static void check_overflowed(const char *path)
{
    uint16_t last[2];
    OK(h5ckpt_read_range(open_file(path), "large", H5CKPT_F16, last, ELEMENTS - 2, 2, NULL, ERR));
    ck_assert(last[0] == HALF_ONE && last[1] == HALF_INFINITY);
}

static const h5ckpt_save_options kinds[] = {{0},
                                            {.flags = H5CKPT_SAVE_COMPRESS},
                                            {.flags = H5CKPT_SAVE_INCREMENTAL},
                                            {.max_part_bytes = 100000},
                                            {.format = H5CKPT_FORMAT_HDF5},
                                            {.format = H5CKPT_FORMAT_SAFETENSORS}};

/* In the second round an incremental save would share the spoilt tensor. */
TEST_EACH(a_save_and_a_conversion_are_refused_unless_overflow_is_allowed, COUNT(kinds) * (N_BINDINGS + 1))
{
    enum binding binding = _i % (N_BINDINGS + 1);
    h5ckpt_graph *graph = wide_graph(binding);
    h5ckpt_save_options strict = kinds[_i / (N_BINDINGS + 1)];
    strict.struct_size = sizeof strict;
    strict.cast_floats = H5CKPT_F16;
    h5ckpt_save_options lenient = strict;
    lenient.flags |= H5CKPT_ALLOW_OVERFLOW;
    OK(h5ckpt_save(graph, "in.h5", NULL, ERR));
    h5ckpt_file *file = binding == N_BINDINGS ? open_file("in.h5") : NULL;
    for (int round = 0; round < 2; round++) {
        const char *before = list_folder(".");
        FAILS(H5CKPT_ERR_RANGE,
              file ? h5ckpt_convert(file, "out", CONVERT_OPTIONS(.save = &strict), ERR)
                   : h5ckpt_save(graph, "out", &strict, ERR),
              "large", "f32 value 100000 does not fit f16", "H5CKPT_ALLOW_OVERFLOW");
        ck_assert_str_eq(list_folder("."), before);
        OK(file ? h5ckpt_convert(file, "out", CONVERT_OPTIONS(.save = &lenient), ERR)
                : h5ckpt_save(graph, "out", &lenient, ERR));
        check_overflowed("out");
    }
}
END_TEST

TEST(a_background_save_is_refused_before_it_returns)
{
    h5ckpt_saver *saver = h5ckpt_saver_new();
    h5ckpt_save_options *options = SAVE_OPTIONS(.cast_floats = H5CKPT_F16);
    FAILS(H5CKPT_ERR_RANGE, h5ckpt_saver_save(saver, wide_graph(PLAIN), "a.h5", options, ERR), "large");
    ck_assert_str_eq(list_folder("."), "");
    options->flags = H5CKPT_ALLOW_OVERFLOW;
    OK(h5ckpt_saver_save(saver, wide_graph(PLAIN), "a.h5", options, ERR));
    OK(h5ckpt_saver_close(saver, ERR));
    check_overflowed("a.h5");
}
END_TEST

static h5ckpt_status fail_step(void *user, int64_t step, double *metric)
{
    (void)user, (void)step;
    *metric = 0;
    return H5CKPT_ERR_NOT_FINITE;
}

TEST(the_state_of_a_failed_step_keeps_its_large_values)
{
    h5ckpt_manager_options options = {.struct_size = sizeof options,
                                      .save = SAVE_OPTIONS(.cast_floats = H5CKPT_F16)};
    h5ckpt_run_options running = {.struct_size = sizeof running, .step = fail_step, .last_step = 1};
    h5ckpt_manager *manager;
    int64_t step;
    float last;
    OK(h5ckpt_manager_open("run", &options, &manager, ERR));
    FAILS(H5CKPT_ERR_NOT_FINITE, h5ckpt_manager_run(manager, wide_graph(PLAIN), &running, &step, ERR),
          "its state is in");
    OK(h5ckpt_manager_close(manager, ERR));
    OK(h5ckpt_read_range(open_file("run/failed-1.h5"), "large", H5CKPT_F32, &last, ELEMENTS - 1, 1, NULL,
                         ERR));
    ck_assert(last == 1e5F);
}
END_TEST

TEST(an_export_of_groups_is_refused_too)
{
    h5ckpt_tfjs_weight weight = {"w", TENSOR(.dtype = H5CKPT_F64, .data = &(double){1e300})};
    h5ckpt_tfjs_group group = {&weight, 1};
    h5ckpt_tfjs_options options = {.struct_size = sizeof options, .flags = H5CKPT_TFJS_CAST};
    FAILS(H5CKPT_ERR_RANGE, h5ckpt_export_tfjs(&group, 1, "web", &options, NULL, ERR), "1e+300");
    options.flags |= H5CKPT_ALLOW_OVERFLOW;
    OK(h5ckpt_export_tfjs(&group, 1, "web", &options, NULL, ERR));
    float value;
    OK(h5ckpt_read(open_file("web"), "w", H5CKPT_F32, &value, 0, NULL, ERR));
    ck_assert(value == INFINITY);
}
END_TEST

TEST_EACH(a_restore_is_refused_before_anything_changes, 2 * N_BINDINGS)
{
    OK(h5ckpt_save(wide_graph(PLAIN), "a.h5", SAVE_OPTIONS(.flags = _i % 2 ? H5CKPT_SAVE_COMPRESS : 0), ERR));
    size_t size = sizeof(uint16_t[2][ELEMENTS]);
    uint16_t *halves = scratch(size);
    h5ckpt_graph *narrow = graph_over(halves, H5CKPT_F16, _i / 2);
    h5ckpt_file *file = open_file("a.h5");
    FAILS(H5CKPT_ERR_RANGE, h5ckpt_restore(file, narrow, RESTORE_OPTIONS(.flags = H5CKPT_ALLOW_CAST), ERR),
          "large", "100000", "nothing was changed");
    ck_assert(!memcmp(halves, scratch(size), size));
    OK(h5ckpt_restore(file, narrow, RESTORE_OPTIONS(.flags = H5CKPT_ALLOW_CAST | H5CKPT_ALLOW_OVERFLOW),
                      ERR));
    ck_assert(halves[0] == HALF_ONE && halves[2 * ELEMENTS - 1] == HALF_INFINITY);
}
END_TEST

TEST(a_read_is_refused_only_for_the_values_that_it_asks_for)
{
    OK(h5ckpt_save(wide_graph(PLAIN), "a.h5", NULL, ERR));
    h5ckpt_file *file = open_file("a.h5");
    uint16_t *halves = scratch(sizeof(uint16_t[ELEMENTS]));
    h5ckpt_restore_options *options = RESTORE_OPTIONS(.flags = H5CKPT_ALLOW_CAST);
    h5ckpt_tensor *whole =
        TENSOR(.dtype = H5CKPT_F16, .rank = 2, .shape = SHAPE(ROWS, COLUMNS), .data = halves);
    FAILS(H5CKPT_ERR_RANGE, h5ckpt_read_range(file, "large", H5CKPT_F16, halves, 0, ELEMENTS, options, ERR),
          "100000");
    FAILS(H5CKPT_ERR_RANGE, h5ckpt_read_tensor(file, "large", whole, options, ERR), "100000");
    ck_assert_uint_eq(halves[0], 0);
    OK(h5ckpt_read_range(file, "large", H5CKPT_F16, halves, 0, ELEMENTS - 1, options, ERR));
    options->flags |= H5CKPT_ALLOW_OVERFLOW;
    OK(h5ckpt_read_range(file, "large", H5CKPT_F16, halves, ELEMENTS - 1, 1, options, ERR));
    OK(h5ckpt_read_tensor(file, "large", whole, options, ERR));
    ck_assert(halves[0] == HALF_ONE && halves[ELEMENTS - 1] == HALF_INFINITY);
}
END_TEST

TEST(a_mapped_copy_that_overflowed_is_not_given_to_a_strict_restore)
{
    OK(h5ckpt_save(wide_graph(PLAIN), "a.h5", NULL, ERR));
    h5ckpt_file *file = open_file("a.h5");
    h5ckpt_graph *graph = new_graph();
    const void *mapped = NULL;
    h5ckpt_bind_mapped(h5ckpt_root(graph), "large", H5CKPT_F16, &mapped, 2, SHAPE(ROWS, COLUMNS));
    const uint32_t flags = H5CKPT_ALLOW_CAST | H5CKPT_ALLOW_UNUSED;
    OK(h5ckpt_restore(file, graph, RESTORE_OPTIONS(.flags = flags | H5CKPT_ALLOW_OVERFLOW), ERR));
    ck_assert_uint_eq(((const uint16_t *)mapped)[ELEMENTS - 1], HALF_INFINITY);
    FAILS(H5CKPT_ERR_RANGE, h5ckpt_restore(file, graph, RESTORE_OPTIONS(.flags = flags), ERR), "100000");
}
END_TEST
