/* Running numbered tasks on a few threads, the caller's among them. */
#ifndef HC_TRANSFER_PARALLEL_H
#define HC_TRANSFER_PARALLEL_H

#include "transfer/batch.h"

/* One call's progress, which may span several transfers, and the threads that the call may use. */
struct hc_progress {
    uint64_t threads; /* 0: chosen for the machine */
    h5ckpt_progress callback;
    void *user;
    uint64_t done, total; /* bytes */
    uint64_t ahead;       /* of `done`: found unchanged by an incremental save, but to be written after all */
};

static inline struct hc_progress hc_progress_of_save(const h5ckpt_save_options *options)
{
    return (struct hc_progress){
        .threads = options->threads, .callback = options->progress, .user = options->user};
}

static inline struct hc_progress hc_progress_of_restore(const h5ckpt_restore_options *options)
{
    return (struct hc_progress){
        .threads = options->threads, .callback = options->progress, .user = options->user};
}

/* Counts `bytes` as done and tells the progress callback, which may cancel. Only on the calling thread. */
h5ckpt_status hc_progress_advance(struct hc_progress *progress, uint64_t bytes, h5ckpt_error **err);

struct hc_task {
    void *context; /* of the work */
    size_t number;
    char *scratch;                /* its own through all its stages */
    const struct hc_batch *batch; /* this and its spans are set by hc_run_batches */
    const struct hc_span *spans;
    uint64_t bytes; /* a stage adds its progress */
};

typedef h5ckpt_status (*hc_stage)(struct hc_task *task, h5ckpt_error **err);

struct hc_work {
    size_t n_tasks;
    hc_stage stages[5]; /* that each task goes through, up to a NULL */
    /* Optional. Bit n is set if stage n of the task runs a callback or libhdf5, or must run in turn, and so
     * belongs to the calling thread. Other threads do its other stages meanwhile. */
    unsigned (*pinned_stages)(const struct hc_work *work, size_t task);
    void *context;
    size_t scratch_bytes;
    bool single_thread;
    bool is_heavy; /* the processor sets its pace, so more scratch memory for more threads is worth having */
    struct hc_pace pace; /* of the storage that its tasks wait for */
    char *lent_scratch;  /* optional: `scratch_bytes` of the caller's, for work on a single thread */
    /* Optional. Its tasks also wait for this device, whose staging memory is then their scratch memory. */
    h5ckpt_device *device;
    const struct hc_batches *plan; /* see hc_run_batches */
};

/* Tasks start in order, and so does each pinned stage; none starts after a failure. The lowest task's failure
 * is returned, so that the result does not depend on timing. */
h5ckpt_status hc_run_parallel(const struct hc_work *work, struct hc_progress *progress, h5ckpt_error **err);
/* The same with a task for each batch. The plan also gives the pinned stages, the pace and the device. */
h5ckpt_status hc_run_batches(const struct hc_batches *plan, struct hc_work work, struct hc_progress *progress,
                             h5ckpt_error **err);

#endif
