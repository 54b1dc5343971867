#include "hdf5/thread.h"

#include "base/memory.h"
#include "base/system.h"
#include "hdf5/library.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

enum { PATIENCE_NANOSECONDS = 100 * 1000 * 1000, SECOND = 1000 * 1000 * 1000 };

enum state { WAITING, RUNNING, DECLINED, ABANDONED };

struct hc_hdf5_thread {
    hc_hdf5_work work;
    void *context;
    pthread_mutex_t lock; /* guards `state` */
    pthread_cond_t changed;
    enum state state;
    pthread_t id;
    h5ckpt_status status;
    h5ckpt_error *error;
};

/* Counts the threads that were given up, and still wait for libhdf5's lock. A new thread would wait too. */
static atomic_int n_abandoned;

/* Sets the state unless the other thread has set it first. Returns the state. */
static enum state decide(struct hc_hdf5_thread *thread, enum state state)
{
    pthread_mutex_lock(&thread->lock);
    state = thread->state = thread->state == WAITING ? state : thread->state;
    pthread_cond_signal(&thread->changed);
    pthread_mutex_unlock(&thread->lock);
    return state;
}

static void free_thread(struct hc_hdf5_thread *thread)
{
    pthread_cond_destroy(&thread->changed);
    pthread_mutex_destroy(&thread->lock);
    free(thread);
}

static h5ckpt_status run_unless_abandoned(void *context, h5ckpt_error **err)
{
    (void)err;
    struct hc_hdf5_thread *thread = context;
    if (decide(thread, RUNNING) == RUNNING)
        thread->status = thread->work(thread->context, &thread->error);
    return H5CKPT_OK;
}

static void *run(void *context)
{
    struct hc_hdf5_thread *thread = context;
    (void)hc_hdf5_last_call(run_unless_abandoned, thread, NULL);
    if (decide(thread, DECLINED) == ABANDONED) {
        free_thread(thread);
        n_abandoned--;
    }
    return NULL;
}

static enum state await_decision(struct hc_hdf5_thread *thread)
{
    struct timespec deadline = {0};
    int failure = clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += (deadline.tv_nsec + PATIENCE_NANOSECONDS) / SECOND;
    deadline.tv_nsec = (deadline.tv_nsec + PATIENCE_NANOSECONDS) % SECOND;
    pthread_mutex_lock(&thread->lock);
    while (thread->state == WAITING && !failure)
        failure = pthread_cond_timedwait(&thread->changed, &thread->lock, &deadline);
    pthread_mutex_unlock(&thread->lock);
    return decide(thread, ABANDONED);
}

/* This also starts the library on the program's thread, so that its exit handler is in place in good time. */
static h5ckpt_status ask_thread_safety(void *answer, h5ckpt_error **err)
{
    (void)err;
    hbool_t is_safe = false;
    *(bool *)answer = H5open() >= 0 && H5is_library_threadsafe(&is_safe) >= 0 && is_safe;
    return H5CKPT_OK;
}

bool hc_hdf5_threads_are_possible(void)
{
    bool is_thread_safe = false;
    return !n_abandoned && !hc_hdf5_call(ask_thread_safety, &is_thread_safe, NULL) && is_thread_safe;
}

struct hc_hdf5_thread *hc_hdf5_thread_start(hc_hdf5_work work, void *context)
{
    struct hc_hdf5_thread *thread = n_abandoned > 0 ? NULL : hc_array(1, sizeof *thread);
    if (!thread)
        return NULL;
    *thread = (struct hc_hdf5_thread){work, context, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
    pthread_t id;
    if (hc_thread_start(&id, run, thread) != 0) {
        free_thread(thread);
        return NULL;
    }
    enum state state = await_decision(thread);
    if (state == ABANDONED) {
        n_abandoned++;
        pthread_detach(id);
        return NULL;
    }
    thread->id = id;
    if (state == DECLINED)
        hc_hdf5_thread_finish(thread, NULL);
    return state == RUNNING ? thread : NULL;
}

h5ckpt_status hc_hdf5_thread_finish(struct hc_hdf5_thread *thread, h5ckpt_error **err)
{
    if (!thread)
        return H5CKPT_OK;
    pthread_join(thread->id, NULL);
    h5ckpt_status status = thread->status;
    hc_error_move(err, thread->error);
    free_thread(thread);
    return status;
}
