/* Checking a stored datatype. libhdf5 1.10 decodes one without looking at the message's size, frees memory
 * twice if an inner type is wrong, and converts values by whatever sizes and bit positions it finds. */
#ifndef HC_HDF5_READ_TYPE_MESSAGE_H
#define HC_HDF5_READ_TYPE_MESSAGE_H

#include "hdf5/read/fields.h"

struct hc_stored_type {
    uint64_t size;  /* 0 if it is not known */
    bool uses_heap; /* an element refers to the global heap */
    bool is_heap_string;
};

/* H5CKPT_ERR_UNSUPPORTED if it is of a later version than this libhdf5 knows, or is nested too deeply. */
h5ckpt_status hc_type_message_check(const struct hc_container *h5, struct hc_fields fields,
                                    struct hc_stored_type *type, h5ckpt_error **err);

#endif
