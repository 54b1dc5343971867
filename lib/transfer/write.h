/* Moving bytes into a new file, from a graph's memory or from another checkpoint. */
#ifndef HC_TRANSFER_WRITE_H
#define HC_TRANSFER_WRITE_H

#include "storage/sink.h"
#include "transfer/fetch.h"
#include "transfer/parallel.h"

/* The writes are in the order of their addresses, which the sink has reserved. With a NULL sink they are only
 * hashed and checked. */
h5ckpt_status hc_transfer_write(const struct hc_source *source, const struct hc_write *writes, size_t count,
                                struct hc_sink *sink, struct hc_progress *progress, h5ckpt_error **err);

/* The room for a snapshot of `count` pieces that have `bytes` together. */
uint64_t hc_snapshot_size(uint64_t bytes, size_t count);
/* Copies the pieces that have no snapshot yet into `buffer`, which is aligned to 64 bytes, and points the
 * writes at the copies. */
h5ckpt_status hc_transfer_snapshot(const struct hc_source *source, struct hc_write *writes, size_t count,
                                   char *buffer, struct hc_progress *progress, h5ckpt_error **err);

#endif
