/* Which of a base's pieces a save could keep, and which of those have changed. */
#ifndef HC_NATIVE_WRITE_CHANGES_H
#define HC_NATIVE_WRITE_CHANGES_H

#include "native/write/base.h"

/* A piece of the base that is one run of an outlined piece of the same tensor. */
struct hc_reusable_piece {
    const h5ckpt_entry *entry;
    const struct hc_piece *whole; /* the outlined piece */
    uint64_t first;               /* the item of `whole` at which the base's piece starts */
    struct hc_placed saved;       /* the base's piece, and its tensor there */
};

/* In the order of the selection's entries, their pieces, and `first`. None overlap. */
typedef HC_VECTOR(struct hc_reusable_piece) hc_reusable_pieces;

/* Lists the base's pieces whose values have not changed. */
h5ckpt_status hc_find_unchanged(struct hc_save *save, const struct hc_base *base,
                                hc_reusable_pieces *unchanged, h5ckpt_error **err);

#endif
