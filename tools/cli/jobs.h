/* Work on several threads, with output in the order in which the work was added. Each job stays on one
 * thread, so no result depends on their number. */
#ifndef CLI_JOBS_H
#define CLI_JOBS_H

#include <stdbool.h>
#include <stddef.h>

enum { MOST_WAITING_JOBS = 4096 };

struct jobs {
    void (*work)(void *job);   /* prints nothing; left out once stdout has failed */
    void (*finish)(void *job); /* for one job at a time, in order */
    size_t job_size;
    bool uses_threads;
    void *waiting[MOST_WAITING_JOBS];
    size_t count;
};

/* Copies the job, and may run all that wait. */
void jobs_add(struct jobs *jobs, const void *job);
void jobs_run(struct jobs *jobs);

#endif
