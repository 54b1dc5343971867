#include "format/hdf5/structure.h"

#include "format/hdf5/heap.h"
#include "format/hdf5/lookup3.h"

#include <stdlib.h>
#include <string.h>

/* From the HDF5 file format specification. */
enum { LAYOUT_MESSAGE = 0x08, ATTRIBUTE_MESSAGE = 0x0c, CONTINUATION_MESSAGE = 0x10, VIRTUAL_LAYOUT = 3 };
enum { HDF5_2_LAYOUT_VERSION = 5 };
enum { HAS_MESSAGE_ORDER = 0x04, HAS_ATTRIBUTE_LIMITS = 0x10, HAS_TIMES = 0x20 };
enum { SIGNATURE_BYTES = 4, CHECKSUM_BYTES = 4, OLD_PREFIX_BYTES = 16 };
enum { SUPERBLOCK_BYTES = 96, LEAST_USER_BLOCK = 512, OPEN_FOR_WRITING = 0x05, SHARED_MESSAGE = 0x02 };

struct block {
    uint64_t address, size;
};

struct header {
    struct hc_container *h5;
    bool allow_virtual;
    bool old; /* version 1: no signatures and no checksums */
    size_t message_prefix;
    HC_VECTOR(struct block) blocks; /* of messages */
};

h5ckpt_status hc_refuse_virtual(h5ckpt_error **err)
{
    return hc_fail(err, H5CKPT_ERR_UNSUPPORTED,
                   "a virtual dataset is refused, unless it shows a tensor in this checkpoint's own parts");
}

static h5ckpt_status damaged(h5ckpt_error **err)
{
    return hc_fail(err, H5CKPT_ERR_FORMAT, "an object header is damaged");
}

static bool is_undefined(const struct hc_container *h5, const void *address)
{
    return hc_number_at(address, h5->address_size) == UINT64_MAX >> (64 - 8 * h5->address_size);
}

/* For a structure that ends with its checksum. */
static h5ckpt_status check_sum(struct hc_container *h5, struct block block, const char *what,
                               h5ckpt_error **err)
{
    if (block.size < CHECKSUM_BYTES || block.size > hc_stored_size(h5->file, 0))
        return damaged(err);
    char *bytes = malloc(block.size);
    if (!bytes)
        return hc_nomem(err);
    size_t covered = block.size - CHECKSUM_BYTES;
    h5ckpt_status status = hc_container_read(h5, block.address, bytes, block.size, err);
    if (!status && hc_lookup3(bytes, covered) != hc_number_at(bytes + covered, CHECKSUM_BYTES))
        status = hc_fail(err, H5CKPT_ERR_FORMAT, "the checksum of %s is wrong", what);
    free(bytes);
    return status;
}

static h5ckpt_status check_layout(struct header *header, struct block message, h5ckpt_error **err)
{
    char body[2 + sizeof(uint64_t) + sizeof(uint32_t)] = {0};
    h5ckpt_status status =
        hc_container_read(header->h5, message.address, body, hc_min(sizeof body, message.size), err);
    if (!status && body[0] == HDF5_2_LAYOUT_VERSION && !H5_VERSION_GE(2, 0, 0) && !header->old)
        return hc_fail(err, H5CKPT_ERR_UNSUPPORTED,
                       "its layout needs libhdf5 2.0 or later, and this is %d.%d", H5_VERS_MAJOR,
                       H5_VERS_MINOR);
    if (status || body[0] < 3 || body[1] != VIRTUAL_LAYOUT)
        return status;
    if (!header->allow_virtual)
        return hc_refuse_virtual(err);
    /* A dataset without mappings has no address for them. */
    if (is_undefined(header->h5, body + 2))
        return hc_refuse_virtual(err);
    struct hc_heap_object mappings;
    status = hc_heap_find(header->h5, body + 2, &mappings, err);
    if (status)
        return status;
    return check_sum(header->h5, (struct block){mappings.address, mappings.size}, "the mappings", err);
}

/* libhdf5 1.10 trusts the sizes of an attribute's name, type and shape. */
static h5ckpt_status check_attribute(struct header *header, struct block message, h5ckpt_error **err)
{
    char body[8];
    h5ckpt_status status = hc_container_read(header->h5, message.address, body, sizeof body, err);
    if (status)
        return status;
    uint64_t needed = sizeof body;
    for (size_t at = 2; at < sizeof body; at += 2)
        needed += hc_round_up(hc_number_at(body + at, 2), body[0] == 1 ? 8 : 1);
    return needed > message.size ? damaged(err) : H5CKPT_OK;
}

static h5ckpt_status add_continuation(struct header *header, struct block message, h5ckpt_error **err)
{
    struct hc_container *h5 = header->h5;
    char body[2 * sizeof(uint64_t)];
    h5ckpt_status status =
        hc_container_read(h5, message.address, body, h5->address_size + h5->length_size, err);
    if (status)
        return status;
    struct block block = {hc_number_at(body, h5->address_size),
                          hc_number_at(body + h5->address_size, h5->length_size)};
    if (!header->old) {
        if (block.size < SIGNATURE_BYTES + CHECKSUM_BYTES)
            return damaged(err);
        status = check_sum(h5, block, "an object header", err);
        block =
            (struct block){block.address + SIGNATURE_BYTES, block.size - SIGNATURE_BYTES - CHECKSUM_BYTES};
    }
    return status || HC_APPEND(&header->blocks, block) ? status : hc_nomem(err);
}

static h5ckpt_status check_messages(struct header *header, struct block block, h5ckpt_error **err)
{
    size_t type_size = header->old ? 2 : 1;
    h5ckpt_status status = H5CKPT_OK;
    for (uint64_t at = 0; !status && block.size - at >= header->message_prefix;) {
        char prefix[5];
        status = hc_container_spend(header->h5, HC_BUDGET_STEPS, 1, 1, err);
        if (!status)
            status = hc_container_read(header->h5, block.address + at, prefix, sizeof prefix, err);
        if (status)
            break;
        at += header->message_prefix;
        struct block message = {block.address + at, hc_number_at(prefix + type_size, 2)};
        if (message.size > block.size - at)
            return damaged(err);
        at += message.size;
        uint64_t type = hc_number_at(prefix, type_size);
        if (type == LAYOUT_MESSAGE)
            status = check_layout(header, message, err);
        else if (type == ATTRIBUTE_MESSAGE && !(prefix[type_size + 2] & SHARED_MESSAGE))
            status = check_attribute(header, message, err);
        else if (type == CONTINUATION_MESSAGE)
            status = add_continuation(header, message, err);
    }
    return status;
}

static h5ckpt_status read_prefix(struct header *header, uint64_t address, struct block *first,
                                 h5ckpt_error **err)
{
    unsigned char prefix[OLD_PREFIX_BYTES];
    h5ckpt_status status = hc_container_read(header->h5, address, prefix, sizeof prefix, err);
    if (status)
        return status;
    header->old = prefix[0] == 1;
    if (header->old) {
        header->message_prefix = 8;
        *first = (struct block){address + OLD_PREFIX_BYTES, hc_number_at(prefix + 8, 4)};
        return H5CKPT_OK;
    }
    if (memcmp(prefix, "OHDR\2", 5) != 0)
        return damaged(err);
    unsigned flags = prefix[5];
    size_t width = (size_t)1 << (flags & 3);
    size_t before = 6 + (flags & HAS_TIMES ? 16 : 0) + (flags & HAS_ATTRIBUTE_LIMITS ? 4 : 0);
    header->message_prefix = flags & HAS_MESSAGE_ORDER ? 6 : 4;
    status = hc_container_read(header->h5, address + before, prefix, width, err);
    if (status)
        return status;
    *first = (struct block){address + before + width, hc_number_at(prefix, width)};
    struct block whole = {address, before + width + first->size + CHECKSUM_BYTES};
    return whole.size < first->size ? damaged(err) : check_sum(header->h5, whole, "an object header", err);
}

/* libhdf5 1.10 leaks a header if any read of it fails but the first. `start` is where the block's prefix is.
 */
static h5ckpt_status keep_for_libhdf5(const struct header *header, uint64_t start, struct block messages,
                                      bool is_first, h5ckpt_error **err)
{
    enum { FIRST_READ_BYTES = 512 };
    uint64_t size = messages.address - start + messages.size + (header->old ? 0 : CHECKSUM_BYTES);
    return is_first && size <= FIRST_READ_BYTES ? H5CKPT_OK : hc_container_keep(header->h5, start, size, err);
}

h5ckpt_status hc_object_header_check(struct hc_container *h5, uint64_t address, bool allow_virtual,
                                     h5ckpt_error **err)
{
    struct header header = {.h5 = h5, .allow_virtual = allow_virtual};
    struct block block = {0};
    h5ckpt_status status = read_prefix(&header, address, &block, err);
    /* Blocks do not overlap, so continuations that run in a circle soon pass the size of the file. */
    for (uint64_t left = hc_stored_size(h5->file, 0), start = address; !status;) {
        status = block.size > left ? damaged(err) : check_messages(&header, block, err);
        if (!status)
            status = keep_for_libhdf5(&header, start, block, start == address, err);
        if (status || !header.blocks.count)
            break;
        left -= block.size;
        block = header.blocks.items[--header.blocks.count];
        start = block.address - (header.old ? 0 : SIGNATURE_BYTES);
    }
    free(header.blocks.items);
    return status;
}

static h5ckpt_status find_superblock(struct hc_container *h5, unsigned char *bytes, h5ckpt_error **err)
{
    uint64_t file_size = hc_stored_size(h5->file, 0);
    for (h5->base = 0; h5->base < file_size; h5->base = hc_max(2 * h5->base, LEAST_USER_BLOCK)) {
        h5ckpt_status status =
            hc_container_read(h5, 0, bytes, hc_min(SUPERBLOCK_BYTES, file_size - h5->base), err);
        if (status || !memcmp(bytes, "\x89HDF\r\n\x1a\n", 8))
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
    /* Four addresses: the base, the extension, the end, and the root; an old one has that last further on. */
    const unsigned char *addresses = bytes + (old ? 24 + 4 * version : 12);
    uint64_t size = hc_number_at(addresses + 2 * width, width) - hc_number_at(addresses, width);
    uint64_t present = hc_stored_size(h5->file, 0) - h5->base;
    h5->root = hc_number_at(addresses + (old ? 4 * width + h5->length_size : 3 * width), width);
    if (!old)
        status =
            check_sum(h5, (struct block){0, 12 + 4 * width + CHECKSUM_BYTES}, "the HDF5 superblock", err);
    if (!status && size > present)
        status =
            hc_fail(err, H5CKPT_ERR_FORMAT,
                    "it is truncated: expected %" PRIu64 " bytes of HDF5, found %" PRIu64, size, present);
    if (!status && version == 3 && (bytes[11] & OPEN_FOR_WRITING))
        status = hc_fail(
            err, H5CKPT_ERR_FORMAT,
            "it is marked as open for writing; if its writer has died, `h5clear -s` removes the mark");
    if (!status && !old && !is_undefined(h5, addresses + width))
        status = hc_object_header_check(h5, hc_number_at(addresses + width, width), false, err);
    return status ? status : hc_object_header_check(h5, h5->root, false, err);
}
