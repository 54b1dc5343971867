/* Files that a release wrote, which every later one must read. */
#include "compare.h"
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
