/* An array that lies in a member, in any order of elements and of bytes, as the piece of a tensor. */
#ifndef HC_FOREIGN_CONTAINER_ARRAY_H
#define HC_FOREIGN_CONTAINER_ARRAY_H

#include "foreign/container/member.h"

/* Its pointers must last as long as the piece. */
struct hc_stored_array {
    struct hc_member *member;
    uint64_t offset; /* of the first element, in bytes */
    h5ckpt_dtype dtype;
    size_t rank;
    const uint64_t *shape;
    const uint64_t *strides; /* in elements; NULL for C order */
    bool is_big_endian;
    bool negates_real, negates_imaginary; /* floats and complex numbers only */
};

/* H5CKPT_ERR_FORMAT unless each element lies in the member. Drops strides that are C order. */
h5ckpt_status hc_array_check(struct hc_stored_array *array, h5ckpt_error **err);
/* Makes an array that has passed that check the bytes of a piece, or the entry's only piece. */
h5ckpt_status hc_array_place_piece(const h5ckpt_entry *entry, struct hc_piece *piece,
                                   const struct hc_stored_array *array, h5ckpt_error **err);
h5ckpt_status hc_array_place(h5ckpt_entry *entry, const struct hc_stored_array *array, h5ckpt_error **err);
/* Makes these logical bytes, which must last as long as the catalog, the entry's value. */
h5ckpt_status hc_values_place(h5ckpt_entry *entry, h5ckpt_bytes values, h5ckpt_error **err);

/* For a decoder that finds its array only when it is needed. */
h5ckpt_status hc_array_read(const h5ckpt_file *file, const struct hc_stored_array *array, uint64_t offset,
                            void *buffer, size_t size, h5ckpt_error **err);
bool hc_array_expect_crc32(const struct hc_stored_array *array, struct hc_expected_crc32 *crc);

#endif
