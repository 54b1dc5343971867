#include "index/header.h"

#include "base/error.h"
#include "base/hash.h"
#include "storage/trust.h"

#include <stdlib.h>
#include <string.h>

/* Reads from a disk are small enough for the processor's cache. Reads through callbacks are larger, to spare
 * requests to a remote store. */
enum { READ_AT_ONCE = 128 << 10, CALLED_FOR_AT_ONCE = 4 << 20 };

static const char magic[8] = {'\x89', 'H', '5', 'C', 'K', 'P', 'T', '\n'};

_Static_assert(sizeof(struct hc_header) == HC_HEADER_BYTES, "the header fills the user block");

static uint64_t checksum_of(const struct hc_header *header)
{
    return XXH3_64bits(header, offsetof(struct hc_header, checksum));
}

void hc_header_finish(struct hc_header *header)
{
    memcpy(header->magic, magic, sizeof magic);
    header->checksum = checksum_of(header);
}

/* Damage to the magic alone must not turn a checkpoint into a foreign file, which has no checksums. */
static bool is_ours(struct hc_header header)
{
    if (!memcmp(header.magic, magic, sizeof magic))
        return true;
    memcpy(header.magic, magic, sizeof magic);
    return header.checksum == checksum_of(&header);
}

static bool is_consistent(const struct hc_header *header)
{
    return header->data_end >= HC_DATA_START && header->data_end <= header->file_size &&
           header->counts[HC_TABLE_SUMMARY] == (header->kind == HC_MAIN_FILE) &&
           hc_index_fits(header->counts, header->file_size - header->data_end);
}

h5ckpt_status hc_header_read(const h5ckpt_file *file, uint32_t number, struct hc_header *header,
                             enum hc_header_state *state, h5ckpt_error **err)
{
    *header = (struct hc_header){0};
    *state = HC_HEADER_ABSENT;
    h5ckpt_status status =
        hc_file_read(file, number, 0, header, hc_min(sizeof *header, hc_stored_size(file, number)), err);
    if (status || !is_ours(*header))
        return status;
    *state = HC_HEADER_DAMAGED;
    if (header->checksum != checksum_of(header))
        return H5CKPT_OK;
    status = hc_summary_check_version(&header->summary, err);
    if (!status && is_consistent(header))
        *state = HC_HEADER_INTACT;
    return status;
}

struct hc_stamp hc_header_stamp(const struct hc_header *header)
{
    struct hc_stamp stamp = hc_stamp_of(&header->summary);
    stamp.generation = header->generation;
    /* Release 1.1 has no count of ancestors, and each of its saves shared with the one before. */
    stamp.ancestors = header->ancestors ? header->ancestors : header->generation;
    stamp.n_ranks = header->n_ranks;
    return stamp;
}

static h5ckpt_status peek(h5ckpt_file *file, struct hc_stamp *stamp, h5ckpt_error **err)
{
    struct hc_header header;
    enum hc_header_state state;
    h5ckpt_status status = hc_header_read(file, 0, &header, &state, err);
    if (status)
        return status;
    if (state != HC_HEADER_INTACT || header.kind != HC_MAIN_FILE)
        return hc_fail(err, H5CKPT_ERR_CHECKSUM, "the header is missing or damaged");
    *stamp = hc_header_stamp(&header);
    if (header.file_size != hc_stored_size(file, 0))
        return hc_fail(err, H5CKPT_ERR_CHECKSUM, "expected %" PRIu64 " bytes, found %" PRIu64,
                       header.file_size, hc_stored_size(file, 0));
    return H5CKPT_OK;
}

h5ckpt_status hc_header_peek(const char *path, struct hc_stamp *stamp, h5ckpt_error **err)
{
    *stamp = (struct hc_stamp){0};
    h5ckpt_file *file = NULL;
    h5ckpt_status status = hc_file_open(NULL, path, &file, err);
    if (!status && (status = peek(file, stamp, err)))
        hc_error_prefix(err, "%s", path);
    h5ckpt_close(file);
    return status;
}

struct hashing {
    const h5ckpt_file *file;
    uint32_t number;
    XXH3_state_t *state;
    char *buffer;
    size_t step;
};

/* The bytes go to `kept`, or else pass through the buffer. */
static h5ckpt_status hash_range(struct hashing hashing, uint64_t offset, uint64_t size, char *kept,
                                h5ckpt_error **err)
{
    for (uint64_t done = 0; done < size; done += hashing.step) {
        size_t n = hc_min(size - done, hashing.step);
        char *bytes = kept ? kept + done : hashing.buffer;
        h5ckpt_status status = hc_file_read(hashing.file, hashing.number, offset + done, bytes, n, err);
        if (status)
            return status;
        XXH3_64bits_update(hashing.state, bytes, n);
    }
    return H5CKPT_OK;
}

struct hc_byte_range hc_checksums_range(const uint64_t *counts)
{
    return (struct hc_byte_range){hc_table_offset(counts, HC_TABLE_CHECKSUMS),
                                  hc_table_offset(counts, HC_TABLE_SUMMARY)};
}

h5ckpt_status hc_seal_check(const h5ckpt_file *file, uint32_t number, const struct hc_header *header,
                            char *tables, bool is_short, bool *holds, h5ckpt_error **err)
{
    uint64_t tables_size = tables ? hc_table_offset(header->counts, HC_TABLE_COUNT) : 0;
    uint64_t rest = header->data_end + tables_size, rest_size = header->file_size - rest;
    struct hc_byte_range skipped =
        is_short ? hc_checksums_range(header->counts) : (struct hc_byte_range){tables_size, tables_size};
    size_t step = hc_file_calls_back(file) ? CALLED_FOR_AT_ONCE : READ_AT_ONCE;
    struct hashing hashing = {file, number, XXH3_createState(),
                              hc_aligned(hc_min(rest_size + HC_DATA_START, step)), step};
    bool ready = hashing.state && hashing.buffer && XXH3_64bits_reset(hashing.state) == XXH_OK;
    h5ckpt_status status =
        ready ? hash_range(hashing, HC_HEADER_BYTES, HC_DATA_START - HC_HEADER_BYTES, NULL, err)
              : hc_nomem(err);
    if (!status)
        status = hash_range(hashing, header->data_end, skipped.start, tables, err);
    if (!status && is_short)
        status = hash_range(hashing, header->data_end + skipped.end, tables_size - skipped.end,
                            tables + skipped.end, err);
    if (!status)
        status = hash_range(hashing, rest, rest_size, NULL, err);
    *holds = !status && XXH3_64bits_digest(hashing.state) == (is_short ? header->short_seal : header->seal);
    if (!*holds)
        hc_trust_forget_all();
    XXH3_freeState(hashing.state);
    free(hashing.buffer);
    return status;
}

h5ckpt_status hc_stored_is_sealed(const h5ckpt_file *file, uint32_t number, struct hc_header *header,
                                  bool *is_sealed, h5ckpt_error **err)
{
    enum hc_header_state state;
    *is_sealed = false;
    h5ckpt_status status = hc_header_read(file, number, header, &state, err);
    if (status || state != HC_HEADER_INTACT || header->file_size != hc_stored_size(file, number))
        return status;
    return hc_seal_check(file, number, header, NULL, false, is_sealed, err);
}
