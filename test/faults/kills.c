/* SIGKILL before each system call in turn, and at random instants. */
#include "bucket.h"
#include "faults.h"
#include "scenarios.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static bool was_killed(pid_t child)
{
    int ending;
    ck_assert_int_eq(waitpid(child, &ending, 0), child);
    ck_assert_msg(!ending || (WIFSIGNALED(ending) && WTERMSIG(ending) == SIGKILL), "it ended with %#x",
                  ending);
    return ending != 0;
}

/* The age is for a temporary that is still empty, and for a build without locks. */
static void check_next_save_sweeps(int64_t step, size_t checkpoints, size_t parts)
{
    backdate("", 25);
    h5ckpt_manager *manager = open_manager(MANAGER_OPTIONS(.keep_last = 1, .keep_best = 1));
    OK(save_step(manager, step, NULL));
    OK(h5ckpt_manager_close(manager, ERR));
    ck_assert_msg(count_files("run", ".h5") == checkpoints && count_files("run", "") == checkpoints + parts,
                  "left: %s", list_folder("run"));
}

/* On disk, and then in a bucket. */
TEST_EACH(a_kill_at_any_call_leaves_the_old_or_the_new, 2 * WRITING_SCENARIOS)
{
    const struct scenario *scenario = &scenarios[_i % WRITING_SCENARIOS];
    bool is_in_bucket = _i >= WRITING_SCENARIOS;
    if (is_in_bucket)
        use_bucket(fault_hits_request);
    /* The disk is the same before these as before the next call of another kind. */
    const unsigned unseen = 1U << FAULT_ALLOC | 1U << FAULT_LIST | 1U << FAULT_STAT | 1U << FAULT_READ;
    unsigned olds = 0, news = 0;
    for (unsigned call = 0;; call++) {
        scenario_reset(scenario);
        struct state *state = scratch(sizeof *state);
        pid_t child = fork();
        if (child == 0) {
            fault_arm((struct fault){is_in_bucket ? 1U << FAULT_REQUEST : ~unseen, call, FAULT_KILL});
            _exit((int)scenario_act(scenario, state, &(h5ckpt_error *){NULL}));
        }
        if (!was_killed(child))
            break;
        int64_t version = scenario_version(scenario);
        ck_assert_msg(version == OLD || version == NEW, "%s, killed at call %u", scenario->name, call);
        olds += version == OLD;
        news += version == NEW;
        fault_arm((struct fault){0});
        if (!scenario->target)
            check_next_save_sweeps(NEW + 1, 2, count_files("start", ".part") / OLD);
        fault_disarm();
        release_test_resources();
    }
    /* A follower has no request to make after the commit. */
    ck_assert(olds > 0 && (news > 0 || (is_in_bucket && scenario->victim == FOLLOWER)));
    ck_assert_int_eq(scenario_version(scenario), NEW);
}
END_TEST

/* Sends each step down the pipe once its save has returned. */
static void save_until_killed(int64_t step, uint64_t choices, int pipe_fd)
{
    h5ckpt_manager *manager =
        open_manager(MANAGER_OPTIONS(.flags = choices & 1 ? H5CKPT_MANAGER_ASYNC : 0, .keep_last = 1,
                                     .save = SAVE_OPTIONS(.flags = choices & 8 ? H5CKPT_SAVE_INCREMENTAL : 0,
                                                          .max_part_bytes = choices & 2 ? PART_BYTES : 0)));
    struct state *state = new_state();
    for (;; step++) {
        state_set(state, step);
        if (h5ckpt_manager_save(manager, state->graph, step, NULL, NULL) ||
            h5ckpt_manager_wait(manager, NULL) || write(pipe_fd, &step, sizeof step) != sizeof step)
            _exit(EXIT_FAILURE);
    }
}

/* Returns the last step that the child knew to be saved. It begins by replacing `step`. */
static int64_t kill_a_writer(int64_t step, uint64_t *seed)
{
    int ends[2];
    ck_assert_int_eq(pipe(ends), 0);
    uint64_t choices = random_next(seed);
    pid_t child = fork();
    ck_assert_int_ge(child, 0);
    if (child == 0)
        save_until_killed(step, choices, ends[1]);
    close(ends[1]);
    /* Half of the kills wait for a first save, so that the steps advance on a slow machine too. */
    if (choices & 4)
        ck_assert(read(ends[0], &step, sizeof step) == sizeof step);
    nanosleep(&(struct timespec){.tv_nsec = (long)random_below(seed, 30000000)}, NULL);
    kill(child, SIGKILL);
    ck_assert(was_killed(child));
    while (read(ends[0], &step, sizeof step) > 0)
        continue;
    close(ends[0]);
    return step;
}

/* H5CKPT_TEST_KILLS=1000 asks for more. */
TEST(random_kills_lose_nothing)
{
    const char *asked = getenv("H5CKPT_TEST_KILLS");
    uint64_t seed = 4;
    int64_t step = 0;
    h5ckpt_manager *manager = open_manager(NULL);
    OK(save_step(manager, step, NULL));
    for (long kills = asked ? strtol(asked, NULL, 10) : 100; kills > 0; kills--) {
        int64_t acknowledged = kill_a_writer(step, &seed);
        step = resumed_step(manager);
        ck_assert_msg(step == acknowledged || step == acknowledged + 1,
                      "step %" PRId64 " was saved, but %" PRId64 " is the latest", acknowledged, step);
        ck_assert_ptr_null(h5ckpt_manager_skipped(manager, 0, NULL));
        release_test_resources();
    }
    OK(h5ckpt_manager_close(manager, ERR));
    check_next_save_sweeps(step + 1, 1, 0);
}
END_TEST
