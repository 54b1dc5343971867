/* The one description of a checkpoint: nodes, edges and tensors. A program's graph, an open file and a file
 * that is about to be written are each a catalog; they differ only in where their pieces' bytes are. */
#ifndef HC_CATALOG_TYPES_H
#define HC_CATALOG_TYPES_H

#include "base/box.h"
#include "catalog/names.h"

/* A piece's bytes have one checksum for each block of this size. Part of the file format. */
enum { HC_BLOCK_BYTES = 16 << 10 };

/* A program's memory, on the host or a device, or the callbacks that stand for it. */
struct hc_view {
    char *data;
    const int64_t *strides; /* in bytes */
    bool contiguous;        /* C order without gaps, at `data` */
    bool allows_gaps;       /* a copy may span the bytes between the elements */
    h5ckpt_status (*get)(void *user, uint64_t offset, void *buffer, size_t size);
    h5ckpt_status (*set)(void *user, uint64_t offset, const void *buffer, size_t size);
    void *user; /* the callbacks', or the device's buffer */
    h5ckpt_device *device;
    uint64_t address;    /* in that buffer */
    const void **mapped; /* the pointer of h5ckpt_bind_mapped, of which `data` is a copy from the last save */
};

struct hc_piece;

/* What a piece's logical bytes must make of a CRC-32 that stands at `before`. */
struct hc_expected_crc32 {
    uint32_t before, after;
    bool is_castagnoli; /* CRC-32C, and not that of zip archives */
};

/* For a piece that a file does not hold as plain bytes, or that has a checksum of its format's own. Errors
 * need not name the file or key: the transfer engine adds both. */
struct hc_decoder {
    /* Produces any range of the piece's logical bytes, in whole elements. NULL: they lie plain at `address`.
     */
    h5ckpt_status (*read)(const h5ckpt_file *file, const struct hc_piece *piece, uint64_t offset,
                          void *buffer, size_t size, h5ckpt_error **err);
    /* Optional. Checks the whole piece before its first use. A success is remembered, so it guards the bytes
     * first (hc_file_guard). */
    h5ckpt_status (*verify)(const h5ckpt_file *file, const struct hc_piece *piece, h5ckpt_error **err);
    bool calling_thread_only; /* for libhdf5, and for what is best read in order */
    /* Optional. True if `verify` comes down to this, which a read of the whole piece can check as it goes. */
    bool (*expect_crc32)(const h5ckpt_file *file, const struct hc_piece *piece,
                         struct hc_expected_crc32 *crc);
    /* Optional, for an entry's only piece. Sets *chunked to a copy of the entry whose pieces are chunks, if
     * it has one that suits reading in runs of `run_bytes`. Only on the calling thread. */
    h5ckpt_status (*list_chunks)(const h5ckpt_file *file, const h5ckpt_entry *entry, uint64_t run_bytes,
                                 const h5ckpt_entry **chunked, h5ckpt_error **err);
    bool prefers_long_reads; /* since a read inflates all of the chunks at its ends */
};

/* The largest chunk that is inflated at once. */
enum { HC_MAX_CHUNK_BYTES = 4 << 20 };

/* How a piece is stored as one chunk of HDF5's deflate filter. */
struct hc_chunk {
    const uint64_t *shape; /* if that may be larger than the piece, which then fills its first corner */
    uint64_t stored_size, stored_hash;
    bool is_shuffled, has_hash;
};

/* A box of a tensor whose logical bytes (little-endian, C order) lie in one place. */
struct hc_piece {
    struct hc_box box; /* within the entry's grid */
    uint64_t size;     /* logical bytes */
    uint64_t address;
    uint32_t file;             /* position in the checkpoint's list of files; 0 is the main one */
    _Atomic bool verified;     /* by decoder->verify */
    const uint64_t *checksums; /* XXH3-64 of each block, or NULL */
    struct hc_chunk *chunk;    /* NULL unless it is compressed; then it has no decoder */
    const struct hc_decoder *decoder;
    void *context;              /* the decoder's */
    const struct hc_view *view; /* in a graph; else NULL */
    /* In a selection: */
    uint32_t bound_shard; /* 1 + the number of the source's shard that contains it, or 0 */
    bool is_settled;      /* it is written although it has not changed, and so is likely to stay as it is */
};

/* Why a tensor is listed but cannot be read. */
struct hc_problem {
    h5ckpt_status status;
    const char *message;
    /* In a file's `left_out`, and optional: whose attribute it is, so that a filter leaves it out too. */
    const h5ckpt_node *node;
    const h5ckpt_entry *entry; /* of that node; NULL for the node itself */
};

typedef HC_VECTOR(struct hc_problem) hc_problems;

enum {
    HC_SHARDED = 1, /* bound or saved as boxes; being cut into parts does not count */
    HC_TEXT = 2,    /* a string scalar that is UTF-8, not empty, and without NUL */
    HC_ADDED = 4,   /* in a file: an edit has put it beside the saved tensors */
    HC_SUSPECT =
        1 << 15, /* in a file: it has no checksums, and may be a saved tensor that damage disguised */
    /* A graph's entries also carry the H5CKPT_TENSOR_ flags that last. */
};

/* The logical bytes of a string tensor are a u64 length for each element, then all their bytes; a scalar has
 * just its bytes. */
struct h5ckpt_entry {
    const char *name;
    h5ckpt_node *node;
    const uint64_t *shape;
    uint64_t size; /* logical bytes */
    struct hc_piece *pieces;
    uint32_t n_pieces;
    uint32_t index; /* in catalog->entries, once finished */
    h5ckpt_dtype dtype;
    uint16_t rank, flags;
    const h5ckpt_entry *same_as; /* an entry, itself not tied, whose pieces this one shares */
    const struct hc_problem *problem;
    struct hc_box_tree *tree;   /* in a file, of the pieces if there are several */
    const char *source_key;     /* in a file whose format spells it otherwise than the key; else NULL */
    const h5ckpt_entry *source; /* in a selection; else NULL */
};

struct h5ckpt_node {
    struct hc_catalog *catalog;
    h5ckpt_node *parent; /* with `name`, the last step of the node's path */
    const char *name;
    uint32_t id;
    uint32_t skipped_ids; /* in a selection: how many ids below this node's its source leaves unused */
    uint32_t depth, path_length;
    struct hc_names children; /* of h5ckpt_node */
    struct hc_names entries;  /* of h5ckpt_entry */
    struct hc_names metadata; /* of char */
    h5ckpt_hooks *hooks;
};

/* The id that a node of a selection has once it is saved. */
static inline uint32_t hc_saved_id(const h5ckpt_node *node)
{
    return node->id + node->skipped_ids;
}

enum hc_catalog_kind { HC_OF_FILE, HC_OF_GRAPH, HC_OF_SELECTION };

struct hc_catalog {
    enum hc_catalog_kind kind;
    struct hc_name_store store;        /* store.arena holds all that lives as long as the catalog */
    HC_VECTOR(h5ckpt_node *) nodes;    /* by id; in a file, NULL where an id is unused */
    HC_VECTOR(h5ckpt_entry *) entries; /* by node id, then as added; filled by hc_catalog_finish */
    size_t n_added_entries;
    const char *checksums_lost; /* in a file that was saved with checksums: why none of them can be had */
    bool is_only_annotated;     /* the file's tree is that of its index, with more metadata texts */
    bool is_resumed;            /* the file is a step that a manager resumes from */
};

/* A remark that someone has added as a dataset must not keep a run from resuming, so it may go unused. */
static inline bool hc_is_remark(const h5ckpt_entry *saved)
{
    return saved->flags & HC_ADDED && saved->node->catalog->is_resumed;
}

#endif
