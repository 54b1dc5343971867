#include "save/job.h"

#include "base/error.h"
#include "hdf5/lock.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; /* guards the next two */
static struct hc_job *listed;
static bool is_past_last_report;

static atomic_bool is_exit_watched;

void hc_job_join(struct hc_job *job)
{
    if (job->has_thread)
        pthread_join(job->thread, NULL);
    job->has_thread = false;
}

/* Not through the stream, which the program may have closed by now. */
void hc_job_print(struct hc_job *job)
{
    if (job->is_printed || (!job->status && !job->awaits_commit))
        return;
    job->is_printed = true;
    h5ckpt_error *loss = NULL;
    if (!job->status)
        hc_error_set(&loss, 0, "%s is lost: this rank exited before the ranks had committed it", job->path);
    (void)dprintf(STDERR_FILENO, "h5ckpt: error in a background save: %s\n",
                  h5ckpt_error_message(loss ? loss : job->error));
    h5ckpt_error_free(loss);
}

/* An exit may come from a signal handler that has interrupted a wait on the same mailbox, so it polls. */
static h5ckpt_status serve_jobs(void *is_busy, h5ckpt_error **err)
{
    (void)err;
    *(bool *)is_busy = false;
    pthread_mutex_lock(&mutex);
    for (struct hc_job *job = listed; job; job = job->next) {
        if (hc_mailbox_serve(&job->mailbox, false))
            hc_job_join(job);
        else
            *(bool *)is_busy = true;
    }
    pthread_mutex_unlock(&mutex);
    return H5CKPT_OK;
}

static bool any_has_thread(void)
{
    pthread_mutex_lock(&mutex);
    struct hc_job *job = listed;
    while (job && !job->has_thread)
        job = job->next;
    pthread_mutex_unlock(&mutex);
    return job != NULL;
}

/* The work that a job asks for needs libhdf5's lock, which must be taken before the mutex. */
static void finish_jobs(void)
{
    is_exit_watched = false;
    bool is_busy = any_has_thread();
    while (is_busy && !hc_hdf5_call(serve_jobs, &is_busy, NULL) && is_busy)
        nanosleep(&(struct timespec){.tv_nsec = 1000 * 1000}, NULL);
}

/* A destructor runs after the program's exit handlers, which may still wait for a save or finalize MPI. At a
 * dlclose() it runs before the library's own exit handler. */
__attribute__((destructor)) static void report_jobs(void)
{
    finish_jobs();
    pthread_mutex_lock(&mutex);
    is_past_last_report = true;
    for (struct hc_job *job = listed; job; job = job->next) {
        if (!job->has_thread)
            hc_job_print(job);
    }
    pthread_mutex_unlock(&mutex);
}

/* The jobs are the parent's, and another thread may have held the mutex at the fork. */
static void forget_jobs(void)
{
    mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    listed = NULL;
}

static bool is_fork_watched;

static void watch_process(void)
{
    is_fork_watched = pthread_atfork(NULL, NULL, forget_jobs) == 0;
    pthread_mutex_lock(&mutex);
    is_exit_watched = is_fork_watched && !is_past_last_report && atexit(finish_jobs) == 0;
    pthread_mutex_unlock(&mutex);
}

bool hc_jobs_are_awaited(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    return pthread_once(&once, watch_process) == 0 && is_exit_watched;
}

void hc_job_list(struct hc_job *job)
{
    pthread_mutex_lock(&mutex);
    job->next = listed;
    listed = job;
    if (is_past_last_report && !job->has_thread && job->status)
        hc_job_print(job);
    pthread_mutex_unlock(&mutex);
}

void hc_job_unlist(struct hc_job *job)
{
    pthread_mutex_lock(&mutex);
    struct hc_job **link = &listed;
    while (*link && *link != job)
        link = &(*link)->next;
    if (*link)
        *link = job->next;
    pthread_mutex_unlock(&mutex);
}

struct hc_job *hc_job_first_over(const h5ckpt_team *transport)
{
    struct hc_job *first = NULL;
    pthread_mutex_lock(&mutex);
    for (struct hc_job *job = listed; job; job = job->next) {
        if (job->team && job->team->maximum == transport->maximum && (!first || job->token < first->token))
            first = job;
    }
    pthread_mutex_unlock(&mutex);
    return first;
}
