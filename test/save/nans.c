/* A save with a step records whether it stored a NaN. */
#include "../../tools/bench/thread_team.h"
#include "codec/cast.h"
#include "codec/special.h"
#include "compare.h"
#include "storage/file.h"

#include <math.h>

enum { COUNT_OF_VALUES = 700001 };

static float values[COUNT_OF_VALUES];

static h5ckpt_manager_options options_with(uint32_t flags, const h5ckpt_save_options *save)
{
    return (h5ckpt_manager_options){sizeof(h5ckpt_manager_options), flags, .keep_last = 1, .save = save};
}

static enum hc_nans save_step(h5ckpt_graph *graph, uint32_t flags, const h5ckpt_save_options *save)
{
    static int64_t step;
    h5ckpt_manager_options options = options_with(flags, save);
    h5ckpt_manager *manager;
    OK(h5ckpt_manager_open("run", &options, &manager, ERR));
    OK(h5ckpt_manager_save(manager, graph, ++step, NULL, ERR));
    OK(h5ckpt_manager_close(manager, ERR));
    return open_file("run")->stamp.nans;
}

static h5ckpt_graph *model(void)
{
    h5ckpt_graph *graph = new_graph();
    H5CKPT_BIND(h5ckpt_root(graph), "w", values, COUNT(values));
    return graph;
}

static const h5ckpt_dtype small_floats[] = {H5CKPT_F8E4M3,     H5CKPT_F8E5M2, H5CKPT_F8E4M3FNUZ,
                                            H5CKPT_F8E5M2FNUZ, H5CKPT_F8E8M0, H5CKPT_F16,
                                            H5CKPT_BF16};

TEST_EACH(every_code_of_a_small_float_is_told_rightly_in_any_place, COUNT(small_floats))
{
    enum { RUN = 523 };
    h5ckpt_dtype dtype = small_floats[_i];
    size_t size = h5ckpt_dtype_size(dtype);
    char *run = (char *)scratch(RUN * size + 1) + 1;
    for (uint32_t code = 0; code < 1U << 8 * size; code++) {
        float value;
        size_t place = code % RUN;
        memcpy(run + place * size, &code, size);
        if (hc_cast(&value, H5CKPT_F32, &code, dtype, 1, false, NULL) ||
            hc_first_special(run, RUN, dtype, HC_NAN) != (isnan(value) ? place : RUN) ||
            hc_count_special(run, RUN, dtype, HC_NAN_OR_INFINITY) != !isfinite(value))
            ck_abort_msg("code %#x of %s", code, h5ckpt_dtype_name(dtype));
        memset(run + place * size, 0, size);
    }
}
END_TEST

TEST_EACH(wide_floats_have_a_nan_just_above_infinity_and_integers_have_none, 6)
{
    static const struct {
        h5ckpt_dtype dtype;
        bool has_nans;
        uint64_t infinities;
    } kinds[] = {{H5CKPT_F32, true, 0xff800000ff800000},  {H5CKPT_C64, true, 0x7f8000007f800000},
                 {H5CKPT_F64, true, 0x7ff0000000000000},  {H5CKPT_C128, true, 0xfff0000000000000},
                 {H5CKPT_U32, false, 0x7f8000007f800000}, {H5CKPT_F4E2M1X2, false, UINT64_MAX - 1}};
    uint64_t words[128];
    for (size_t i = 0; i < COUNT(words); i++)
        words[i] = kinds[_i].infinities;
    h5ckpt_graph *graph = new_graph();
    H5CKPT_BIND_AS(h5ckpt_root(graph), "w", kinds[_i].dtype, (void *)words,
                   sizeof words / h5ckpt_dtype_size(kinds[_i].dtype));
    ck_assert_int_eq(save_step(graph, 0, NULL), HC_NANS_NONE);
    words[COUNT(words) - 1]++;
    ck_assert_int_eq(save_step(graph, 0, NULL), kinds[_i].has_nans ? HC_NANS_FOUND : HC_NANS_NONE);
}
END_TEST

static h5ckpt_status get(void *user, uint64_t offset, void *buffer, size_t size)
{
    memcpy(buffer, (char *)user + offset, size);
    return H5CKPT_OK;
}

TEST_EACH(every_way_of_saving_finds_a_nan_while_it_is_there, 16)
{
    h5ckpt_graph *graph = _i & 1 ? new_graph() : model();
    if (_i & 1)
        h5ckpt_bind_tensor(h5ckpt_root(graph), "w",
                           TENSOR(.dtype = H5CKPT_F32, .rank = 1, .shape = SHAPE(COUNT(values)), .get = get,
                                  .user = values));
    uint32_t flags = _i & 2 ? H5CKPT_MANAGER_ASYNC : 0;
    uint64_t shared = 0;
    const h5ckpt_save_options *save =
        SAVE_OPTIONS(.flags = H5CKPT_SAVE_NO_SYNC | (_i & 4 ? H5CKPT_SAVE_COMPRESS : 0) |
                              (_i & 8 ? H5CKPT_SAVE_INCREMENTAL : 0),
                     .shared_bytes = &shared);
    values[0] = -INFINITY;
    ck_assert_int_eq(save_step(graph, flags, save), HC_NANS_NONE);
    values[COUNT(values) - 1] = NAN;
    /* A step shares with the one before the last. */
    for (int round = 0; round < 3; round++)
        ck_assert_int_eq(save_step(graph, flags, save), HC_NANS_FOUND);
    ck_assert_uint_eq(shared, _i & 8 ? sizeof values : 0);
    values[COUNT(values) - 1] = 0;
    ck_assert_int_eq(save_step(graph, flags, save), HC_NANS_NONE);
}
END_TEST

TEST(a_base_that_was_not_searched_may_hold_a_nan)
{
    h5ckpt_graph *graph = model();
    values[5] = NAN;
    OK(h5ckpt_save(graph, "base.h5", SAVE_OPTIONS(.flags = H5CKPT_SAVE_INCREMENTAL), ERR));
    ck_assert_int_eq(open_file("base.h5")->stamp.nans, HC_NANS_UNKNOWN);
    save_step(graph, 0, NULL);
    uint64_t shared;
    OK(h5ckpt_convert(open_file("run"), "a.h5",
                      CONVERT_OPTIONS(.save = SAVE_OPTIONS(.flags = H5CKPT_SAVE_INCREMENTAL,
                                                           .base = "base.h5", .shared_bytes = &shared)),
                      ERR));
    ck_assert(shared == sizeof values && h5ckpt_file_has_nan(open_file("a.h5")));
}
END_TEST

static bool has_nan_once_converted(const h5ckpt_save_options *save)
{
    OK(h5ckpt_convert(open_file("run"), "a.h5", CONVERT_OPTIONS(.save = save), ERR));
    return h5ckpt_file_has_nan(open_file("a.h5"));
}

TEST(a_conversion_looks_at_what_it_stores)
{
    h5ckpt_graph *graph = model();
    float loss = NAN;
    H5CKPT_BIND_SCALAR(h5ckpt_root(graph), "loss", &loss);
    values[9] = 1e6F;
    save_step(graph, 0, NULL);
    ck_assert(has_nan_once_converted(NULL));
    ck_assert(!has_nan_once_converted(SAVE_OPTIONS(.flags = H5CKPT_ALLOW_OVERFLOW,
                                                   .exclude = PATTERNS("loss"), .cast_floats = H5CKPT_F16)));
    ck_assert(has_nan_once_converted(SAVE_OPTIONS(.flags = H5CKPT_ALLOW_OVERFLOW, .exclude = PATTERNS("loss"),
                                                  .cast_floats = H5CKPT_F8E4M3)));
}
END_TEST

TEST(the_finding_survives_an_annotation_and_a_repack)
{
    values[0] = NAN;
    save_step(model(), 0, NULL);
    run("h5repack run/ckpt-1.h5 repacked.h5 && " TEST_PYTHON
        " -c \"import h5py; h5py.File('run/ckpt-1.h5', 'r+').attrs['remark'] = 1\"",
        NULL);
    ck_assert(h5ckpt_file_has_nan(open_file("repacked.h5")) &&
              h5ckpt_file_has_nan(open_file("run/ckpt-1.h5")));
}
END_TEST

enum { RANKS = 3 };

struct job {
    uint32_t flags;
    float shards[RANKS], replica;
    h5ckpt_status status[RANKS];
};

static void save_on_rank(const h5ckpt_team *team, void *context)
{
    struct job *job = context;
    h5ckpt_graph *graph = h5ckpt_graph_new();
    h5ckpt_bind_tensor(h5ckpt_root(graph), "field",
                       TENSOR(.dtype = H5CKPT_F32, .rank = 1, .shape = SHAPE(RANKS),
                              .offset = SHAPE(team->rank), .extent = SHAPE(1),
                              .data = &job->shards[team->rank]));
    H5CKPT_BIND_SCALAR(h5ckpt_root(graph), "replica", &job->replica);
    h5ckpt_manager_options options = options_with(job->flags, NULL);
    h5ckpt_manager *manager = NULL;
    h5ckpt_status status = h5ckpt_team_manager_open(team, "run", &options, &manager, NULL);
    if (!status)
        status = h5ckpt_manager_save(manager, graph, 1, NULL, NULL);
    h5ckpt_status closed = h5ckpt_manager_close(manager, NULL);
    job->status[team->rank] = status ? status : closed;
    h5ckpt_graph_free(graph);
}

TEST_EACH(a_nan_in_a_replica_or_in_the_shard_of_any_rank_counts, 6)
{
    struct job job = {.flags = _i % 2 ? H5CKPT_MANAGER_ASYNC : 0};
    job.replica = _i / 2 == 1 ? NAN : 1;
    job.shards[RANKS - 1] = _i / 2 == 2 ? NAN : 1;
    run_team(RANKS, save_on_rank, &job);
    for (size_t rank = 0; rank < RANKS; rank++)
        ck_assert_int_eq(job.status[rank], H5CKPT_OK);
    ck_assert_int_eq(open_file("run")->stamp.nans, _i / 2 ? HC_NANS_FOUND : HC_NANS_NONE);
}
END_TEST
