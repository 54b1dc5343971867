/* What a read is asked for. */
#ifndef HC_TRANSFER_DELIVERY_H
#define HC_TRANSFER_DELIVERY_H

#include "storage/file.h"
#include "transfer/parallel.h"

/* A box of a saved tensor's grid, and where it goes. */
struct hc_delivery {
    const h5ckpt_entry *from;
    struct hc_box box;
    const struct hc_view *view; /* NULL: only check it */
    h5ckpt_dtype dtype;         /* of the destination's items */
};

struct hc_read_options {
    struct hc_progress *progress;
    bool verify;
    bool check_only; /* check all that a real run would, but store nothing */
    bool single_thread;
    bool is_read_again; /* soon, by this process or a neighbour, so it should stay in the page cache */
    /* Optional, for one run among many: the pace of them all, and hc_run_room bytes to read through. */
    const struct hc_pace *pace;
    char *room;
    bool allow_overflow; /* see hc_cast */
    /* Optional, by entry index. Damage to a tensor is left here, and reading goes on. */
    h5ckpt_error *_Atomic *damage;
};

static inline bool hc_piece_needs_calling_thread(const h5ckpt_file *file, const struct hc_piece *piece)
{
    return (piece->decoder && piece->decoder->calling_thread_only) || hc_file_needs_calling_thread(file);
}

#endif
