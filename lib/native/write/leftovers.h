/* The bytes in a linked part that the new checkpoint does not use. They may only be stale runs
 * of large tensors that the new checkpoint still has: never a tensor that it lacks, nor an earlier value of a
 * string or of a small tensor. */
#ifndef HC_NATIVE_WRITE_LEFTOVERS_H
#define HC_NATIVE_WRITE_LEFTOVERS_H

#include "native/write/changes.h"

/* A part that the base has linked may hold runs that the base's index no longer lists, of any of the base's
 * large tensors. Such a part may be linked again only if `whole`, the catalog of all ranks, keeps all those
 * tensors. If it does, *clearance receives the checksum of the base's index, and else 0. A rank that has
 * opened a different base finds that the checksum differs. */
h5ckpt_status hc_leftovers_clear(const struct hc_base *base, const struct hc_catalog *whole,
                                 uint64_t *clearance, h5ckpt_error **err);
/* Counts each part's `n_forbidden`. */
h5ckpt_status hc_leftovers_count(struct hc_base *base, const struct hc_catalog *selection,
                                 const hc_reusable_pieces *unchanged, h5ckpt_error **err);
/* For a part that is open, after hc_leftovers_count. */
bool hc_leftovers_are_allowed(const struct hc_base *base, uint32_t number);

#endif
