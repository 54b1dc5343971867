/* The header of a .npy file. */
#ifndef HC_FOREIGN_NUMPY_HEADER_H
#define HC_FOREIGN_NUMPY_HEADER_H

#include "foreign/numpy/types.h"

#define HC_NPY_SUFFIX ".npy"
#define HC_NPY_MAGIC "\x93NUMPY"

/* Fills in the rest of `array` from its member, which then begins after the header. */
h5ckpt_status hc_npy_read_header(const h5ckpt_file *file, struct hc_numpy_array *array, h5ckpt_error **err);

#endif
