/* Saving in the background, from a snapshot. */
#include "save/saver.h"

#include "base/error.h"
#include "base/options.h"
#include "base/system.h"
#include "save/job.h"
#include "team/team.h"
#include "transfer/downloads.h"

#include <stdlib.h>
#include <unistd.h>

enum { SPARE_BYTES = 8 << 20 };

struct h5ckpt_saver {
    struct hc_job job; /* first, so that a job leads to its saver */
    char *buffer;
    char *oversized; /* the buffer before it, which the thread frees since that takes time */
    uint64_t capacity;
    bool in_flight;
    pid_t owner; /* a forked child has the saver, but not its thread */
    /* From the start of a save until it is waited for, these are the thread's. */
    struct hc_save save;
    struct hc_downloads downloads;
    struct hc_follow_up follow_up;
};

h5ckpt_saver *h5ckpt_saver_new(void)
{
    return hc_array(1, sizeof(h5ckpt_saver));
}

static h5ckpt_status take_snapshot(h5ckpt_saver *saver, h5ckpt_error **err)
{
    size_t count = saver->save.plan->placed.count;
    uint64_t needed = hc_snapshot_size(saver->save.written_bytes - saver->downloads.bytes, count);
    /* The first of a row of incremental saves copies everything, and the later ones little. */
    if (saver->buffer && saver->capacity / 2 > needed + SPARE_BYTES) {
        saver->oversized = saver->buffer;
        saver->buffer = NULL;
    }
    if (!saver->buffer || needed > saver->capacity) {
        /* A state that has grown once tends to go on growing. Pages that are not touched cost nothing. */
        saver->capacity = needed + (saver->buffer ? needed / 8 : 0);
        free(saver->buffer);
        saver->buffer = hc_aligned(saver->capacity);
        if (!saver->buffer)
            return hc_nomem(err);
        hc_prefer_huge_pages(saver->buffer, saver->capacity);
    }
    return hc_transfer_snapshot(&saver->save.source, saver->save.writes, count, saver->buffer,
                                &saver->save.progress, err);
}

static h5ckpt_status leave_calling_thread(h5ckpt_saver *saver, h5ckpt_error **err)
{
    hc_publish_fix_access(&saver->save.publication);
    h5ckpt_status status =
        hc_downloads_plan(&saver->downloads, saver->save.writes, saver->save.plan->placed.count, err);
    if (!status)
        status = take_snapshot(saver, err);
    /* Last, since whatever the snapshot took from a device would have had to wait for these. */
    if (!status)
        status = hc_downloads_start(&saver->downloads, !(saver->save.flags & H5CKPT_SAVE_NO_FENCE), err);
    /* Only now, since what this starts would take a processor from the copy. */
    return status ? status : saver->save.plan->writer->leave_calling_thread(&saver->save, err);
}

static void free_oversized(h5ckpt_saver *saver)
{
    char *oversized = saver->oversized;
    saver->oversized = NULL;
    free(oversized);
}

static void publish(h5ckpt_saver *saver)
{
    h5ckpt_error **err = &saver->job.error;
    const h5ckpt_team *team = saver->save.team;
    saver->job.status = hc_save_end(&saver->save, hc_save_publish(&saver->save, saver->job.status, err), err);
    if (!saver->job.status && saver->follow_up.run)
        saver->job.status = hc_team_agree(
            team, hc_team_leads(team) ? saver->follow_up.run(saver->follow_up.context, err) : H5CKPT_OK, err);
}

static void *finish_save(void *argument)
{
    h5ckpt_saver *saver = argument;
    free_oversized(saver);
    /* The progress callback belongs to the calling thread. */
    saver->save.progress.callback = NULL;
    saver->job.status = hc_downloads_finish(&saver->downloads, saver->save.source.allow_overflow, H5CKPT_OK,
                                            &saver->job.error);
    if (!saver->job.status)
        saver->job.status = hc_save_write(&saver->save, &saver->job.error);
    if (!saver->save.team)
        publish(saver);
    hc_mailbox_end(&saver->job.mailbox);
    return NULL;
}

static void launch(h5ckpt_saver *saver, const h5ckpt_team *team)
{
    struct hc_job *job = &saver->job;
    *job = (struct hc_job){.path = job->path,
                           .mailbox = HC_NEW_MAILBOX,
                           .team = team,
                           .awaits_commit = saver->save.team != NULL,
                           .token = saver->save.publication.token};
    saver->in_flight = true;
    saver->owner = getpid();
    saver->save.mailbox = &job->mailbox;
    job->has_thread = hc_jobs_are_awaited() && hc_thread_start(&job->thread, finish_save, saver) == 0;
    /* Better a pause than no checkpoint. The result is still told by the next wait. */
    if (!job->has_thread) {
        saver->save.mailbox = NULL;
        finish_save(saver);
    }
    hc_job_list(job);
}

h5ckpt_status hc_saver_start(h5ckpt_saver *saver, struct hc_save_request request,
                             struct hc_follow_up follow_up, h5ckpt_error **err)
{
    h5ckpt_status status = h5ckpt_saver_wait(saver, err);
    if (status)
        return status;
    free(saver->job.path);
    saver->job.path = request.path ? hc_format("%s", request.path) : NULL;
    status = hc_team_agree(request.team, request.path && !saver->job.path ? hc_nomem(err) : H5CKPT_OK, err);
    if (status)
        return status;
    request.path = saver->job.path;
    request.in_background = true;
    status = hc_save_plan(&saver->save, &request, err);
    if (!status)
        status = hc_team_agree(saver->save.team, leave_calling_thread(saver, err), err);
    if (status) {
        free_oversized(saver);
        return hc_save_end(&saver->save, hc_downloads_finish(&saver->downloads, false, status, err), err);
    }
    saver->follow_up = follow_up;
    launch(saver, request.team);
    return H5CKPT_OK;
}

h5ckpt_status h5ckpt_saver_save(h5ckpt_saver *saver, h5ckpt_graph *graph, const char *path,
                                const h5ckpt_save_options *options, h5ckpt_error **err)
{
    h5ckpt_save_options checked;
    h5ckpt_status status = hc_save_options_copy(&checked, options, err);
    return status
               ? status
               : hc_saver_start(saver,
                                (struct hc_save_request){.graph = graph, .path = path, .options = &checked},
                                (struct hc_follow_up){0}, err);
}

h5ckpt_status hc_saver_poll(h5ckpt_saver *saver, bool *is_ready, h5ckpt_error **err)
{
    bool is_own = saver->in_flight && saver->owner == getpid();
    uint64_t is_busy = is_own && !hc_mailbox_serve(&saver->job.mailbox, false);
    h5ckpt_status status =
        hc_team_maximum(is_own && saver->job.awaits_commit ? saver->job.team : NULL, &is_busy, 1, err);
    *is_ready = !status && !is_busy;
    return status;
}

/* Leaves the result in the job, and the job unlisted. */
static void conclude(h5ckpt_saver *saver)
{
    struct hc_job *job = &saver->job;
    if (!saver->in_flight && !job->status)
        return;
    if (saver->in_flight && saver->owner != getpid()) {
        /* The save is the parent's, and so is its result. */
        *job = (struct hc_job){.path = job->path};
        saver->downloads = (struct hc_downloads){0};
    } else if (saver->in_flight) {
        hc_mailbox_serve(&job->mailbox, true);
    }
    hc_job_unlist(job);
    hc_job_join(job);
    if (job->awaits_commit) {
        saver->save.mailbox = NULL;
        publish(saver);
    }
    saver->in_flight = job->awaits_commit = false;
    job->team = NULL;
}

void hc_saver_settle(h5ckpt_saver *saver)
{
    conclude(saver);
    if (saver->job.status)
        hc_job_list(&saver->job);
}

h5ckpt_status h5ckpt_saver_wait(h5ckpt_saver *saver, h5ckpt_error **err)
{
    if (!saver)
        return hc_fail(err, H5CKPT_ERR_INVALID,
                       "the saver is NULL, as h5ckpt_saver_new gives when memory runs out");
    conclude(saver);
    h5ckpt_status status = saver->job.status;
    hc_error_move(err, saver->job.error);
    saver->job.status = H5CKPT_OK;
    saver->job.error = NULL;
    return status;
}

/* The order of the tokens is the same on all ranks, even if the saves were started by several threads. */
void h5ckpt_team_finalize(const h5ckpt_team *transport)
{
    for (struct hc_job *job; transport && (job = hc_job_first_over(transport));) {
        bool leads = hc_team_leads(job->team);
        conclude((h5ckpt_saver *)job);
        /* All ranks have the same failure, so one line is enough. */
        job->is_printed |= !leads;
        hc_job_print(job);
    }
}

h5ckpt_status h5ckpt_saver_close(h5ckpt_saver *saver, h5ckpt_error **err)
{
    if (!saver)
        return H5CKPT_OK;
    h5ckpt_status status = h5ckpt_saver_wait(saver, err);
    hc_downloads_free(&saver->downloads);
    free(saver->buffer);
    free(saver->job.path);
    free(saver);
    return status;
}
