#include "jobs.h"

#include "output.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_THREADS = 8 };

struct crew {
    const struct jobs *jobs;
    pthread_mutex_t lock; /* guards what follows */
    size_t started, finished;
    bool is_done[MOST_WAITING_JOBS];
};

static void *take_part(void *context)
{
    struct crew *crew = context;
    const struct jobs *jobs = crew->jobs;
    pthread_mutex_lock(&crew->lock);
    while (crew->started < jobs->count && !ferror(stdout)) {
        size_t own = crew->started++;
        pthread_mutex_unlock(&crew->lock);
        jobs->work(jobs->waiting[own]);
        pthread_mutex_lock(&crew->lock);
        crew->is_done[own] = true;
        while (crew->finished < jobs->count && crew->is_done[crew->finished])
            jobs->finish(jobs->waiting[crew->finished++]);
    }
    pthread_mutex_unlock(&crew->lock);
    return NULL;
}

void jobs_run(struct jobs *jobs)
{
    struct crew crew = {jobs, PTHREAD_MUTEX_INITIALIZER};
    pthread_t helpers[MOST_THREADS - 1];
    long processors = jobs->uses_threads ? sysconf(_SC_NPROCESSORS_ONLN) : 1, count = 0;
    /* A thread that cannot start only makes the work slower. */
    while (count + 1 < processors && count + 1 < MOST_THREADS && count + 1 < (long)jobs->count &&
           pthread_create(&helpers[count], NULL, take_part, &crew) == 0)
        count++;
    take_part(&crew);
    while (count)
        pthread_join(helpers[--count], NULL);
    pthread_mutex_destroy(&crew.lock);
    while (crew.finished < jobs->count)
        jobs->finish(jobs->waiting[crew.finished++]);
    while (jobs->count)
        free(jobs->waiting[--jobs->count]);
}

void jobs_add(struct jobs *jobs, const void *job)
{
    jobs->waiting[jobs->count++] = memcpy(allocate(1, jobs->job_size), job, jobs->job_size);
    if (jobs->count == MOST_WAITING_JOBS)
        jobs_run(jobs);
}
