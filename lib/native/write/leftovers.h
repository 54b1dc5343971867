/* What a linked part would bring along beside the pieces that it is linked for. That may only be stale runs
 * of large tensors that the new checkpoint still has: never a tensor that it lacks, nor an earlier value of a
 * string or of a small tensor. */
#ifndef HC_NATIVE_WRITE_LEFTOVERS_H
#define HC_NATIVE_WRITE_LEFTOVERS_H

#include "native/write/changes.h"

/* A part that the base has linked may hold runs that the base's index no longer lists, of any of the base's
 * large tensors. Such a part needs a clearance, which this gives if `whole` keeps all those tensors; else it
 * gives 0. `whole` is the catalog of all ranks. A clearance is a checksum of the base, so it is void on a
 * rank that has opened another. */
h5ckpt_status hc_leftovers_clear(const struct hc_base *base, const struct hc_catalog *whole,
                                 uint64_t *clearance, h5ckpt_error **err);
/* Counts each part's `n_forbidden`. */
h5ckpt_status hc_leftovers_count(struct hc_base *base, const struct hc_catalog *selection,
                                 const hc_reusable_pieces *unchanged, h5ckpt_error **err);
/* For a part that is open, after that count. */
bool hc_leftovers_are_allowed(const struct hc_base *base, uint32_t number);

#endif
