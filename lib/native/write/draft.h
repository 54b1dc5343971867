/* What one save adds to a plan: the names of its parts, its index, and the images of its files. */
#ifndef HC_NATIVE_WRITE_DRAFT_H
#define HC_NATIVE_WRITE_DRAFT_H

#include "hdf5/thread.h"
#include "native/write/layout.h"
#include "native/write/ranks.h"

struct hc_draft {
    struct hc_part_row *parts;         /* this rank's, the linked ones first */
    struct hc_index index;             /* if it depends on the values: once they are written */
    struct hc_hdf5_thread *describing; /* the thread that makes the missing images */
    bool may_start_threads;
    _Atomic bool found_nan; /* on this rank; the save's source points here if it scans for NaNs */
    struct hc_ranks ranks;
};

/* A request for an image: a part's, or the main file's if `index` is set. */
struct hc_image_order {
    const struct hc_save *save;
    size_t part;
    const struct hc_catalog *catalog;
    const struct hc_index *index;
};

/* Gives the save's draft, which the first call makes; NULL if memory ran out. Call it before any value is
 * hashed. */
struct hc_draft *hc_draft_of(struct hc_save *save);
/* Takes a draft, or NULL. */
void hc_draft_free(void *own);
/* As hc_draft_of, and gives the draft a row for each part, without its size yet. The calls below need these
 * rows. */
struct hc_draft *hc_draft_with_parts(struct hc_save *save);
/* The plan's index, with this save's parts and checksums. */
struct hc_index hc_draft_index(const struct hc_save *save);

/* Makes the image unless the layout has it, on whichever thread the save is. */
h5ckpt_status hc_draft_image(struct hc_image_order order, h5ckpt_error **err);
/* Takes a save that is not compressed, and makes the images that follow from its plan. */
h5ckpt_status hc_draft_make_images(void *context, h5ckpt_error **err);
/* See struct hc_writer. */
h5ckpt_status hc_draft_leave_calling_thread(struct hc_save *save, h5ckpt_error **err);

#endif
