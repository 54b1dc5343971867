#include "support.h"

#include <errno.h>
#include <signal.h>
#include <sys/resource.h>

#define OPTIONS(...) (&(h5ckpt_tfjs_options){.struct_size = sizeof(h5ckpt_tfjs_options), __VA_ARGS__})
#define VECTOR(type, element, ...)                                                                           \
    TENSOR(.dtype = (type), .rank = 1, .shape = SHAPE(COUNT(((element[]){__VA_ARGS__}))),                    \
           .data = (element[]){__VA_ARGS__})
#define FLOATS(...) VECTOR(H5CKPT_F32, float, __VA_ARGS__)
#define INTS(...) VECTOR(H5CKPT_I32, int32_t, __VA_ARGS__)
#define GROUP(...)                                                                                           \
    ((h5ckpt_tfjs_group){(h5ckpt_tfjs_weight[]){__VA_ARGS__}, COUNT(((h5ckpt_tfjs_weight[]){__VA_ARGS__}))})

static void check_file(const char *path, const void *wanted, size_t wanted_size)
{
    size_t size;
    const char *bytes = read_file(path, &size);
    ck_assert_uint_eq(size, wanted_size);
    ck_assert_msg(!memcmp(bytes, wanted, size), "%s has other bytes", path);
}

static h5ckpt_status export_one(h5ckpt_tfjs_group group, const h5ckpt_tfjs_options *options)
{
    return h5ckpt_export_tfjs(&group, 1, "out", options, NULL, ERR);
}

TEST(a_tensor_is_cut_into_shards_and_the_manifest_returned)
{
    char *manifest;
    OK(h5ckpt_export_tfjs(&GROUP({"w", FLOATS(1, 2, 3)}), 1, "new/out", OPTIONS(.shard_bytes = 8), &manifest,
                          ERR));
    ck_assert_str_eq(manifest, "[{\"paths\":[\"group1-shard1of2\",\"group1-shard2of2\"],"
                               "\"weights\":[{\"name\":\"w\",\"shape\":[3],\"dtype\":\"float32\"}]}]");
    ck_assert_str_eq(read_file("new/out/weights_manifest.json", NULL), manifest);
    free(manifest);
    check_file("new/out/group1-shard1of2", (float[]){1, 2}, 8);
    check_file("new/out/group1-shard2of2", (float[]){3}, 4);
    ck_assert_str_eq(list_folder("new/out"), "group1-shard1of2 group1-shard2of2 weights_manifest.json ");
}
END_TEST

TEST(tensors_share_a_shard_without_padding)
{
    OK(export_one(GROUP({"z", INTS(1, 2, 3)}, {"a", FLOATS(4.1F, 5.1F)}), OPTIONS(.shard_bytes = 8)));
    struct {
        int32_t integer;
        float real;
    } second = {3, 4.1F};
    check_file("out/group1-shard1of3", (int32_t[]){1, 2}, 8);
    check_file("out/group1-shard2of3", &second, 8);
    check_file("out/group1-shard3of3", (float[]){5.1F}, 4);
}
END_TEST

TEST(each_group_has_its_own_shards)
{
    h5ckpt_tfjs_group groups[] = {GROUP({"a", FLOATS(1, 2, 3)}, {"b", INTS(4, 5, 6, 7)}),
                                  GROUP({"c", FLOATS(1, 2, 3, 4)}, {"d", FLOATS(5, 6, 7, 8, 9, 10)}),
                                  {NULL, 0}};
    OK(h5ckpt_export_tfjs(groups, 3, "out", OPTIONS(.shard_bytes = 16), NULL, ERR));
    ck_assert_str_eq(list_folder("out"),
                     "group1-shard1of2 group1-shard2of2 group2-shard1of3 group2-shard2of3 "
                     "group2-shard3of3 weights_manifest.json ");
    check_file("out/group2-shard3of3", (float[]){9, 10}, 8);
    CONTAINS(read_file("out/weights_manifest.json", NULL), ",{\"paths\":[],\"weights\":[]}]");
}
END_TEST

TEST(shards_default_to_4_mib_and_the_manifest_can_be_left_out)
{
    enum { SIZE = (4 << 20) + 4 };
    char *bytes = scratch(SIZE);
    random_fill(&(uint64_t){1}, bytes, SIZE);
    OK(export_one(
        GROUP({"w", TENSOR(.dtype = H5CKPT_I32, .rank = 1, .shape = SHAPE(SIZE / 4), .data = bytes)}),
        OPTIONS(.flags = H5CKPT_TFJS_NO_MANIFEST | H5CKPT_TFJS_BIN_SUFFIX)));
    ck_assert_str_eq(list_folder("out"), "group1-shard1of2.bin group1-shard2of2.bin ");
    check_file("out/group1-shard1of2.bin", bytes, SIZE - 4);
    check_file("out/group1-shard2of2.bin", bytes + SIZE - 4, 4);
}
END_TEST

TEST(strings_follow_their_lengths_and_strides_are_gathered)
{
    OK(export_one(GROUP({"words", VECTOR(H5CKPT_STRING, h5ckpt_bytes, {"a\0b", 3}, {"", 0})},
                        {"title", TENSOR(.dtype = H5CKPT_STRING, .data = &(h5ckpt_bytes){"t", 1})},
                        {"none", TENSOR(.dtype = H5CKPT_STRING, .rank = 1, .shape = SHAPE(0))},
                        {"q\"\n", TENSOR(.dtype = H5CKPT_BOOL, .rank = 2, .shape = SHAPE(2, 2),
                                         .strides = STRIDES(1, 2), .data = (bool[]){1, 1, 0, 0})}),
                  NULL));
    check_file("out/group1-shard1of1", "\3\0\0\0a\0b\0\0\0\0\1\0\0\0t\1\0\1\0", 20);
    CONTAINS(read_file("out/weights_manifest.json", NULL),
             "{\"name\":\"q\\\"\\n\",\"shape\":[2,2],\"dtype\":\"bool\"}");
}
END_TEST

TEST(other_types_are_cast_if_asked)
{
    const h5ckpt_tfjs_options *cast = OPTIONS(.flags = H5CKPT_TFJS_CAST);
    OK(export_one(GROUP({"real", VECTOR(H5CKPT_F64, double, 0.1)},
                        {"complex", TENSOR(.dtype = H5CKPT_C128, .data = (double[]){2, -3})},
                        {"integer", VECTOR(H5CKPT_I64, int64_t, 0)}),
                  cast));
    check_file("out/group1-shard1of1", (float[]){0.1F, 2, -3, 0}, 16);
    const char *manifest = read_file("out/weights_manifest.json", NULL);
    CONTAINS(manifest, "complex64");
    FAILS(H5CKPT_ERR_RANGE, export_one(GROUP({"big", VECTOR(H5CKPT_I64, int64_t, INT64_C(1) << 31)}), cast),
          "big");
    ck_assert_str_eq(list_folder("out"), "group1-shard1of1 weights_manifest.json ");
    ck_assert_str_eq(read_file("out/weights_manifest.json", NULL), manifest);
}
END_TEST

TEST(bad_arguments_fail_before_anything_is_written)
{
    h5ckpt_tfjs_group good = GROUP({"w", FLOATS(1)});
    const struct {
        h5ckpt_status status;
        h5ckpt_tfjs_group group;
        const char *message;
    } cases[] = {
        {H5CKPT_ERR_INVALID, GROUP({NULL, FLOATS(1)}), "weight 1 of group 2: it has no name"},
        {H5CKPT_ERR_INVALID, GROUP({"", FLOATS(1)}), "no name"},
        {H5CKPT_ERR_INVALID, GROUP({"v", NULL}), "'v' has no data"},
        {H5CKPT_ERR_INVALID, GROUP({"v", TENSOR(.dtype = H5CKPT_F32)}), "NULL"},
        {H5CKPT_ERR_INVALID, {NULL, 1}, "group 2"},
        {H5CKPT_ERR_DUPLICATE, GROUP({"w", FLOATS(2)}), "'w' occurs twice"},
        {H5CKPT_ERR_UNSUPPORTED, GROUP({"v", VECTOR(H5CKPT_F64, double, 1)}), "'v' is f64[1]"},
        {H5CKPT_ERR_UNSUPPORTED, GROUP({"v", VECTOR(H5CKPT_U8, uint8_t, 1)}), "'v' is u8[1]"},
        {H5CKPT_ERR_UNSUPPORTED, GROUP({"\xff", FLOATS(1)}), "UTF-8"},
        {H5CKPT_ERR_LIMIT,
         GROUP({"v",
                TENSOR(.dtype = H5CKPT_BOOL, .rank = 1, .shape = SHAPE(1 << 20), .data = scratch(1 << 20))}),
         "files"},
    };
    char *manifest = "not set";
    for (size_t i = 0; i < COUNT(cases); i++) {
        h5ckpt_tfjs_group groups[] = {good, cases[i].group};
        FAILS(cases[i].status,
              h5ckpt_export_tfjs(groups, 2, "out", OPTIONS(.shard_bytes = 1), &manifest, ERR), "out",
              cases[i].message);
        ck_assert_ptr_null(manifest);
    }
    FAILS(H5CKPT_ERR_INVALID, h5ckpt_export_tfjs(&good, 0, "out", NULL, NULL, ERR), "no groups");
    FAILS(H5CKPT_ERR_INVALID, h5ckpt_export_tfjs(&good, 1, NULL, NULL, NULL, ERR), "folder");
    FAILS(H5CKPT_ERR_INVALID, h5ckpt_export_tfjs(&good, 1, "", NULL, NULL, ERR), "folder");
    FAILS(H5CKPT_ERR_INVALID, export_one(good, OPTIONS(.flags = H5CKPT_SAVE_NO_SYNC)), "flag");
    ck_assert_str_eq(list_folder("."), "");
}
END_TEST

TEST(a_failed_write_leaves_the_earlier_export)
{
    OK(export_one(GROUP({"w", FLOATS(1)}), NULL));
    struct rlimit limit;
    ck_assert_int_eq(getrlimit(RLIMIT_FSIZE, &limit), 0);
    ck_assert(signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
    ck_assert_int_eq(setrlimit(RLIMIT_FSIZE, &(struct rlimit){1 << 16, limit.rlim_max}), 0);
    h5ckpt_status status = export_one(GROUP({"w", TENSOR(.dtype = H5CKPT_BOOL, .rank = 1,
                                                         .shape = SHAPE(1 << 20), .data = scratch(1 << 20))}),
                                      NULL);
    ck_assert_int_eq(setrlimit(RLIMIT_FSIZE, &limit), 0);
    FAILS(H5CKPT_ERR_IO, status, "group1-shard1of1");
    ck_assert_int_eq(h5ckpt_error_errno(last_error), EFBIG);
    ck_assert_str_eq(list_folder("out"), "group1-shard1of1 weights_manifest.json ");
    check_file("out/group1-shard1of1", (float[]){1}, 4);
}
END_TEST

static h5ckpt_status convert_to_tfjs(const char *from, const char *to, h5ckpt_save_options *save)
{
    save->format = H5CKPT_FORMAT_TFJS;
    return h5ckpt_convert(open_file(from), to,
                          &(h5ckpt_convert_options){sizeof(h5ckpt_convert_options), .save = save}, ERR);
}

TEST(many_strings_survive_export_conversion_and_reading)
{
    enum { N = 30000, LONGEST = 3 << 19 };
    uint64_t seed = 9;
    char *noise = scratch(LONGEST + N);
    random_fill(&seed, noise, LONGEST + N);
    h5ckpt_bytes *words = scratch(N * sizeof *words), *found = scratch(N * sizeof *found);
    for (size_t i = 0; i < N; i++)
        words[i] = (h5ckpt_bytes){noise + i, i == N / 2 ? LONGEST : random_below(&seed, 100)};
    OK(export_one(GROUP({"a/b", TENSOR(.dtype = H5CKPT_STRING, .rank = 1, .shape = SHAPE(N), .data = words)}),
                  OPTIONS(.shard_bytes = 300001)));
    OK(convert_to_tfjs("out", "again", SAVE_OPTIONS(.max_part_bytes = 300001)));
    run("diff -r out again", NULL);
    OK(h5ckpt_read(open_file("again"), "a/b", H5CKPT_STRING, found, 1, SHAPE(N), ERR));
    for (size_t i = 0; i < N; i++) {
        if (found[i].size != words[i].size || memcmp(found[i].data, words[i].data, words[i].size) != 0)
            ck_abort_msg("string %zu differs", i);
    }
}
END_TEST

TEST(tensorflow_variables_are_exported_under_their_paths)
{
    OK(convert_to_tfjs(data_path("tf/saved_model"), "out", SAVE_OPTIONS()));
    const char *manifest = read_file("out/weights_manifest.json", NULL);
    CONTAINS(manifest,
             "{\"name\":\"fc1/kernel\",\"shape\":[2,3],\"dtype\":\"float32\"},{\"name\":\"fc1/bias\"");
    check_file("out/group1-shard1of1", (float[]){0, 1, 2, 3, 4, 5, 10, 11, 12}, 36);
    FAILS(H5CKPT_ERR_UNSUPPORTED, convert_to_tfjs(data_path("tf/modules"), "wide", SAVE_OPTIONS()), "i64",
          "cast");
    OK(convert_to_tfjs(data_path("tf/modules"), "wide", SAVE_OPTIONS(.cast_integers = H5CKPT_I32)));
    int32_t step;
    OK(h5ckpt_read(open_file("wide"), "step", H5CKPT_I32, &step, 0, NULL, ERR));
    ck_assert_int_eq(step, 42);
}
END_TEST

static bool note_progress(void *user, uint64_t done, uint64_t total)
{
    uint64_t *seen = user;
    seen[0] = done;
    seen[1] = total;
    return false;
}

TEST(a_cancelled_save_leaves_no_file)
{
    uint64_t seen[2] = {0};
    h5ckpt_graph *graph = new_graph();
    h5ckpt_bind_tensor(h5ckpt_root(graph), "w", FLOATS(1, 2, 3));
    FAILS(H5CKPT_ERR_CANCELLED,
          h5ckpt_save(graph, "out",
                      SAVE_OPTIONS(.format = H5CKPT_FORMAT_TFJS, .progress = note_progress, .user = seen),
                      ERR),
          "out");
    ck_assert_mem_eq(seen, SHAPE(12, 12), sizeof seen);
    ck_assert_str_eq(list_folder("."), "");
}
END_TEST
