/* What network file systems and file servers answer, through save, open and the manager. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier): the feature test macro, for leases */
#include "faults.h"
#include "state.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static h5ckpt_manager *manager_in_parts(uint64_t keep_last)
{
    return open_manager(
        MANAGER_OPTIONS(.keep_last = keep_last, .save = SAVE_OPTIONS(.max_part_bytes = PART_BYTES)));
}

TEST_EACH(a_folder_that_cannot_be_synced_is_no_error, 3)
{
    const int answers[] = {ENOTSUP, EINVAL, ENOSYS};
    fault_arm((struct fault){1U << FAULT_SYNC, 0, FAULT_ON_FOLDERS, answers[_i]});
    OK(h5ckpt_save(new_state()->graph, "a.h5", NULL, ERR));
    h5ckpt_manager *manager = manager_in_parts(2);
    for (int64_t step = 1; step <= 3; step++)
        OK(save_step(manager, step, NULL));
    OK(h5ckpt_manager_rewind(manager, 2, ERR));
    write_file(step_path(4), "notes", 5);
    OK(save_step(manager, 4, NULL));
    ck_assert(fault_disarm());
    STEPS_ARE(manager, "2 4 ");
    ck_assert(resumed_step(manager) == 4 && saved_version("a.h5") == -1);
    ck_assert_uint_eq(count_files("run", ".part"), 2 * parts_per_step());
    OK(h5ckpt_manager_close(manager, ERR));
}
END_TEST

struct follower {
    h5ckpt_manager *writer;
    struct state *state;
    int64_t next_step; /* the writer saves it during the first read */
    bool has_saved;
};

static h5ckpt_status restore_beside_writer(void *user, h5ckpt_file *file, int64_t step, h5ckpt_error **err)
{
    struct follower *follower = user;
    (void)step;
    if (!follower->has_saved)
        ck_assert_int_eq(save_step(follower->writer, follower->next_step, NULL), H5CKPT_OK);
    follower->has_saved = true;
    /* The status must do alone, since a callback need not pass the error on. */
    return h5ckpt_restore(file, follower->state->graph, NULL, follower->next_step == 3 ? NULL : err);
}

TEST_EACH(a_step_that_another_client_prunes_or_replaces_is_followed, 3)
{
    struct follower follower = {manager_in_parts(1), new_state(), 1 + _i};
    OK(h5ckpt_manager_save(follower.writer, follower.state->graph, 1, NULL, ERR));
    h5ckpt_manager *reader = open_manager(NULL);
    fault_arm((struct fault){1U << FAULT_READ, 0, FAULT_ON_DELETED_FILES, ESTALE});
    int64_t step;
    h5ckpt_status status = h5ckpt_manager_resume(reader, restore_beside_writer, &follower, &step, NULL);
    ck_assert(fault_disarm() && status == H5CKPT_OK);
    ck_assert(step == 1 + _i && state_version(follower.state) == step);
    ck_assert_ptr_null(h5ckpt_manager_skipped(reader, 0, NULL));
    OK(h5ckpt_manager_close(reader, ERR));
    OK(h5ckpt_manager_close(follower.writer, ERR));
}
END_TEST

/* The client's cache may still show the name when the handle behind it has gone stale. */
TEST(a_stale_handle_is_looked_up_again_but_not_for_ever)
{
    h5ckpt_manager *manager = manager_in_parts(2);
    OK(save_step(manager, 1, METRIC(2)));
    OK(save_step(manager, 2, METRIC(1)));
    bool fired = true;
    for (unsigned call = 0; fired; call++) {
        fault_arm((struct fault){1U << FAULT_READ | 1U << FAULT_STAT, call, FAULT_ONCE, ESTALE});
        int64_t best;
        OK(h5ckpt_manager_best(manager, &best, ERR));
        ck_assert(best == 2 && resumed_step(manager) == 2);
        fired = fault_disarm();
    }
    fault_arm((struct fault){1U << FAULT_READ, 0, FAULT_FROM_THEN_ON, ESTALE});
    FAILS(H5CKPT_ERR_IO, h5ckpt_manager_restore_latest(manager, new_state()->graph, NULL, NULL, ERR),
          "Stale");
    fault_disarm();
    OK(h5ckpt_manager_close(manager, ERR));
}
END_TEST

static h5ckpt_status refuse_step_2(void *user, h5ckpt_file *file, int64_t step, h5ckpt_error **err)
{
    (void)user, (void)file, (void)err;
    return step == 2 ? H5CKPT_ERR_CHECKSUM : H5CKPT_OK;
}

static const struct fault hindrances[] = {
    {1U << FAULT_ALLOC, .errno_value = ENOMEM},
    {1U << FAULT_READ, .errno_value = EIO},
    {1U << FAULT_OPEN, .errno_value = EACCES},
    {1U << FAULT_STAT, .errno_value = EIO},
};

/* Step 2 is the best, and was refused, so each save reads it to see whether it is broken. */
TEST_EACH(a_failure_to_read_a_step_is_no_proof_against_it, 2 * COUNT(hindrances))
{
    const h5ckpt_manager_options *options =
        MANAGER_OPTIONS(.save = SAVE_OPTIONS(.max_part_bytes = PART_BYTES));
    h5ckpt_manager *manager = open_manager(options);
    OK(save_step(manager, 1, METRIC(2)));
    OK(save_step(manager, 2, METRIC(1)));
    OK(h5ckpt_manager_close(manager, ERR));
    run("mv run start", NULL);
    struct fault fault = hindrances[_i / 2];
    for (bool fired = true; fired; fault.call++) {
        run("rm -rf run && cp -al start run", NULL);
        manager = open_manager(MANAGER_OPTIONS(.keep_best = 1));
        OK(h5ckpt_manager_resume(manager, refuse_step_2, NULL, NULL, ERR));
        h5ckpt_graph *graph = new_state()->graph;
        fault_arm(fault);
        h5ckpt_status status = h5ckpt_manager_save(manager, graph, 2 + _i % 2, METRIC(3), NULL);
        fired = fault_disarm();
        ck_assert(fired || !status);
        OK(h5ckpt_manager_close(manager, ERR));
        ck_assert_int_eq(
            saved_version(count_files("run", ".bak") ? run("printf %s run/*.bak", NULL) : step_path(2)), 2);
        release_test_resources();
    }
    ck_assert_uint_gt(fault.call, 1);
}
END_TEST

/* As a file server does, the child gives the lease up when it is told that another wants the file. */
static pid_t lease(const char *path, int type)
{
    int ready[2];
    ck_assert_int_eq(pipe(ready), 0);
    pid_t child = fork();
    if (child == 0) {
        alarm(60);
        int fd = open(path, O_RDONLY);
        if (fd >= 0 && fcntl(fd, F_SETLEASE, type) == 0 && write(ready[1], "", 1) == 1)
            pause();
        _exit(EXIT_FAILURE);
    }
    char byte;
    ck_assert(close(ready[1]) == 0 && read(ready[0], &byte, 1) == 1 && close(ready[0]) == 0);
    return child;
}

static void check_lease_was_broken(pid_t holder)
{
    int ending;
    ck_assert(waitpid(holder, &ending, 0) == holder && WIFSIGNALED(ending) && WTERMSIG(ending) == SIGIO);
}

TEST_EACH(a_step_under_a_lease_is_read_and_pruned, 2)
{
    const char *name = _i ? "printf %s run/*-1.part" : "printf %s run/*.h5";
    h5ckpt_manager *manager = manager_in_parts(1);
    OK(save_step(manager, 1, NULL));
    pid_t holder = lease(run(name, NULL), F_WRLCK);
    ck_assert_int_eq(saved_version(step_path(1)), 1);
    check_lease_was_broken(holder);
    holder = lease(run(name, NULL), F_WRLCK);
    ck_assert_int_eq(resumed_step(manager), 1);
    check_lease_was_broken(holder);
    for (int64_t step = 1; step <= 2; step++) {
        holder = lease(run(name, NULL), F_WRLCK);
        OK(save_step(manager, step, NULL));
        check_lease_was_broken(holder);
        ck_assert_uint_eq(count_files("run", ""), 1 + parts_per_step());
    }
    OK(h5ckpt_manager_close(manager, ERR));
}
END_TEST

TEST(a_file_under_a_lease_is_replaced_with_its_parts)
{
    const h5ckpt_save_options *options = SAVE_OPTIONS(.max_part_bytes = PART_BYTES);
    struct state *state = new_state();
    OK(h5ckpt_save(state->graph, "a.h5", options, ERR));
    pid_t holder = lease("a.h5", F_WRLCK);
    state_set(state, 1);
    OK(h5ckpt_save(state->graph, "a.h5", options, ERR));
    check_lease_was_broken(holder);
    ck_assert_int_eq(saved_version("a.h5"), 1);
    ck_assert_uint_eq(count_files(".", ".part"), parts_per_step());
}
END_TEST

TEST_EACH(a_torn_listing_does_not_hide_the_steps, 2)
{
    h5ckpt_manager *manager = manager_in_parts(1);
    OK(save_step(manager, 1, NULL));
    struct fault torn = {.mode = FAULT_TORN_LISTING};
    for (bool fired = true; fired; torn.call++) {
        fault_arm(torn);
        int64_t version = _i ? resumed_step(manager) : saved_version("run");
        fired = fault_disarm();
        ck_assert_int_eq(version, 1);
    }
    ck_assert_uint_gt(torn.call, 1);
    OK(h5ckpt_manager_close(manager, ERR));
}
END_TEST

/* A record counts only once its file's time has settled, so the count is that of the second save. */
static unsigned opens_beside(uint64_t kept)
{
    run("rm -rf run", NULL);
    h5ckpt_manager *manager = manager_in_parts(kept);
    int64_t step = 0;
    while ((uint64_t)step < kept)
        OK(save_step(manager, step++, NULL));
    for (int saves = 0; saves < 2; saves++) {
        run("sleep 0.03", NULL);
        fault_arm((struct fault){1U << FAULT_OPEN, UINT_MAX});
        OK(save_step(manager, step++, NULL));
        fault_disarm();
    }
    OK(h5ckpt_manager_close(manager, ERR));
    return fault_calls();
}

TEST(a_save_does_not_open_every_kept_step)
{
    ck_assert_uint_le(opens_beside(40), 2 * opens_beside(3));
}
END_TEST
