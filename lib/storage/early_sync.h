/* Syncing a file while the processors are still making its data. A virtual machine's disk may write nothing
 * until it is told to sync, so that without this the two would take turns. */
#ifndef HC_STORAGE_EARLY_SYNC_H
#define HC_STORAGE_EARLY_SYNC_H

#include "storage/sink.h"

#include <pthread.h>

/* Starts zeroed but for the sink. Used by one thread. */
struct hc_early_sync {
    const struct hc_sink *sink;
    uint64_t covered; /* the bytes that were written when the last sync began */
    bool is_running;
    _Atomic bool has_ended;
    pthread_t thread;
    h5ckpt_status status;
    h5ckpt_error *error;
};

/* Starts a sync on a thread of its own, if the sink is durable, the last has ended and enough is new. */
void hc_early_sync_offer(struct hc_early_sync *sync, uint64_t written);
/* The system reports a failed write once, so a later sync would not. */
h5ckpt_status hc_early_sync_finish(struct hc_early_sync *sync, h5ckpt_error **err);

#endif
