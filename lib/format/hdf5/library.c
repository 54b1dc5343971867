#include "format/hdf5/library.h"

#include <pthread.h>
#include <stdio.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_once_t fork_guard_once = PTHREAD_ONCE_INIT;
static int fork_guard_failure;

static _Thread_local bool holds_mutex;

/* A child forked while one of our calls is inside libhdf5 would inherit its locks held, and hang. A storage's
 * callback may fork from within such a call, to run another program. */
static void before_fork(void)
{
    if (!holds_mutex)
        pthread_mutex_lock(&mutex);
}

static void after_fork(void)
{
    if (!holds_mutex)
        pthread_mutex_unlock(&mutex);
}

static void guard_fork(void)
{
    fork_guard_failure = pthread_atfork(before_fork, after_fork, after_fork);
}

static bool enter(int (*lock)(pthread_mutex_t *mutex))
{
    holds_mutex = pthread_once(&fork_guard_once, guard_fork) == 0 && !fork_guard_failure && lock(&mutex) == 0;
    return holds_mutex;
}

bool hc_hdf5_try_to_enter(void)
{
    return enter(pthread_mutex_trylock);
}

void hc_hdf5_leave(void)
{
    holds_mutex = false;
    pthread_mutex_unlock(&mutex);
}

h5ckpt_status hc_hdf5_call(hc_hdf5_work work, void *context, h5ckpt_error **err)
{
    bool is_nested = holds_mutex;
    if (!is_nested && !enter(pthread_mutex_lock))
        return hc_nomem(err);
    h5ckpt_status status;
    H5E_BEGIN_TRY
    {
        status = work(context, err);
    }
    H5E_END_TRY
    if (!is_nested)
        hc_hdf5_leave();
    return status;
}

static herr_t note_innermost(unsigned depth, const H5E_error2_t *error, void *label)
{
    struct hc_label *cause = label;
    if (depth == 0 && error->desc)
        snprintf(cause->text, sizeof cause->text, "%s", error->desc);
    return 0;
}

struct hc_label hc_hdf5_cause(void)
{
    struct hc_label cause = {"libhdf5 gave no reason"};
    (void)H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, note_innermost, &cause);
    return cause;
}

bool hc_hdf5_release(hid_t id)
{
    return id < 0 || H5Idec_ref(id) >= 0;
}
