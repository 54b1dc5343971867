#include "transfer/parallel.h"
#include "base/error.h"
#include "support.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

enum { TASKS = 200, STAGES = 3 };

struct run {
    pthread_t caller;
    unsigned pinned[TASKS];
    atomic_uint stages_done[TASKS];
    size_t last_pinned[STAGES]; /* 1 + the task */
    size_t first_failure;       /* this task and all later ones fail in their second stage */
    atomic_uint n_wrong;
};

static unsigned pinned_stages(const struct hc_work *work, size_t task)
{
    return ((const struct run *)work->context)->pinned[task];
}

static h5ckpt_status stage(struct hc_task *given, h5ckpt_error **err)
{
    struct run *run = given->context;
    size_t task = given->number, *scratch = (void *)given->scratch;
    unsigned number = run->stages_done[task];
    if (run->pinned[task] >> number & 1) {
        run->n_wrong += !pthread_equal(pthread_self(), run->caller) || run->last_pinned[number] > task;
        run->last_pinned[number] = task + 1;
    }
    run->n_wrong += number && *scratch != task;
    *scratch = task;
    given->bytes += 1;
    run->stages_done[task]++;
    return number == 1 && task >= run->first_failure ? hc_fail(err, H5CKPT_ERR_IO, "task %zu.", task)
                                                     : H5CKPT_OK;
}

static struct hc_work random_work(struct run *run, uint64_t seed)
{
    run->caller = pthread_self();
    for (size_t i = 0; i < TASKS; i++)
        run->pinned[i] = (unsigned)random_below(&seed, 1 << STAGES);
    return (struct hc_work){TASKS, {stage, stage, stage}, pinned_stages, run, sizeof(size_t)};
}

TEST_EACH(pinned_stages_run_in_order_on_the_calling_thread, 8)
{
    struct run run = {.first_failure = TASKS};
    struct hc_work work = random_work(&run, (uint64_t)_i);
    struct hc_progress progress = {.threads = 1 + (uint64_t)_i};
    OK(hc_run_parallel(&work, &progress, ERR));
    ck_assert_uint_eq(run.n_wrong, 0);
    ck_assert_uint_eq(progress.done, TASKS * STAGES);
    for (size_t i = 0; i < TASKS; i++)
        ck_assert_uint_eq(run.stages_done[i], STAGES);
}
END_TEST

TEST_EACH(the_lowest_failure_wins_and_all_tasks_before_it_finish, 8)
{
    struct run run = {.first_failure = 70};
    struct hc_work work = random_work(&run, (uint64_t)_i);
    FAILS(H5CKPT_ERR_IO, hc_run_parallel(&work, &(struct hc_progress){.threads = 1 + (uint64_t)_i}, ERR),
          "task 70.");
    ck_assert_uint_eq(run.n_wrong, 0);
    for (size_t i = 0; i < run.first_failure; i++)
        ck_assert_uint_eq(run.stages_done[i], STAGES);
}
END_TEST

/* With no other thread at work, this would wait for ever. */
static h5ckpt_status wait_for_task_before(struct hc_task *task, h5ckpt_error **err)
{
    const struct run *run = task->context;
    while (task->number && run->stages_done[task->number - 1] < 2)
        sched_yield();
    return stage(task, err);
}

TEST(other_threads_work_while_the_calling_thread_is_in_a_callback)
{
    struct run run = {pthread_self(), {1, 1}, .first_failure = TASKS};
    struct hc_work work = {2, {wait_for_task_before, stage}, pinned_stages, &run, sizeof(size_t)};
    OK(hc_run_parallel(&work, &(struct hc_progress){.threads = 2}, ERR));
    ck_assert(!run.n_wrong && run.stages_done[1] == 2);
}
END_TEST
