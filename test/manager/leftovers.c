/* What killed saves leave, and what live ones must keep. */
#include "state.h"
#include "storage/file_names.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#define TOKEN "0123456789abcdef"

static bool raise_in_mid_save(void *user, uint64_t done, uint64_t total)
{
    int *signal = user;
    (void)total;
    if (done && *signal) {
        raise(*signal);
        *signal = 0;
    }
    return true;
}

/* Returns once the signal has killed or stopped the child. */
static pid_t interrupted_save(int64_t step, int signal)
{
    h5ckpt_manager *manager =
        open_manager(MANAGER_OPTIONS(.save = SAVE_OPTIONS(.max_part_bytes = PART_BYTES,
                                                          .progress = raise_in_mid_save, .user = &signal)));
    pid_t child = fork();
    if (child == 0)
        _exit((int)save_step(manager, step, NULL));
    int ending;
    ck_assert(waitpid(child, &ending, WUNTRACED) == child && !WIFEXITED(ending));
    OK(h5ckpt_manager_close(manager, ERR));
    return child;
}

TEST(a_killed_save_is_ignored_and_later_swept)
{
    h5ckpt_manager *manager = open_manager(NULL);
    OK(save_step(manager, 10, NULL));
    OK(save_step(manager, 20, NULL));
    interrupted_save(30, SIGKILL);
    ck_assert_int_eq(resumed_step(manager), 20);
    ck_assert(count_files("run", ".tmp") == 1 && count_files("run", ".part") > 0);
    ck_assert_ptr_null(h5ckpt_manager_skipped(manager, 0, NULL));
#ifdef HC_POSIX_ONLY
    backdate("", 25);
#endif
    OK(save_step(manager, 21, NULL));
    FOLDER_IS("ckpt-10.h5 ckpt-20.h5 ckpt-21.h5 ");
    OK(h5ckpt_manager_close(manager, ERR));
}
END_TEST

TEST(a_live_save_keeps_its_files)
{
    pid_t child = interrupted_save(30, SIGSTOP);
#ifndef HC_POSIX_ONLY
    backdate("", 100);
#endif
    h5ckpt_manager *manager = open_manager(MANAGER_OPTIONS(.keep_last = 1));
    h5ckpt_status status = save_step(manager, 20, NULL);
    int ending;
    ck_assert(kill(child, SIGCONT) == 0 && waitpid(child, &ending, 0) == child);
    OK(status);
    ck_assert_int_eq(ending, 0);
    ck_assert_int_eq(resumed_step(manager), 30);
    OK(h5ckpt_manager_close(manager, ERR));
}
END_TEST

TEST(a_child_forked_during_a_background_save_leaves_it_alone)
{
    h5ckpt_manager *manager = open_manager(MANAGER_OPTIONS(.flags = H5CKPT_MANAGER_ASYNC));
    OK(save_step(manager, 1, NULL));
    pid_t child = fork();
    if (child == 0)
        _exit((int)h5ckpt_manager_wait(manager, NULL));
    int ending;
    ck_assert(waitpid(child, &ending, 0) == child && ending == 0);
    OK(h5ckpt_manager_close(manager, ERR));
    ck_assert_int_eq(saved_version(step_path(1)), 1);
}
END_TEST

TEST(a_temporary_of_another_host_stays_for_a_day)
{
    h5ckpt_manager *manager = open_manager(NULL);
    run("mkdir run && touch run/.ckpt-5.h5." TOKEN ".tmp run/.failed-5.h5." TOKEN ".tmp", NULL);
    OK(save_step(manager, 1, NULL));
    ck_assert_uint_eq(count_files("run", ".tmp"), 2);
    backdate(".tmp", 25);
    OK(save_step(manager, 1, NULL));
    FOLDER_IS("ckpt-1.h5 ");
    OK(h5ckpt_manager_close(manager, ERR));
}
END_TEST

TEST(only_our_own_orphans_are_swept)
{
    h5ckpt_manager *manager =
        open_manager(MANAGER_OPTIONS(.save = SAVE_OPTIONS(.max_part_bytes = PART_BYTES)));
    OK(save_step(manager, 1, NULL));
    OK(save_step(manager, 2, NULL));
    flip_bit(step_path(1), 100);
    run("cd run && touch .mine.h5." TOKEN ".tmp mine.h5." TOKEN ".0-0.part .ckpt-01.h5." TOKEN ".tmp "
        "ckpt-2.h5.notes.part ckpt-2.h5." TOKEN ".0-0.part.bak",
        NULL);
    backdate("", 100);
    const char *before = list_folder("run");
    /* A part that is no newer than the .bak, by a clock that ticks 100 times a second, may belong to that. */
    run("sleep 0.02 && cd run && touch ckpt-2.h5." TOKEN ".0-0.part ckpt-9.h5." TOKEN
        ".3-1.part failed-3.h5." TOKEN ".0-0.part",
        NULL);
    OK(save_step(manager, 3, NULL));
    OK(h5ckpt_manager_rewind(manager, 2, ERR));
    FOLDER_IS(before);
    OK(h5ckpt_manager_close(manager, ERR));
}
END_TEST

/* The files of a save that holds no lock that we can see. The part is written last. */
static void leave_save(uint64_t token, bool has_main)
{
    run("mkdir -p run", NULL);
    if (has_main)
        write_file(format("run/%s", hc_temporary_name("ckpt-9.h5", token).text), "x", 1);
    write_file(format("run/%s", hc_staging_name("ckpt-9.h5", token, 0, ".tmp").text), "x", 1);
    write_file(format("run/%s", hc_part_name("ckpt-9.h5", token, 0, 0).text), "x", 1);
}

TEST_EACH(without_proof_of_death_a_save_goes_once_all_its_files_are_a_day_old, 2)
{
    leave_save(hc_token_new() ^ UINT64_C(1) << 63, _i);
    h5ckpt_manager *manager = open_manager(NULL);
    const char *const newest[] = {"", ".part", ".0.tmp"};
    for (size_t i = 0; i < COUNT(newest); i++) {
        backdate("", 100);
        backdate(newest[i], 23);
        OK(save_step(manager, 1, NULL));
        ck_assert_uint_eq(count_files("run", ""), 3 + _i);
    }
    backdate("", 25);
    OK(save_step(manager, 1, NULL));
    FOLDER_IS("ckpt-1.h5 ");
    OK(h5ckpt_manager_close(manager, ERR));
}
END_TEST

#ifndef HC_POSIX_ONLY
TEST(a_free_lock_of_this_host_lets_all_files_of_the_save_go)
{
    leave_save(hc_token_new(), true);
    h5ckpt_manager *manager = open_manager(NULL);
    OK(save_step(manager, 1, NULL));
    FOLDER_IS("ckpt-1.h5 ");
    OK(h5ckpt_manager_close(manager, ERR));
}
END_TEST
#endif

static const char *const copiers[] = {
    "cp run/ckpt-1.h5 run/best",
    "mv run/ckpt-1.h5 run/best",
    "ln run/ckpt-1.h5 run/best",
    "h5repack run/ckpt-1.h5 run/best",
    "cp run/ckpt-1.h5 run/best && printf X | dd of=run/best bs=1 seek=200 conv=notrunc",
};

TEST_EACH(a_part_stays_while_a_file_of_any_name_refers_to_it, COUNT(copiers))
{
    h5ckpt_manager *manager =
        open_manager(MANAGER_OPTIONS(.keep_last = 1, .save = SAVE_OPTIONS(.max_part_bytes = PART_BYTES)));
    OK(save_step(manager, 1, NULL));
    run(copiers[_i], NULL);
    OK(save_step(manager, 2, NULL));
    OK(save_step(manager, 3, NULL));
    struct state *state = new_state();
    OK(state_restore(state, "run/best", ERR));
    ck_assert_int_eq(state_version(state), 1);
    run("rm run/best", NULL);
    OK(save_step(manager, 4, NULL));
    ck_assert_uint_eq(count_files("run", ""), 1 + parts_per_step());
    OK(h5ckpt_manager_close(manager, ERR));
}
END_TEST

TEST_EACH(a_plain_save_goes_by_the_same_rule, COUNT(copiers))
{
    const h5ckpt_save_options *options = SAVE_OPTIONS(.max_part_bytes = PART_BYTES);
    struct state *state = new_state();
    run("mkdir run", NULL);
    state_set(state, 1);
    OK(h5ckpt_save(state->graph, step_path(1), options, ERR));
    run(copiers[_i], NULL);
    for (int saves = 0; saves < 2; saves++)
        OK(h5ckpt_save(new_state()->graph, step_path(1), options, ERR));
    state_set(state, 0);
    OK(state_restore(state, "run/best", ERR));
    ck_assert_int_eq(state_version(state), 1);
    run("rm run/best", NULL);
    OK(h5ckpt_save(state->graph, step_path(1), options, ERR));
    ck_assert_uint_eq(count_files("run", ""), 1 + parts_per_step());
}
END_TEST

#ifndef HC_POSIX_ONLY
TEST(a_save_in_another_format_deletes_the_old_parts)
{
    struct state *state = new_state();
    run("mkdir run", NULL);
    OK(h5ckpt_save(state->graph, "run/model", SAVE_OPTIONS(.max_part_bytes = PART_BYTES), ERR));
    OK(h5ckpt_save(state->graph, "run/model", SAVE_OPTIONS(.format = H5CKPT_FORMAT_SAFETENSORS), ERR));
    ck_assert_uint_eq(count_files("run", ""), 1);
}
END_TEST

TEST(a_plain_save_sweeps_what_a_killed_one_left)
{
    leave_save(hc_token_new(), true);
    OK(h5ckpt_save(new_state()->graph, step_path(9), NULL, ERR));
    FOLDER_IS("ckpt-9.h5 ");
}
END_TEST
#endif

TEST(a_killed_first_save_shows_no_earlier_run)
{
    interrupted_save(1, SIGKILL);
    ck_assert_uint_gt(count_files("run", ".part"), 0);
    h5ckpt_manager *manager = open_manager(NULL);
    ck_assert_int_eq(resumed_step(manager), -1);
    OK(h5ckpt_manager_close(manager, ERR));
}
END_TEST
