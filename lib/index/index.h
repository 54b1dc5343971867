/* The index: a catalog as flat tables. docs/format.md specifies them. No libhdf5 here. */
#ifndef HC_INDEX_INDEX_H
#define HC_INDEX_INDEX_H

#include "storage/file.h"

#define HC_INDEX_GROUP ".CHECKPOINT"
#define HC_NODE_ID_ATTRIBUTE "node_id"
#define HC_NOT_TIED UINT32_MAX
#define HC_UNUSED_ID UINT32_MAX

enum { HC_FORMAT_VERSION = 1, HC_ALIGNMENT = 64, HC_INLINE_NAME = 24 };

/* Bits of the summary's `features`. A file has only those that it needs, since a release that does not know
 * one refuses the file. */
enum {
    HC_FEATURE_UNUSED_IDS = 1 << 0,
    HC_FEATURE_SMALL_FLOATS = 1 << 1, /* the dtypes after H5CKPT_STRING */
    HC_FEATURE_LINKED_PARTS = 1 << 2, /* parts that were written for another checkpoint */
    HC_FEATURE_CHUNKS = 1 << 3,       /* compressed pieces */
    HC_KNOWN_FEATURES =
        HC_FEATURE_UNUSED_IDS | HC_FEATURE_SMALL_FLOATS | HC_FEATURE_LINKED_PARTS | HC_FEATURE_CHUNKS
};

enum hc_table {
    HC_TABLE_NODES,
    HC_TABLE_EDGES,
    HC_TABLE_TENSORS,
    HC_TABLE_PIECES,
    HC_TABLE_DIMS,
    HC_TABLE_TEXT,
    /* The tables above depend on the structure alone; those below change with every save. */
    HC_TABLE_PARTS,
    HC_TABLE_CHECKSUMS,
    HC_TABLE_SUMMARY,
    HC_TABLE_COUNT
};

struct hc_node_row {
    uint32_t id, children, tensors, metadata;
};

struct hc_edge_row {
    uint32_t parent, child;
    char name[HC_INLINE_NAME];
};

enum { HC_ROW_SHARDED = 1, HC_ROW_TEXT = 2, HC_ROW_BOXED = 4, HC_ROW_COMPRESSED = 8 };

struct hc_tensor_row {
    uint32_t node, same_as, pieces;
    uint8_t dtype, rank;
    uint16_t flags;
    uint64_t size;
    char name[HC_INLINE_NAME];
};

struct hc_piece_row {
    uint32_t tensor, file;
    uint64_t address, size;
};

struct hc_part_row {
    uint64_t size;
    char name[256];
};

enum {
    HC_HAS_STEP = 1,
    HC_HAS_METRIC = 2,
    HC_HIGHER_IS_BETTER = 4,
    HC_SCANNED_FOR_NAN = 8,
    HC_HAS_NAN = 16,
    HC_ONLY_STALE_RUNS = 32 /* its linked parts obey leftovers.h */
};

struct hc_summary_row {
    uint32_t version, flags;
    uint64_t features;
    int64_t step;
    double metric;
    uint64_t checksum;
};

struct hc_index {
    uint64_t counts[HC_TABLE_COUNT];
    void *rows[HC_TABLE_COUNT];
};

const char *hc_table_name(enum hc_table table);

static inline size_t hc_row_size(enum hc_table table)
{
    static const size_t sizes[HC_TABLE_COUNT] = {
        [HC_TABLE_NODES] = sizeof(struct hc_node_row),
        [HC_TABLE_EDGES] = sizeof(struct hc_edge_row),
        [HC_TABLE_TENSORS] = sizeof(struct hc_tensor_row),
        [HC_TABLE_PIECES] = sizeof(struct hc_piece_row),
        [HC_TABLE_DIMS] = sizeof(uint64_t),
        [HC_TABLE_TEXT] = 1,
        [HC_TABLE_PARTS] = sizeof(struct hc_part_row),
        [HC_TABLE_CHECKSUMS] = sizeof(uint64_t),
        [HC_TABLE_SUMMARY] = sizeof(struct hc_summary_row),
    };
    return sizes[table];
}

/* Where a table starts when they lie end to end, each aligned; HC_TABLE_COUNT gives the size of all. The
 * counts must be known not to overflow: see hc_index_fits. */
uint64_t hc_table_offset(const uint64_t *counts, enum hc_table table);
bool hc_index_fits(const uint64_t *counts, uint64_t size);
/* Points the rows into `bytes`, in which the tables lie at those offsets. */
void hc_index_attach(struct hc_index *index, char *bytes);

/* Copies the tables from `first` up to `end` to their offsets, counted from `first`, in zeroed bytes. */
void hc_index_pack(const struct hc_index *index, enum hc_table first, enum hc_table end, char *bytes);

/* Writes the structure's tables for a finished catalog whose pieces are placed, and the checksums of pieces
 * that have them; of the summary, only the features. index->rows[0] is the one allocation, for free(). */
h5ckpt_status hc_index_encode(const struct hc_catalog *catalog, const struct hc_part_row *parts,
                              size_t n_parts, struct hc_index *index, h5ckpt_error **err);
/* Fills and finishes a catalog that has only a root. It points into the rows, which must outlive it. A
 * piece's `file` is 0, or 1 + a row of the parts table. With NULL as the checksums' rows, pieces get none.
 * Malformed tables are H5CKPT_ERR_FORMAT. */
h5ckpt_status hc_index_decode(const struct hc_index *index, struct hc_catalog *catalog, h5ckpt_error **err);

/* An index that ranks exchange has no summary, and so no features. */
static inline uint64_t hc_index_features(const struct hc_index *index)
{
    const struct hc_summary_row *summary = index->rows[HC_TABLE_SUMMARY];
    return summary ? summary->features : 0;
}

/* What the summary's `checksum` should be, for an index that has one summary row. */
uint64_t hc_index_checksum(const struct hc_index *index);
/* With `features` and `checksum` zero. */
struct hc_summary_row hc_summary_of(const struct hc_stamp *stamp);
struct hc_stamp hc_stamp_of(const struct hc_summary_row *summary);
/* H5CKPT_ERR_TOO_NEW for a later version or an unknown feature. */
h5ckpt_status hc_summary_check_version(const struct hc_summary_row *summary, h5ckpt_error **err);

#endif
