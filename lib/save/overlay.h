/* An open checkpoint with a graph laid over it, as one catalog that a conversion can select from. */
#ifndef HC_SAVE_OVERLAY_H
#define HC_SAVE_OVERLAY_H

#include "storage/file.h"

/* Starts zeroed. */
struct hc_overlay {
    /* Has the file's ids, and new ones after them. Its nodes list the file's own entries, and in place of the
     * graph's, entries whose decoder reads the graph. */
    struct hc_catalog combined;
    struct hc_catalog bound; /* a selection of all of the graph */
};

/* The file and the graph must outlive the overlay. hc_overlay_free is due whatever this returns. */
h5ckpt_status hc_overlay_make(struct hc_overlay *overlay, const h5ckpt_file *file, h5ckpt_graph *graph,
                              h5ckpt_error **err);
void hc_overlay_free(struct hc_overlay *overlay);

#endif
