/* libhdf5's headers, errors and ids. */
#ifndef HC_HDF5_LIBRARY_H
#define HC_HDF5_LIBRARY_H

#include "base/error.h"
#include "hdf5/lock.h"

#include <hdf5.h>
#if H5_VERSION_GE(1, 13, 0)
#include <H5FDdevelop.h>
#endif

/* The innermost message on libhdf5's error stack. The next call to libhdf5 clears the stack. */
struct hc_label hc_hdf5_cause(void);

/* Closes an id of any kind, unless it is 0 or negative, which no object has. */
bool hc_hdf5_release(hid_t id);

#endif
