#include "format/hdf5/library.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_once_t fork_guard_once = PTHREAD_ONCE_INIT;
static int fork_guard_failure;

static void lock(void)
{
    pthread_mutex_lock(&mutex);
}

static void unlock(void)
{
    pthread_mutex_unlock(&mutex);
}

/* A child forked while one of our calls is inside libhdf5 would inherit its locks held, and hang. */
static void guard_fork(void)
{
    fork_guard_failure = pthread_atfork(lock, unlock, unlock);
}

h5ckpt_status hc_hdf5_call(h5ckpt_status (*work)(void *context, h5ckpt_error **err), void *context,
                           h5ckpt_error **err)
{
    if (pthread_once(&fork_guard_once, guard_fork) != 0 || fork_guard_failure)
        return hc_nomem(err);
    h5ckpt_status status;
    lock();
    H5E_BEGIN_TRY
    {
        status = work(context, err);
    }
    H5E_END_TRY
    unlock();
    return status;
}

struct nested_call {
    h5ckpt_status (*work)(void *context, h5ckpt_error **err);
    void *context;
    h5ckpt_error **err;
    h5ckpt_status status;
    bool has_run;
};

static int run_nested(hid_t list, const char *property, void *context)
{
    (void)list, (void)property;
    struct nested_call *call = context;
    call->status = call->work(call->context, call->err);
    call->has_run = true;
    return 1;
}

/* A thread-safe libhdf5 has no call to take its lock, but holds it while a callback runs. An H5close() just
 * before makes the id of the class stale, and the next attempt starts the library again. */
static h5ckpt_status run_under_librarys_lock(void *context, h5ckpt_error **err)
{
    enum { ATTEMPTS = 16 };
    struct nested_call *call = context;
    for (int attempt = 0; !call->has_run && attempt < ATTEMPTS; attempt++)
        (void)H5Piterate(H5P_GROUP_CREATE, NULL, run_nested, call);
    return call->has_run ? call->status
                         : hc_fail(err, H5CKPT_ERR_IO, "libhdf5 failed: %s", hc_hdf5_cause().text);
}

h5ckpt_status hc_hdf5_call_undisturbed(h5ckpt_status (*work)(void *context, h5ckpt_error **err),
                                       void *context, h5ckpt_error **err)
{
    return hc_hdf5_call(run_under_librarys_lock, &(struct nested_call){work, context, err}, err);
}

/* This also starts the library on the program's thread, so that its exit handler is in place in good time. */
static h5ckpt_status ask_thread_safety(void *answer, h5ckpt_error **err)
{
    (void)err;
    hbool_t is_safe = false;
    *(atomic_int *)answer = H5open() >= 0 && H5is_library_threadsafe(&is_safe) >= 0 && is_safe;
    return H5CKPT_OK;
}

h5ckpt_status hc_hdf5_is_thread_safe(bool *is_safe, h5ckpt_error **err)
{
    /* Asked once, since another save's thread may hold the mutex for long. */
    static atomic_int answer = -1;
    h5ckpt_status status = answer < 0 ? hc_hdf5_call(ask_thread_safety, &answer, err) : H5CKPT_OK;
    *is_safe = answer > 0;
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
