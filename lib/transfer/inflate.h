/* Reading a piece that is a compressed chunk, in two steps that may run on different threads. */
#ifndef HC_TRANSFER_INFLATE_H
#define HC_TRANSFER_INFLATE_H

#include "storage/file.h"

/* The memory, aligned to 64 bytes, that both steps are given. */
size_t hc_inflate_room(const h5ckpt_entry *entry, const struct hc_piece *piece);

h5ckpt_status hc_inflate_fetch(const h5ckpt_file *file, const struct hc_piece *piece, char *room,
                               h5ckpt_error **err);
/* Gives all of the piece's logical bytes. */
h5ckpt_status hc_inflate(const h5ckpt_entry *entry, const struct hc_piece *piece, bool verify, char *room,
                         char *out, h5ckpt_error **err);

/* Replaces *entry with its twin in chunks, if its format offers one that suits reading in runs of
 * `run_bytes`. Only on the calling thread. */
h5ckpt_status hc_prefer_chunks(const h5ckpt_file *file, const h5ckpt_entry **entry, uint64_t run_bytes,
                               h5ckpt_error **err);

#endif
