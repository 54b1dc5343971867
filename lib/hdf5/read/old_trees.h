/* The B-trees of HDF5's old format, which have no checksums. libhdf5 recurses without end where a node is its
 * own descendant, and takes a chunk that a damaged key hides for one that was never written. A tree is
 * checked once while the file is open. */
#ifndef HC_HDF5_READ_OLD_TREES_H
#define HC_HDF5_READ_OLD_TREES_H

#include "hdf5/read/fields.h"

/* A group's tree, its leaves and its heap of names, from the message that has their addresses. */
h5ckpt_status hc_symbol_table_check(struct hc_container *h5, struct hc_fields message, h5ckpt_error **err);

/* Due before a chunk is located or read; a `root` of 0 is no tree. Every chunk must lie on the grid of
 * `chunk`, within `most`, and where a search finds it. */
h5ckpt_status hc_chunk_tree_check(struct hc_container *h5, uint64_t root, size_t rank, const uint64_t *chunk,
                                  const hsize_t *most, h5ckpt_error **err);

#endif
