#include "foreign/tensorflow/table.h"

#include "base/error.h"
#include "codec/crc32.h"

#include <snappy-c.h>
#include <stdlib.h>
#include <string.h>

enum {
    TRAILER_BYTES = 5, /* after each block: its compression, and a CRC */
    /* Keys share their beginnings, and every 16th is whole; so real ones expand at most 16-fold. */
    MAX_KEY_EXPANSION = 64,
    SNAPPY = 1,
    SNAPPY_BEST_RATIO = 22
};

struct block_handle {
    uint64_t offset, size;
};

struct table {
    const h5ckpt_file *file;
    uint64_t next_block, end; /* where the next data block may lie */
    hc_table_visit visit;
    void *context;
};

bool hc_take_varint(h5ckpt_bytes *bytes, uint64_t *value)
{
    const uint8_t *data = bytes->data;
    *value = 0;
    for (size_t i = 0; i < hc_min(bytes->size, HC_MAX_VARINT_BYTES); i++) {
        *value |= (uint64_t)(data[i] & 0x7f) << 7 * i;
        if (data[i] < 0x80) {
            *bytes = (h5ckpt_bytes){data + i + 1, bytes->size - i - 1};
            return true;
        }
    }
    return false;
}

uint32_t hc_crc_unmask(uint32_t masked)
{
    uint32_t rotated = masked - 0xa282ead8;
    return rotated << 15 | rotated >> 17;
}

int hc_bytes_order(h5ckpt_bytes a, h5ckpt_bytes b)
{
    int order = a.size && b.size ? memcmp(a.data, b.data, hc_min(a.size, b.size)) : 0;
    return order ? order : hc_order(a.size, b.size);
}

static bool take_bytes(h5ckpt_bytes *bytes, uint64_t size, h5ckpt_bytes *taken)
{
    if (size > bytes->size)
        return false;
    *taken = (h5ckpt_bytes){bytes->data, size};
    *bytes = (h5ckpt_bytes){(const char *)bytes->data + size, bytes->size - size};
    return true;
}

static bool take_handle(h5ckpt_bytes *bytes, struct block_handle *handle)
{
    return hc_take_varint(bytes, &handle->offset) && hc_take_varint(bytes, &handle->size);
}

static bool lies_within(struct block_handle handle, uint64_t start, uint64_t end)
{
    return handle.offset >= start && handle.offset <= end && end - handle.offset >= TRAILER_BYTES &&
           handle.size <= end - handle.offset - TRAILER_BYTES;
}

static h5ckpt_status malformed(struct block_handle handle, h5ckpt_error **err)
{
    return hc_fail(err, H5CKPT_ERR_FORMAT, "the index's block at %" PRIu64 " is malformed", handle.offset);
}

/* Checks a block by its trailer and, if it is compressed, replaces it and its size. */
static h5ckpt_status unwrap(char **block, struct block_handle *handle, h5ckpt_error **err)
{
    uint32_t stored_crc = (uint32_t)hc_number_at(*block + handle->size + 1, sizeof stored_crc);
    if (hc_crc32c(0, *block, handle->size + 1) != hc_crc_unmask(stored_crc))
        return hc_fail(err, H5CKPT_ERR_CHECKSUM,
                       "the index's block at %" PRIu64 " is changed or damaged: it fails its CRC",
                       handle->offset);
    unsigned char method = (unsigned char)(*block)[handle->size];
    if (method > SNAPPY)
        return hc_fail(err, H5CKPT_ERR_UNSUPPORTED, "the index is compressed by the unknown method %u",
                       method);
    if (method != SNAPPY)
        return H5CKPT_OK;
    size_t size;
    if (snappy_uncompressed_length(*block, handle->size, &size) != SNAPPY_OK ||
        size / SNAPPY_BEST_RATIO > handle->size)
        return malformed(*handle, err);
    char *packed = *block;
    *block = hc_aligned(size);
    h5ckpt_status status = !*block ? hc_nomem(err)
                           : snappy_uncompress(packed, handle->size, *block, &size) != SNAPPY_OK
                               ? malformed(*handle, err)
                               : H5CKPT_OK;
    free(packed);
    handle->size = size;
    return status;
}

/* Finds the block's rows, which a list of restart points follows. */
static h5ckpt_status find_rows(const char *block, struct block_handle handle, h5ckpt_bytes *rows,
                               h5ckpt_error **err)
{
    const size_t word = sizeof(uint32_t);
    uint64_t n_restarts = handle.size < word ? 0 : hc_number_at(block + handle.size - word, word);
    if (n_restarts >= handle.size / word)
        return malformed(handle, err);
    *rows = (h5ckpt_bytes){block, handle.size - (n_restarts + 1) * word};
    return H5CKPT_OK;
}

/* `key` holds the row before, whose beginning this one shares. */
static bool take_row(h5ckpt_bytes *rows, struct hc_text *key, h5ckpt_bytes *value)
{
    uint64_t shared, unshared, value_size;
    h5ckpt_bytes tail;
    if (!hc_take_varint(rows, &shared) || !hc_take_varint(rows, &unshared) ||
        !hc_take_varint(rows, &value_size) || shared > key->length || !take_bytes(rows, unshared, &tail) ||
        !take_bytes(rows, value_size, value))
        return false;
    key->length = shared;
    hc_text_add(key, tail.data, tail.size);
    return true;
}

static h5ckpt_status visit_rows(h5ckpt_bytes rows, struct block_handle handle, hc_table_visit visit,
                                void *context, h5ckpt_error **err)
{
    struct hc_text key = {0};
    uint64_t key_bytes = 0;
    h5ckpt_status status = H5CKPT_OK;
    while (!status && rows.size) {
        h5ckpt_bytes value;
        if (!take_row(&rows, &key, &value))
            status = malformed(handle, err);
        else if (key.failed)
            status = hc_nomem(err);
        else if ((key_bytes += key.length) / MAX_KEY_EXPANSION > handle.size)
            status = hc_fail(err, H5CKPT_ERR_LIMIT,
                             "the keys of the index's block at %" PRIu64 " expand more than %d-fold",
                             handle.offset, MAX_KEY_EXPANSION);
        else
            status = visit(context, (h5ckpt_bytes){hc_text_string(&key), key.length}, value, err);
    }
    hc_text_free(&key);
    return status;
}

static h5ckpt_status read_block(const h5ckpt_file *file, struct block_handle handle, hc_table_visit visit,
                                void *context, h5ckpt_error **err)
{
    char *block = hc_aligned(handle.size + TRAILER_BYTES);
    if (!block)
        return hc_nomem(err);
    h5ckpt_bytes rows = {0};
    h5ckpt_status status = hc_file_read(file, 0, handle.offset, block, handle.size + TRAILER_BYTES, err);
    if (!status)
        status = unwrap(&block, &handle, err);
    if (!status)
        status = find_rows(block, handle, &rows, err);
    if (!status)
        status = visit_rows(rows, handle, visit, context, err);
    free(block);
    return status;
}

/* The table has two levels: the values of its last block are the places of the others. */
static h5ckpt_status visit_data_block(void *context, h5ckpt_bytes key, h5ckpt_bytes value, h5ckpt_error **err)
{
    (void)key;
    struct table *table = context;
    struct block_handle handle;
    if (!take_handle(&value, &handle) || !lies_within(handle, table->next_block, table->end))
        return hc_fail(err, H5CKPT_ERR_FORMAT, "the index's blocks overlap or lie outside it");
    table->next_block = handle.offset + handle.size + TRAILER_BYTES;
    return read_block(table->file, handle, table->visit, table->context, err);
}

h5ckpt_status hc_table_read(const h5ckpt_file *file, hc_table_visit visit, void *context, h5ckpt_error **err)
{
    char footer[HC_TABLE_FOOTER_BYTES];
    bool found;
    h5ckpt_status status = hc_table_read_footer(file, footer, &found, err);
    if (status)
        return status;
    if (!found)
        return hc_fail(err, H5CKPT_ERR_CHECKSUM, "the index is truncated or damaged: it has no footer");
    h5ckpt_bytes handles = {footer, HC_TABLE_FOOTER_BYTES - HC_TABLE_MAGIC_BYTES};
    struct block_handle unused, last;
    if (!take_handle(&handles, &unused) || !take_handle(&handles, &last) ||
        !lies_within(last, 0, hc_stored_size(file, 0) - HC_TABLE_FOOTER_BYTES))
        return hc_fail(err, H5CKPT_ERR_FORMAT, "the index's footer points outside it");
    struct table table = {file, 0, last.offset, visit, context};
    return read_block(file, last, visit_data_block, &table, err);
}
