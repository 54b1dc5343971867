/* Opening the part files of a checkpoint. */
#ifndef HC_FORMAT_H5CKPT_PARTS_H
#define HC_FORMAT_H5CKPT_PARTS_H

#include "format/h5ckpt/index.h"

uint64_t hc_part_identity(const char *name);

/* Adds the index's parts to the file, as numbers 1 and up. One that is missing, short or foreign is
 * H5CKPT_ERR_CHECKSUM. */
h5ckpt_status hc_parts_open(h5ckpt_file *file, const struct hc_index *index, h5ckpt_error **err);

#endif
