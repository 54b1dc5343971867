/* A file that is being written: on disk, or in memory. */
#ifndef HC_STORAGE_SINK_H
#define HC_STORAGE_SINK_H

#include "h5ckpt.h"

struct hc_sink {
    int fd;            /* -1 in memory */
    bool is_durable;   /* it will be synced, so the disk is kept busy from the start */
    char *bytes;       /* in memory, for free() */
    uint64_t size;     /* as reserved */
    uint64_t capacity; /* of `bytes` */
};

/* Makes room for the file to have `size` bytes; those that are never written are zero. */
h5ckpt_status hc_sink_reserve(struct hc_sink *sink, uint64_t size, h5ckpt_error **err);
/* Threads may write at once, in memory only within what is reserved. */
h5ckpt_status hc_sink_write(const struct hc_sink *sink, uint64_t offset, const void *bytes, size_t size,
                            h5ckpt_error **err);
/* Starts a written range on its way to the disk, if the sink is to be synced. */
void hc_sink_push(const struct hc_sink *sink, uint64_t offset, size_t size);

#endif
