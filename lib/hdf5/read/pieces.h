/* Giving a scanned tensor its pieces: plain ones where the file has its bytes as they are, else decoded. */
#ifndef HC_HDF5_READ_PIECES_H
#define HC_HDF5_READ_PIECES_H

#include "hdf5/read/slab.h"
#include "hdf5/read/tensor.h"

/* Sets the entry's size and its one piece, or fails with the reason why it cannot be read. */
h5ckpt_status hc_pieces_place(struct hc_reader *reader, h5ckpt_entry *entry,
                              const struct hc_tree_tensor *tensor, h5ckpt_error **err);
/* Cuts such a piece as the saved tensor, of the same type, shape and size, was cut, and takes its checksums.
 */
h5ckpt_status hc_pieces_cut_like(h5ckpt_entry *entry, const h5ckpt_entry *saved, h5ckpt_error **err);
/* Gives the entry the saved tensor's pieces, where they lie. */
h5ckpt_status hc_pieces_copy(h5ckpt_entry *entry, const h5ckpt_entry *saved, h5ckpt_error **err);

#endif
