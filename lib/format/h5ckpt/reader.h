#ifndef HC_FORMAT_H5CKPT_READER_H
#define HC_FORMAT_H5CKPT_READER_H

#include "format/h5ckpt/index.h"

/* The reader for H5CKPT_OPEN_SEALED_ONLY. */
h5ckpt_status hc_read_sealed_only(h5ckpt_file *file, h5ckpt_error **err);
/* The same, but the parts are only listed: see hc_part_open. */
h5ckpt_status hc_read_sealed_index(h5ckpt_file *file, h5ckpt_error **err);

/* Of a file whose seal holds. */
static inline const struct hc_index *hc_sealed_index(const h5ckpt_file *file)
{
    return file->format_state;
}

#endif
