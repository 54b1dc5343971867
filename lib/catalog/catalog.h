/* The one description of a checkpoint: nodes, edges and tensors. A program's graph, an open file and a file
 * that is about to be written are each a catalog; they differ only in where their pieces' bytes are. */
#ifndef HC_CATALOG_CATALOG_H
#define HC_CATALOG_CATALOG_H

#include "base/box.h"
#include "catalog/names.h"

/* A piece's bytes have one checksum for each block of this size. Part of the file format. */
enum { HC_BLOCK_BYTES = 16 << 10 };

/* A program's memory, or the callbacks that stand for it. */
struct hc_view {
    char *data;
    const int64_t *strides; /* in bytes */
    bool contiguous;        /* C order without gaps, and no callbacks */
    h5ckpt_status (*get)(void *user, uint64_t offset, void *buffer, size_t size);
    h5ckpt_status (*set)(void *user, uint64_t offset, const void *buffer, size_t size);
    void *user;
};

struct hc_piece;

/* For a piece that a file does not hold as plain bytes, or that has a checksum of its format's own. Errors
 * need not name the file or key: the transfer engine adds both. */
struct hc_decoder {
    /* Produces any range of the piece's logical bytes, in whole elements. NULL: they lie plain at `address`.
     */
    h5ckpt_status (*read)(const h5ckpt_file *file, const struct hc_piece *piece, uint64_t offset,
                          void *buffer, size_t size, h5ckpt_error **err);
    /* Optional. Checks the whole piece before its first use; a success is remembered. */
    h5ckpt_status (*verify)(const h5ckpt_file *file, const struct hc_piece *piece, h5ckpt_error **err);
    bool calling_thread_only; /* for libhdf5 */
};

/* A box of a tensor whose logical bytes (little-endian, C order) lie in one place. */
struct hc_piece {
    struct hc_box box; /* within the entry's grid */
    uint64_t size;     /* logical bytes */
    uint64_t address;
    uint32_t file;             /* position in the checkpoint's list of files; 0 is the main one */
    _Atomic bool verified;     /* by decoder->verify */
    const uint64_t *checksums; /* XXH3-64 of each block, or NULL */
    const struct hc_decoder *decoder;
    union {
        void *context;                 /* in a file: the decoder's */
        const struct hc_view *view;    /* in a graph */
        const struct hc_piece *source; /* in a selection from a graph: the bound piece that contains it */
    };
};

/* Why a tensor is listed but cannot be read. */
struct hc_problem {
    h5ckpt_status status;
    const char *message;
};

enum {
    HC_SHARDED = 1, /* bound or saved as boxes; being cut into parts does not count */
    HC_TEXT = 2,    /* a string scalar that is UTF-8, not empty, and without NUL */
    HC_SUSPECT =
        1 << 15, /* in a file: it has no checksums, and may be a saved tensor that damage disguised */
    /* A graph's entries also carry H5CKPT_TENSOR_OPTIONAL and H5CKPT_TENSOR_READ_ONLY. */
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
    struct hc_box_tree *tree; /* in a file, of the pieces if there are several */
    union {
        const char *source_key;     /* in a file; NULL if it is the key */
        const h5ckpt_entry *source; /* in a selection */
        const void *packed;         /* in a graph, during a save: a string tensor's logical bytes */
    };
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
};

/* The array of items that an entry's pieces are boxes of: the tensor, or for strings its logical bytes. */
struct hc_grid {
    size_t rank;
    const uint64_t *shape;
    h5ckpt_dtype dtype;
    size_t item_size;
};

struct hc_grid hc_entry_grid(const h5ckpt_entry *entry);
/* The bytes of a string tensor's table of lengths. */
uint64_t hc_entry_lengths_size(const h5ckpt_entry *entry);
/* The bytes that loading it adds: none if it is tied or unreadable, and for strings an h5ckpt_bytes each too.
 */
uint64_t hc_entry_memory(const h5ckpt_entry *entry);

/* ---- Building. Errors name what is wrong, and leave the file's name to the caller. ---- */

/* Makes the root. After a failure there is nothing to free. */
h5ckpt_status hc_catalog_init(struct hc_catalog *catalog, enum hc_catalog_kind kind, h5ckpt_error **err);
void hc_catalog_free(struct hc_catalog *catalog);

static inline h5ckpt_node *hc_catalog_root(const struct hc_catalog *catalog)
{
    return catalog->nodes.items[0];
}

static inline struct hc_arena *hc_catalog_arena(struct hc_catalog *catalog)
{
    return &catalog->store.arena;
}

h5ckpt_status hc_check_name(const char *name, h5ckpt_error **err);
/* A node with the next id and no edge to it yet. */
h5ckpt_status hc_node_new(struct hc_catalog *catalog, h5ckpt_node **out, h5ckpt_error **err);
/* These copy their strings and shapes. A name that is taken is H5CKPT_ERR_DUPLICATE. */
h5ckpt_status hc_node_link(h5ckpt_node *parent, const char *name, h5ckpt_node *child, h5ckpt_error **err);
h5ckpt_status hc_node_add_metadata(h5ckpt_node *node, const char *name, const char *value,
                                   h5ckpt_error **err);
/* Finds or adds. */
h5ckpt_status hc_node_child(h5ckpt_node *parent, const char *name, h5ckpt_node **out, h5ckpt_error **err);
/* Likewise along an escaped path. */
h5ckpt_status hc_node_descend(h5ckpt_node *from, const char *path, h5ckpt_node **out, h5ckpt_error **err);

/* Adds a tensor with no pieces yet. Its size is set from the shape, except for strings, where the caller sets
 * it. H5CKPT_DTYPE_NONE needs hc_entry_set_problem. A shape that overflows is H5CKPT_ERR_FORMAT. */
h5ckpt_status hc_entry_add(h5ckpt_node *node, const char *name, h5ckpt_dtype dtype, size_t rank,
                           const uint64_t *shape, h5ckpt_entry **out, h5ckpt_error **err);
/* Gives the entry `count` zeroed pieces that each cover all of it; the caller narrows and places them. */
h5ckpt_status hc_entry_make_pieces(h5ckpt_entry *entry, size_t count, h5ckpt_error **err);
/* Copies `box` into the piece and sets its size. A box out of bounds is H5CKPT_ERR_FORMAT. */
h5ckpt_status hc_piece_set_box(const h5ckpt_entry *entry, struct hc_piece *piece, struct hc_box box,
                               h5ckpt_error **err);
/* Returns H5CKPT_OK, unless memory runs out. */
h5ckpt_status hc_entry_set_problem(h5ckpt_entry *entry, h5ckpt_status status, h5ckpt_error **err,
                                   const char *format, ...) H5CKPT_PRINTF(4);
/* Fails with the entry's problem, if it has one, naming its key. */
h5ckpt_status hc_entry_check_readable(const h5ckpt_entry *entry, h5ckpt_error **err);
/* For whoever reads with verification: H5CKPT_ERR_CHECKSUM if the checksums that the file, or this tensor,
 * was saved with cannot be had. Losing them must not make values easier to read. */
h5ckpt_status hc_catalog_check_verifiable(const struct hc_catalog *catalog, h5ckpt_error **err);
h5ckpt_status hc_entry_check_verifiable(const h5ckpt_entry *entry, h5ckpt_error **err);

enum hc_numbering { HC_KEEP_IDS, HC_BREADTH_FIRST_IDS };

/* Gives every node its path, lists the entries, and lets tied entries share their pieces. A node that no
 * edge leads to is H5CKPT_ERR_FORMAT when ids are kept, and dropped otherwise. */
h5ckpt_status hc_catalog_finish(struct hc_catalog *catalog, enum hc_numbering numbering, h5ckpt_error **err);

#endif
