/* Building a catalog, and what follows from its entries' types. */
#ifndef HC_CATALOG_CATALOG_H
#define HC_CATALOG_CATALOG_H

#include "catalog/types.h"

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

static inline uint64_t hc_piece_stored_size(const struct hc_piece *piece)
{
    return piece->chunk ? piece->chunk->stored_size : piece->size;
}

/* One piece of an entry, which lies or is to be written at piece->address of its file. */
struct hc_placed {
    const h5ckpt_entry *entry;
    struct hc_piece *piece;
    bool is_repeat; /* another has the same entry and box */
};

/* Orders two struct hc_placed by file and address, for qsort. */
int hc_by_place(const void *a, const void *b);

/* The shape and the bytes of a compressed piece's chunk, before the filters. */
const uint64_t *hc_chunk_shape(const struct hc_piece *piece);
uint64_t hc_chunk_size(const h5ckpt_entry *entry, const struct hc_piece *piece);

/* ---- Building. Errors name what is wrong, and leave the file's name to the caller. ---- */

/* Makes the root. A failure leaves the catalog zeroed, which hc_catalog_free accepts. */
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
/* As hc_node_child and hc_entry_add, for a name that the node is known not to have. */
h5ckpt_status hc_node_append_child(h5ckpt_node *parent, const char *name, h5ckpt_node **out,
                                   h5ckpt_error **err);
h5ckpt_status hc_entry_append(h5ckpt_node *node, const char *name, h5ckpt_dtype dtype, size_t rank,
                              const uint64_t *shape, h5ckpt_entry **out, h5ckpt_error **err);
/* Gives the entry `count` zeroed pieces that each cover all of it; the caller narrows and places them. */
h5ckpt_status hc_entry_make_pieces(h5ckpt_entry *entry, size_t count, h5ckpt_error **err);
/* Gives the entry one piece that covers all of it, with the file, address, decoder and context of `piece`. */
h5ckpt_status hc_entry_set_piece(h5ckpt_entry *entry, struct hc_piece piece, h5ckpt_error **err);
/* Copies `box` into the piece and sets its size. A box out of bounds is H5CKPT_ERR_FORMAT. */
h5ckpt_status hc_piece_set_box(const h5ckpt_entry *entry, struct hc_piece *piece, struct hc_box box,
                               h5ckpt_error **err);
/* Gives a piece the file, address, checksums and chunk of one from another catalog. The checksums are
 * borrowed. */
h5ckpt_status hc_piece_set_place(const h5ckpt_entry *entry, struct hc_piece *piece,
                                 const struct hc_piece *from, h5ckpt_error **err);
/* Returns H5CKPT_OK, unless memory runs out. */
h5ckpt_status hc_entry_set_problem(h5ckpt_entry *entry, h5ckpt_status status, h5ckpt_error **err,
                                   const char *format, ...) H5CKPT_PRINTF(4);
/* Fails with the entry's problem, if it has one, naming its key. */
h5ckpt_status hc_entry_check_readable(const h5ckpt_entry *entry, h5ckpt_error **err);
/* For whoever reads with verification: H5CKPT_ERR_CHECKSUM if the checksums that the file, or this tensor,
 * was saved with cannot be had. Losing them must not make values easier to read. */
h5ckpt_status hc_catalog_check_verifiable(const struct hc_catalog *catalog, h5ckpt_error **err);
h5ckpt_status hc_entry_check_verifiable(const h5ckpt_entry *entry, h5ckpt_error **err);

/* Whether this edge of `parent` is the last step of its child's path, and not a further way to a shared node.
 */
static inline bool hc_is_path_edge(const h5ckpt_node *parent, struct hc_item edge)
{
    const h5ckpt_node *child = edge.value;
    return child->parent == parent && child->name == edge.name;
}

enum hc_numbering { HC_KEEP_IDS, HC_BREADTH_FIRST_IDS };

/* Gives every node its path, lists the entries, and lets tied entries share their pieces. A node that no
 * edge leads to is H5CKPT_ERR_FORMAT when ids are kept, and dropped otherwise. */
h5ckpt_status hc_catalog_finish(struct hc_catalog *catalog, enum hc_numbering numbering, h5ckpt_error **err);

#endif
