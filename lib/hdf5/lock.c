#include "hdf5/lock.h"

#include "base/error.h"

#include <hdf5.h>
#include <pthread.h>
#include <time.h>

struct call {
    hc_hdf5_work work;
    void *context;
    h5ckpt_error **err;
    bool has_run;
    h5ckpt_status status;
};

/* The mutex is never held during a call to libhdf5. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; /* guards what follows */
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static unsigned n_callers; /* threads that are in libhdf5 for us, or wait to be */
static bool is_turn_taken;

static _Thread_local bool has_turn;
static bool fork_guard_failed;

/* A child that is forked while another thread has libhdf5's lock would hang, so a fork waits until we have no
 * caller. But the forking thread may have that lock itself, in a storage's callback or in one of libhdf5's,
 * and then our callers wait for the forking thread. libhdf5 does not tell who has its lock, so the second
 * case shows only in that no caller gets its turn for a while. */
static void before_fork(void)
{
    enum { PATIENCE_SECONDS = 1 };
    pthread_mutex_lock(&mutex);
    for (int failure = 0; !has_turn && n_callers && (is_turn_taken || !failure);) {
        struct timespec deadline = {0};
        failure = clock_gettime(CLOCK_REALTIME, &deadline);
        deadline.tv_sec += PATIENCE_SECONDS;
        failure |= pthread_cond_timedwait(&changed, &mutex, &deadline);
    }
}

static void after_fork_in_parent(void)
{
    pthread_mutex_unlock(&mutex);
}

static void after_fork_in_child(void)
{
    n_callers = has_turn;
    changed = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    pthread_mutex_unlock(&mutex);
}

static void guard_fork(void)
{
    fork_guard_failed = pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child) != 0;
}

static void count_callers(int change)
{
    pthread_mutex_lock(&mutex);
    n_callers += change;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&mutex);
}

static void take_turn(void)
{
    pthread_mutex_lock(&mutex);
    while (is_turn_taken)
        pthread_cond_wait(&changed, &mutex);
    has_turn = is_turn_taken = true;
    pthread_mutex_unlock(&mutex);
}

static void end_turn(void)
{
    pthread_mutex_lock(&mutex);
    has_turn = is_turn_taken = false;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&mutex);
}

static int run_in_turn(hid_t list, const char *property, void *context)
{
    (void)list, (void)property;
    struct call *call = context;
    take_turn();
    H5E_BEGIN_TRY
    {
        call->status = call->work(call->context, call->err);
    }
    H5E_END_TRY
    call->has_run = true;
    end_turn();
    return 1;
}

/* libhdf5 has no call to take its lock, but holds it while a callback runs. */
static void run_under_lock(struct call *call)
{
    (void)H5Piterate(H5P_GROUP_CREATE, NULL, run_in_turn, call);
}

static void run_on_any_thread(struct call *call)
{
    /* This call touches no state of libhdf5's, so it needs no turn. */
    hbool_t is_thread_safe = false;
    if (H5is_library_threadsafe(&is_thread_safe) < 0 || !is_thread_safe) {
        run_in_turn(H5I_INVALID_HID, NULL, call);
        return;
    }
    H5E_BEGIN_TRY
    {
        run_under_lock(call);
    }
    H5E_END_TRY
}

static void run_on_own_thread(struct call *call)
{
    if (H5Eset_auto2(H5E_DEFAULT, NULL, NULL) >= 0)
        run_under_lock(call);
}

static h5ckpt_status enter(void (*run)(struct call *call), struct call call)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (pthread_once(&once, guard_fork) != 0 || fork_guard_failed)
        return hc_nomem(call.err);
    count_callers(1);
    run(&call);
    count_callers(-1);
    return call.has_run ? call.status
                        : hc_fail(call.err, H5CKPT_ERR_IO, "libhdf5 cannot be started, or is being closed");
}

h5ckpt_status hc_hdf5_call(hc_hdf5_work work, void *context, h5ckpt_error **err)
{
    return has_turn ? work(context, err) : enter(run_on_any_thread, (struct call){work, context, err});
}

h5ckpt_status hc_hdf5_last_call(hc_hdf5_work work, void *context, h5ckpt_error **err)
{
    return enter(run_on_own_thread, (struct call){work, context, err});
}
