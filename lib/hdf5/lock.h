/* Every call to libhdf5 goes through these functions. No libhdf5 type here. */
#ifndef HC_HDF5_LOCK_H
#define HC_HDF5_LOCK_H

#include "h5ckpt.h"

typedef h5ckpt_status (*hc_hdf5_work)(void *context, h5ckpt_error **err);

/* Runs `work` while none of our other threads is in libhdf5, and with libhdf5's own lock if it has one. This
 * thread's error printing is off meanwhile. Of the program's callbacks, `work` runs only those of a storage.
 *
 * The caller must hold no mutex: a program that calls us from a callback of libhdf5's has libhdf5's lock
 * already, so that lock comes first in every order. */
h5ckpt_status hc_hdf5_call(hc_hdf5_work work, void *context, h5ckpt_error **err);
/* hc_hdf5_call for a thread of our own, with a thread-safe libhdf5. It leaves error printing off, so that it
 * need not wait for libhdf5's lock again once `work` has run. */
h5ckpt_status hc_hdf5_last_call(hc_hdf5_work work, void *context, h5ckpt_error **err);

#endif
