/* The HDF5 datasets of a tensor, and which box of each dataset a piece stores. No libhdf5 here. */
#ifndef HC_INDEX_ROLES_H
#define HC_INDEX_ROLES_H

#include "catalog/catalog.h"

/* One dataset of a tensor. Only a string array has two: its lengths, and its bytes. */
struct hc_dataset_role {
    const h5ckpt_entry *entry;
    bool is_lengths;
    size_t rank;
    uint64_t shape[H5CKPT_MAX_RANK];
};

/* The box of such a dataset that one piece stores, and where its bytes lie. */
struct hc_share {
    struct hc_box_buffer box;
    uint64_t address, size;
};

struct hc_piece_name {
    char text[40];
};

struct hc_dataset_role hc_role_of(const h5ckpt_entry *entry, bool is_lengths);
void hc_share_of(const struct hc_dataset_role *role, const struct hc_piece *piece, struct hc_share *share);
struct hc_piece_name hc_name_in_part(const struct hc_piece *piece, bool is_lengths);

#endif
