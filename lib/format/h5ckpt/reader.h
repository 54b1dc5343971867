#ifndef HC_FORMAT_H5CKPT_READER_H
#define HC_FORMAT_H5CKPT_READER_H

#include "h5ckpt.h"

/* The reader for H5CKPT_OPEN_SEALED_ONLY. */
h5ckpt_status hc_read_sealed_only(h5ckpt_file *file, h5ckpt_error **err);

#endif
