/* When a folder without steps counts as a new run. */
#include "state.h"

static h5ckpt_status resume(h5ckpt_manager *manager)
{
    return h5ckpt_manager_restore_latest(manager, new_state()->graph, NULL, NULL, ERR);
}

static const struct {
    const char *command, *named;
} signs[] = {
    {"mv ckpt-7.h5 ckpt-007.h5", "ckpt-007.h5"},
    {"mv ckpt-7.h5 CKPT_7.hdf5", "CKPT_7.hdf5"},
    {"mv ckpt-7.h5 ckpt-7.h5.0123456789abcdef.bak", ".bak"},
    {"mv ckpt-7.h5 best.h5", "best.h5"},
    {"mv ckpt-7.h5 best", "run: best."},
    {"gzip ckpt-7.h5", "ckpt-7.h5.gz"},
    {"rm ckpt-7.h5 && touch ckpt-7.h5.0123456789abcdef.0-0.part", "0-0.part"},
    {"rm ckpt-7.h5 && touch ckpt-01.h5 ckpt-02.h5 ckpt-03.h5 ckpt-04.h5 ckpt-05.h5", "and 2 more"},
};

TEST_EACH(a_sign_of_an_earlier_run_is_an_error_until_a_rewind, COUNT(signs))
{
    h5ckpt_manager *manager = open_manager(NULL);
    OK(save_step(manager, 7, NULL));
    run(format("cd run && %s", signs[_i].command), NULL);
    FAILS(H5CKPT_ERR_FORMAT, resume(manager), "earlier run", signs[_i].named);
    const char *before = list_folder("run");
    OK(h5ckpt_manager_rewind(manager, -1, ERR));
    OK(h5ckpt_manager_close(manager, ERR));
    manager = open_manager(NULL);
    ck_assert_int_eq(resumed_step(manager), -1);

    run("touch run/ckpt-09.h5", NULL);
    FAILS(H5CKPT_ERR_FORMAT, resume(manager), "run: ckpt-09.h5.");
    run("rm run/ckpt-09.h5", NULL);
    OK(save_step(manager, 1, NULL));
    run("rm run/ckpt-1.h5", NULL);
    if (!strstr(signs[_i].named, ".part"))
        FOLDER_IS(before);
    OK(h5ckpt_manager_close(manager, ERR));
}
END_TEST

TEST(other_files_show_no_earlier_run)
{
    h5ckpt_manager *manager = open_manager(NULL);
    OK(save_step(manager, 1, NULL));
    run("cd run && mv ckpt-1.h5 failed-1.h5 && mkdir logs logs.h5 && mkfifo pipe.h5 && touch ckpt.log", NULL);
    run("cd run && cp failed-1.h5 .ckpt-1.h5.0123456789abcdef.tmp", NULL);
    OK(h5ckpt_save(new_state()->graph, "run/initial.h5", NULL, ERR));
    ck_assert_int_eq(resumed_step(manager), -1);
    OK(h5ckpt_manager_close(manager, ERR));
}
END_TEST

TEST_EACH(a_folder_behind_a_dangling_link_is_no_new_run, 2)
{
    run("ln -s unmounted/disk link", NULL);
    h5ckpt_manager *manager;
    OK(h5ckpt_manager_open(_i ? "link/project/run" : "link/", NULL, &manager, ERR));
    FAILS(H5CKPT_ERR_IO, resume(manager), "/link leads nowhere");
    run("mkdir -p unmounted/disk", NULL);
    ck_assert_int_eq(resumed_step(manager), -1);
    OK(h5ckpt_manager_close(manager, ERR));
}
END_TEST

TEST(a_checkpoint_that_no_manager_saved_is_resumed_under_its_name_and_kept)
{
    h5ckpt_manager *manager = open_manager(MANAGER_OPTIONS(.keep_last = 1));
    OK(save_step(manager, 1, NULL));
    struct state *state = new_state();
    state_set(state, 2);
    OK(h5ckpt_save(state->graph, step_path(2), NULL, ERR));
    ck_assert_int_eq(resumed_step(manager), 2);
    OK(save_step(manager, 3, NULL));
    STEPS_ARE(manager, "2 3 ");
    OK(h5ckpt_manager_close(manager, ERR));
}
END_TEST
