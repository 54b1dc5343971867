/* The types of a TF.js manifest. */
#ifndef HC_FORMAT_TFJS_TYPES_H
#define HC_FORMAT_TFJS_TYPES_H

#include "h5ckpt.h"

/* H5CKPT_DTYPE_NONE for NULL or an unknown name. */
h5ckpt_dtype hc_tfjs_dtype(const char *name);
/* NULL for a type that TF.js cannot load. */
const char *hc_tfjs_dtype_name(h5ckpt_dtype dtype);

#endif
