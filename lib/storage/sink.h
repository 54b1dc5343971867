/* A file that is being written, in any storage. */
#ifndef HC_STORAGE_SINK_H
#define HC_STORAGE_SINK_H

#include "storage/storage.h"

/* Makes a new file as the first six members say. It takes a free name. One that has a target shows in
 * listings from now on; any other, at the latest when it is finished. */
h5ckpt_status hc_sink_create(struct hc_sink *sink, h5ckpt_error **err);
/* Makes room for the file to have `size` bytes; those that are never written are zero. */
h5ckpt_status hc_sink_reserve(struct hc_sink *sink, uint64_t size, h5ckpt_error **err);
/* Each byte is written at most once. Threads may write at once, in memory only within what is reserved. */
h5ckpt_status hc_sink_write(const struct hc_sink *sink, uint64_t offset, const void *bytes, size_t size,
                            h5ckpt_error **err);
/* Sets sink->pace for writing about `size` bytes, as part of a save of `total`. Until the second call, writes
 * come in batches of that pace and in about their order, and leave no gaps where they can. */
void hc_sink_begin_bulk(struct hc_sink *sink, uint64_t size, uint64_t total);
/* Returns the first failure. */
h5ckpt_status hc_sink_end_bulk(struct hc_sink *sink, h5ckpt_status status, h5ckpt_error **err);
/* Makes it whole, and durable if it is to be. */
h5ckpt_status hc_sink_finish(struct hc_sink *sink, h5ckpt_error **err);
/* Where there is no rename, gives a finished file its target's name in one step. Fails as hc_rename does. */
h5ckpt_status hc_sink_commit(struct hc_sink *sink, bool may_replace, h5ckpt_error **err);
/* Frees it, if it is open. Its name stays until hc_remove. */
void hc_sink_release(struct hc_sink *sink);
/* Finishes it if `status`, of writing it, is H5CKPT_OK, and releases it. Returns the first failure. */
h5ckpt_status hc_sink_close(struct hc_sink *sink, h5ckpt_status status, h5ckpt_error **err);

/* In memory, `state` is the file's bytes, which the caller may take for free(). They move when it grows. */
bool hc_sink_is_in_memory(const struct hc_sink *sink);

#endif
