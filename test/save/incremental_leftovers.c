/* What the files of an incremental save hold beside its own values. */
#include "../../tools/bench/thread_team.h"
#include "compare.h"

enum { MIB = 1 << 20, LARGE = 8192, SMALL = 4095, MARK = 16 };

static uint8_t frozen[MIB], other[2 * MIB];
static uint64_t written, shared;
static const char secret[MARK] = "the-secret-token";

#define INCREMENTAL(more_flags, ...)                                                                         \
    SAVE_OPTIONS(.flags = H5CKPT_SAVE_INCREMENTAL | H5CKPT_SAVE_NO_SYNC | (more_flags),                      \
                 .written_bytes = &written, .shared_bytes = &shared, __VA_ARGS__)

/* The bytes are noise, so a compressed save leaves them as they are. */
static void fill(void)
{
    uint64_t seed = 1;
    random_fill(&seed, frozen, sizeof frozen);
    random_fill(&seed, other, sizeof other);
}

static h5ckpt_graph *frozen_and(const char *name, h5ckpt_dtype dtype, uint64_t size)
{
    h5ckpt_graph *graph = new_graph();
    H5CKPT_BIND(h5ckpt_root(graph), "frozen", frozen, sizeof frozen);
    if (name && dtype == H5CKPT_STRING)
        h5ckpt_bind_bytes(
            h5ckpt_root(graph), name,
            memcpy(scratch(sizeof(h5ckpt_bytes)), &(h5ckpt_bytes){other, size}, sizeof(h5ckpt_bytes)));
    else if (name)
        H5CKPT_BIND_AS(h5ckpt_root(graph), name, dtype, other, size);
    return graph;
}

static void save(h5ckpt_graph *graph, uint32_t flags)
{
    OK(h5ckpt_save(graph, "a.h5", INCREMENTAL(flags, ), ERR));
    check_holds(open_file("a.h5"), graph);
}

static bool ships_secret(const char *path)
{
    int status;
    run(format("grep -qa %.*s %s*", MARK, secret, path), &status);
    return status == 0;
}

TEST_EACH(an_earlier_value_of_a_string_or_a_small_tensor_is_left_behind, 12)
{
    fill();
    h5ckpt_graph *graph =
        frozen_and("x", _i % 3 ? H5CKPT_STRING : H5CKPT_U8, _i % 3 == 2 ? sizeof other : SMALL);
    uint32_t flags = _i / 3 % 2 ? H5CKPT_SAVE_COMPRESS : 0;
    bool is_mixed = _i >= 6;
    memcpy(other, secret, MARK);
    if (is_mixed)
        OK(h5ckpt_save(graph, "a.h5", SAVE_OPTIONS(.max_part_bytes = 8 * MIB), ERR));
    for (int round = 0; round < 2; round++)
        save(graph, flags);
    ck_assert(written == 0 && ships_secret("a.h5"));
    other[0]++;
    save(graph, flags);
    ck_assert(!ships_secret("a.h5"));
    ck_assert_uint_eq(shared, is_mixed ? 0 : sizeof frozen);
    other[0]++;
    save(graph, flags);
    ck_assert_uint_ge(shared, sizeof frozen);
}
END_TEST

TEST_EACH(a_large_tensor_that_is_gone_is_left_behind_however_old_its_runs_are, 6 * 3)
{
    static const struct {
        const char *name;
        h5ckpt_dtype dtype;
        uint64_t size;
    } fates[] = {{NULL},
                 {"renamed", H5CKPT_U8, LARGE},
                 {"x", H5CKPT_I8, LARGE},
                 {"x", H5CKPT_STRING, LARGE},
                 {"x", H5CKPT_U8, LARGE - MARK},
                 {"x", H5CKPT_U8, SMALL}};
    fill();
    h5ckpt_graph *graph = frozen_and("x", H5CKPT_U8, LARGE);
    memcpy(other + LARGE - MARK, secret, MARK);
    save(graph, 0);
    for (int generation = 0; generation < _i / 6; generation++) {
        other[LARGE - 1]++;
        save(graph, 0);
        ck_assert(written == LARGE && ships_secret("a.h5"));
    }
    other[LARGE - 1]++;
    graph = frozen_and(fates[_i % 6].name, fates[_i % 6].dtype, fates[_i % 6].size);
    save(graph, 0);
    ck_assert(!ships_secret("a.h5"));
    save(graph, 0);
    ck_assert_uint_eq(written, 0);
}
END_TEST

TEST_EACH(a_conversion_does_not_ship_what_it_excludes, 4)
{
    fill();
    memcpy(other, secret, MARK);
    OK(h5ckpt_save(frozen_and("x", H5CKPT_U8, _i % 2 ? LARGE : MARK), "old.h5",
                   _i / 2 ? INCREMENTAL(0, ) : SAVE_OPTIONS(.max_part_bytes = 8 * MIB), ERR));
    OK(h5ckpt_convert(open_file("old.h5"), "new.h5",
                      CONVERT_OPTIONS(.save = INCREMENTAL(0, .base = "old.h5", .exclude = PATTERNS("x"))),
                      ERR));
    ck_assert(!ships_secret("new.h5"));
    ck_assert_uint_eq(shared, _i == 2 ? sizeof frozen : 0);
}
END_TEST

TEST(a_tensor_that_was_tied_to_another_before_it_went_is_left_behind)
{
    fill();
    memcpy(other, secret, MARK);
    h5ckpt_graph *apart = frozen_and("y", H5CKPT_U8, LARGE), *tied = frozen_and(NULL, 0, 0),
                 *alone = frozen_and(NULL, 0, 0);
    H5CKPT_BIND(h5ckpt_root(apart), "x", other + LARGE, LARGE);
    H5CKPT_BIND(h5ckpt_root(tied), "x", other + LARGE, LARGE);
    H5CKPT_BIND(h5ckpt_root(tied), "y", other + LARGE, LARGE);
    H5CKPT_BIND(h5ckpt_root(alone), "x", other + LARGE, LARGE);
    save(apart, 0);
    save(tied, 0);
    save(alone, 0);
    ck_assert(!ships_secret("a.h5"));
}
END_TEST

TEST(a_tensor_that_shrinks_at_every_save_costs_the_others_one_copy)
{
    fill();
    for (uint64_t round = 0; round < 5; round++) {
        save(frozen_and("x", H5CKPT_U8, LARGE - round), 0);
        ck_assert_uint_eq(shared, round < 2 ? 0 : sizeof frozen);
    }
}
END_TEST

TEST(many_small_tensors_beside_a_counter_are_written_only_twice)
{
    enum { TENSORS = 500, SIZE = 100 };
    fill();
    uint64_t counter = 0;
    h5ckpt_graph *graph = new_graph();
    H5CKPT_BIND_SCALAR(h5ckpt_root(graph), "counter", &counter);
    for (size_t i = 0; i < TENSORS; i++)
        H5CKPT_BIND(h5ckpt_root(graph), format("%zu", i), other + i * SIZE, SIZE);
    for (; counter < 5; counter++) {
        save(graph, 0);
        ck_assert_uint_eq(shared, counter < 2 ? 0 : TENSORS * SIZE);
    }
}
END_TEST

/* The golden file's linked part holds an earlier value of the adapter, which its index does not list. */
TEST(a_part_that_release_1_1_linked_is_not_linked_again)
{
    run(format("cp '%s'* .", data_path("golden/linked.h5")), NULL);
    const h5ckpt_save_options *options = INCREMENTAL(0, .base = "linked.h5");
    OK(h5ckpt_convert(open_file("linked.h5"), "a.h5", CONVERT_OPTIONS(.save = options), ERR));
    ck_assert_str_eq(run("stat -c %h linked.h5.*.0-0.*.part", NULL), "1\n");
    ck_assert_uint_eq(shared, 300);
}
END_TEST

struct job {
    bool has_secret;
    h5ckpt_status status[2];
    uint64_t shared[2];
};

/* Each rank has keys of its own. */
static void save_stage(const h5ckpt_team *team, void *context)
{
    struct job *job = context;
    h5ckpt_graph *graph = h5ckpt_graph_new();
    h5ckpt_node *stage = h5ckpt_at(h5ckpt_root(graph), "%u", (unsigned)team->rank);
    H5CKPT_BIND(stage, "frozen", frozen, sizeof frozen);
    if (job->has_secret || !team->rank)
        H5CKPT_BIND(stage, "x", other + (size_t)team->rank * LARGE, LARGE);
    job->status[team->rank] = h5ckpt_team_save(
        team, graph, "a.h5",
        SAVE_OPTIONS(.flags = H5CKPT_SAVE_INCREMENTAL, .shared_bytes = &job->shared[team->rank]), NULL);
    h5ckpt_graph_free(graph);
}

TEST(ranks_share_stale_runs_until_a_tensor_is_gone_from_all)
{
    fill();
    memcpy(other + LARGE, secret, MARK);
    for (int round = 0; round < 5; round++) {
        struct job job = {.has_secret = round < 4};
        run_team(2, save_stage, &job);
        ck_assert(job.status[0] == H5CKPT_OK && job.status[1] == H5CKPT_OK);
        ck_assert(ships_secret("a.h5") == job.has_secret);
        if (round && job.has_secret)
            ck_assert(job.shared[0] == sizeof frozen && job.shared[1] == sizeof frozen);
        other[0]++;
        other[LARGE]++;
    }
}
END_TEST
