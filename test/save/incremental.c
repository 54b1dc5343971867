/* Saves that share what has not changed. */
#include "../../tools/bench/thread_team.h"
#include "compare.h"
#include "storage/trust.h"

#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MIB = 1 << 20, ROW = 1024, ROWS = 4 * MIB / ROW, ADAPTER = 1000, ALL = 4 * MIB + ADAPTER };

static uint8_t table[ROWS][ROW], adapter[ADAPTER];
static uint64_t written, shared;

#define INCREMENTAL(...)                                                                                     \
    SAVE_OPTIONS(.flags = H5CKPT_SAVE_INCREMENTAL | H5CKPT_SAVE_NO_SYNC, .written_bytes = &written,          \
                 .shared_bytes = &shared, __VA_ARGS__)
#define WROTE(bytes) ck_assert_uint_eq(written, bytes)

static h5ckpt_graph *model(void)
{
    uint64_t seed = 1;
    random_fill(&seed, table, sizeof table);
    random_fill(&seed, adapter, sizeof adapter);
    h5ckpt_graph *graph = new_graph();
    H5CKPT_BIND(h5ckpt_root(graph), "table", table, ROWS, ROW);
    H5CKPT_BIND(h5ckpt_child(h5ckpt_root(graph), "lora"), "a", adapter, ADAPTER);
    return graph;
}

static void save(h5ckpt_graph *graph, const char *path, const char *base)
{
    OK(h5ckpt_save(graph, path, INCREMENTAL(.base = base), ERR));
    check_holds(open_file(path), graph);
}

static const char *part_of(const char *path, size_t i)
{
    return h5ckpt_file_part(open_file(path), i, NULL);
}

TEST(only_the_runs_that_changed_are_written)
{
    h5ckpt_graph *graph = model();
    save(graph, "a.h5", NULL);
    ck_assert(written == ALL && shared == 0);
    adapter[5]++;
    save(graph, "a.h5", NULL);
    ck_assert(written == ADAPTER && shared == sizeof table);
    table[ROWS / 2][0]++;
    save(graph, "a.h5", NULL);
    WROTE(MIB);
    save(graph, "a.h5", NULL);
    ck_assert(written == 0 && shared == ALL);
    check_with_tools("a.h5");
    size_t count;
    find_files("*", &count);
    ck_assert_uint_eq(count, 4);
    ck_assert(part_of("a.h5", 2) && !part_of("a.h5", 3));
}
END_TEST

TEST(a_checkpoint_outlives_its_base_and_can_be_copied_alone)
{
    h5ckpt_graph *graph = model();
    save(graph, "old.h5", NULL);
    adapter[0]++;
    ck_assert_int_eq(mkdir("new", 0777), 0);
    save(graph, "new/b.h5", "old.h5");
    WROTE(ADAPTER);
    run("rm old.h5* && cp -r new copy && rm -r new", NULL);
    check_holds(open_file("copy/b.h5"), graph);
}
END_TEST

TEST(a_save_that_shares_nothing_needs_no_new_feature)
{
    h5ckpt_graph *graph = model();
    save(graph, "a.h5", NULL);
    enum { FEATURES_AT = 16 };
    ck_assert_int_eq(read_file("a.h5", NULL)[FEATURES_AT], 0);
    save(graph, "a.h5", NULL);
    ck_assert_int_eq(read_file("a.h5", NULL)[FEATURES_AT], 4);
}
END_TEST

TEST_EACH(a_base_that_is_of_no_use_gives_a_full_save, 8)
{
    static const char *const spoilers[] = {
        "rm old.h5",          "rm old.h5.*.part",          "truncate -s 5000 old.h5.*.part",
        "echo text > old.h5", "truncate -s -1 old.h5",     "chmod 600 old.h5*",
        "chmod 777 old.h5*",  "rm old.h5 && mkfifo old.h5"};
    umask(022);
    h5ckpt_graph *graph = model();
    save(graph, "old.h5", NULL);
    run(spoilers[_i], NULL);
    save(graph, "new.h5", "old.h5");
    WROTE(ALL);
}
END_TEST

TEST(a_base_in_one_file_is_passed_over_for_the_checkpoint_that_is_replaced)
{
    h5ckpt_graph *graph = model();
    OK(h5ckpt_save(graph, "whole.h5", NULL, ERR));
    save(graph, "a.h5", "whole.h5");
    WROTE(ALL);
    save(graph, "a.h5", "whole.h5");
    WROTE(0);
}
END_TEST

TEST_EACH(a_part_that_was_changed_is_not_shared, 2)
{
    h5ckpt_graph *graph = model();
    save(graph, "a.h5", NULL);
    const char *part = part_of("a.h5", 0);
    flip_bit(part, _i ? size_of_file(part) - 9 : MIB);
    save(graph, "a.h5", NULL);
    WROTE(sizeof table);
}
END_TEST

static void rot(const char *path, uint64_t offset)
{
    struct stat before;
    ck_assert_int_eq(stat(path, &before), 0);
    flip_bit(path, offset);
    ck_assert_int_eq(utimensat(AT_FDCWD, path, (struct timespec[]){before.st_atim, before.st_mtim}, 0), 0);
}

TEST_EACH(rot_is_found_by_a_new_process_or_once_a_read_has_met_it, 2)
{
    h5ckpt_graph *graph = model();
    save(graph, "a.h5", NULL);
    rot(part_of("a.h5", 0), MIB);
    if (_i)
        FAILS(H5CKPT_ERR_CHECKSUM, h5ckpt_verify(open_file("a.h5"), NULL, ERR), "table");
    else
        hc_trust_forget_all();
    save(graph, "a.h5", NULL);
    WROTE(sizeof table);
}
END_TEST

TEST(a_linked_part_cannot_be_swapped_for_another_of_its_size)
{
    h5ckpt_graph *graph = model();
    save(graph, "a.h5", NULL);
    save(graph, "a.h5", NULL);
    save(graph, "b.h5", NULL);
    ck_assert_int_eq(rename(part_of("b.h5", 0), part_of("a.h5", 0)), 0);
    FAILS(H5CKPT_ERR_CHECKSUM, try_open("a.h5", 0, ERR), "not the file that was saved");
}
END_TEST

TEST(a_tensor_that_grows_keeps_its_rows_and_one_of_another_type_does_not)
{
    h5ckpt_graph *whole = model(), *half = new_graph(), *signed_table = new_graph();
    H5CKPT_BIND(h5ckpt_root(half), "table", table, ROWS / 2, ROW);
    H5CKPT_BIND_AS(h5ckpt_root(signed_table), "table", H5CKPT_I8, table, ROWS, ROW);
    save(half, "a.h5", NULL);
    save(whole, "a.h5", NULL);
    WROTE(2 * MIB + ADAPTER);
    check_with_tools("a.h5");
    save(signed_table, "a.h5", NULL);
    WROTE(sizeof table);
}
END_TEST

TEST(tensors_may_be_tied_and_untied)
{
    h5ckpt_graph *tied = model(), *apart = model();
    uint8_t *copy = memcpy(scratch(sizeof table), table, sizeof table);
    H5CKPT_BIND(h5ckpt_root(tied), "head", table, ROWS, ROW);
    H5CKPT_BIND(h5ckpt_root(apart), "head", copy, ROWS, ROW);
    save(tied, "a.h5", NULL);
    save(apart, "a.h5", NULL);
    WROTE(sizeof table);
    check_with_tools("a.h5");
    save(tied, "a.h5", NULL);
    WROTE(0);
}
END_TEST

TEST(strings_are_shared_and_stay_strings_for_h5py)
{
    enum { WORDS = 200000 };
    h5ckpt_graph *graph = model();
    h5ckpt_bytes text = {memset(scratch(2 * MIB), 'x', 2 * MIB), 2 * MIB}, blob = {table, 3 * MIB},
                 *words = scratch(WORDS * sizeof *words);
    for (size_t i = 0; i < WORDS; i++)
        words[i] = (h5ckpt_bytes){table[i % ROWS], 8};
    h5ckpt_bind_bytes(h5ckpt_root(graph), "text", &text);
    h5ckpt_bind_bytes(h5ckpt_root(graph), "blob", &blob);
    H5CKPT_BIND(h5ckpt_root(graph), "words", words, WORDS);
    save(graph, "a.h5", NULL);
    blob.size += 10;
    save(graph, "a.h5", NULL);
    WROTE(10);
    check_with_tools("a.h5");
    words[WORDS - 1].data = adapter;
    text.size--;
    save(graph, "a.h5", NULL);
    ck_assert_uint_eq(shared, sizeof table + 10);
    check_with_tools("a.h5");
}
END_TEST

static h5ckpt_status get(void *values, uint64_t offset, void *buffer, size_t size)
{
    memcpy(buffer, (char *)values + offset, size);
    return H5CKPT_OK;
}

TEST(callbacks_casts_renames_and_filters_share_what_they_store)
{
    enum { N = MIB };
    float *values = scratch(N * sizeof *values);
    for (size_t i = 0; i < N; i++)
        values[i] = (float)(i % 251);
    h5ckpt_graph *graph = model();
    h5ckpt_bind_tensor(h5ckpt_root(graph), "device",
                       TENSOR(.dtype = H5CKPT_F32, .rank = 1, .shape = SHAPE(N), .get = get, .user = values));
    const h5ckpt_save_options *options =
        INCREMENTAL(.cast_floats = H5CKPT_BF16, .exclude = PATTERNS("table"),
                    .renames = &(h5ckpt_rename){"device", "net/w"}, .n_renames = 1);
    OK(h5ckpt_save(graph, "a.h5", options, ERR));
    values[1] += 1e-4F;
    values[N - 1] = -1;
    OK(h5ckpt_save(graph, "a.h5", options, ERR));
    ck_assert(written == MIB && shared == MIB + ADAPTER);
    uint16_t last;
    OK(h5ckpt_read_range(open_file("a.h5"), "net/w", H5CKPT_BF16, &last, N - 1, 1, NULL, ERR));
    ck_assert_uint_eq(last, 0xbf80);
}
END_TEST

TEST(values_that_would_be_shared_must_be_finite_too)
{
    h5ckpt_graph *graph = new_graph();
    H5CKPT_BIND(h5ckpt_root(graph), "w", ((float[]){1, NAN}), 2);
    OK(h5ckpt_save(graph, "a.h5", INCREMENTAL(), ERR));
    const char *before = list_folder(".");
    FAILS(H5CKPT_ERR_NOT_FINITE,
          h5ckpt_save(graph, "a.h5",
                      SAVE_OPTIONS(.flags = H5CKPT_SAVE_INCREMENTAL | H5CKPT_SAVE_REQUIRE_FINITE), ERR),
          "index [1]");
    ck_assert_str_eq(list_folder("."), before);
}
END_TEST

TEST(a_conversion_reports_the_overflows_that_it_shares)
{
    h5ckpt_graph *graph = new_graph();
    H5CKPT_BIND(h5ckpt_root(graph), "w", ((float[]){1, 1e30F}), 2);
    OK(h5ckpt_save(graph, "in.h5", NULL, ERR));
    for (int round = 0; round < 2; round++) {
        h5ckpt_report *losses;
        OK(h5ckpt_convert(open_file("in.h5"), "out.h5",
                          CONVERT_OPTIONS(.flags = H5CKPT_CONVERT_LOSSY,
                                          .save = INCREMENTAL(.cast_floats = H5CKPT_F16), .report = &losses),
                          ERR));
        WROTE(round ? 0 : 4);
        ck_assert_str_eq(h5ckpt_report_found(losses, 0), "1");
        h5ckpt_report_free(losses);
    }
}
END_TEST

static bool rises(void *last, uint64_t done, uint64_t total)
{
    ck_assert(done >= *(uint64_t *)last && done <= total && total == ALL);
    *(uint64_t *)last = done;
    return true;
}

TEST(progress_rises_to_the_whole_state_even_if_what_is_unchanged_is_written)
{
    h5ckpt_graph *graph = model();
    save(graph, "a.h5", NULL);
    for (int round = 0; round < 2; round++) {
        uint64_t last = 0;
        adapter[0]++;
        if (round)
            flip_bit(part_of("a.h5", 0), MIB);
        OK(h5ckpt_save(graph, "a.h5", INCREMENTAL(.progress = rises, .user = &last), ERR));
        ck_assert_uint_eq(last, ALL);
        WROTE(round ? ALL : ADAPTER);
    }
}
END_TEST

TEST(parts_stay_few_however_the_changes_are_spread)
{
    enum { TENSORS = 100, SIZE = 4096 };
    h5ckpt_graph *graph = new_graph();
    for (size_t i = 0; i < TENSORS; i++)
        H5CKPT_BIND(h5ckpt_root(graph), format("%zu", i), (uint8_t *)table + i * SIZE, SIZE);
    uint64_t total = 0;
    for (size_t step = 0; step < TENSORS; step++) {
        table[step * SIZE / ROW][0]++;
        OK(h5ckpt_save(graph, "a.h5", INCREMENTAL(), ERR));
        total += written;
        size_t count;
        find_files("*.part", &count);
        ck_assert_uint_le(count, 34);
    }
    check_holds(open_file("a.h5"), graph);
    ck_assert_uint_le(total, 4 * TENSORS * SIZE);
}
END_TEST

TEST(a_part_that_is_mostly_dead_is_left_and_its_rest_kept_apart_from_what_changes)
{
    h5ckpt_graph *graph = model(), *smaller = new_graph();
    H5CKPT_BIND(h5ckpt_root(smaller), "table", table, ROWS / 4, ROW);
    H5CKPT_BIND(h5ckpt_child(h5ckpt_root(smaller), "lora"), "a", adapter, ADAPTER);
    save(graph, "a.h5", NULL);
    for (int round = 0; round < 2; round++) {
        adapter[0]++;
        save(smaller, "a.h5", NULL);
        WROTE(round ? ADAPTER : MIB + ADAPTER);
        ck_assert(part_of("a.h5", 1) && !part_of("a.h5", 2));
        ck_assert_uint_le(h5ckpt_file_size(open_file("a.h5")), MIB + 32768);
    }
}
END_TEST

TEST(the_limit_on_parts_holds_for_those_that_are_shared)
{
    h5ckpt_graph *graph = model();
    save(graph, "a.h5", NULL);
    for (int round = 0; round < 2; round++) {
        OK(h5ckpt_save(graph, "a.h5", INCREMENTAL(.max_part_bytes = 100000), ERR));
        WROTE(round ? 0 : sizeof table);
        h5ckpt_file *file = open_file("a.h5");
        uint64_t size;
        for (size_t i = 0; h5ckpt_file_part(file, i, &size); i++)
            ck_assert_uint_le(size, 100000);
        check_holds(file, graph);
    }
}
END_TEST

TEST(what_cannot_be_incremental_is_refused)
{
    h5ckpt_graph *graph = model();
    void *bytes;
    size_t size;
    FAILS(H5CKPT_ERR_INVALID, h5ckpt_save(graph, "a.h5", SAVE_OPTIONS(.base = "b.h5"), ERR), "`base`");
    FAILS(H5CKPT_ERR_UNSUPPORTED, h5ckpt_save(graph, "a.safetensors", INCREMENTAL(), ERR), "own format");
    FAILS(H5CKPT_ERR_UNSUPPORTED, h5ckpt_save_memory(graph, INCREMENTAL(), &bytes, &size, ERR), "memory");
    ck_assert_str_eq(list_folder("."), "");
}
END_TEST

struct job {
    h5ckpt_status status[4];
    uint64_t written[4];
};

static void save_own_rows(const h5ckpt_team *team, void *context)
{
    struct job *job = context;
    uint64_t rows = ROWS / team->size;
    h5ckpt_graph *graph = h5ckpt_graph_new();
    h5ckpt_bind_tensor(h5ckpt_root(graph), "table",
                       TENSOR(.dtype = H5CKPT_U8, .rank = 2, .shape = SHAPE(ROWS, ROW),
                              .offset = SHAPE(team->rank * rows, 0), .extent = SHAPE(rows, ROW),
                              .data = table[team->rank * rows]));
    H5CKPT_BIND(h5ckpt_child(h5ckpt_root(graph), "lora"), "a", adapter, ADAPTER);
    job->status[team->rank] = h5ckpt_team_save(
        team, graph, "a.h5",
        SAVE_OPTIONS(.flags = H5CKPT_SAVE_INCREMENTAL, .written_bytes = &job->written[team->rank]), NULL);
    h5ckpt_graph_free(graph);
}

static uint64_t save_on_ranks(uint32_t ranks)
{
    struct job job = {0};
    run_team(ranks, save_own_rows, &job);
    uint64_t total = 0;
    for (uint32_t rank = 0; rank < ranks; rank++) {
        ck_assert_int_eq(job.status[rank], H5CKPT_OK);
        total += job.written[rank];
    }
    uint8_t *saved = scratch(sizeof table);
    OK(h5ckpt_verify(open_file("a.h5"), NULL, ERR));
    OK(h5ckpt_read(open_file("a.h5"), "table", H5CKPT_U8, saved, 2, SHAPE(ROWS, ROW), ERR));
    ck_assert_mem_eq(saved, table, sizeof table);
    return total;
}

TEST(ranks_share_their_own_shards_also_after_their_number_changes)
{
    model();
    ck_assert_uint_eq(save_on_ranks(4), ALL);
    table[ROWS - 1][0]++;
    ck_assert_uint_eq(save_on_ranks(4), MIB);
    ck_assert_uint_eq(save_on_ranks(2), 0);
    check_with_tools("a.h5");
}
END_TEST
