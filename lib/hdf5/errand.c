#include "hdf5/errand.h"

#include "base/memory.h"
#include "base/system.h"
#include "hdf5/library.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

enum { PATIENCE_NANOSECONDS = 100 * 1000 * 1000, SECOND = 1000 * 1000 * 1000 };

enum state { WAITING, RUNNING, DECLINED, ABANDONED };

struct hc_errand {
    hc_hdf5_work work;
    void *context;
    pthread_mutex_t lock; /* guards `state` */
    pthread_cond_t changed;
    enum state state;
    pthread_t thread;
    h5ckpt_status status;
    h5ckpt_error *error;
};

/* Threads that were given up, and still wait for libhdf5's lock. Another would fare no better. */
static atomic_int n_abandoned;

/* The first to decide wins. Returns the decision. */
static enum state decide(struct hc_errand *errand, enum state state)
{
    pthread_mutex_lock(&errand->lock);
    state = errand->state = errand->state == WAITING ? state : errand->state;
    pthread_cond_signal(&errand->changed);
    pthread_mutex_unlock(&errand->lock);
    return state;
}

static void free_errand(struct hc_errand *errand)
{
    pthread_cond_destroy(&errand->changed);
    pthread_mutex_destroy(&errand->lock);
    free(errand);
}

static h5ckpt_status run_unless_abandoned(void *context, h5ckpt_error **err)
{
    (void)err;
    struct hc_errand *errand = context;
    if (decide(errand, RUNNING) == RUNNING)
        errand->status = errand->work(errand->context, &errand->error);
    return H5CKPT_OK;
}

static void *run(void *context)
{
    struct hc_errand *errand = context;
    (void)hc_hdf5_last_call(run_unless_abandoned, errand, NULL);
    if (decide(errand, DECLINED) == ABANDONED) {
        free_errand(errand);
        n_abandoned--;
    }
    return NULL;
}

static enum state await_decision(struct hc_errand *errand)
{
    struct timespec deadline = {0};
    int failure = clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += (deadline.tv_nsec + PATIENCE_NANOSECONDS) / SECOND;
    deadline.tv_nsec = (deadline.tv_nsec + PATIENCE_NANOSECONDS) % SECOND;
    pthread_mutex_lock(&errand->lock);
    while (errand->state == WAITING && !failure)
        failure = pthread_cond_timedwait(&errand->changed, &errand->lock, &deadline);
    pthread_mutex_unlock(&errand->lock);
    return decide(errand, ABANDONED);
}

/* This also starts the library on the program's thread, so that its exit handler is in place in good time. */
static h5ckpt_status ask_thread_safety(void *answer, h5ckpt_error **err)
{
    (void)err;
    hbool_t is_safe = false;
    *(bool *)answer = H5open() >= 0 && H5is_library_threadsafe(&is_safe) >= 0 && is_safe;
    return H5CKPT_OK;
}

bool hc_errands_are_possible(void)
{
    bool is_thread_safe = false;
    return !n_abandoned && !hc_hdf5_call(ask_thread_safety, &is_thread_safe, NULL) && is_thread_safe;
}

struct hc_errand *hc_errand_start(hc_hdf5_work work, void *context)
{
    struct hc_errand *errand = n_abandoned > 0 ? NULL : hc_array(1, sizeof *errand);
    if (!errand)
        return NULL;
    *errand = (struct hc_errand){work, context, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
    pthread_t thread;
    if (hc_thread_start(&thread, run, errand) != 0) {
        free_errand(errand);
        return NULL;
    }
    enum state state = await_decision(errand);
    if (state == ABANDONED) {
        n_abandoned++;
        pthread_detach(thread);
        return NULL;
    }
    errand->thread = thread;
    if (state == DECLINED)
        hc_errand_finish(errand, NULL);
    return state == RUNNING ? errand : NULL;
}

h5ckpt_status hc_errand_finish(struct hc_errand *errand, h5ckpt_error **err)
{
    if (!errand)
        return H5CKPT_OK;
    pthread_join(errand->thread, NULL);
    h5ckpt_status status = errand->status;
    hc_error_move(err, errand->error);
    free_errand(errand);
    return status;
}
