/* Moving bytes into a new file, from a graph's memory or from another checkpoint. */
#ifndef HC_TRANSFER_WRITE_H
#define HC_TRANSFER_WRITE_H

#include "storage/file.h"
#include "storage/sink.h"
#include "transfer/parallel.h"

/* Where a selection's values come from. */
struct hc_source {
    const h5ckpt_file *file; /* NULL: a graph */
    bool verify;
    bool require_finite;
    /* Optional, by the selection's entries, from a file: counts the finite values that a cast makes not so.
     */
    _Atomic uint64_t *overflows;
};

/* One piece of a selected entry, due at piece->address of its file. */
struct hc_placed {
    const h5ckpt_entry *entry;
    struct hc_piece *piece;
    bool is_repeat; /* another has the same entry and box */
};

/* The same in one save. */
struct hc_write {
    const h5ckpt_entry *entry;
    const struct hc_piece *piece;
    const char *bytes;   /* its logical bytes, if they lie ready in memory */
    uint64_t *checksums; /* receives one for each block; may be NULL */
    bool is_repeat;
};

struct hc_write hc_write_of(struct hc_placed placed, uint64_t *checksums);

/* Gets a range of the piece's logical bytes, in whole items: gathered, cast and checked as the source asks.
 */
h5ckpt_status hc_fetch(const struct hc_source *source, const struct hc_write *write, uint64_t offset,
                       void *out, size_t size, h5ckpt_error **err);

/* The writes are in the order of their addresses, which the sink has reserved. With a NULL sink they are only
 * hashed and checked. */
h5ckpt_status hc_transfer_write(const struct hc_source *source, const struct hc_write *writes, size_t count,
                                const struct hc_sink *sink, struct hc_meter *meter, h5ckpt_error **err);

/* Copies the pieces into `buffer`, which has room for the sum of their sizes each rounded up to 64, and
 * points the writes at the copies. */
h5ckpt_status hc_transfer_snapshot(struct hc_write *writes, size_t count, char *buffer,
                                   struct hc_meter *meter, h5ckpt_error **err);

#endif
