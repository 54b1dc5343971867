#include "native/write/seal.h"

#include "base/error.h"
#include "base/hash.h"
#include "index/parts.h"

#include <stdlib.h>
#include <string.h>

/* Of the superblock and the tail, but for its piece number `skipped`. */
static h5ckpt_status hash_tail(const struct hc_image *image, const h5ckpt_bytes *tail, size_t count,
                               size_t skipped, uint64_t *seal, h5ckpt_error **err)
{
    XXH3_state_t *state = XXH3_createState();
    if (!state)
        return hc_nomem(err);
    XXH3_64bits_reset(state);
    XXH3_64bits_update(state, image->superblock, sizeof image->superblock);
    for (size_t i = 0; i < count; i++)
        XXH3_64bits_update(state, tail[i].data, i == skipped ? 0 : tail[i].size);
    *seal = XXH3_64bits_digest(state);
    XXH3_freeState(state);
    return H5CKPT_OK;
}

/* Writes all that the seal covers, and the header with it. `tail` is what lies from header.data_end on. */
static h5ckpt_status write_sealed(struct hc_sink *sink, const struct hc_image *image, struct hc_header header,
                                  const h5ckpt_bytes *tail, size_t count, h5ckpt_error **err)
{
    h5ckpt_status status = hash_tail(image, tail, count, count, &header.seal, err);
    if (!status)
        status = hc_sink_reserve(sink, image->end, err);
    uint64_t address = header.data_end;
    for (size_t i = 0; !status && i < count; address += tail[i++].size)
        status = hc_sink_write(sink, address, tail[i].data, tail[i].size, err);
    char head[HC_DATA_START];
    header.file_size = image->end;
    hc_header_finish(&header);
    memcpy(head, &header, sizeof header);
    memcpy(head + sizeof header, image->superblock, sizeof image->superblock);
    return status ? status : hc_sink_write(sink, 0, head, sizeof head, err);
}

static h5ckpt_bytes metadata_of(const struct hc_image *image)
{
    return (h5ckpt_bytes){image->metadata, image->end - image->start};
}

h5ckpt_status hc_seal_part(struct hc_sink *sink, const struct hc_image *image, const char *name,
                           uint64_t content, h5ckpt_error **err)
{
    struct hc_header header = {.summary = hc_summary_of(&(struct hc_stamp){0}),
                               .kind = HC_PART_FILE,
                               .identity = hc_part_identity(name),
                               .data_end = image->start};
    header.summary.checksum = content;
    return write_sealed(sink, image, header, (h5ckpt_bytes[]){metadata_of(image)}, 1, err);
}

h5ckpt_status hc_seal_main(struct hc_sink *sink, const struct hc_image *image, struct hc_index index,
                           const struct hc_stamp *stamp, uint64_t token, h5ckpt_error **err)
{
    uint64_t size = hc_table_offset(index.counts, HC_TABLE_COUNT),
             fixed = hc_table_offset(index.counts, HC_TABLE_PARTS);
    struct hc_header header = {.summary = hc_summary_of(stamp),
                               .kind = HC_MAIN_FILE,
                               .identity = token,
                               .data_end = image->start - size};
    memcpy(header.counts, index.counts, sizeof header.counts);
    header.summary.features = hc_index_features(&index);
    if (header.summary.features & HC_FEATURE_LINKED_PARTS) {
        header.summary.flags |= HC_ONLY_STALE_RUNS;
        header.generation = stamp->generation;
        header.ancestors = stamp->ancestors;
    }
    header.n_ranks = stamp->n_ranks;
    index.rows[HC_TABLE_SUMMARY] = &header.summary;
    header.summary.checksum = hc_index_checksum(&index);
    char *changing = hc_array(size - fixed, 1);
    if (!changing)
        return hc_nomem(err);
    hc_index_pack(&index, HC_TABLE_PARTS, HC_TABLE_COUNT, changing);
    struct hc_byte_range checksums = hc_checksums_range(index.counts);
    enum { CHECKSUMS = 2 };
    const h5ckpt_bytes tail[] = {
        {index.rows[0], fixed},
        {changing, checksums.start - fixed},
        [CHECKSUMS] = {changing + (checksums.start - fixed), checksums.end - checksums.start},
        {changing + (checksums.end - fixed), size - checksums.end},
        metadata_of(image)};
    h5ckpt_status status = tail[CHECKSUMS].size > HC_FEW_CHECKSUM_BYTES
                               ? hash_tail(image, tail, HC_COUNT(tail), CHECKSUMS, &header.short_seal, err)
                               : H5CKPT_OK;
    if (!status)
        status = write_sealed(sink, image, header, tail, HC_COUNT(tail), err);
    free(changing);
    return status;
}
