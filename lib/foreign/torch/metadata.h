/* The .metadata of a distributed checkpoint: which items there are, and where each chunk of them lies. */
#ifndef HC_FOREIGN_TORCH_METADATA_H
#define HC_FOREIGN_TORCH_METADATA_H

#include "base/box.h"
#include "foreign/container/pickle.h"

struct hc_dcp_chunk {
    struct hc_box box;
    struct hc_range range;
};

/* A tensor, or any other object, which has one chunk without a box. */
struct hc_dcp_item {
    const char *key;
    const char *type_name; /* NULL if it is no tensor */
    size_t rank;
    const uint64_t *shape;
    HC_VECTOR(struct hc_dcp_chunk) chunks;
    bool has_other_copy; /* a later rank saved one of its chunks too, perhaps with other values */
};

/* Starts with `file` alone. */
struct hc_dcp_listing {
    h5ckpt_file *file;
    HC_VECTOR(struct hc_dcp_item) items;
    struct hc_map item_numbers, known_chunks, file_numbers;
    struct hc_arena arena;
    uint64_t spent; /* against the budget */
};

/* Adds what one metadata file lists, and opens the data files. Of a chunk that several list, the first
 * counts. */
h5ckpt_status hc_dcp_list(struct hc_dcp_listing *listing, uint32_t number, h5ckpt_error **err);
h5ckpt_status hc_dcp_spend(struct hc_dcp_listing *listing, uint64_t cost, h5ckpt_error **err);
void hc_dcp_listing_free(struct hc_dcp_listing *listing);

#endif
