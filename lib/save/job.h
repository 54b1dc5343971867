/* Background saves whose result the program has not yet been given. The process finishes them when it exits,
 * and then reports on stderr each failure that no call has returned. That is the library's only print. */
#ifndef HC_SAVE_JOB_H
#define HC_SAVE_JOB_H

#include "base/mailbox.h"
#include "h5ckpt_team.h"

/* The status and the error are the thread's until the mailbox has ended. While a job is listed, an exit on
 * any thread may use it, so its owner may only serve the mailbox. */
struct hc_job {
    struct hc_job *next;
    char *path;
    struct hc_mailbox mailbox;
    pthread_t thread;
    bool has_thread;         /* that is yet to be joined */
    const h5ckpt_team *team; /* NULL once the save is over; it may have one rank */
    bool awaits_commit;      /* by all ranks together, on the program's threads */
    uint64_t token;          /* the same on all ranks */
    h5ckpt_status status;
    h5ckpt_error *error;
    bool is_printed;
};

/* Whether an exit would wait for a job that starts now. If not, it must run on the calling thread. libhdf5
 * must have been started, so that its exit handler comes after ours. */
bool hc_jobs_are_awaited(void);
void hc_job_list(struct hc_job *job);
/* Accepts a job that is not listed. */
void hc_job_unlist(struct hc_job *job);
/* These two are for a job that has ended, and is not listed. The second prints a failure, once. */
void hc_job_join(struct hc_job *job);
void hc_job_print(struct hc_job *job);
/* Of the listed jobs whose teams use `transport`, the one with the least token, or NULL. */
struct hc_job *hc_job_first_over(const h5ckpt_team *transport);

#endif
