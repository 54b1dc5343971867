/* A member: bytes within a stored file, perhaps compressed, perhaps with a CRC-32. */
#ifndef HC_FOREIGN_CONTAINER_MEMBER_H
#define HC_FOREIGN_CONTAINER_MEMBER_H

#include "foreign/container/unpack.h"

struct hc_member {
    struct hc_range range;
    const char *memory;   /* in place of the range; else NULL */
    uint64_t start, size; /* within the unpacked range */
    struct hc_expected_crc32 crc;
    bool has_crc;
    _Atomic bool has_found_crc;
    _Atomic uint32_t found_crc;
};

/* H5CKPT_ERR_CHECKSUM if the file ends sooner. A zstd stream is unpacked to learn its size. */
h5ckpt_status hc_member_at(const h5ckpt_file *file, struct hc_range range, struct hc_member *member,
                           h5ckpt_error **err);
struct hc_member hc_whole_file(const h5ckpt_file *file, uint32_t number);
/* The caller has checked the bounds. The result has no CRC. */
struct hc_member hc_member_within(const struct hc_member *outer, uint64_t offset, uint64_t size);
/* Drops the first `size` bytes, which the caller has read; `crc` is the member's CRC as far as those. */
void hc_member_skip(struct hc_member *member, uint64_t size, uint32_t crc);

/* H5CKPT_ERR_FORMAT past the member's end. */
h5ckpt_status hc_member_read(const h5ckpt_file *file, const struct hc_member *member, uint64_t offset,
                             void *buffer, size_t size, h5ckpt_error **err);
/* As hc_member_read from offset 0, but inflates only `size` bytes. */
h5ckpt_status hc_member_read_start(const h5ckpt_file *file, const struct hc_member *member, void *buffer,
                                   size_t size, h5ckpt_error **err);
/* H5CKPT_ERR_FORMAT if anything but a little padding follows `end`, where the one `thing` that it should hold
 * ends. */
h5ckpt_status hc_member_check_end(const h5ckpt_file *file, const struct hc_member *member, uint64_t end,
                                  const char *thing, h5ckpt_error **err);
/* Points *bytes at all of the member's; `taken` is how many the caller will copy. They lie in the file's
 * cache, which stays locked until hc_member_unlock. That is due whatever the status. */
h5ckpt_status hc_member_lock(const h5ckpt_file *file, const struct hc_member *member, uint64_t taken,
                             const char **bytes, h5ckpt_error **err);
void hc_member_unlock(const h5ckpt_file *file, const struct hc_member *member);
/* Copies an uncompressed member into memory, from which it is then read. *bytes, which may be NULL, is for
 * free(). */
h5ckpt_status hc_member_hold(const h5ckpt_file *file, struct hc_member *member, char **bytes,
                             h5ckpt_error **err);

/* Checks the CRC, if there is one. Later reads give the bytes that were checked, or fail. */
h5ckpt_status hc_member_verify(const h5ckpt_file *file, struct hc_member *member, h5ckpt_error **err);
/* Call this before the first `size` bytes are parsed, if the CRC is checked only later. */
h5ckpt_status hc_member_guard(const h5ckpt_file *file, const struct hc_member *member, uint64_t size,
                              h5ckpt_error **err);

#endif
