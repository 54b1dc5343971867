/* Cutting a tensor's pieces into smaller ones: to fit parts, to follow a base's pieces, or to make chunks. */
#ifndef HC_NATIVE_WRITE_CUTTER_H
#define HC_NATIVE_WRITE_CUTTER_H

#include "catalog/catalog.h"

/* Collects the new pieces of one entry at a time. */
struct hc_cutter {
    h5ckpt_entry *entry;
    HC_VECTOR(struct hc_piece) pieces;
    h5ckpt_error **err;
};

typedef h5ckpt_status (*hc_piece_cutter)(void *context, struct hc_cutter *cutter,
                                         const struct hc_piece *whole);

/* Gives each piece of the selection to `cut`. What that adds for an entry, if anything, replaces its pieces.
 */
h5ckpt_status hc_recut(const struct hc_catalog *selection, hc_piece_cutter cut, void *context,
                       h5ckpt_error **err);
/* Adds a piece as it is. */
h5ckpt_status hc_cutter_keep(struct hc_cutter *cutter, struct hc_piece piece);
/* Adds `piece` with the largest box of `whole` that starts at item *done and has at most `most` items. Moves
 * *done past that box. */
h5ckpt_status hc_cutter_cut(struct hc_cutter *cutter, const struct hc_piece *whole, uint64_t *done,
                            uint64_t most, struct hc_piece piece);

#endif
