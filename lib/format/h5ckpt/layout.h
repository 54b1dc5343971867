/* Where every byte of an h5ckpt checkpoint goes. It depends on the structure alone, and never changes once
 * made, so a graph can keep it and a background save can share it. */
#ifndef HC_FORMAT_H5CKPT_LAYOUT_H
#define HC_FORMAT_H5CKPT_LAYOUT_H

#include "format/h5ckpt/image.h"

#include <stdatomic.h>

/* One file: a run of layout->placed, and what surrounds it. */
struct hc_output {
    size_t first, count;
    uint64_t data_end;
    struct hc_image image;
};

struct hc_layout {
    atomic_uint references;
    struct hc_catalog catalog; /* a selection, which placing gives pieces */
    HC_VECTOR(struct hc_placed)
    placed; /* those that are not empty, in the order of the index and of the files */
    HC_VECTOR(struct hc_output) parts;
    HC_VECTOR(struct hc_part_row) part_rows;
    struct hc_output main;
    struct hc_index index;
    uint64_t token;                  /* in the parts' names; 0 without parts */
    uint64_t revision, options_hash; /* of the graph and the save that it was made for */
};

/* With an empty catalog and one reference. */
h5ckpt_status hc_layout_new(struct hc_layout **out, h5ckpt_error **err);
/* Takes a struct hc_layout, or NULL. */
void hc_layout_release(void *layout);

/* Gives each entry that is not tied its pieces, not yet placed: a graph's shards, or else the whole. Sets
 * *sharded if there are shards. */
h5ckpt_status hc_layout_outline(struct hc_layout *layout, bool *sharded, h5ckpt_error **err);

struct hc_partition {
    uint64_t max_part_bytes; /* 0: no limit */
    const char *target_name;
    uint64_t token;
    uint32_t rank;
};

/* Places the pieces in the main file, or cuts and places them in parts and lays those out. */
h5ckpt_status hc_layout_place(struct hc_layout *layout, h5ckpt_error **err);
h5ckpt_status hc_layout_place_in_parts(struct hc_layout *layout, const struct hc_partition *partition,
                                       h5ckpt_error **err);

/* Makes the index and the main file's image, taking the image of `earlier` (or NULL) if the structure is
 * equal. */
h5ckpt_status hc_layout_finish(struct hc_layout *layout, const struct hc_layout *earlier, h5ckpt_error **err);

#endif
