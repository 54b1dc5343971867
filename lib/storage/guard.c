#include "storage/guard.h"

#include "base/error.h"
#include "base/hash.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { BLOCK_BYTES = 4 << 10, SMALL_READ_BYTES = 32 << 10 };

/* A block's hash is one of these until the block has been read. */
enum { UNGUARDED, UNREAD };

h5ckpt_status hc_guard_range(struct hc_stored_file *stored, uint64_t offset, uint64_t size,
                             h5ckpt_error **err)
{
    if (!stored->block_hashes) {
        _Atomic uint32_t *none = NULL, *made = hc_array(hc_ceil_div(stored->size, BLOCK_BYTES), sizeof *made);
        if (!made)
            return hc_nomem(err);
        if (!atomic_compare_exchange_strong(&stored->block_hashes, &none, made))
            free(made);
    }
    _Atomic uint32_t *hashes = stored->block_hashes;
    for (uint64_t block = offset / BLOCK_BYTES; size && block * BLOCK_BYTES < offset + size; block++) {
        if (hashes[block] == UNGUARDED)
            atomic_compare_exchange_strong(&hashes[block], &(uint32_t){UNGUARDED}, UNREAD);
    }
    return H5CKPT_OK;
}

/* Checks the guarded blocks that the range holds whole. */
static h5ckpt_status read_blocks(struct hc_store *store, const struct hc_stored_file *stored, uint64_t offset,
                                 char *buffer, size_t size, h5ckpt_error **err)
{
    h5ckpt_status status =
        size ? store->storage.backend->read(store, stored, offset, buffer, size, err) : H5CKPT_OK;
    _Atomic uint32_t *hashes = stored->block_hashes;
    for (uint64_t at = hc_round_up(offset, BLOCK_BYTES); !status && at < offset + size; at += BLOCK_BYTES) {
        uint64_t end = hc_min(at + BLOCK_BYTES, stored->size);
        uint32_t known = hashes[at / BLOCK_BYTES];
        if (known == UNGUARDED || end > offset + size)
            continue;
        uint32_t found =
            (uint32_t)hc_max((uint32_t)XXH3_64bits(buffer + (at - offset), end - at), UNREAD + 1);
        if (known == UNREAD && atomic_compare_exchange_strong(&hashes[at / BLOCK_BYTES], &known, found))
            continue;
        if (known != found)
            status = hc_fail(err, H5CKPT_ERR_CHECKSUM,
                             "changed or damaged: two reads of bytes %" PRIu64 " to %" PRIu64
                             " of %s differ; open it again",
                             at, end, stored->name);
    }
    return status;
}

/* Reads [start, end), which holds the range that is wanted, through a buffer. */
static h5ckpt_status read_widened(struct hc_store *store, const struct hc_stored_file *stored, uint64_t start,
                                  uint64_t end, uint64_t offset, char *buffer, size_t size,
                                  h5ckpt_error **err)
{
    if (!size)
        return H5CKPT_OK;
    char *blocks = malloc(end - start);
    h5ckpt_status status =
        blocks ? read_blocks(store, stored, start, blocks, end - start, err) : hc_nomem(err);
    if (!status)
        memcpy(buffer, blocks + (offset - start), size);
    free(blocks);
    return status;
}

h5ckpt_status hc_guarded_read(struct hc_store *store, const struct hc_stored_file *stored, uint64_t offset,
                              void *buffer, size_t size, h5ckpt_error **err)
{
    _Atomic uint32_t *hashes = stored->block_hashes;
    if (!hashes)
        return store->storage.backend->read(store, stored, offset, buffer, size, err);
    uint64_t start = offset, end = offset + size;
    if (hashes[start / BLOCK_BYTES] != UNGUARDED)
        start -= start % BLOCK_BYTES;
    if (hashes[(end - 1) / BLOCK_BYTES] != UNGUARDED)
        end = hc_min(hc_round_up(end, BLOCK_BYTES), stored->size);
    if (end - start == size)
        return read_blocks(store, stored, offset, buffer, size, err);
    /* A call to the program's storage may be a request to a server, which costs more than a copy. */
    if (size <= SMALL_READ_BYTES || store->storage.callbacks.read)
        return read_widened(store, stored, start, end, offset, buffer, size, err);
    size_t head = start < offset ? start + BLOCK_BYTES - offset : 0;
    size_t tail = end > offset + size ? (offset + size) % BLOCK_BYTES : 0, rest = size - tail;
    char *bytes = buffer;
    h5ckpt_status status = read_widened(store, stored, start, offset + head, offset, bytes, head, err);
    if (!status)
        status = read_blocks(store, stored, offset + head, bytes + head, rest - head, err);
    return status ? status
                  : read_widened(store, stored, offset + rest, end, offset + rest, bytes + rest, tail, err);
}
