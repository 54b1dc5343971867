/* An object header, read as a list of messages. */
#ifndef HC_HDF5_READ_HEADER_H
#define HC_HDF5_READ_HEADER_H

#include "hdf5/read/fields.h"

/* From the HDF5 file format specification. */
enum hc_message_type {
    HC_SPACE_MESSAGE = 0x01,
    HC_TYPE_MESSAGE = 0x03,
    HC_OLD_FILL_MESSAGE = 0x04,
    HC_FILL_MESSAGE = 0x05,
    HC_LINK_MESSAGE = 0x06,
    HC_EXTERNAL_MESSAGE = 0x07,
    HC_LAYOUT_MESSAGE = 0x08,
    HC_FILTERS_MESSAGE = 0x0b,
    HC_ATTRIBUTE_MESSAGE = 0x0c,
    HC_CONTINUATION_MESSAGE = 0x10,
    HC_SYMBOLS_MESSAGE = 0x11,
    HC_ATTRIBUTE_HEAP_MESSAGE = 0x15,
    HC_REFERENCE_COUNT_MESSAGE = 0x16
};

struct hc_message {
    unsigned type;
    bool is_shared; /* the body only says where the message is */
    struct hc_fields body;
    size_t block;
};

struct hc_header_block {
    uint64_t address, size; /* with its prefix and checksum */
    size_t prefix_size;
    char *bytes;
    bool is_changed;
};

struct hc_object_header {
    bool is_old; /* version 1: no signatures and no checksums */
    size_t message_prefix;
    HC_VECTOR(struct hc_header_block) blocks;
    HC_VECTOR(struct hc_message) messages; /* in libhdf5's order */
};

/* Refuses a header that libhdf5 would refuse, since 1.10 leaks a header that it rejects and complains of that
 * as the program exits. Passes the later blocks to hc_container_keep. Free the header even on failure. */
h5ckpt_status hc_object_header_load(struct hc_container *h5, uint64_t address,
                                    struct hc_object_header *header, h5ckpt_error **err);
void hc_object_header_free(struct hc_object_header *header);

/* The first message of that type, or NULL. libhdf5 too uses the first. */
const struct hc_message *hc_message_find(const struct hc_object_header *header, enum hc_message_type type);

/* Turns a message into padding. libhdf5 sees that after hc_object_header_substitute; the file is unchanged.
 */
void hc_message_hide(struct hc_object_header *header, const struct hc_message *message);
/* Likewise zeroes a field of a message's body. */
void hc_message_blank(struct hc_object_header *header, const struct hc_message *message,
                      struct hc_fields field);
h5ckpt_status hc_object_header_substitute(struct hc_container *h5, struct hc_object_header *header,
                                          h5ckpt_error **err);

/* Checks a structure whose last four bytes are its checksum. */
h5ckpt_status hc_structure_check_sum(const char *bytes, size_t size, const char *what, h5ckpt_error **err);

#endif
