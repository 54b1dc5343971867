#include "storage/early_sync.h"

#include "base/error.h"
#include "base/system.h"

enum { LEAST_BYTES = 16 << 20 };

static void *run(void *argument)
{
    struct hc_early_sync *sync = argument;
    sync->failure = hc_sync(sync->sink->fd);
    sync->has_ended = true;
    return NULL;
}

h5ckpt_status hc_early_sync_finish(struct hc_early_sync *sync, h5ckpt_error **err)
{
    if (sync->is_running)
        pthread_join(sync->thread, NULL);
    sync->is_running = false;
    return sync->failure ? hc_fail_errno(err, sync->failure, "cannot sync") : H5CKPT_OK;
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
