/* Writing pieces as compressed chunks. */
#ifndef HC_TRANSFER_DEFLATE_H
#define HC_TRANSFER_DEFLATE_H

#include "transfer/write.h"

/* The most that we put in a chunk: it and its planes stay in the processor's cache. */
enum { HC_CHUNK_BYTES = HC_DIRECT_BATCH_BYTES };

/* Samples each piece, and says whether compressing it is worthwhile. */
h5ckpt_status hc_transfer_sample(const struct hc_source *source, const struct hc_write *writes, size_t count,
                                 uint64_t threads, bool *shrinks, h5ckpt_error **err);

/* Writes the pieces end to end from `address`, in their order, and completes their chunks. */
h5ckpt_status hc_transfer_deflate(const struct hc_source *source, const struct hc_write *writes, size_t count,
                                  struct hc_sink *sink, uint64_t address, struct hc_progress *progress,
                                  h5ckpt_error **err);

#endif
