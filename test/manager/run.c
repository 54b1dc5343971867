#include "state.h"

#include <math.h>
#include <signal.h>

struct job {
    struct state *state;
    int64_t signal_at, fail_at, diverge_at;
    int steps_done, saves;
};

static volatile sig_atomic_t handler_calls;

static void count_call(int signal)
{
    (void)signal;
    handler_calls++;
}

static h5ckpt_status count_save(void *user, h5ckpt_node *node)
{
    (void)node;
    ((struct job *)user)->saves++;
    return H5CKPT_OK;
}

/* Even steps have a metric. */
static h5ckpt_status do_step(void *user, int64_t step, double *metric)
{
    struct job *job = user;
    ck_assert_int_eq(job->state->version, step == 1 ? -1 : step - 1);
    if (step == job->signal_at)
        raise(SIGTERM);
    state_set(job->state, step);
    if (step == job->diverge_at)
        job->state->weight[0] = NAN;
    if (step % 2 == 0)
        *metric = step == 4 ? NAN : (double)step;
    job->steps_done++;
    return step == job->fail_at ? H5CKPT_ERR_RANGE : H5CKPT_OK;
}

/* As a new process would: with a new state and a new manager. Variant 1 is asynchronous. */
static h5ckpt_status run_job(struct job *job, int variant, h5ckpt_run_options *options, int64_t wanted_step)
{
    job->state = new_state();
    h5ckpt_hooks hooks = {.struct_size = sizeof hooks, .before_save = count_save, .user = job};
    OK(h5ckpt_node_set_hooks(h5ckpt_root(job->state->graph), &hooks));
    h5ckpt_manager *manager =
        open_manager(MANAGER_OPTIONS(.flags = variant ? H5CKPT_MANAGER_ASYNC : 0,
                                     .save = SAVE_OPTIONS(.flags = H5CKPT_SAVE_REQUIRE_FINITE)));
    options->step = do_step;
    options->user = job;
    int64_t step;
    h5ckpt_status status = h5ckpt_manager_run(manager, job->state->graph, options, &step, ERR);
    ck_assert_int_eq(step, wanted_step);
    ck_assert_int_eq(h5ckpt_manager_close(manager, NULL), H5CKPT_OK);
    return status;
}

TEST_EACH(a_run_saves_as_asked_and_at_the_end_but_never_twice, 2)
{
    struct job job = {0};
    OK(run_job(&job, _i, RUN_OPTIONS(.last_step = 4, .every_steps = 2), 4));
    ck_assert(job.steps_done == 4 && job.saves == 2);
    OK(run_job(&job, _i, RUN_OPTIONS(.last_step = 4, .every_steps = 2), 4));
    OK(run_job(&job, _i, RUN_OPTIONS(.last_step = 3), 4));
    ck_assert(job.steps_done == 4 && job.saves == 2);
    OK(run_job(&job, _i, RUN_OPTIONS(.last_step = 7), 7));
    FOLDER_IS("ckpt-2.h5 ckpt-4.h5 ckpt-7.h5 ");
    ck_assert_int_eq(saved_version(step_path(7)), 7);

    double metric;
    ck_assert(h5ckpt_file_metric(open_file(step_path(2)), &metric) && metric == 2);
    ck_assert(h5ckpt_file_metric(open_file(step_path(4)), &metric) && isnan(metric));
    ck_assert(!h5ckpt_file_metric(open_file(step_path(7)), &metric));
}
END_TEST

TEST(a_run_saves_by_the_clock)
{
    struct job job = {0};
    OK(run_job(&job, 0, RUN_OPTIONS(.last_step = 3, .every_seconds = 3600), 3));
    OK(run_job(&job, 0, RUN_OPTIONS(.last_step = 6, .every_seconds = 1e-9), 6));
    FOLDER_IS("ckpt-3.h5 ckpt-4.h5 ckpt-5.h5 ckpt-6.h5 ");
}
END_TEST

TEST_EACH(a_signal_lets_the_step_end_and_saves_it, 2)
{
    sigaction(SIGTERM, &(struct sigaction){.sa_handler = count_call}, NULL);
    struct job unwatched = {.signal_at = 1}, job = {.signal_at = 5};
    OK(run_job(&unwatched, _i, RUN_OPTIONS(.last_step = 2), 2));
    OK(h5ckpt_signals_watch(NULL, 0, ERR));
    FAILS(H5CKPT_ERR_CANCELLED, run_job(&job, _i, RUN_OPTIONS(.last_step = 9), 5), "signal 15", "step 5");
    ck_assert(handler_calls == 2 && job.saves == 1);
    ck_assert_int_eq(saved_version(step_path(5)), 5);
    OK(run_job(&job, _i, RUN_OPTIONS(.last_step = 9), 9));
    FOLDER_IS("ckpt-2.h5 ckpt-5.h5 ckpt-9.h5 ");
    h5ckpt_signals_unwatch();
}
END_TEST

TEST_EACH(a_failed_step_is_kept_apart_even_with_a_nan, 2)
{
    struct job job = {.fail_at = 3, .diverge_at = 3};
    FAILS(H5CKPT_ERR_RANGE, run_job(&job, _i, RUN_OPTIONS(.last_step = 9, .every_steps = 1), 2),
          "step 3 failed with H5CKPT_ERR_RANGE", "run/failed-3.h5");
    OK(state_restore(job.state = new_state(), "run/failed-3.h5", ERR));
    ck_assert(job.state->version == 3 && isnan(job.state->weight[0]));

    job = (struct job){0};
    OK(run_job(&job, _i, RUN_OPTIONS(.last_step = 4), 4));
    ck_assert_int_eq(job.steps_done, 2);
    FOLDER_IS("ckpt-1.h5 ckpt-2.h5 ckpt-4.h5 failed-3.h5 ");
}
END_TEST

static h5ckpt_status lose_the_folder(void *user, int64_t step, double *metric)
{
    (void)user, (void)step;
    *metric = 0;
    run("rm -r run && ln -s nowhere run", NULL);
    return H5CKPT_ERR_RANGE;
}

TEST(a_failure_is_returned_even_if_its_state_cannot_be_saved)
{
    struct job job = {.fail_at = 1};
    FAILS(H5CKPT_ERR_RANGE, run_job(&job, 0, RUN_OPTIONS(.last_step = 9), 0), "its state is in");
    h5ckpt_manager *manager = open_manager(NULL);
    FAILS(H5CKPT_ERR_RANGE,
          h5ckpt_manager_run(manager, new_state()->graph,
                             RUN_OPTIONS(.step = lose_the_folder, .last_step = 9), NULL, ERR),
          "step 1 failed", "could not be saved");
    OK(h5ckpt_manager_close(manager, ERR));
}
END_TEST

TEST_EACH(the_last_save_s_failure_is_the_run_s, 2)
{
    struct job job = {.diverge_at = 3};
    FAILS(H5CKPT_ERR_NOT_FINITE, run_job(&job, _i, RUN_OPTIONS(.last_step = 3, .every_steps = 2), 3),
          "weight");
    FOLDER_IS("ckpt-2.h5 ");
}
END_TEST

TEST(a_run_does_not_start_afresh_over_damaged_checkpoints)
{
    struct job job = {0};
    OK(run_job(&job, 0, RUN_OPTIONS(.last_step = 2), 2));
    damage_data(2);
    FAILS(H5CKPT_ERR_CHECKSUM, run_job(&job, 0, RUN_OPTIONS(.last_step = 9), 0), "ckpt-2.h5");
    ck_assert_int_eq(job.steps_done, 2);
}
END_TEST

TEST(bad_run_options_are_refused)
{
    struct job job = {0};
    FAILS(H5CKPT_ERR_INVALID, run_job(&job, 0, RUN_OPTIONS(.last_step = -1), 0), "last_step");
    FAILS(H5CKPT_ERR_INVALID, run_job(&job, 0, RUN_OPTIONS(.last_step = 1, .every_seconds = NAN), 0),
          "every_seconds");
    FAILS(
        H5CKPT_ERR_INVALID,
        run_job(&job, 0, RUN_OPTIONS(.last_step = 1, .restore = RESTORE_OPTIONS(.flags = H5CKPT_DRY_RUN)), 0),
        "DRY_RUN");
    h5ckpt_manager *manager = open_manager(NULL);
    FAILS(H5CKPT_ERR_INVALID, h5ckpt_manager_run(manager, job.state->graph, NULL, NULL, ERR), "callback");
    FAILS(H5CKPT_ERR_INVALID, h5ckpt_manager_run(NULL, job.state->graph, NULL, NULL, ERR), "manager");
    OK(h5ckpt_manager_close(manager, ERR));
    ck_assert_str_eq(list_folder("."), "");
}
END_TEST

struct walk {
    uint64_t seed;
    double position;
};

static h5ckpt_status wander(void *user, int64_t step, double *metric)
{
    struct walk *walk = user;
    *metric = walk->position += (double)random_next(&walk->seed) / (double)step;
    return H5CKPT_OK;
}

static struct walk walk_to(const char *dir, uint64_t seed, int64_t last_step)
{
    struct walk walk = {seed, 0};
    h5ckpt_graph *graph = new_graph();
    H5CKPT_BIND_SCALAR(h5ckpt_root(graph), "seed", &walk.seed);
    H5CKPT_BIND_SCALAR(h5ckpt_root(graph), "position", &walk.position);
    h5ckpt_manager *manager;
    OK(h5ckpt_manager_open(dir, NULL, &manager, ERR));
    if (!last_step)
        OK(h5ckpt_manager_save(manager, graph, 0, NULL, ERR));
    OK(h5ckpt_manager_run(manager, graph, RUN_OPTIONS(.step = wander, .user = &walk, .last_step = last_step),
                          NULL, ERR));
    OK(h5ckpt_manager_close(manager, ERR));
    return walk;
}

TEST(four_steps_equal_two_and_two_bit_for_bit)
{
    const uint64_t seed = (UINT64_C(1) << 63) + 1;
    struct walk straight = walk_to("straight", seed, 4);
    ck_assert_uint_eq(walk_to("broken", seed, 0).seed, seed);
    walk_to("broken", 0, 2);
    struct walk resumed = walk_to("broken", 0, 4);
    ck_assert_mem_eq(&resumed, &straight, sizeof straight);
}
END_TEST
