#include "format/hdf5/library.h"

#include "format/hdf5/driver.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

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

void hc_driver_class_init(H5FD_class_t *class, const char *name, int value)
{
    static const H5FD_mem_t raw_data_apart[] = H5FD_FLMAP_DICHOTOMY;
    memset(class, 0, sizeof *class);
#if H5_VERSION_GE(1, 13, 0)
    class->version = H5FD_CLASS_VERSION;
    class->value = value;
#else
    (void)value;
#endif
    class->name = name;
    class->maxaddr = (haddr_t)INT64_MAX;
    class->fc_degree = H5F_CLOSE_WEAK;
    memcpy(class->fl_map, raw_data_apart, sizeof class->fl_map);
}
