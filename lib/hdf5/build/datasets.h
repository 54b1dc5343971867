/* How a tensor and its pieces appear as HDF5 datasets. */
#ifndef HC_HDF5_BUILD_DATASETS_H
#define HC_HDF5_BUILD_DATASETS_H

#include "hdf5/build/objects.h"
#include "transfer/write.h"

/* The tensor's dataset in the main file: contiguous over its one piece there, or virtual over its pieces in
 * parts. */
void hc_build_tensor(struct hc_builder *builder, hid_t parent, const char *name, const h5ckpt_entry *entry,
                     const struct hc_part_row *parts);
/* The piece's dataset in its part. */
void hc_build_piece(struct hc_builder *builder, struct hc_placed placed);

#endif
