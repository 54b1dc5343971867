/* Where the pieces of an h5ckpt checkpoint go: the format's part of a plan. */
#ifndef HC_NATIVE_WRITE_LAYOUT_H
#define HC_NATIVE_WRITE_LAYOUT_H

#include "hdf5/build/image_cache.h"
#include "registry/writer.h"

/* The smallest limit on parts that leaves useful room beside HDF5's metadata, and so counts that too. */
enum { HC_LEAST_WHOLE_FILE_LIMIT = 64 << 10 };

/* One file: a run of plan->placed. */
struct hc_output {
    size_t first, count;
    size_t
        n_chunks; /* of those: compressed pieces, which come last and get their places as they are written */
    uint64_t data_end;
    uint32_t saved_rank; /* see hc_layout_saved_rank */
};

struct hc_layout {
    bool may_compress, is_incremental;
    /* NULL, or the input of a conversion that keeps each shard in a part of the rank that saved it, since
     * h5ckpt_entry_rows_for_rank goes by the names of the parts. */
    const h5ckpt_file *saved_by_ranks;
    HC_VECTOR(struct hc_part_row) linked; /* parts of a base; they come first in the index */
    HC_VECTOR(struct hc_output) parts;    /* those to be written */
    struct hc_output main;
    struct hc_index index; /* with the parts, the checksums and the summary blank */
    /* The images take longer to make than the rest of a plan, so they are made when first needed, and
     * shared with later plans of the same structure. The main file's also depends on how long the names of
     * the parts are. */
    struct hc_images *part_images, *main_image;
    uint64_t name_sizes; /* a hash of those lengths */
};

/* Neither a string nor under 4 KiB. Only such a tensor may leave stale runs in a linked part. */
bool hc_is_large_tensor(const h5ckpt_entry *entry);

/* The rank in the name of a stored file, if the layout keeps the ranks of its input; else 0. */
uint32_t hc_layout_saved_rank(const struct hc_layout *layout, const h5ckpt_file *file, uint32_t number);

/* Gives each entry that is not tied its pieces, not yet placed: a graph's shards, the shards of a file that
 * the selection has kept, or else one piece for the whole tensor. Sets *sharded if there are shards. */
h5ckpt_status hc_layout_outline(struct hc_catalog *selection, bool *sharded, h5ckpt_error **err);
/* The first places all pieces in the main file. The second cuts the pieces that have no place yet, and places
 * them in parts. A limit of 0 is none. */
h5ckpt_status hc_layout_place(struct hc_plan *plan, h5ckpt_error **err);
h5ckpt_status hc_layout_place_in_parts(struct hc_plan *plan, uint64_t max_part_bytes, h5ckpt_error **err);
/* Gives a piece the next place in a file. */
h5ckpt_status hc_layout_append(struct hc_output *output, struct hc_placed placed, h5ckpt_error **err);
/* Makes the index, and takes over the images that fit: those of `earlier` (or NULL), which may be too large
 * for the cache, or else the cache's. */
h5ckpt_status hc_layout_finish(struct hc_save *save, const struct hc_plan *earlier, h5ckpt_error **err);
/* See struct hc_writer. */
bool hc_layout_suits_target(const struct hc_plan *plan, const struct hc_save *save);
/* A row of the parts table in this save. A part that is yet to be written has no size. */
struct hc_part_row hc_layout_part_row(const struct hc_save *save, const struct hc_layout *layout,
                                      size_t number);
/* Takes a struct hc_layout, or NULL. */
void hc_layout_free(void *layout);

#endif
