/* Mounts of object stores and shares, which lack what a local disk has. */
#include "faults.h"
#include "state.h"

#include <errno.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

TEST_EACH(a_file_is_closed_before_it_is_renamed, 2)
{
    h5ckpt_graph *graph = new_state()->graph;
    fault_arm((struct fault){0});
    OK(h5ckpt_save(graph, _i ? "a.safetensors" : "a.h5", SAVE_OPTIONS(.max_part_bytes = 4 * PART_BYTES),
                   ERR));
    fault_disarm();
    ck_assert(strstr(fault_journal(), "rename") && !fault_renamed_an_open_file());
}
END_TEST

/* Such a mount uploads a file when it is closed. */
TEST(a_close_that_fails_keeps_the_old_checkpoint)
{
    struct state *state = new_state();
    OK(h5ckpt_save(state->graph, "a.h5", NULL, ERR));
    state_set(state, 1);
    fault_arm((struct fault){1U << FAULT_CLOSE, 0, FAULT_FROM_THEN_ON, EIO});
    FAILS(H5CKPT_ERR_IO, h5ckpt_save(state->graph, "a.h5", NULL, ERR), "a.h5", "Input/output error");
    fault_disarm();
    ck_assert_int_eq(saved_version("a.h5"), -1);
}
END_TEST

TEST(an_error_says_what_the_mount_lacks)
{
    h5ckpt_graph *graph = new_state()->graph;
    fault_arm((struct fault){1U << FAULT_WRITE, 0, FAULT_FROM_THEN_ON, ENOTSUP});
    FAILS(H5CKPT_ERR_IO, h5ckpt_save(graph, "a.h5", NULL, ERR), "only sequential writes");
    fault_arm((struct fault){1U << FAULT_RENAME, 0, FAULT_FROM_THEN_ON, ENOSYS});
    FAILS(H5CKPT_ERR_IO, h5ckpt_save(graph, "a.h5", NULL, ERR), "has no rename");
    fault_disarm();
}
END_TEST

/* With few descriptors, parts are opened again for each read. */
TEST(a_changed_inode_number_is_no_damage)
{
    h5ckpt_manager *manager = open_manager(MANAGER_OPTIONS(.save = SAVE_OPTIONS(.max_part_bytes = 4096)));
    OK(save_step(manager, 1, NULL));
    OK(save_step(manager, 2, NULL));
    struct rlimit usual;
    ck_assert(getrlimit(RLIMIT_NOFILE, &usual) == 0 &&
              setrlimit(RLIMIT_NOFILE, &(struct rlimit){32, usual.rlim_max}) == 0);
    fault_arm((struct fault){.mode = FAULT_NEW_INODES});
    int64_t step = resumed_step(manager);
    fault_disarm();
    ck_assert(setrlimit(RLIMIT_NOFILE, &usual) == 0 && step == 2 && fault_calls() > 0);
    OK(h5ckpt_manager_close(manager, ERR));
}
END_TEST

static bool die(void *user, uint64_t done, uint64_t total)
{
    (void)user, (void)done, (void)total;
    return raise(SIGKILL) == 0;
}

TEST(without_hard_links_a_step_stays_resumable_while_it_is_replaced)
{
    h5ckpt_manager *manager = open_manager(MANAGER_OPTIONS(.save = SAVE_OPTIONS(.progress = die)));
    struct state *state = new_state();
    state_set(state, 1);
    run("mkdir run", NULL);
    OK(h5ckpt_save(state->graph, step_path(1), NULL, ERR));
    run("chmod 600 run/ckpt-1.h5", NULL);
    pid_t child = fork();
    if (child == 0) {
        fault_arm((struct fault){1U << FAULT_LINK, 0, FAULT_FROM_THEN_ON, EPERM});
        _exit((int)h5ckpt_manager_save(manager, state->graph, 1, NULL, NULL));
    }
    int ending;
    ck_assert(waitpid(child, &ending, 0) == child && WIFSIGNALED(ending));
    ck_assert_int_eq(resumed_step(manager), 1);
    ck_assert_str_eq(run("cmp run/ckpt-1.h5 run/*.bak && stat -c %a run/*.bak", NULL), "600\n");
    OK(h5ckpt_manager_close(manager, ERR));
}
END_TEST
