/* Reading a piece that is a compressed chunk. */
#ifndef HC_TRANSFER_INFLATE_H
#define HC_TRANSFER_INFLATE_H

#include "storage/file.h"

/* The memory that inflating needs. It begins with the stored bytes. */
size_t hc_inflate_room(const h5ckpt_entry *entry, const struct hc_piece *piece);

/* Gives all of the piece's logical bytes. */
h5ckpt_status hc_inflate(const h5ckpt_entry *entry, const struct hc_piece *piece, bool verify, char *room,
                         char *out, h5ckpt_error **err);

/* Replaces *entry with its twin in chunks, if its format offers one that suits reading in runs of
 * `run_bytes`. Only on the calling thread. */
h5ckpt_status hc_prefer_chunks(const h5ckpt_file *file, const h5ckpt_entry **entry, uint64_t run_bytes,
                               h5ckpt_error **err);

#endif
