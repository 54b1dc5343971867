/* What our file drivers share. A driver is registered for each use, since the host may call H5close(). */
#ifndef HC_HDF5_DRIVER_H
#define HC_HDF5_DRIVER_H

#include "hdf5/library.h"

/* Zeroes the class and fills in all but its callbacks. `value` tells drivers apart from HDF5 1.13 on. */
void hc_driver_class_init(H5FD_class_t *class, const char *name, int value);

#endif
