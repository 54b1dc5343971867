/* What our file drivers share. A driver is registered for each use, since the host may call H5close(). */
#ifndef HC_HDF5_DRIVER_H
#define HC_HDF5_DRIVER_H

#include "hdf5/library.h"

/* A file as a driver has it open. libhdf5 knows it by its first member. */
struct hc_driver_file {
    H5FD_t public;
    void *owner;
    haddr_t end; /* of what libhdf5 has allocated */
};

/* Adds what the drivers have in common to the class. Without a `get_eof`, a file ends where its allocation
 * does. The driver's info is a pointer to the owner. `value` tells drivers apart from HDF5 1.13 on. */
hid_t hc_driver_register(H5FD_class_t class, int value);

static inline void *hc_driver_owner(const H5FD_t *file)
{
    return ((const struct hc_driver_file *)file)->owner;
}

#endif
