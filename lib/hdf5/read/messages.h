/* Checking an object's messages before libhdf5 decodes them. The old format has no checksums, and H5Oopen
 * itself divides by a chunk's extent, reads past a message's end and follows the addresses that it finds. */
#ifndef HC_HDF5_READ_MESSAGES_H
#define HC_HDF5_READ_MESSAGES_H

#include "hdf5/read/container.h"

/* What a header says of its object, as far as the check came. */
struct hc_outline {
    bool is_dataset, is_named_type, has_attributes;
    size_t rank; /* 0 if the shape is damaged */
    uint64_t shape[H5S_MAX_RANK];
    uint64_t chunk_tree; /* the address of an index of chunks in the old format, or 0 */
    bool has_fill;       /* a string of variable length, which libhdf5 sees as empty */
    uint64_t fill[2];    /* its reference: see heap.h */
};

/* H5CKPT_ERR_UNSUPPORTED for external storage, for what needs a newer libhdf5, and for a virtual dataset
 * without `allow_virtual`; with it, the mappings must be intact. An attribute that is damaged or too new is
 * no failure, but is hidden: see substitutes.h. Call hc_container_drop_kept once libhdf5 has the header. */
h5ckpt_status hc_messages_check(struct hc_container *h5, uint64_t address, bool allow_virtual,
                                struct hc_outline *outline, h5ckpt_error **err);
/* For a message that lies outside a header. */
h5ckpt_status hc_attribute_message_check(struct hc_container *h5, h5ckpt_bytes message, h5ckpt_error **err);

h5ckpt_status hc_refuse_virtual(h5ckpt_error **err);

#endif
