/* Saving in the background, from a snapshot. */
#include "base/error.h"
#include "base/options.h"
#include "base/system.h"
#include "save/job.h"
#include "save/save.h"

#include <stdlib.h>
#include <unistd.h>

struct h5ckpt_saver {
    char *buffer;
    uint64_t capacity;
    bool in_flight;
    pid_t owner; /* a forked child has the saver, but not its thread */
    pthread_t thread;
    /* From the start of a save until it is waited for, these are the thread's. */
    struct hc_job job;
    char *path;
    struct hc_follow_up follow_up;
    h5ckpt_status status;
    h5ckpt_error *error;
};

h5ckpt_saver *h5ckpt_saver_new(void)
{
    return hc_array(1, sizeof(h5ckpt_saver));
}

static h5ckpt_status take_snapshot(h5ckpt_saver *saver, h5ckpt_error **err)
{
    struct hc_contents *contents = &saver->job.contents;
    size_t count = contents->layout->placed.count;
    uint64_t needed = contents->total_bytes + count * 64;
    if (!saver->buffer || needed > saver->capacity) {
        /* A state that has grown once tends to go on growing. Pages that are not touched cost nothing. */
        saver->capacity = needed + (saver->buffer ? needed / 8 : 0);
        free(saver->buffer);
        saver->buffer = hc_aligned(saver->capacity);
        if (!saver->buffer)
            return hc_nomem(err);
        hc_prefer_huge_pages(saver->buffer, saver->capacity);
    }
    saver->job.meter.total = contents->total_bytes;
    return hc_transfer_snapshot(contents->writes, count, saver->buffer, &saver->job.meter, err);
}

static void *finish_save(void *argument)
{
    h5ckpt_saver *saver = argument;
    /* Callbacks belong to the calling thread, and the processors to the program. */
    saver->job.meter = (struct hc_meter){.threads = 1};
    saver->status = hc_save_result(saver->path, hc_job_run(&saver->job, &saver->error), &saver->error);
    hc_job_end(&saver->job);
    if (!saver->status && saver->follow_up.run)
        saver->status = saver->follow_up.run(saver->follow_up.context, &saver->error);
    return NULL;
}

static h5ckpt_status launch(h5ckpt_saver *saver, h5ckpt_graph *graph, const h5ckpt_save_options *options,
                            const struct hc_stamp *stamp, h5ckpt_error **err)
{
    h5ckpt_status status = hc_job_begin(&saver->job, saver->path, options, stamp, err);
    if (!status)
        status = hc_job_take_graph(&saver->job, graph, options, err);
    if (!status)
        status = take_snapshot(saver, err);
    if (status) {
        hc_job_end(&saver->job);
        return status;
    }
    saver->owner = getpid();
    saver->in_flight = hc_thread_start(&saver->thread, finish_save, saver) == 0;
    /* Better a pause than no checkpoint. The result is still told by the next wait. */
    if (!saver->in_flight)
        finish_save(saver);
    return H5CKPT_OK;
}

h5ckpt_status hc_saver_start(h5ckpt_saver *saver, h5ckpt_graph *graph, const char *path,
                             const h5ckpt_save_options *options, const struct hc_stamp *stamp,
                             struct hc_follow_up follow_up, h5ckpt_error **err)
{
    h5ckpt_status status = h5ckpt_saver_wait(saver, err);
    if (status)
        return status;
    status = hc_require_own_format(path, options, "a background save", err);
    if (!status) {
        free(saver->path);
        saver->path = hc_format("%s", path);
        saver->follow_up = follow_up;
        status = saver->path ? launch(saver, graph, options, stamp, err) : hc_nomem(err);
    }
    return hc_save_result(path, status, err);
}

h5ckpt_status h5ckpt_saver_save(h5ckpt_saver *saver, h5ckpt_graph *graph, const char *path,
                                const h5ckpt_save_options *options, h5ckpt_error **err)
{
    h5ckpt_save_options checked;
    h5ckpt_status status = hc_save_options_copy(&checked, options, err);
    return status ? status
                  : hc_saver_start(saver, graph, path, &checked, NULL, (struct hc_follow_up){0}, err);
}

h5ckpt_status h5ckpt_saver_wait(h5ckpt_saver *saver, h5ckpt_error **err)
{
    if (!saver)
        return hc_fail(err, H5CKPT_ERR_INVALID,
                       "the saver is NULL, as h5ckpt_saver_new gives when memory runs out");
    if (saver->in_flight && saver->owner == getpid()) {
        pthread_join(saver->thread, NULL);
    } else if (saver->in_flight) {
        /* The save is the parent's, and so is its result. */
        saver->status = H5CKPT_OK;
        saver->error = NULL;
    }
    h5ckpt_status status = saver->status;
    hc_error_move(err, saver->error);
    saver->in_flight = false;
    saver->status = H5CKPT_OK;
    saver->error = NULL;
    return status;
}

h5ckpt_status h5ckpt_saver_close(h5ckpt_saver *saver, h5ckpt_error **err)
{
    if (!saver)
        return H5CKPT_OK;
    h5ckpt_status status = h5ckpt_saver_wait(saver, err);
    free(saver->buffer);
    free(saver->path);
    free(saver);
    return status;
}
