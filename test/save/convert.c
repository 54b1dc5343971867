#include "compare.h"
#include "sample.h"

static float weight[] = {1, 2.5F, -3}, bias[] = {4};
static int64_t step = 100;

static h5ckpt_file *saved_model(void)
{
    h5ckpt_graph *graph = new_graph();
    h5ckpt_node *root = h5ckpt_root(graph);
    H5CKPT_BIND_SCALAR(root, "step", &step);
    H5CKPT_BIND(h5ckpt_at(root, "net/fc1"), "weight", weight, 3);
    H5CKPT_BIND(h5ckpt_at(root, "net/fc1"), "bias", bias, 1);
    H5CKPT_BIND(h5ckpt_at(root, "net/fc2"), "weight", weight, 3);
    OK(h5ckpt_save(graph, "in.h5", NULL, ERR));
    return open_file("in.h5");
}

static const char *converted(const char *node, const h5ckpt_save_options *save)
{
    OK(h5ckpt_convert(saved_model(), "out.h5", CONVERT_OPTIONS(.node = node, .save = save), ERR));
    OK(h5ckpt_verify(open_file("out.h5"), NULL, ERR));
    return list_tensors(open_file("out.h5"));
}

TEST_EACH(a_plain_conversion_gives_the_same_bytes_even_in_place, 2)
{
    OK(sample_save(_i ? SAMPLE_DTYPES : SAMPLE_SINGLE, "a.h5", ERR));
    h5ckpt_file *file = open_file("a.h5");
    OK(h5ckpt_convert(file, "b.h5", NULL, ERR));
    check_same_bytes("a.h5", "b.h5");
    OK(h5ckpt_convert(file, "a.h5", NULL, ERR));
    check_same_bytes("a.h5", "b.h5");
}
END_TEST

TEST(shards_are_joined_and_may_be_cut_anew)
{
    h5ckpt_graph *graph = sample_graph(SAMPLE_SHARDED);
    OK(h5ckpt_save(graph, "a.h5", NULL, ERR));
    for (uint64_t bound = 0; bound <= 40; bound += 40) {
        const h5ckpt_entry *cells;
        OK(h5ckpt_convert(open_file("a.h5"), "b.h5",
                          CONVERT_OPTIONS(.save = SAVE_OPTIONS(.max_part_bytes = bound)), ERR));
        check_holds(open_file("b.h5"), graph);
        OK(h5ckpt_find_tensor(open_file("b.h5"), "grid/cells", &cells, ERR));
        ck_assert_uint_eq(h5ckpt_entry_shard_count(cells), 0);
        ck_assert(!find_files("b.h5.*", NULL)[0] == !bound);
    }
    h5ckpt_graph_free(graph);
}
END_TEST

TEST(a_subtree_becomes_the_root)
{
    const char *list = converted("net/fc1", NULL);
    ck_assert_str_eq(list, ".ATTRIBUTES/weight=f32[3] .ATTRIBUTES/bias=f32[1] ");
    FAILS(H5CKPT_ERR_NOT_FOUND, h5ckpt_convert(saved_model(), "x.h5", CONVERT_OPTIONS(.node = "nett"), ERR),
          "nett", "'net'");
}
END_TEST

TEST(filters_apply_before_renames_and_untie_what_they_part)
{
    const char *list =
        converted("net", SAVE_OPTIONS(.include = PATTERNS("**/weight"), .exclude = PATTERNS("fc1"),
                                      .renames = &(h5ckpt_rename){"fc2", "head/out"}, .n_renames = 1));
    ck_assert_str_eq(list, "head/out/.ATTRIBUTES/weight=f32[3] ");
    float values[3];
    OK(h5ckpt_read(open_file("out.h5"), "head/out/weight", H5CKPT_F32, values, 1, SHAPE(3), ERR));
    ck_assert_mem_eq(values, weight, sizeof weight);
}
END_TEST

TEST(a_rule_that_misses_or_collides_writes_nothing)
{
    h5ckpt_file *file = saved_model();
    FAILS(H5CKPT_ERR_NOT_FOUND,
          h5ckpt_convert(file, "out.h5", CONVERT_OPTIONS(.save = SAVE_OPTIONS(.exclude = PATTERNS("typo"))),
                         ERR),
          "in.h5", "typo");
    const h5ckpt_save_options *collide =
        SAVE_OPTIONS(.renames = &(h5ckpt_rename){"net/fc1/bias", "step"}, .n_renames = 1);
    FAILS(H5CKPT_ERR_DUPLICATE, h5ckpt_convert(file, "out.h5", CONVERT_OPTIONS(.save = collide), ERR),
          "step");
    FAILS(H5CKPT_ERR_INVALID, h5ckpt_convert(NULL, "out.h5", NULL, ERR), "NULL");
    ck_assert_str_eq(list_folder("."), "in.h5 ");
}
END_TEST

TEST(casts_apply_by_family)
{
    const char *list = converted(NULL, SAVE_OPTIONS(.cast_floats = H5CKPT_BF16, .cast_integers = H5CKPT_I8));
    CONTAINS(list, ".ATTRIBUTES/step=i8[] net/fc1/.ATTRIBUTES/weight=bf16[3]");
    uint16_t values[3];
    int8_t small;
    OK(h5ckpt_read(open_file("out.h5"), "net/fc2/weight", H5CKPT_BF16, values, 1, SHAPE(3), ERR));
    OK(h5ckpt_read(open_file("out.h5"), "step", H5CKPT_I8, &small, 0, NULL, ERR));
    ck_assert_mem_eq(values, ((uint16_t[]){0x3f80, 0x4020, 0xc040}), sizeof values);
    ck_assert(small == 100);
}
END_TEST

TEST(damage_is_not_sealed_anew_unless_asked)
{
    saved_model();
    uint64_t at = find_bytes("in.h5", weight, sizeof weight);
    flip_bit("in.h5", at);
    h5ckpt_file *file = open_file("in.h5");
    for (const char *const *path = PATTERNS("in.h5", "out.safetensors"); *path; path++)
        FAILS(H5CKPT_ERR_CHECKSUM, h5ckpt_convert(file, *path, NULL, ERR), "in.h5", "weight", "--no-verify");
    ck_assert_str_eq(list_folder("."), "in.h5 ");
    const char *edited = read_file("in.h5", NULL) + at;
    OK(h5ckpt_convert(file, "in.h5", CONVERT_OPTIONS(.flags = H5CKPT_CONVERT_NO_VERIFY), ERR));
    float values[3];
    OK(h5ckpt_read(open_file("in.h5"), "net/fc1/weight", H5CKPT_F32, values, 1, SHAPE(3), ERR));
    ck_assert_mem_eq(values, edited, sizeof values);
}
END_TEST

TEST(a_merge_refuses_bad_arguments)
{
    h5ckpt_file *files[] = {saved_model(), NULL};
    FAILS(H5CKPT_ERR_INVALID, h5ckpt_merge(NULL, 1, "out.h5", NULL, ERR), "NULL");
    FAILS(H5CKPT_ERR_INVALID, h5ckpt_merge(files, 0, "out.h5", NULL, ERR), "one or more");
    FAILS(H5CKPT_ERR_INVALID, h5ckpt_merge(files, 2, "out.h5", NULL, ERR), "NULL");
    FAILS(H5CKPT_ERR_INVALID, h5ckpt_merge(files, 1, NULL, NULL, ERR), "path");
    FAILS(H5CKPT_ERR_INVALID,
          h5ckpt_merge(files, 1, "out.h5", CONVERT_OPTIONS(.flags = H5CKPT_CONVERT_NO_VERIFY), ERR), "flag");
    FAILS(H5CKPT_ERR_INVALID,
          h5ckpt_convert(*files, "out.h5", CONVERT_OPTIONS(.flags = H5CKPT_CONVERT_AVERAGE), ERR), "flag");
    OK(h5ckpt_merge(files, 1, "out.h5", NULL, ERR));
    ck_assert_str_eq(list_tensors(open_file("out.h5")), list_tensors(*files));
}
END_TEST
