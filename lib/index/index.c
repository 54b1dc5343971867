#include "index/index.h"

#include "base/error.h"
#include "base/hash.h"

#include <string.h>

_Static_assert(sizeof(struct hc_edge_row) == 32 && sizeof(struct hc_tensor_row) == 48 &&
                   sizeof(struct hc_piece_row) == 24 && sizeof(struct hc_part_row) == 264 &&
                   sizeof(struct hc_summary_row) == 40,
               "rows have no padding");

const char *hc_table_name(enum hc_table table)
{
    static const char *const names[HC_TABLE_COUNT] = {"nodes", "edges", "tensors",   "pieces", "dims",
                                                      "text",  "parts", "checksums", "summary"};
    return names[table];
}

uint64_t hc_table_offset(const uint64_t *counts, enum hc_table table)
{
    uint64_t offset = 0;
    for (enum hc_table earlier = 0; earlier < table; earlier++)
        offset += hc_round_up(counts[earlier] * hc_row_size(earlier), HC_ALIGNMENT);
    return offset;
}

bool hc_index_fits(const uint64_t *counts, uint64_t size)
{
    size = hc_min(size, UINT64_MAX / 16);
    for (enum hc_table table = 0; table < HC_TABLE_COUNT; table++) {
        if (counts[table] > size / hc_row_size(table))
            return false;
    }
    return hc_table_offset(counts, HC_TABLE_COUNT) <= size;
}

void hc_index_attach(struct hc_index *index, char *bytes)
{
    for (enum hc_table table = 0; table < HC_TABLE_COUNT; table++)
        index->rows[table] = bytes + hc_table_offset(index->counts, table);
}

void hc_index_pack(const struct hc_index *index, enum hc_table first, enum hc_table end, char *bytes)
{
    for (enum hc_table table = first; table < end; table++) {
        if (index->counts[table])
            memcpy(bytes + hc_table_offset(index->counts, table) - hc_table_offset(index->counts, first),
                   index->rows[table], index->counts[table] * hc_row_size(table));
    }
}

uint64_t hc_index_checksum(const struct hc_index *index)
{
    uint64_t hash = 0;
    for (enum hc_table table = 0; table < HC_TABLE_SUMMARY; table++)
        hash = XXH3_64bits_withSeed(index->rows[table], index->counts[table] * hc_row_size(table), hash);
    return XXH3_64bits_withSeed(index->rows[HC_TABLE_SUMMARY], offsetof(struct hc_summary_row, checksum),
                                hash);
}

struct hc_summary_row hc_summary_of(const struct hc_stamp *stamp)
{
    return (struct hc_summary_row){
        .version = HC_FORMAT_VERSION,
        .flags = (stamp->has_step ? HC_HAS_STEP : 0) | (stamp->has_metric ? HC_HAS_METRIC : 0) |
                 (stamp->has_metric && stamp->higher_is_better ? HC_HIGHER_IS_BETTER : 0) |
                 (stamp->nans != HC_NANS_UNKNOWN ? HC_SCANNED_FOR_NAN : 0) |
                 (stamp->nans == HC_NANS_FOUND ? HC_HAS_NAN : 0),
        .step = stamp->has_step ? stamp->step : 0,
        .metric = stamp->has_metric ? stamp->metric : 0};
}

struct hc_stamp hc_stamp_of(const struct hc_summary_row *summary)
{
    enum hc_nans found = summary->flags & HC_HAS_NAN ? HC_NANS_FOUND : HC_NANS_NONE;
    return (struct hc_stamp){summary->flags & HC_HAS_STEP,
                             summary->flags & HC_HAS_METRIC,
                             summary->step,
                             summary->metric,
                             summary->flags & HC_HIGHER_IS_BETTER,
                             summary->flags & HC_SCANNED_FOR_NAN ? found : HC_NANS_UNKNOWN};
}

h5ckpt_status hc_summary_check_version(const struct hc_summary_row *summary, h5ckpt_error **err)
{
    if (summary->version <= HC_FORMAT_VERSION && !(summary->features & ~(uint64_t)HC_KNOWN_FEATURES))
        return H5CKPT_OK;
    return hc_fail(err, H5CKPT_ERR_TOO_NEW,
                   "it has format version %" PRIu32 " with features 0x%" PRIx64
                   "; h5ckpt %s reads version %d with features 0x%x",
                   summary->version, summary->features, h5ckpt_version(), HC_FORMAT_VERSION,
                   (unsigned)HC_KNOWN_FEATURES);
}
