/* A selection as plain groups and datasets under their raw names. No libhdf5 type here. */
#ifndef HC_HDF5_BUILD_PLAIN_TREE_H
#define HC_HDF5_BUILD_PLAIN_TREE_H

#include "catalog/catalog.h"
#include "hdf5/build/image_bytes.h"

/* A string tensor's elements, each ended by its only NUL. */
struct hc_plain_strings {
    const char **elements;
    bool is_utf8;
};

struct hc_plain_tree {
    const struct hc_catalog *selection; /* each tensor of numbers has one placed piece, unless it is tied */
    const h5ckpt_node *const *order;    /* from hc_plain_tree_check */
    const struct hc_plain_strings *strings; /* by the selection's entries */
};

/* See struct hc_writer. */
h5ckpt_status hc_plain_check_name(const h5ckpt_node *node, const char *name, h5ckpt_error **err);
const char *hc_plain_metadata_fault(struct hc_item item);
/* Cuts the selection's cycles, and refuses what such a file cannot hold. *order lists each node after its
 * parents, in the selection's arena. */
h5ckpt_status hc_plain_tree_check(struct hc_catalog *selection, const h5ckpt_node *const **order,
                                  h5ckpt_error **err);
/* image->start must be set. image->metadata is for free(), whatever this returns. */
h5ckpt_status hc_plain_tree_build(const struct hc_plain_tree *tree, struct hc_image *image,
                                  h5ckpt_error **err);

#endif
