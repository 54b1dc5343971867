/* The one door to libhdf5. */
#ifndef HC_FORMAT_HDF5_LIBRARY_H
#define HC_FORMAT_HDF5_LIBRARY_H

#include "base/error.h"

#include <hdf5.h>
#if H5_VERSION_GE(1, 13, 0)
#include <H5FDdevelop.h>
#endif

typedef h5ckpt_status (*hc_hdf5_work)(void *context, h5ckpt_error **err);

/* Runs `work` with our mutex held and this thread's error printing off, then puts the host's handler back.
 * Of the program's callbacks, `work` runs only those of a storage. */
h5ckpt_status hc_hdf5_call(hc_hdf5_work work, void *context, h5ckpt_error **err);

/* For errand.c: takes the mutex if it is free, so that this thread's calls do not, until it leaves. */
bool hc_hdf5_try_to_enter(void);
void hc_hdf5_leave(void);

/* The innermost message on libhdf5's error stack. The next call to libhdf5 clears that. */
struct hc_label hc_hdf5_cause(void);

/* Closes an id of any kind, unless it is negative. */
bool hc_hdf5_release(hid_t id);

#endif
