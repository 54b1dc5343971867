/* Checkpoints that max_part_bytes cuts into several files. */
#include "../../tools/bench/thread_team.h"
#include "compare.h"
#include "sample.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define IN_PARTS(bytes) SAVE_OPTIONS(.flags = H5CKPT_SAVE_NO_SYNC, .max_part_bytes = (bytes))

static void *noise(uint64_t seed, size_t size)
{
    void *bytes = scratch(size);
    random_fill(&seed, bytes, size);
    return bytes;
}

static h5ckpt_graph *one_tensor(uint64_t seed, uint64_t size)
{
    h5ckpt_graph *graph = new_graph();
    H5CKPT_BIND_AS(h5ckpt_root(graph), "w", H5CKPT_U8, noise(seed, size), size);
    return graph;
}

/* Returns the number of parts. */
static size_t save_within(h5ckpt_graph *graph, uint64_t bound)
{
    size_t count;
    OK(h5ckpt_save(graph, "a.h5", IN_PARTS(bound), ERR));
    for (char **part = find_files("*.part", &count); *part; part++) {
        if (size_of_file(*part) > bound)
            ck_abort_msg("%s has %" PRIu64 " bytes, not at most %" PRIu64, *part, size_of_file(*part), bound);
    }
    check_holds(open_file("a.h5"), graph);
    return count;
}

static const struct {
    uint64_t bound;
    size_t rank, count;
    h5ckpt_dtype dtype;
} crowds[] = {
    {64 << 10, 0, 500, H5CKPT_U8},      {64 << 10, 1, 500, H5CKPT_BOOL}, {64 << 10, 32, 300, H5CKPT_C128},
    {64 << 10, 32, 200, H5CKPT_STRING}, {100001, 0, 300, H5CKPT_STRING}, {1 << 20, 2, 2500, H5CKPT_C64},
};

TEST_EACH(many_tiny_tensors_stay_within_the_bound, COUNT(crowds))
{
    uint64_t ones[H5CKPT_MAX_RANK];
    for (size_t axis = 0; axis < H5CKPT_MAX_RANK; axis++)
        ones[axis] = 1;
    h5ckpt_bytes *values = scratch(crowds[_i].count * sizeof *values);
    h5ckpt_graph *graph = new_graph();
    for (size_t i = 0; i < crowds[_i].count; i++) {
        if (crowds[_i].dtype == H5CKPT_STRING)
            values[i] = (h5ckpt_bytes){"text", 4};
        h5ckpt_bind(h5ckpt_root(graph), format("%zu", i), crowds[_i].dtype, &values[i], crowds[_i].rank,
                    ones);
    }
    ck_assert_uint_gt(save_within(graph, crowds[_i].bound), 1);
}
END_TEST

TEST(tensors_and_strings_are_cut_without_becoming_sharded)
{
    h5ckpt_bytes text = {memset(scratch(150000), 'x', 150000), 150000};
    h5ckpt_bytes words[] = {{noise(1, 70000), 70000}, {"", 0}, {noise(2, 90001), 90001}};
    h5ckpt_graph *graph = new_graph();
    h5ckpt_node *root = h5ckpt_root(graph);
    H5CKPT_BIND_AS(root, "rows", H5CKPT_F32, noise(3, 4 * 7 * 11 * 1000), 7, 11, 1000);
    H5CKPT_BIND_AS(root, "wide", H5CKPT_C128, noise(4, 16 * 2 * 5000), 2, 5000);
    h5ckpt_bind_bytes(root, "text", &text);
    h5ckpt_bind_bytes(root, "tied", &text);
    H5CKPT_BIND(root, "words", words, 3);
    ck_assert_uint_gt(save_within(graph, 64 << 10), 12);
    h5ckpt_file *file = open_file("a.h5");
    for (size_t i = 0; i < h5ckpt_entry_count(root); i++)
        ck_assert_uint_eq(h5ckpt_entry_shard_count(h5ckpt_entry_at(h5ckpt_file_node(file, 0), i)), 0);
    OK(h5ckpt_restore(file, graph, RESTORE_OPTIONS(.flags = H5CKPT_SAME_KIND | H5CKPT_DRY_RUN), ERR));
    CONTAINS(check_with_tools("a.h5"), "rows f32 77000");
}
END_TEST

TEST_EACH(a_bound_below_one_element_still_saves_all, 2)
{
    h5ckpt_graph *graph = sample_graph(_i ? SAMPLE_SHARDED : SAMPLE_SINGLE);
    OK(h5ckpt_save(graph, "a.h5", IN_PARTS(3), ERR));
    check_holds(open_file("a.h5"), graph);
    check_with_tools("a.h5");
    h5ckpt_graph_free(graph);
}
END_TEST

TEST_EACH(tools_show_whole_tensors_after_a_move_whatever_the_name, 3)
{
    const char *name = (const char *[]){"a.h5", "100%b %d %%.h5", format("%0230d.h5", 0)}[_i];
    int32_t values[2][4] = {{1, 2, 3, 4}, {5, 6, 7, 8}};
    h5ckpt_graph *graph = new_graph();
    H5CKPT_BIND(h5ckpt_root(graph), "w", values, 2, 4);
    ck_assert_int_eq(mkdir("here", 0777), 0);
    OK(h5ckpt_save(graph, format("here/%s", name), IN_PARTS(12), ERR));
    ck_assert_int_eq(rename("here", "there"), 0);
    const char *path = format("there/%s", name),
               *dump = run(format("h5dump -d /.ATTRIBUTES/w '%s'", path), NULL);
    CONTAINS(dump, "(0,0): 1, 2, 3, 4,");
    CONTAINS(dump, "(1,0): 5, 6, 7, 8");
    check_with_tools(path);
    check_holds(open_file(path), graph);
}
END_TEST

TEST(a_missing_short_or_foreign_part_is_named)
{
    OK(h5ckpt_save(one_tensor(1, 300), "a.h5", IN_PARTS(100), ERR));
    OK(h5ckpt_save(one_tensor(1, 300), "b.h5", IN_PARTS(100), ERR));
    char **parts = find_files("a.h5.*", NULL);
    FAILS(H5CKPT_ERR_FORMAT, try_open(parts[1], 0, ERR), "open the main file");
    ck_assert_int_eq(rename(find_files("b.h5.*", NULL)[1], parts[1]), 0);
    FAILS(H5CKPT_ERR_CHECKSUM, try_open("a.h5", 0, ERR), parts[1], "not the file that was saved");
    ck_assert_int_eq(truncate(parts[1], 1100), 0);
    FAILS(H5CKPT_ERR_CHECKSUM, try_open("a.h5", 0, ERR), parts[1], "found 1100");
    ck_assert_int_eq(unlink(parts[1]), 0);
    FAILS(H5CKPT_ERR_CHECKSUM, try_open("a.h5", 0, ERR), parts[1], "missing");
}
END_TEST

static void annotate(const char *path)
{
    run(format("chmod u+w '%s' && " TEST_PYTHON
               " -c \"import h5py; h5py.File('%s', 'r+').attrs['remark'] = 'good'\"",
               path, path),
        NULL);
}

TEST_EACH(a_main_file_alone_names_its_parts_and_the_command_that_copies_them, 2)
{
    OK(h5ckpt_save(one_tensor(1, 500), "a.h5", IN_PARTS(100), ERR));
    char **parts = find_files("*.part", NULL);
    if (_i)
        annotate("a.h5");
    run("mkdir elsewhere && cp a.h5 elsewhere", NULL);
    FAILS(H5CKPT_ERR_CHECKSUM, try_open("elsewhere/a.h5", 0, ERR), "5 of 5", parts[0], parts[2], "and 2 more",
          "`h5ckpt convert IN OUT`");
    ck_assert(unlink(parts[1]) == 0 && unlink(parts[4]) == 0);
    FAILS(H5CKPT_ERR_CHECKSUM, try_open("a.h5", 0, ERR), format("(2 of 5): %s, %s;", parts[1], parts[4]));
}
END_TEST

TEST_EACH(a_part_that_has_grown_reads_while_its_blocks_verify_and_is_not_shared, 2)
{
    uint64_t shared, seed = 1;
    uint8_t values[5000], read[sizeof values];
    random_fill(&seed, values, sizeof values);
    h5ckpt_graph *graph = one_tensor(1, sizeof values);
    const h5ckpt_save_options *options =
        SAVE_OPTIONS(.flags = H5CKPT_SAVE_INCREMENTAL, .shared_bytes = &shared);
    OK(h5ckpt_save(graph, "old.h5", options, ERR));
    const char *part = find_files("*.part", NULL)[0];
    if (_i)
        annotate(part);
    else
        run(format("chmod u+w %s && echo more >> %s", part, part), NULL);
    OK(h5ckpt_read(open_file("old.h5"), "w", H5CKPT_U8, read, 1, SHAPE(sizeof read), ERR));
    ck_assert_mem_eq(read, values, sizeof values);
    FAILS(H5CKPT_ERR_CHECKSUM, h5ckpt_verify(open_file("old.h5"), NULL, ERR), part, "seal");
    OK(h5ckpt_save(graph, "new.h5",
                   SAVE_OPTIONS(.flags = options->flags, .base = "old.h5", .shared_bytes = &shared), ERR));
    ck_assert_uint_eq(shared, 0);
    flip_bit(part, 2000);
    FAILS(H5CKPT_ERR_CHECKSUM,
          h5ckpt_read(open_file("old.h5"), "w", H5CKPT_U8, read, 1, SHAPE(sizeof read), ERR), "checksum");
}
END_TEST

/* Each rank checks some parts when the checkpoint is opened, and opens the others when it reads them. */
static void restore_all(const h5ckpt_team *team, void *statuses)
{
    uint8_t values[300];
    h5ckpt_graph *graph = h5ckpt_graph_new();
    H5CKPT_BIND(h5ckpt_root(graph), "w", values, sizeof values);
    ((h5ckpt_status *)statuses)[team->rank] = h5ckpt_team_restore(team, "a.h5", graph, NULL, NULL);
    h5ckpt_graph_free(graph);
}

TEST(an_annotated_part_reads_on_every_rank)
{
    OK(h5ckpt_save(one_tensor(1, 300), "a.h5", IN_PARTS(100), ERR));
    annotate(find_files("*.part", NULL)[1]);
    h5ckpt_status statuses[2];
    run_team(COUNT(statuses), restore_all, statuses);
    ck_assert(statuses[0] == H5CKPT_OK && statuses[1] == H5CKPT_OK);
}
END_TEST

TEST(tools_show_a_missing_part_as_nan_or_as_an_extreme_integer)
{
    h5ckpt_graph *graph = new_graph();
    for (h5ckpt_dtype dtype = H5CKPT_I8; dtype <= H5CKPT_F4E2M1X2; dtype++) {
        if (dtype != H5CKPT_STRING)
            H5CKPT_BIND_AS(h5ckpt_root(graph), h5ckpt_dtype_name(dtype), dtype, scratch(32), 2);
    }
    H5CKPT_BIND_SCALAR(h5ckpt_root(graph), "scalar", &(float){1});
    OK(h5ckpt_save(graph, "a.h5", IN_PARTS(1 << 20), ERR));
    run("rm -f *.part", NULL);
    static const char *const shown[][2] = {
        {"i8", "-128"},     {"i16", "-32768"}, {"i32", "-2147483648"}, {"i64", "-9223372036854775808"},
        {"u8", "255"},      {"u16", "65535"},  {"u32", "4294967295"},  {"u64", "18446744073709551615"},
        {"f8e5m2", "nan"},  {"f16", "nan"},    {"bf16", "nan"},        {"f32", "nan"},
        {"f64", "nan"},     {"scalar", "nan"}, {"c64", "(nan+nanj)"},  {"c128", "(nan+nanj)"},
        {"f8e4m3", "255"},  {"f8e8m0", "255"}, {"f8e4m3fnuz", "128"},  {"f8e5m2fnuz", "128"},
        {"f4e2m1x2", "255"}};
    const char *listing =
        run(TEST_PYTHON
            " -c \"import h5py\n"
            "for name, d in h5py.File('a.h5')['.ATTRIBUTES'].items(): print('', name, d[...].flat[-1])\"",
            NULL);
    for (size_t i = 0; i < COUNT(shown); i++)
        CONTAINS(listing, format(" %s %s\n", shown[i][0], shown[i][1]));
    CONTAINS(run("h5dump -d /.ATTRIBUTES/f32 a.h5", NULL), "(0): nan, nan");
}
END_TEST

TEST(replacing_deletes_only_the_old_parts_and_spares_a_reader)
{
    h5ckpt_graph *old = one_tensor(1, 300), *new = one_tensor(2, 200);
    OK(h5ckpt_save(old, "a.h5", IN_PARTS(100), ERR));
    OK(h5ckpt_save(old, "a.h5.other", IN_PARTS(100), ERR));
    write_file("b.h5.0123456789abcdef.0-0.part", "mine", 4);
    h5ckpt_file *reader = open_file("a.h5");
    size_t count;
    OK(h5ckpt_save(new, "a.h5", IN_PARTS(100), ERR));
    find_files("*.part", &count);
    ck_assert_uint_eq(count, 2 + 3 + 1);
    check_holds(reader, old);
    check_holds(open_file("a.h5"), new);
    OK(h5ckpt_save(new, "a.h5", NULL, ERR));
    find_files("*.part", &count);
    ck_assert_uint_eq(count, 3 + 1);
    check_holds(open_file("a.h5.other"), old);
}
END_TEST

TEST(replacing_a_copy_spares_the_original)
{
    h5ckpt_graph *old = one_tensor(1, 300);
    OK(h5ckpt_save(old, "a.h5", IN_PARTS(100), ERR));
    ck_assert_int_eq(link("a.h5", "b.h5"), 0);
    OK(h5ckpt_save(one_tensor(2, 1), "b.h5", NULL, ERR));
    check_holds(open_file("a.h5"), old);
}
END_TEST

static bool check_old_and_stop_late(void *old, uint64_t done, uint64_t total)
{
    check_holds(open_file("a.h5"), old);
    return done < total;
}

TEST(the_old_checkpoint_is_whole_until_the_new_one_is)
{
    h5ckpt_graph *old = one_tensor(1, 300);
    OK(h5ckpt_save(old, "a.h5", IN_PARTS(100), ERR));
    const char *before = list_folder(".");
    FAILS(H5CKPT_ERR_CANCELLED,
          h5ckpt_save(one_tensor(2, 400), "a.h5",
                      SAVE_OPTIONS(.max_part_bytes = 100, .progress = check_old_and_stop_late, .user = old),
                      ERR),
          "a.h5");
    ck_assert_str_eq(list_folder("."), before);
    check_holds(open_file("a.h5"), old);
}
END_TEST

TEST(there_may_be_more_parts_than_descriptors)
{
    h5ckpt_graph *graph = one_tensor(1, 2000);
    ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, 64}), 0);
    OK(h5ckpt_save(graph, "a.h5", IN_PARTS(10), ERR));
    h5ckpt_file *file = open_file("a.h5");
    ck_assert(mkdir("elsewhere", 0777) == 0 && chdir("elsewhere") == 0);
    check_holds(file, graph);
    const char *last = find_files("../*.0-199.part", NULL)[0];
    ck_assert_int_eq(rename(find_files("../*.0-198.part", NULL)[0], last), 0);
    FAILS(H5CKPT_ERR_CHECKSUM, h5ckpt_read_range(file, "w", H5CKPT_U8, scratch(1), 1980, 1, NULL, ERR),
          "0-198.part", "missing");
    FAILS(H5CKPT_ERR_CHECKSUM, h5ckpt_read_range(file, "w", H5CKPT_U8, scratch(1), 1990, 1, NULL, ERR),
          "0-199.part", "replaced");
}
END_TEST

TEST(too_many_parts_are_refused_before_any_is_written)
{
    FAILS(H5CKPT_ERR_LIMIT, h5ckpt_save(one_tensor(1, 200000), "a.h5", IN_PARTS(1), ERR), "100000 parts");
    ck_assert_str_eq(list_folder("."), "");
}
END_TEST

TEST(convert_joins_parts)
{
    h5ckpt_graph *graph = sample_graph(SAMPLE_PARTS);
    OK(h5ckpt_save(graph, "whole.h5", NULL, ERR));
    OK(h5ckpt_save(graph, "a.h5", IN_PARTS(10000), ERR));
    h5ckpt_graph_free(graph);
    OK(h5ckpt_convert(open_file("a.h5"), "a.h5", NULL, ERR));
    ck_assert_str_eq(list_folder("."), "a.h5 whole.h5 ");
    check_same_bytes("a.h5", "whole.h5");
}
END_TEST
