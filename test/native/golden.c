/* Files that a release wrote, which every later one must read. */
#include "compare.h"
#include "golden_run.h"
#include "sample.h"

static const char *golden_path(enum sample_kind kind)
{
    return data_path(format("golden/%s", samples[kind].name));
}

TEST_EACH(golden_files_are_sealed_and_hold_every_value, SAMPLE_KINDS)
{
    h5ckpt_graph *graph = sample_graph(_i);
    OK(try_open(golden_path(_i), H5CKPT_OPEN_SEALED_ONLY, ERR));
    check_holds(open_file(golden_path(_i)), graph);
    h5ckpt_graph_free(graph);
}
END_TEST

TEST_EACH(golden_files_follow_the_specification, SAMPLE_KINDS)
{
    OK(sample_save(_i, "fresh.h5", ERR));
    const char *golden = check_with_tools(golden_path(_i)), *fresh = check_with_tools("fresh.h5");
    ck_assert_str_eq(golden, fresh);
}
END_TEST

TEST_EACH(the_golden_run_holds_each_step, GOLDEN_RUN_STEPS)
{
    struct golden_run *state = scratch(sizeof *state);
    h5ckpt_graph *graph = new_graph();
    golden_run_set(state, _i + 1);
    golden_run_bind(state, graph);
    const char *path = data_path(format("golden/run/ckpt-%d.h5", _i + 1));
    h5ckpt_file *file = open_file(path);
    ck_assert_ptr_null(h5ckpt_file_changes(file));
    ck_assert(h5ckpt_file_has_nan(file) == (_i + 1 == GOLDEN_RUN_STEPS));
    check_holds(file, graph);
    run(format("cd '%s/native' && '%s' -Bc 'import second_reader, sys; "
               "second_reader.Checkpoint(sys.argv[1])' '%s'",
               TEST_SOURCES, TEST_PYTHON, path),
        NULL);
}
END_TEST

TEST(golden_files_keep_their_ids_and_shards)
{
    h5ckpt_file *single = open_file(golden_path(SAMPLE_SINGLE));
    const char *const *paths = PATTERNS("", "model", "shared", "bare", "a..b.Sc", "strings", "model/head");
    for (h5ckpt_id id = 0, found; paths[id]; id++) {
        OK(h5ckpt_find_node(single, paths[id], &found, ERR));
        ck_assert_int_eq(found, id);
    }
    const h5ckpt_entry *cells;
    const uint64_t *offset, *extent;
    OK(h5ckpt_find_tensor(open_file(golden_path(SAMPLE_SHARDED)), "grid/cells", &cells, ERR));
    ck_assert_uint_eq(h5ckpt_entry_shard_count(cells), 3);
    ck_assert(h5ckpt_entry_shard(cells, 0, &offset, &extent));
    ck_assert(offset[0] == 1 && offset[1] == 2 && extent[0] == 3 && extent[1] == 4);
}
END_TEST

TEST(the_golden_file_with_unused_ids_keeps_them_unused)
{
    const char *path = data_path("golden/unused_ids.h5");
    h5ckpt_file *file = open_file(path);
    h5ckpt_id head;
    float weight[6];
    OK(h5ckpt_verify(file, NULL, ERR));
    ck_assert(!h5ckpt_file_node(file, 3) && !h5ckpt_file_node(file, 4));
    OK(h5ckpt_find_node(file, "model/head", &head, ERR));
    ck_assert_int_eq(head, 6);
    OK(h5ckpt_read(file, "model/head/weight", H5CKPT_F32, weight, 2, SHAPE(2, 3), ERR));
    ck_assert(weight[0] == 1 && weight[5] == 6.5F);
    OK(h5ckpt_convert(file, "fresh.h5", NULL, ERR));
    const char *golden = check_with_tools(path), *fresh = check_with_tools("fresh.h5");
    ck_assert_str_eq(golden, fresh);
}
END_TEST

TEST_EACH(golden_files_read_the_same_once_the_header_is_gone, 2)
{
    enum sample_kind kind = _i ? SAMPLE_SMALL_FLOATS : SAMPLE_DTYPES;
    run(format("tail -c +513 '%s' > headless.h5", golden_path(kind)), NULL);
    h5ckpt_file *file = open_file("headless.h5");
    ck_assert_str_eq(list_tensors(file), list_tensors(open_file(golden_path(kind))));
    OK(h5ckpt_convert(file, "again.h5", NULL, ERR));
    const char *golden = check_with_tools(golden_path(kind)), *again = check_with_tools("again.h5");
    ck_assert_str_eq(golden, again);
}
END_TEST

TEST(cast_floats_leaves_scales_and_pairs_as_they_are)
{
    h5ckpt_file *file = open_file(golden_path(SAMPLE_SMALL_FLOATS));
    OK(h5ckpt_convert(file, "a.h5", CONVERT_OPTIONS(.save = SAVE_OPTIONS(.cast_floats = H5CKPT_F32)), ERR));
    const char *listing = list_tensors(open_file("a.h5"));
    CONTAINS(listing, "f8e4m3fnuz=f32[2,3]");
    CONTAINS(listing, "f8e8m0=f8e8m0[2,3]");
    CONTAINS(listing, "f4e2m1x2=f4e2m1x2[2,3]");
    FAILS(H5CKPT_ERR_INVALID,
          h5ckpt_convert(file, "b.h5", CONVERT_OPTIONS(.save = SAVE_OPTIONS(.cast_floats = H5CKPT_F8E8M0)),
                         ERR),
          "cast_floats");
}
END_TEST
