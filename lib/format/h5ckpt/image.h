/* The bytes that libhdf5 contributes to a file. It lays them out in memory and never touches a disk, so a
 * full disk is an errno of ours and not a half-closed file of its. No libhdf5 type here. */
#ifndef HC_FORMAT_H5CKPT_IMAGE_H
#define HC_FORMAT_H5CKPT_IMAGE_H

#include "format/h5ckpt/header.h"

struct hc_image {
    char superblock[HC_DATA_START - HC_HEADER_BYTES];
    char *metadata;      /* for free() */
    uint64_t start, end; /* where the metadata lies in the file; `end` is the file's size */
};

/* The pieces of one part, or of a single file, in the order of their addresses. */
struct hc_placed {
    const h5ckpt_entry *entry;
    struct hc_piece *piece;
};

/* The caller sets image->start. `index` lies at `index_address`. */
h5ckpt_status hc_image_of_main(const struct hc_catalog *catalog, const struct hc_index *index,
                               uint64_t index_address, struct hc_image *image, h5ckpt_error **err);
h5ckpt_status hc_image_of_part(const struct hc_placed *pieces, size_t count, struct hc_image *image,
                               h5ckpt_error **err);

#endif
