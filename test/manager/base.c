/* Which step an incremental save shares with. */
#include "state.h"

#include <inttypes.h>
#include <sys/stat.h>

enum { FROZEN = 1 << 16 };

static uint64_t shared;

#define INCREMENTAL(...) SAVE_OPTIONS(.flags = H5CKPT_SAVE_INCREMENTAL, .shared_bytes = &shared, __VA_ARGS__)

static struct state *state_with_frozen_base(void)
{
    struct state *state = new_state();
    uint8_t *frozen = scratch(FROZEN);
    random_fill(&(uint64_t){1}, frozen, FROZEN);
    H5CKPT_BIND(h5ckpt_root(state->graph), "frozen", frozen, FROZEN);
    return state;
}

/* By a new manager, so that only the folder can carry what counts. Returns whether it shared the base. */
static bool save(const h5ckpt_manager_options *options, struct state *state, int64_t step, double metric)
{
    h5ckpt_manager *manager = open_manager(options);
    state_set(state, state->version + 1);
    OK(h5ckpt_manager_save(manager, state->graph, step, &metric, ERR));
    OK(h5ckpt_manager_close(manager, ERR));
    return shared >= FROZEN;
}

/* The most steps that have one part in common. */
static size_t reach(void)
{
    return strtoul(run("stat -c %i run/*.part | sort | uniq -c | sort -rn", NULL), NULL, 10);
}

static const struct {
    uint64_t last, best, every;
} rules[] = {{0, 0, 0}, {2, 0, 0}, {7, 0, 0}, {0, 1, 0}, {1, 2, 0}, {0, 0, 2}, {1, 0, 5}, {2, 1, 4}};

TEST_EACH(no_part_belongs_to_all_kept_steps, 2 * COUNT(rules))
{
    const h5ckpt_manager_options *options =
        MANAGER_OPTIONS(.flags = _i % 2 ? H5CKPT_MANAGER_ASYNC : 0, .keep_last = rules[_i / 2].last,
                        .keep_best = rules[_i / 2].best, .keep_every = rules[_i / 2].every,
                        .save = INCREMENTAL());
    struct state *state = state_with_frozen_base();
    uint64_t seed = (uint64_t)_i;
    int sharers = 0;
    for (int64_t saves = 0, step = 1; saves<16; saves++, step += random_below(&seed, 4)> 0) {
        sharers += save(options, state, step, (double)random_below(&seed, 20) - (double)step);
        size_t kept = count_files("run", ".h5");
        ck_assert_msg(kept == 1 || reach() < kept, "a part belongs to all %zu steps after step %" PRId64,
                      kept, step);
    }
    ck_assert_int_ge(sharers, 8);
}
END_TEST

TEST_EACH(two_lines_cost_one_more_copy, 2)
{
    struct state *state = state_with_frozen_base();
    for (int64_t step = 0; step < 6; step++)
        ck_assert(save(MANAGER_OPTIONS(.keep_last = _i ? 3 : 1, .save = INCREMENTAL()), state, step, 0) ==
                  (step > _i));
}
END_TEST

TEST(every_nth_save_shares_nothing_though_steps_are_saved_twice)
{
    struct state *state = state_with_frozen_base();
    for (int64_t saves = 0; saves < 8; saves++)
        ck_assert(save(MANAGER_OPTIONS(.keep_last = 1, .save = INCREMENTAL(), .full_every = 3), state,
                       saves / 2, 0) == (saves % 3 > 0));
}
END_TEST

TEST_EACH(a_base_of_the_options_only_starts_the_series, 2)
{
    struct state *state = state_with_frozen_base();
    OK(h5ckpt_save(state->graph, "base.h5", INCREMENTAL(), ERR));
    const h5ckpt_manager_options *options =
        MANAGER_OPTIONS(.save = INCREMENTAL(.base = "base.h5"), .full_every = _i ? 3 : 0);
    ck_assert(save(options, state, 0, 0));
    for (int64_t step = 1; step < 10; step++)
        save(options, state, step, 0);
    ck_assert_uint_le(reach(), _i ? 3 : 5);
}
END_TEST

TEST(a_step_that_was_skipped_is_no_base)
{
    const h5ckpt_manager_options *options = MANAGER_OPTIONS(.save = INCREMENTAL());
    struct state *state = state_with_frozen_base();
    for (int64_t step = 0; step < 4; step++)
        save(options, state, step, 0);
    run("rm $(ls run/ckpt-3.h5.*.part | head -n 1)", NULL);
    h5ckpt_manager *manager = open_manager(options);
    int64_t step;
    OK(h5ckpt_manager_restore_latest(manager, state->graph, NULL, &step, ERR));
    OK(h5ckpt_manager_save(manager, state->graph, 4, NULL, ERR));
    ck_assert(step == 2 && shared == FROZEN);
    OK(h5ckpt_verify(open_file(step_path(4)), NULL, ERR));
    OK(h5ckpt_manager_close(manager, ERR));
}
END_TEST
