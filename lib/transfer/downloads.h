/* The part of a background save's snapshot that devices fill while the program goes on. Each piece is one
 * copy of the range that encloses it, and is gathered and cast afterwards, on the saver's thread. */
#ifndef HC_TRANSFER_DOWNLOADS_H
#define HC_TRANSFER_DOWNLOADS_H

#include "transfer/device.h"
#include "transfer/fetch.h"

struct hc_pinned_snapshot {
    h5ckpt_device *device; /* a reference */
    struct hc_staging staging;
    size_t needed; /* in this save */
};

/* Starts zeroed, and serves one save after another. */
struct hc_downloads {
    HC_VECTOR(struct hc_pinned_snapshot) snapshots;
    HC_VECTOR(struct hc_download) pieces;
    struct hc_arena arena;
    struct hc_copies copies;
    uint64_t bytes; /* of the pieces */
};

/* Points the writes that it will serve at their places in pinned memory, as snapshots. */
h5ckpt_status hc_downloads_plan(struct hc_downloads *downloads, struct hc_write *writes, size_t count,
                                h5ckpt_error **err);
/* The last of these that looks at the graph. */
h5ckpt_status hc_downloads_start(struct hc_downloads *downloads, bool fences, h5ckpt_error **err);
/* Due after each plan, whatever `status` is so far. On success the writes' bytes are there. */
h5ckpt_status hc_downloads_finish(struct hc_downloads *downloads, bool allow_overflow, h5ckpt_status status,
                                  h5ckpt_error **err);
void hc_downloads_free(struct hc_downloads *downloads);

#endif
