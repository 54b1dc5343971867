/* How a tensor and its pieces appear as HDF5 datasets. */
#ifndef HC_FORMAT_H5CKPT_DATASETS_H
#define HC_FORMAT_H5CKPT_DATASETS_H

#include "format/h5ckpt/objects.h"
#include "transfer/write.h"

/* In the main file: contiguous over its one piece there, or virtual over its pieces in parts. */
void hc_build_tensor(struct hc_builder *builder, hid_t parent, const char *name, const h5ckpt_entry *entry,
                     const struct hc_part_row *parts);
/* In a part. */
void hc_build_piece(struct hc_builder *builder, struct hc_placed placed);

#endif
