/* Opening groups and datasets by address, which follows no link and costs the same at any depth. */
#ifndef HC_HDF5_READ_OBJECT_H
#define HC_HDF5_READ_OBJECT_H

#include "hdf5/read/messages.h"

struct hc_object {
    hid_t id; /* for hc_hdf5_release; negative after a failure */
    H5I_type_t kind;
    uint64_t address;
    struct hc_outline outline; /* also after a failure */
};

/* Checks the object's header before libhdf5 sees it. */
h5ckpt_status hc_object_open(struct hc_container *h5, uint64_t address, bool allow_virtual,
                             struct hc_object *object, h5ckpt_error **err);

#endif
