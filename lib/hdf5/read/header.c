#include "hdf5/read/header.h"

#include "hdf5/lookup3.h"

#include <stdlib.h>

enum { HAS_MESSAGE_ORDER = 0x04, HAS_ATTRIBUTE_LIMITS = 0x10, HAS_TIMES = 0x20 };
enum { SIGNATURE_BYTES = 4, CHECKSUM_BYTES = 4, OLD_PREFIX_BYTES = 16, OLD_ALIGNMENT = 8 };
enum {
    SHARED = 0x02,
    NEVER_SHARED = 0x04,
    NEEDED_TO_WRITE = 0x08,
    MARK_IF_UNKNOWN = 0x10,
    WAS_UNKNOWN = 0x20,
    SHAREABLE = 0x40,
    NEEDED_TO_READ = 0x80
};
enum { LAST_KNOWN_MESSAGE = 0x18, TESTING_MESSAGE = 0x09 };

static h5ckpt_status damaged(h5ckpt_error **err)
{
    return hc_fail(err, H5CKPT_ERR_FORMAT, "an object header is damaged");
}

h5ckpt_status hc_structure_check_sum(const char *bytes, size_t size, const char *what, h5ckpt_error **err)
{
    if (size < CHECKSUM_BYTES || hc_lookup3(bytes, size - CHECKSUM_BYTES) !=
                                     hc_number_at(bytes + size - CHECKSUM_BYTES, CHECKSUM_BYTES))
        return hc_fail(err, H5CKPT_ERR_FORMAT, "the checksum of %s is wrong", what);
    return H5CKPT_OK;
}

static bool flags_suit(unsigned type, unsigned flags)
{
    bool is_known = type <= LAST_KNOWN_MESSAGE && type != TESTING_MESSAGE;
    bool can_be_shared = type == HC_SPACE_MESSAGE || type == HC_TYPE_MESSAGE || type == HC_OLD_FILL_MESSAGE ||
                         type == HC_FILL_MESSAGE || type == HC_FILTERS_MESSAGE ||
                         type == HC_ATTRIBUTE_MESSAGE;
    if (is_known ? !can_be_shared && flags & (SHARED | SHAREABLE) : flags & NEEDED_TO_READ)
        return false;
    if (flags & WAS_UNKNOWN && (flags & NEEDED_TO_WRITE || !(flags & MARK_IF_UNKNOWN)))
        return false;
    return !(flags & SHARED && flags & NEVER_SHARED);
}

static h5ckpt_status add_continuation(const struct hc_container *h5, struct hc_object_header *header,
                                      struct hc_fields body, h5ckpt_error **err)
{
    struct hc_header_block block = {.prefix_size = header->is_old ? 0 : SIGNATURE_BYTES};
    block.address = hc_take_number(&body, h5->address_size);
    block.size = hc_take_number(&body, h5->length_size);
    if (body.is_wrong || block.size < SIGNATURE_BYTES + CHECKSUM_BYTES)
        return damaged(err);
    return HC_APPEND(&header->blocks, block) ? H5CKPT_OK : hc_nomem(err);
}

static h5ckpt_status list_messages(struct hc_container *h5, struct hc_object_header *header, size_t number,
                                   h5ckpt_error **err)
{
    struct hc_header_block block = header->blocks.items[number];
    struct hc_fields fields = {block.bytes, block.size - (header->is_old ? 0 : CHECKSUM_BYTES)};
    hc_take(&fields, block.prefix_size);
    h5ckpt_status status = H5CKPT_OK;
    while (!status && fields.left >= header->message_prefix) {
        struct hc_fields prefix = hc_take(&fields, header->message_prefix);
        unsigned type = (unsigned)hc_take_number(&prefix, header->is_old ? 2 : 1);
        struct hc_fields body = hc_take(&fields, hc_take_number(&prefix, 2));
        unsigned flags = (unsigned)hc_take_number(&prefix, 1);
        if (body.is_wrong || !flags_suit(type, flags) ||
            (header->is_old && (body.left % OLD_ALIGNMENT || type == HC_REFERENCE_COUNT_MESSAGE)))
            return damaged(err);
        status = hc_container_spend(h5, HC_BUDGET_STEPS, 1, 1, err);
        if (!status && type == HC_CONTINUATION_MESSAGE)
            status = add_continuation(h5, header, body, err);
        else if (!status && type &&
                 !HC_APPEND(&header->messages, (struct hc_message){type, flags & SHARED, body, number}))
            status = hc_nomem(err);
    }
    return !status && header->is_old && fields.left ? damaged(err) : status;
}

static h5ckpt_status read_prefix(struct hc_container *h5, struct hc_object_header *header,
                                 struct hc_header_block *first, h5ckpt_error **err)
{
    unsigned char prefix[OLD_PREFIX_BYTES];
    h5ckpt_status status = hc_container_read(h5, first->address, prefix, sizeof prefix, err);
    if (status)
        return status;
    header->is_old = prefix[0] == 1;
    if (header->is_old) {
        uint64_t n_messages = hc_number_at(prefix + 2, 2), size = hc_number_at(prefix + 8, 4);
        header->message_prefix = 8;
        first->prefix_size = OLD_PREFIX_BYTES;
        first->size = OLD_PREFIX_BYTES + size;
        return !n_messages == !size ? H5CKPT_OK : damaged(err);
    }
    if (memcmp(prefix, "OHDR\2", 5) != 0)
        return damaged(err);
    unsigned flags = prefix[5];
    size_t width = (size_t)1 << (flags & 3);
    size_t before = 6 + (flags & HAS_TIMES ? 16 : 0) + (flags & HAS_ATTRIBUTE_LIMITS ? 4 : 0);
    header->message_prefix = flags & HAS_MESSAGE_ORDER ? 6 : 4;
    status = hc_container_read(h5, first->address + before, prefix, width, err);
    if (status)
        return status;
    first->prefix_size = before + width;
    first->size = first->prefix_size + hc_number_at(prefix, width) + CHECKSUM_BYTES;
    return first->size < first->prefix_size + CHECKSUM_BYTES ? damaged(err) : H5CKPT_OK;
}

/* libhdf5 1.10 leaks a header if any read of it fails but the first. */
static h5ckpt_status read_block(struct hc_container *h5, const struct hc_object_header *header,
                                struct hc_header_block *block, h5ckpt_error **err)
{
    enum { FIRST_READ_BYTES = 512 };
    h5ckpt_status status = hc_container_load(h5, block->address, block->size, &block->bytes, err);
    if (!status && !header->is_old)
        status = hc_structure_check_sum(block->bytes, block->size, "an object header", err);
    if (status || (block == header->blocks.items && block->size <= FIRST_READ_BYTES))
        return status;
    return hc_container_keep(h5, block->address, block->bytes, block->size, err);
}

h5ckpt_status hc_object_header_load(struct hc_container *h5, uint64_t address,
                                    struct hc_object_header *header, h5ckpt_error **err)
{
    /* A message has at most 64 KiB, so only a size that is damaged comes near this. */
    enum { MOST_BYTES = 256 << 20 };
    *header = (struct hc_object_header){0};
    struct hc_header_block first = {address};
    h5ckpt_status status = read_prefix(h5, header, &first, err);
    if (!status && !HC_APPEND(&header->blocks, first))
        status = hc_nomem(err);
    /* Blocks do not overlap, so continuations that run in a circle soon pass the size of the file. */
    uint64_t left = hc_min(h5->end, MOST_BYTES);
    for (size_t i = 0; !status && i < header->blocks.count; i++) {
        if (header->blocks.items[i].size > left)
            return damaged(err);
        left -= header->blocks.items[i].size;
        status = read_block(h5, header, &header->blocks.items[i], err);
        if (!status)
            status = list_messages(h5, header, i, err);
    }
    return status;
}

void hc_object_header_free(struct hc_object_header *header)
{
    for (size_t i = 0; i < header->blocks.count; i++)
        free(header->blocks.items[i].bytes);
    free(header->blocks.items);
    free(header->messages.items);
}

const struct hc_message *hc_message_find(const struct hc_object_header *header, enum hc_message_type type)
{
    for (size_t i = 0; i < header->messages.count; i++) {
        if (header->messages.items[i].type == type)
            return &header->messages.items[i];
    }
    return NULL;
}

void hc_message_hide(struct hc_object_header *header, const struct hc_message *message)
{
    struct hc_header_block *block = &header->blocks.items[message->block];
    char *prefix = block->bytes + (message->body.next - block->bytes) - header->message_prefix;
    size_t type_size = header->is_old ? 2 : 1, flags_at = type_size + 2;
    memset(prefix, 0, type_size);
    prefix[flags_at] = 0;
    block->is_changed = true;
}

void hc_message_blank(struct hc_object_header *header, const struct hc_message *message,
                      struct hc_fields field)
{
    struct hc_header_block *block = &header->blocks.items[message->block];
    memset(block->bytes + (field.next - block->bytes), 0, field.left);
    block->is_changed = true;
}

h5ckpt_status hc_object_header_substitute(struct hc_container *h5, struct hc_object_header *header,
                                          h5ckpt_error **err)
{
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && i < header->blocks.count; i++) {
        struct hc_header_block *block = &header->blocks.items[i];
        if (!block->is_changed)
            continue;
        if (!header->is_old) {
            uint32_t sum = hc_lookup3(block->bytes, block->size - CHECKSUM_BYTES);
            memcpy(block->bytes + block->size - CHECKSUM_BYTES, &sum, sizeof sum);
        }
        status = hc_substitutes_add(&h5->substitutes, h5->base + block->address, block->bytes, block->size)
                     ? H5CKPT_OK
                     : hc_nomem(err);
    }
    return status;
}
