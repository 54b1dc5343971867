#include "hdf5/read/superblock.h"

#include "hdf5/read/header.h"
#include "hdf5/read/messages.h"

#include <stdlib.h>
#include <string.h>

enum { SUPERBLOCK_BYTES = 96, CHECKSUM_BYTES = 4, LEAST_USER_BLOCK = 512, OPEN_FOR_WRITING = 0x05 };

#define SIGNATURE "\x89HDF\r\n\x1a\n"

static h5ckpt_status find_superblock(struct hc_container *h5, unsigned char *bytes, h5ckpt_error **err)
{
    uint64_t file_size = hc_stored_size(h5->file, 0);
    for (h5->base = 0; h5->base < file_size; h5->base = hc_max(2 * h5->base, LEAST_USER_BLOCK)) {
        h5->end = file_size - h5->base;
        h5ckpt_status status = hc_container_read(h5, 0, bytes, hc_min(SUPERBLOCK_BYTES, h5->end), err);
        if (status || !memcmp(bytes, SIGNATURE, strlen(SIGNATURE)))
            return status;
    }
    return hc_fail(err, H5CKPT_ERR_FORMAT, "there is no HDF5 superblock");
}

static bool is_number_size(size_t size)
{
    return size == 2 || size == 4 || size == 8;
}

h5ckpt_status hc_superblock_read(struct hc_container *h5, h5ckpt_error **err)
{
    unsigned char bytes[SUPERBLOCK_BYTES] = {0};
    h5ckpt_status status = find_superblock(h5, bytes, err);
    if (status)
        return status;
    unsigned version = bytes[8];
    bool old = version < 2;
    h5->has_checksums = !old;
    size_t width = h5->address_size = bytes[old ? 13 : 9];
    h5->length_size = bytes[old ? 14 : 10];
    if (version > 3 || !is_number_size(width) || !is_number_size(h5->length_size))
        return hc_fail(err, H5CKPT_ERR_FORMAT, "the HDF5 superblock is damaged, or of an unknown kind");
    /* Four addresses: the base, the extension, the end, and the root; an old superblock has the root further
     * on. */
    const unsigned char *addresses = bytes + (old ? 24 + 4 * version : 12);
    uint64_t size = hc_number_at(addresses + 2 * width, width) - hc_number_at(addresses, width);
    uint64_t present = hc_stored_size(h5->file, 0) - h5->base;
    h5->root = hc_number_at(addresses + (old ? 4 * width + h5->length_size : 3 * width), width);
    if (!old)
        status = hc_structure_check_sum((const char *)bytes, 12 + 4 * width + CHECKSUM_BYTES,
                                        "the HDF5 superblock", err);
    if (!status && size > present)
        status =
            hc_fail(err, H5CKPT_ERR_FORMAT,
                    "it is truncated: expected %" PRIu64 " bytes of HDF5, found %" PRIu64, size, present);
    if (!status && version == 3 && (bytes[11] & OPEN_FOR_WRITING))
        status = hc_fail(
            err, H5CKPT_ERR_FORMAT,
            "it is marked as open for writing; if its writer has died, `h5clear -s` removes the mark");
    if (status)
        return status;
    h5->end = size;
    struct hc_outline outline;
    uint64_t extension = hc_number_at(addresses + width, width);
    if (!old && !hc_is_undefined(h5, extension))
        status = hc_messages_check(h5, extension, false, &outline, err);
    return status ? status : hc_messages_check(h5, h5->root, false, &outline, err);
}

h5ckpt_status hc_refuse_appended(const struct hc_container *h5, h5ckpt_error **err)
{
    enum { MOST_SEARCHED = 16 << 20, LONGEST_SIGN = 8 };
    static const char *const signs[] = {SIGNATURE, "PK\3\4", "\x93NUMPY"};
    uint64_t end = h5->base + h5->end;
    size_t size = hc_min(hc_stored_size(h5->file, 0) - end, MOST_SEARCHED);
    if (!size)
        return H5CKPT_OK;
    char *rest = hc_array(size + LONGEST_SIGN, 1);
    h5ckpt_status status = rest ? hc_file_read(h5->file, 0, end, rest, size, err) : hc_nomem(err);
    for (size_t at = 0; !status && at < size; at++) {
        for (size_t i = 0; rest[at] && i < HC_COUNT(signs); i++) {
            if (!memcmp(rest + at, signs[i], strlen(signs[i])))
                status =
                    hc_fail(err, H5CKPT_ERR_FORMAT,
                            "another file was appended after the end of the HDF5, at byte %" PRIu64, end);
        }
    }
    free(rest);
    return status;
}
