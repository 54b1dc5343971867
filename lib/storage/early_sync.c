#include "storage/early_sync.h"

#include "base/error.h"
#include "base/system.h"

enum { LEAST_BYTES = 16 << 20 };

static void *run(void *argument)
{
    struct hc_early_sync *sync = argument;
    sync->status = hc_folder_sync(sync->sink->folder, sync->sink->name, 0, &sync->error);
    sync->has_ended = true;
    return NULL;
}

h5ckpt_status hc_early_sync_finish(struct hc_early_sync *sync, h5ckpt_error **err)
{
    if (sync->is_running)
        pthread_join(sync->thread, NULL);
    sync->is_running = false;
    if (err) {
        hc_error_move(err, sync->error);
        sync->error = NULL;
    }
    return sync->status;
}

void hc_early_sync_offer(struct hc_early_sync *sync, uint64_t written)
{
    if (!sync->sink->is_durable || written - sync->covered < LEAST_BYTES ||
        (sync->is_running && !sync->has_ended) || hc_early_sync_finish(sync, NULL))
        return;
    sync->covered = written;
    sync->has_ended = false;
    sync->is_running = hc_thread_start(&sync->thread, run, sync) == 0;
}
