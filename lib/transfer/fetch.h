/* Getting the bytes that a save stores, from a graph's memory or from another checkpoint. */
#ifndef HC_TRANSFER_FETCH_H
#define HC_TRANSFER_FETCH_H

#include "storage/file.h"
#include "transfer/batch.h"
#include "transfer/panel.h"

/* Where a selection's values come from. */
struct hc_source {
    const h5ckpt_file *file; /* NULL: a graph */
    bool verify;
    bool require_finite;
    bool allow_overflow; /* see hc_cast */
    /* Optional, by the selection's entries, from a file: counts the finite values that a cast makes not so.
     */
    _Atomic uint64_t *overflows;
    struct hc_pace pace;      /* of reading the file */
    char *room;               /* optional: hc_run_room bytes of a task's own, to read through */
    _Atomic bool *found_nan;  /* optional: set if a block that is hashed holds a NaN */
    struct hc_panel *panel;   /* optional, for a graph: the save's own */
    struct hc_copies *copies; /* optional: a task's own, which it waits for before it uses what it fetched */
};

/* A placed piece of a selected entry, in one save. */
struct hc_write {
    const h5ckpt_entry *entry;
    const struct hc_piece *piece;
    const char *bytes;   /* its logical bytes, if they lie ready in memory */
    uint64_t *checksums; /* receives one for each block; may be NULL */
    bool is_repeat;
    bool is_snapshot; /* `bytes` are ours; any others may change between two looks at them */
};

struct hc_write hc_write_of(struct hc_placed placed, uint64_t *checksums);
/* The one piece of the source that holds all of the write's, if there is one. */
const struct hc_piece *hc_bound_piece(const struct hc_write *write);

/* Gets a range of the piece's logical bytes, in whole items: gathered, cast and checked as the source asks.
 */
h5ckpt_status hc_fetch(const struct hc_source *source, const struct hc_write *write, uint64_t offset,
                       void *out, size_t size, h5ckpt_error **err);

/* The pace of work that fetches from the source and stores at `pace`. */
struct hc_pace hc_joint_pace(const struct hc_source *source, struct hc_pace pace);

/* The check of that, for bytes that lie ready. */
h5ckpt_status hc_check_finite(const struct hc_source *source, const struct hc_write *write, uint64_t offset,
                              const char *bytes, size_t size, h5ckpt_error **err);
/* Sets the source's `found_nan`, if it has one. Cheapest on a block that hashing has just put in the cache.
 */
void hc_look_for_nan(const struct hc_source *source, const struct hc_write *write, const char *block,
                     size_t size);
/* Stores the checksums of these bytes, if the write takes any, and looks for a NaN in them. */
void hc_hash_span(const struct hc_source *source, const struct hc_write *write, struct hc_span span,
                  const char *bytes);

/* How to batch work whose first stage fetches this. */
struct hc_batching hc_batching_of(const struct hc_source *source, const struct hc_write *write);
/* Batches whole pieces, for work whose first stage fetches them. False if memory ran out. */
bool hc_batches_add_writes(struct hc_batches *plan, const struct hc_source *source,
                           const struct hc_write *writes, size_t count);

#endif
