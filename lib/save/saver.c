/* Saving in the background, from a snapshot. */
#include "save/saver.h"

#include "base/error.h"
#include "base/options.h"
#include "base/system.h"
#include "save/relay.h"
#include "team/team.h"

#include <stdlib.h>
#include <unistd.h>

enum { SPARE_BYTES = 8 << 20 };

struct h5ckpt_saver {
    char *buffer;
    char *oversized; /* the buffer before it, which the thread frees since that takes time */
    uint64_t capacity;
    bool in_flight;
    const h5ckpt_team *team; /* of a save that is yet to be published, which only the calling thread may do */
    pid_t owner;             /* a forked child has the saver, but not its thread */
    pthread_t thread;
    struct hc_mailbox mailbox;
    /* From the start of a save until it is waited for, these are the thread's. */
    struct hc_save save;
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
    size_t count = saver->save.plan->placed.count;
    uint64_t needed = hc_snapshot_size(saver->save.written_bytes, count);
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
    return hc_transfer_snapshot(saver->save.writes, count, saver->buffer, &saver->save.meter, err);
}

static h5ckpt_status leave_calling_thread(h5ckpt_saver *saver, h5ckpt_error **err)
{
    h5ckpt_status status = take_snapshot(saver, err);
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
    h5ckpt_error **err = &saver->error;
    const h5ckpt_team *team = saver->save.team;
    saver->status = hc_save_end(&saver->save, hc_save_publish(&saver->save, saver->status, err), err);
    if (!saver->status && saver->follow_up.run)
        saver->status = hc_team_agree(
            team, hc_team_leads(team) ? saver->follow_up.run(saver->follow_up.context, err) : H5CKPT_OK, err);
}

static void *finish_save(void *argument)
{
    h5ckpt_saver *saver = argument;
    free_oversized(saver);
    /* The progress callback belongs to the calling thread. */
    saver->save.meter.progress = NULL;
    saver->status = hc_save_write(&saver->save, &saver->error);
    if (!saver->save.team)
        publish(saver);
    hc_mailbox_end(&saver->mailbox);
    return NULL;
}

h5ckpt_status hc_saver_start(h5ckpt_saver *saver, struct hc_save_request request,
                             struct hc_follow_up follow_up, h5ckpt_error **err)
{
    h5ckpt_status status = h5ckpt_saver_wait(saver, err);
    if (status)
        return status;
    free(saver->path);
    saver->path = request.path ? hc_format("%s", request.path) : NULL;
    status = hc_team_agree(request.team, request.path && !saver->path ? hc_nomem(err) : H5CKPT_OK, err);
    if (status)
        return status;
    request.path = saver->path;
    request.in_background = true;
    status = hc_save_plan(&saver->save, &request, err);
    if (!status)
        status = hc_team_agree(saver->save.team, leave_calling_thread(saver, err), err);
    if (status) {
        free_oversized(saver);
        return hc_save_end(&saver->save, status, err);
    }
    saver->follow_up = follow_up;
    saver->owner = getpid();
    saver->team = saver->save.team;
    saver->save.relay = hc_mailbox_open(&saver->mailbox);
    saver->in_flight = hc_thread_start(&saver->thread, finish_save, saver) == 0;
    /* Better a pause than no checkpoint. The result is still told by the next wait. */
    if (!saver->in_flight) {
        saver->save.relay = (struct hc_relay){0};
        finish_save(saver);
    }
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
    bool is_own = saver->owner == getpid();
    uint64_t is_busy = is_own && saver->in_flight && !hc_mailbox_serve(&saver->mailbox, false);
    h5ckpt_status status = hc_team_maximum(is_own ? saver->team : NULL, &is_busy, 1, err);
    *is_ready = !status && !is_busy;
    return status;
}

h5ckpt_status h5ckpt_saver_wait(h5ckpt_saver *saver, h5ckpt_error **err)
{
    if (!saver)
        return hc_fail(err, H5CKPT_ERR_INVALID,
                       "the saver is NULL, as h5ckpt_saver_new gives when memory runs out");
    if (saver->in_flight && saver->owner == getpid()) {
        hc_mailbox_serve(&saver->mailbox, true);
        pthread_join(saver->thread, NULL);
    } else if (saver->in_flight) {
        /* The save is the parent's, and so is its result. */
        saver->status = H5CKPT_OK;
        saver->error = NULL;
    }
    if (saver->team && saver->owner == getpid()) {
        saver->save.relay = (struct hc_relay){0};
        publish(saver);
    }
    saver->team = NULL;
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
