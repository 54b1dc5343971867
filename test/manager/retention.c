#include "compare.h"
#include "state.h"

#include <math.h>

static int64_t best_step(h5ckpt_manager *manager)
{
    int64_t step;
    OK(h5ckpt_manager_best(manager, &step, ERR));
    return step;
}

TEST(retention_holds_across_restarts_and_spares_other_files)
{
    h5ckpt_manager *manager = open_manager(MANAGER_OPTIONS(.keep_last = 2));
    ck_assert_str_eq(list_folder("."), "");
    OK(save_step(manager, 1, NULL));
    OK(save_step(manager, 2, NULL));
    OK(h5ckpt_manager_close(manager, ERR));
    run("cd run && for name in mine.h5 ckpt-001.h5 ckpt-1.h5.bak ckpt-+1.h5 ckpt--1.h5 ckpt-.h5 failed-1.h5 "
        "ckpt-99999999999999999999.h5; do cp ckpt-1.h5 $name; done",
        NULL);
    const char *before = list_folder("run");
    OK(h5ckpt_manager_close(open_manager(MANAGER_OPTIONS(.keep_last = 1)), ERR));
    FOLDER_IS(before);

    manager = open_manager(MANAGER_OPTIONS(.keep_last = 2));
    OK(save_step(manager, 3, NULL));
    STEPS_ARE(manager, "2 3 ");
    ck_assert_uint_eq(count_files("run", ""), 2 + 8);
    OK(h5ckpt_manager_close(manager, ERR));
}
END_TEST

static const struct {
    uint32_t flags;
    uint64_t last, best, every;
    const char *kept;
    int64_t best_step;
} rules[] = {
    {0, 0, 0, 0, "0 1 2 3 4 5 6 7 8 9 10 ", 5},
    {0, 3, 0, 0, "8 9 10 ", 8},
    {0, 0, 1, 0, "5 10 ", 5},
    {0, 0, 3, 0, "1 2 5 10 ", 5},
    {0, 0, 0, 4, "0 4 8 10 ", 0},
    {0, 0, 8, 0, "0 1 2 4 5 7 8 9 10 ", 5},
    {H5CKPT_MANAGER_HIGHER_IS_BETTER, 0, 2, 0, "4 7 10 ", 4},
    {H5CKPT_MANAGER_ASYNC, 2, 1, 3, "0 3 5 6 9 10 ", 5},
};

/* Every save is made by a new manager, so only the folder can carry the metrics. */
TEST_EACH(the_union_of_the_rules_is_kept, COUNT(rules))
{
    const double *metrics[] = {METRIC(4),        METRIC(3),   METRIC(-1), METRIC(NAN),
                               METRIC(INFINITY), METRIC(-1),  NULL,       METRIC(9),
                               METRIC(5),        METRIC(NAN), NULL};
    h5ckpt_manager *manager = NULL;
    for (size_t step = 0; step < COUNT(metrics); step++) {
        OK(h5ckpt_manager_close(manager, ERR));
        manager = open_manager(MANAGER_OPTIONS(.flags = rules[_i].flags, .keep_last = rules[_i].last,
                                               .keep_best = rules[_i].best, .keep_every = rules[_i].every));
        OK(save_step(manager, (int64_t)step, metrics[step]));
    }
    STEPS_ARE(manager, rules[_i].kept);
    ck_assert_int_eq(best_step(manager), rules[_i].best_step);
    OK(h5ckpt_manager_close(manager, ERR));
}
END_TEST

TEST(a_run_can_go_on_ranking_as_it_began)
{
    for (int64_t step = 1; step <= 3; step++) {
        uint32_t flags = step == 1 ? H5CKPT_MANAGER_HIGHER_IS_BETTER : H5CKPT_MANAGER_RANK_AS_SAVED;
        h5ckpt_manager *manager = open_manager(MANAGER_OPTIONS(.flags = flags, .keep_best = 1));
        OK(save_step(manager, step, METRIC(-(double)step)));
        ck_assert_int_eq(best_step(manager), 1);
        OK(h5ckpt_manager_close(manager, ERR));
    }
    FOLDER_IS("ckpt-1.h5 ckpt-3.h5 ");
}
END_TEST

TEST(no_metric_means_no_best)
{
    h5ckpt_manager *manager = open_manager(MANAGER_OPTIONS(.keep_best = 2));
    ck_assert_int_eq(best_step(manager), -1);
    OK(save_step(manager, 1, NULL));
    OK(save_step(manager, 2, NULL));
    ck_assert_int_eq(best_step(manager), -1);
    STEPS_ARE(manager, "2 ");
    OK(h5ckpt_manager_close(manager, ERR));
}
END_TEST

TEST(parts_go_with_their_checkpoint)
{
    h5ckpt_manager *manager =
        open_manager(MANAGER_OPTIONS(.keep_last = 2, .save = SAVE_OPTIONS(.max_part_bytes = PART_BYTES)));
    for (int64_t step = 1; step <= 11; step += 5)
        OK(save_step(manager, step, NULL));
    OK(save_step(manager, 11, NULL));
    ck_assert_uint_eq(count_files("run", ".part"), 2 * parts_per_step());
    ck_assert_int_eq(saved_version(step_path(6)), 6);
    OK(h5ckpt_manager_rewind(manager, -1, ERR));
    FOLDER_IS("");
    OK(h5ckpt_manager_close(manager, ERR));
}
END_TEST

static const char *const harms[] = {
    "truncate -s 1100 run/ckpt-2.h5",
    "rm run/ckpt-2.h5.*-1.part",
    "chmod u+w run/* && truncate -s 2000 run/ckpt-2.h5.*-1.part",
};

TEST_EACH(a_damaged_checkpoint_takes_no_place_from_a_sound_one, COUNT(harms))
{
    const h5ckpt_save_options *save = SAVE_OPTIONS(.max_part_bytes = PART_BYTES);
    h5ckpt_manager *manager = open_manager(MANAGER_OPTIONS(.keep_last = 2, .save = save));
    OK(save_step(manager, 1, METRIC(2)));
    OK(save_step(manager, 2, METRIC(1)));
    run(harms[_i], NULL);
    ck_assert_int_eq(best_step(manager), 1);
    OK(save_step(manager, 3, METRIC(3)));
    STEPS_ARE(manager, "1 2 3 ");
    OK(h5ckpt_manager_close(manager, ERR));

    manager = open_manager(MANAGER_OPTIONS(.keep_best = 1, .save = save));
    OK(save_step(manager, 4, METRIC(4)));
    STEPS_ARE(manager, "1 2 4 ");
    OK(save_step(manager, 5, METRIC(0)));
    STEPS_ARE(manager, "2 5 ");
    run("rm run/ckpt-2.h5", NULL);
    OK(save_step(manager, 5, NULL));
    ck_assert_uint_eq(count_files("run", ".part"), parts_per_step());
    OK(h5ckpt_manager_close(manager, ERR));
}
END_TEST

static const char *const strangers[] = {
    "echo notes > run/ckpt-2.h5",
    "touch run/ckpt-2.h5",
    "mkdir run/ckpt-2.h5",
    "mkfifo run/ckpt-2.h5",
    "ln -s nowhere run/ckpt-2.h5",
    /* These two open. */
    "cp run/ckpt-1.h5 run/ckpt-2.h5",
    "cp plain.safetensors run/ckpt-2.h5",
};

static h5ckpt_manager *manager_with_stranger(const char *command)
{
    h5ckpt_manager *manager = open_manager(MANAGER_OPTIONS(.keep_last = 2));
    OK(save_step(manager, 1, NULL));
    OK(h5ckpt_save(new_state()->graph, "plain.safetensors", NULL, ERR));
    run(command, NULL);
    return manager;
}

TEST_EACH(a_stranger_with_our_name_is_not_resumed_counted_or_pruned, COUNT(strangers))
{
    h5ckpt_manager *manager = manager_with_stranger(strangers[_i]);
    if ((size_t)_i < COUNT(strangers) - 2) {
        ck_assert_int_eq(resumed_step(manager), 1);
        CONTAINS(h5ckpt_manager_skipped(manager, 0, NULL), "ckpt-2.h5");
    } else {
        FAILS(H5CKPT_ERR_FORMAT, h5ckpt_manager_restore_latest(manager, new_state()->graph, NULL, NULL, ERR),
              "ckpt-2.h5", "named for step 2");
    }
    OK(save_step(manager, 3, NULL));
    STEPS_ARE(manager, "1 2 3 ");
    OK(save_step(manager, 4, NULL));
    OK(save_step(manager, 5, NULL));
    STEPS_ARE(manager, "2 4 5 ");
    OK(h5ckpt_manager_rewind(manager, -1, ERR));
    ck_assert_int_eq(resumed_step(manager), -1);
    ck_assert_uint_eq(count_files("run", ".bak"), 1);
    OK(h5ckpt_manager_close(manager, ERR));
}
END_TEST

TEST_EACH(a_stranger_in_the_way_is_set_aside, COUNT(strangers))
{
    h5ckpt_manager *manager = manager_with_stranger(strangers[_i]);
    OK(save_step(manager, 2, NULL));
    ck_assert_int_eq(resumed_step(manager), 2);
    ck_assert_uint_eq(count_files("run", ".bak"), 1);
    OK(h5ckpt_manager_close(manager, ERR));
}
END_TEST

TEST_EACH(a_diverged_run_evicts_nothing, 2)
{
    h5ckpt_manager *manager =
        open_manager(MANAGER_OPTIONS(.flags = _i ? H5CKPT_MANAGER_ASYNC : 0, .keep_last = 1,
                                     .save = SAVE_OPTIONS(.flags = H5CKPT_SAVE_REQUIRE_FINITE)));
    OK(save_step(manager, 1, NULL));
    struct state *state = new_state();
    state->weight[STATE_WEIGHTS - 1] = NAN;
    h5ckpt_status status = h5ckpt_manager_save(manager, state->graph, 2, NULL, ERR);
    FAILS(H5CKPT_ERR_NOT_FINITE, status ? status : h5ckpt_manager_wait(manager, ERR), "weight");
    FOLDER_IS("ckpt-1.h5 ");
    OK(h5ckpt_manager_close(manager, ERR));
}
END_TEST

static void save_with(h5ckpt_manager *manager, int64_t step, float value)
{
    struct state *state = new_state();
    state->weight[STATE_WEIGHTS - 1] = value;
    OK(h5ckpt_manager_save(manager, state->graph, step, NULL, ERR));
}

/* Each save has a new manager. The variants are in the background, and incremental. */
TEST_EACH(the_newest_step_without_a_nan_stays, 4)
{
    const float values[] = {0, -INFINITY, NAN, NAN, NAN, 1, NAN};
    const char *const kept[] = {"0 ", "1 ", "1 2 ", "1 3 ", "1 4 ", "5 ", "5 6 "};
    for (size_t step = 0; step < COUNT(values); step++) {
        h5ckpt_manager *manager = open_manager(
            MANAGER_OPTIONS(.flags = _i % 2 ? H5CKPT_MANAGER_ASYNC : 0, .keep_last = 1,
                            .save = SAVE_OPTIONS(.flags = _i / 2 ? H5CKPT_SAVE_INCREMENTAL : 0)));
        save_with(manager, (int64_t)step, values[step]);
        STEPS_ARE(manager, kept[step]);
        OK(h5ckpt_manager_close(manager, ERR));
    }
}
END_TEST

TEST_EACH(a_step_that_is_saved_again_with_a_nan_is_kept_aside, 2)
{
    h5ckpt_manager *manager =
        open_manager(MANAGER_OPTIONS(.flags = _i ? H5CKPT_MANAGER_ASYNC : 0, .keep_last = 1,
                                     .save = SAVE_OPTIONS(.max_part_bytes = PART_BYTES)));
    OK(save_step(manager, 1, NULL));
    OK(save_step(manager, 1, NULL));
    save_with(manager, 1, NAN);
    save_with(manager, 1, NAN);
    save_with(manager, 2, NAN);
    OK(h5ckpt_manager_close(manager, ERR));
    ck_assert_uint_eq(count_files("run", ".bak"), 1);
    ck_assert_int_eq(saved_version(find_files("run/*.bak", NULL)[0]), 1);
}
END_TEST

TEST(a_damaged_step_without_a_nan_does_not_stand_in_for_a_sound_one)
{
    h5ckpt_manager *manager = open_manager(MANAGER_OPTIONS(.keep_last = 2));
    save_with(manager, 1, 0);
    save_with(manager, 2, 0);
    run("truncate -s 2000 run/ckpt-2.h5", NULL);
    for (int64_t step = 3; step <= 5; step++)
        save_with(manager, step, NAN);
    STEPS_ARE(manager, "1 2 4 5 ");
    OK(h5ckpt_manager_close(manager, ERR));
}
END_TEST
