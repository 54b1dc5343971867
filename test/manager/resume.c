#include "state.h"

#include <unistd.h>

static h5ckpt_manager *manager_with_three_steps(const h5ckpt_manager_options *options)
{
    h5ckpt_manager *manager = open_manager(options);
    for (int64_t step = 10; step <= 30; step += 10)
        OK(save_step(manager, step, METRIC(step == 30 ? 0 : 1)));
    OK(h5ckpt_manager_wait(manager, ERR));
    return manager;
}

static void check_skipped(const h5ckpt_manager *manager, size_t i, int64_t wanted, const char *reason)
{
    int64_t step;
    CONTAINS(h5ckpt_manager_skipped(manager, i, &step), reason);
    ck_assert_int_eq(step, wanted);
}

TEST(an_empty_folder_is_a_fresh_start)
{
    h5ckpt_manager *manager = open_manager(NULL);
    ck_assert_int_eq(resumed_step(manager), -1);
    STEPS_ARE(manager, "");
    ck_assert_str_eq(list_folder("."), "");
    OK(h5ckpt_manager_close(manager, ERR));
}
END_TEST

TEST(damage_falls_back_and_is_reported)
{
    h5ckpt_manager *manager = manager_with_three_steps(NULL);
    damage_data(30);
    ck_assert_int_eq(truncate(step_path(20), 2000), 0);
    struct state *state = new_state();
    h5ckpt_report *report;
    int64_t step;
    OK(h5ckpt_manager_restore_latest(manager, state->graph, RESTORE_OPTIONS(.report = &report), &step, ERR));
    ck_assert(step == 10 && state_version(state) == 10 && !last_error && !h5ckpt_report_count(report));
    h5ckpt_report_free(report);
    check_skipped(manager, 0, 30, "weight");
    check_skipped(manager, 1, 20, "ckpt-20.h5");
    ck_assert_ptr_null(h5ckpt_manager_skipped(manager, 2, &step));

    OK(h5ckpt_manager_rewind(manager, 10, ERR));
    ck_assert_int_eq(resumed_step(manager), 10);
    ck_assert_ptr_null(h5ckpt_manager_skipped(manager, 0, &step));
    OK(h5ckpt_manager_close(manager, ERR));
}
END_TEST

TEST(when_all_are_damaged_nothing_changes)
{
    h5ckpt_manager *manager = manager_with_three_steps(NULL);
    damage_data(30);
    damage_data(20);
    flip_bit(step_path(10), 520);
    struct state *state = new_state();
    int64_t step;
    FAILS(H5CKPT_ERR_CHECKSUM, h5ckpt_manager_restore_latest(manager, state->graph, NULL, &step, ERR),
          "every checkpoint is damaged (3 in all)", "ckpt-30.h5");
    ck_assert(step == -1 && state_version(state) == -1);
    check_skipped(manager, 2, 10, "ckpt-10.h5");
    OK(h5ckpt_manager_close(manager, ERR));
}
END_TEST

TEST(a_skipped_step_leaves_nothing_where_the_older_one_has_no_tensor)
{
    h5ckpt_manager *manager = manager_with_three_steps(NULL);
    struct state *state = new_state();
    int32_t extra = 40;
    H5CKPT_BIND_SCALAR(h5ckpt_root(state->graph), "extra", &extra);
    state_set(state, 40);
    OK(h5ckpt_manager_save(manager, state->graph, 40, NULL, ERR));
    damage_data(40);
    extra = 0;
    OK(h5ckpt_manager_restore_latest(manager, state->graph, RESTORE_OPTIONS(.flags = H5CKPT_ALLOW_MISSING),
                                     NULL, ERR));
    ck_assert(state_version(state) == 30 && extra == 0);
    OK(h5ckpt_manager_close(manager, ERR));
}
END_TEST

TEST(a_mismatch_never_falls_back)
{
    h5ckpt_manager *manager = manager_with_three_steps(NULL);
    struct state *wider = new_state(), *state = new_state();
    H5CKPT_BIND_SCALAR(h5ckpt_root(wider->graph), "extra", &(int){0});
    OK(h5ckpt_manager_save(manager, wider->graph, 40, NULL, ERR));
    h5ckpt_report *report;
    FAILS(H5CKPT_ERR_UNUSED,
          h5ckpt_manager_restore_latest(manager, state->graph, RESTORE_OPTIONS(.report = &report), NULL, ERR),
          "ckpt-40.h5", "extra");
    ck_assert(h5ckpt_report_count(report) == 1 && !h5ckpt_manager_skipped(manager, 0, NULL));
    h5ckpt_report_free(report);
    OK(h5ckpt_manager_close(manager, ERR));
}
END_TEST

/* With and without a restart between the resume and the save, and in the background. */
TEST_EACH(a_run_goes_on_below_a_damaged_step, 3)
{
    const h5ckpt_manager_options *options =
        MANAGER_OPTIONS(.flags = _i == 2 ? H5CKPT_MANAGER_ASYNC : 0, .keep_last = 2, .keep_best = 1);
    h5ckpt_manager *manager = manager_with_three_steps(options);
    damage_data(30);
    ck_assert_int_eq(resumed_step(manager), 20);
    if (_i == 1) {
        OK(h5ckpt_manager_close(manager, ERR));
        manager = open_manager(options);
    }
    FAILS(H5CKPT_ERR_INVALID, save_step(manager, 19, NULL), "after step 20");
    OK(save_step(manager, 21, METRIC(0.5)));
    STEPS_ARE(manager, "20 21 30 ");
    OK(save_step(manager, 22, NULL));
    STEPS_ARE(manager, "21 22 30 ");
    OK(save_step(manager, 31, NULL));
    STEPS_ARE(manager, "21 22 31 ");
    ck_assert_uint_eq(count_files("run", ".bak"), 1);
    OK(h5ckpt_manager_close(manager, ERR));
}
END_TEST

TEST(a_damaged_step_that_is_saved_again_is_sound_and_loses_its_metric)
{
    h5ckpt_manager *manager = manager_with_three_steps(MANAGER_OPTIONS(.keep_last = 2));
    damage_data(30);
    ck_assert_int_eq(resumed_step(manager), 20);
    OK(save_step(manager, 30, NULL));
    ck_assert(!h5ckpt_file_metric(open_file(step_path(30)), NULL));
    FAILS(H5CKPT_ERR_INVALID, save_step(manager, 21, NULL), "after step 30");
    OK(save_step(manager, 40, NULL));
    STEPS_ARE(manager, "30 40 ");
    ck_assert_uint_eq(count_files("run", ".bak"), 1);
    OK(h5ckpt_manager_close(manager, ERR));
}
END_TEST

struct script {
    h5ckpt_status answers[3];
    int64_t offered[3];
    size_t calls;
    h5ckpt_manager *writer; /* saves step 40 during the first call */
};

static h5ckpt_status answer(void *user, h5ckpt_file *file, int64_t step, h5ckpt_error **err)
{
    struct script *script = user;
    if (script->writer && !script->calls)
        OK(save_step(script->writer, 40, NULL));
    h5ckpt_status status =
        h5ckpt_read(file, "version", H5CKPT_I64, &script->offered[script->calls], 0, NULL, err);
    ck_assert_int_eq(script->offered[script->calls], step);
    return status ? status : script->answers[script->calls++];
}

TEST(the_callback_decides_when_to_fall_back)
{
    h5ckpt_manager *manager = manager_with_three_steps(NULL);
    struct script script = {{H5CKPT_ERR_FORMAT, H5CKPT_ERR_CHECKSUM, H5CKPT_OK}};
    int64_t step;
    OK(h5ckpt_manager_resume(manager, answer, &script, &step, ERR));
    ck_assert(step == 10 && script.offered[0] == 30 && script.offered[1] == 20);
    check_skipped(manager, 0, 30, "callback returned H5CKPT_ERR_FORMAT");

    script = (struct script){{H5CKPT_ERR_NOT_FOUND}};
    FAILS(H5CKPT_ERR_NOT_FOUND, h5ckpt_manager_resume(manager, answer, &script, &step, ERR), "ckpt-30.h5");
    ck_assert(step == -1 && script.calls == 1);
    OK(h5ckpt_manager_close(manager, ERR));
}
END_TEST

TEST(a_step_that_is_pruned_while_it_is_read_is_not_damage)
{
    h5ckpt_manager *writer = manager_with_three_steps(MANAGER_OPTIONS(.keep_last = 1)),
                   *reader = open_manager(NULL);
    struct script script = {{H5CKPT_ERR_CHECKSUM, H5CKPT_OK}, .writer = writer};
    int64_t step;
    OK(h5ckpt_manager_resume(reader, answer, &script, &step, ERR));
    ck_assert(step == 40 && !h5ckpt_manager_skipped(reader, 0, NULL));
    OK(h5ckpt_manager_close(reader, ERR));
    OK(h5ckpt_manager_close(writer, ERR));
}
END_TEST
