/* The members of the format's struct hc_format that are defined outside reader.c. */
#ifndef HC_NATIVE_FORMAT_H
#define HC_NATIVE_FORMAT_H

#include "registry/format.h"

h5ckpt_status hc_h5ckpt_verify(h5ckpt_file *file, h5ckpt_error **err);
extern const struct hc_writer hc_h5ckpt_writer;

#endif
