/* A member: bytes within a stored file, perhaps compressed, perhaps with a CRC-32. */
#ifndef HC_FORMAT_CONTAINER_MEMBER_H
#define HC_FORMAT_CONTAINER_MEMBER_H

#include "format/container/unpack.h"

struct hc_member {
    struct hc_range range;
    const char *memory;   /* in place of the range; else NULL */
    uint64_t start, size; /* within the unpacked range */
    uint32_t crc;
    bool has_crc;
    _Atomic bool verified;
};

/* H5CKPT_ERR_CHECKSUM if the file ends sooner. A zstd stream is unpacked to learn its size. */
h5ckpt_status hc_member_at(const h5ckpt_file *file, struct hc_range range, struct hc_member *member,
                           h5ckpt_error **err);
struct hc_member hc_whole_file(const h5ckpt_file *file, uint32_t number);
/* The caller has checked the bounds. It has no CRC. */
struct hc_member hc_member_within(const struct hc_member *outer, uint64_t offset, uint64_t size);

/* H5CKPT_ERR_FORMAT past the member's end. */
h5ckpt_status hc_member_read(const h5ckpt_file *file, const struct hc_member *member, uint64_t offset,
                             void *buffer, size_t size, h5ckpt_error **err);
/* The same from offset 0, inflating no more than that. */
h5ckpt_status hc_member_read_start(const h5ckpt_file *file, const struct hc_member *member, void *buffer,
                                   size_t size, h5ckpt_error **err);
/* Calls `use` with all of its bytes. The file keeps the last range in memory, under a lock that is held
 * meanwhile. */
typedef h5ckpt_status (*hc_use_bytes)(void *context, const char *bytes, h5ckpt_error **err);
h5ckpt_status hc_member_use(const h5ckpt_file *file, const struct hc_member *member, hc_use_bytes use,
                            void *context, h5ckpt_error **err);
/* Checks the CRC, if there is one. A success is remembered. */
h5ckpt_status hc_member_verify(const h5ckpt_file *file, struct hc_member *member, h5ckpt_error **err);

#endif
