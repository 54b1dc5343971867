#include "index/index.h"

#include "base/dtype.h"
#include "base/error.h"
#include "codec/chunk.h"

#include <string.h>

/* Every table is consumed front to back, so no row can be used twice and work stays linear in the index. */
struct decoding {
    const struct hc_index *index;
    uint64_t taken[HC_TABLE_COUNT];
    struct hc_catalog *catalog;
    h5ckpt_entry *entries;
    struct hc_piece *pieces;
    h5ckpt_error **err;
};

static h5ckpt_status malformed(const struct decoding *decoding, enum hc_table table, const char *what)
{
    return hc_fail(decoding->err, H5CKPT_ERR_FORMAT,
                   "the index is malformed near row %" PRIu64 " of `%s`: %s", decoding->taken[table],
                   hc_table_name(table), what);
}

/* NULL if the table has fewer rows left. */
static const void *take(struct decoding *decoding, enum hc_table table, uint64_t count)
{
    static const uint64_t no_rows[1];
    uint64_t first = decoding->taken[table];
    if (count > decoding->index->counts[table] - first)
        return NULL;
    decoding->taken[table] += count;
    return count ? (const char *)decoding->index->rows[table] + first * hc_row_size(table)
                 : (const void *)no_rows;
}

static const char *take_text(struct decoding *decoding, size_t longest)
{
    uint64_t left = decoding->index->counts[HC_TABLE_TEXT] - decoding->taken[HC_TABLE_TEXT];
    if (!left)
        return NULL;
    size_t length =
        strnlen((const char *)decoding->index->rows[HC_TABLE_TEXT] + decoding->taken[HC_TABLE_TEXT], left);
    return length <= longest ? take(decoding, HC_TABLE_TEXT, length + 1) : NULL;
}

static const char *take_name(struct decoding *decoding, const char *field)
{
    const char *name = field[HC_INLINE_NAME - 1] ? take_text(decoding, H5CKPT_MAX_NAME_BYTES) : field;
    if (!name || (name != field && strncmp(name, field, HC_INLINE_NAME) != 0))
        return NULL;
    hc_name_store_note(&decoding->catalog->store, name);
    return name;
}

/* The count is checked against what is left before it is allocated. */
static h5ckpt_status reserve(struct decoding *decoding, struct hc_names *list, uint64_t count,
                             enum hc_table table)
{
    if (count > decoding->index->counts[table] - decoding->taken[table])
        return malformed(decoding, table, "a node counts more rows than there are");
    return hc_names_reserve(&decoding->catalog->store, list, count) ? H5CKPT_OK : hc_nomem(decoding->err);
}

static h5ckpt_status read_edges(struct decoding *decoding, h5ckpt_node *node, struct hc_node_row counts)
{
    h5ckpt_status status = reserve(decoding, &node->children, counts.children, HC_TABLE_EDGES);
    while (!status && node->children.count < counts.children) {
        const struct hc_edge_row *row = take(decoding, HC_TABLE_EDGES, 1);
        const char *name = row ? take_name(decoding, row->name) : NULL;
        if (!name || row->parent != node->id || row->child >= decoding->catalog->nodes.count ||
            !decoding->catalog->nodes.items[row->child])
            return malformed(decoding, HC_TABLE_EDGES, "bad name or node id");
        node->children.items[node->children.count++] =
            (struct hc_item){name, decoding->catalog->nodes.items[row->child]};
    }
    return status;
}

static h5ckpt_status read_piece(struct decoding *decoding, const h5ckpt_entry *entry, bool boxed)
{
    struct hc_grid grid = hc_entry_grid(entry);
    struct hc_piece *piece = &decoding->pieces[decoding->taken[HC_TABLE_PIECES]];
    const struct hc_piece_row *row = take(decoding, HC_TABLE_PIECES, 1);
    const uint64_t *bounds = boxed ? take(decoding, HC_TABLE_DIMS, 2 * grid.rank) : hc_origin;
    if (!row || !bounds || row->tensor != (uint64_t)(entry - decoding->entries) ||
        row->file > decoding->index->counts[HC_TABLE_PARTS])
        return malformed(decoding, HC_TABLE_PIECES, "bad tensor or file number");
    piece->box = (struct hc_box){bounds, boxed ? bounds + grid.rank : grid.shape};
    if (boxed && !hc_box_fits(grid.rank, piece->box, grid.shape))
        return hc_fail(decoding->err, H5CKPT_ERR_FORMAT,
                       "shard %s of tensor '%s' is out of bounds for shape %s",
                       hc_box_label(grid.rank, piece->box).text, entry->name,
                       hc_shape_label(grid.rank, grid.shape).text);
    piece->size = row->size;
    piece->file = row->file;
    piece->address = row->address;
    if (row->size != hc_shape_elements(grid.rank, piece->box.extent) * grid.item_size)
        return malformed(decoding, HC_TABLE_PIECES, "the size does not fit the box");
    if (!decoding->index->rows[HC_TABLE_CHECKSUMS])
        return H5CKPT_OK;
    piece->checksums = take(decoding, HC_TABLE_CHECKSUMS, hc_ceil_div(row->size, HC_BLOCK_BYTES));
    return piece->checksums ? H5CKPT_OK : malformed(decoding, HC_TABLE_CHECKSUMS, "too few rows");
}

/* In the main file, all chunks of a tensor have the shape of the first. */
static h5ckpt_status read_chunk(struct decoding *decoding, const h5ckpt_entry *entry, struct hc_piece *piece)
{
    const uint64_t *stored = take(decoding, HC_TABLE_DIMS, 2);
    if (!stored || entry->dtype == H5CKPT_STRING || !entry->rank ||
        (decoding->index->rows[HC_TABLE_SUMMARY] &&
         !(hc_index_features(decoding->index) & HC_FEATURE_CHUNKS)))
        return malformed(decoding, HC_TABLE_TENSORS, "it cannot be compressed");
    if (!stored[0])
        return H5CKPT_OK;
    struct hc_chunk chunk = {piece->file ? NULL : entry->pieces->box.extent, stored[0], stored[1], true,
                             true};
    if (!(piece->chunk = hc_arena_copy(hc_catalog_arena(decoding->catalog), &chunk, 1, sizeof chunk)))
        return hc_nomem(decoding->err);
    uint64_t size = hc_chunk_size(entry, piece);
    if (!piece->size || size > HC_MAX_CHUNK_BYTES || chunk.stored_size > hc_chunk_bound(size) ||
        !hc_box_fits(entry->rank, (struct hc_box){hc_origin, piece->box.extent}, hc_chunk_shape(piece)))
        return malformed(decoding, HC_TABLE_PIECES, "bad chunk");
    return H5CKPT_OK;
}

static h5ckpt_status read_storage(struct decoding *decoding, h5ckpt_entry *entry,
                                  const struct hc_tensor_row *row)
{
    if (row->same_as != HC_NOT_TIED) {
        const h5ckpt_entry *origin =
            row->same_as < entry - decoding->entries ? &decoding->entries[row->same_as] : NULL;
        if (!origin || origin->same_as || row->pieces || origin->dtype != entry->dtype ||
            origin->size != entry->size ||
            !hc_shape_equal(origin->rank, origin->shape, entry->rank, entry->shape))
            return malformed(decoding, HC_TABLE_TENSORS, "bad same_as");
        entry->same_as = origin;
        return H5CKPT_OK;
    }
    bool boxed = row->flags & HC_ROW_BOXED;
    if (!boxed && row->pieces != 1)
        return malformed(decoding, HC_TABLE_TENSORS, "a tensor without boxes must have one piece");
    entry->pieces = &decoding->pieces[decoding->taken[HC_TABLE_PIECES]];
    h5ckpt_status status = H5CKPT_OK;
    for (; !status && entry->n_pieces < row->pieces; entry->n_pieces++) {
        status = read_piece(decoding, entry, boxed);
        if (!status && row->flags & HC_ROW_COMPRESSED)
            status = read_chunk(decoding, entry, &entry->pieces[entry->n_pieces]);
    }
    return status;
}

static bool size_fits(const h5ckpt_entry *entry)
{
    uint64_t size;
    if (!h5ckpt_dtype_size(entry->dtype) ||
        !hc_shape_bytes(entry->rank, entry->shape, h5ckpt_dtype_size(entry->dtype), &size))
        return false;
    if (entry->dtype != H5CKPT_STRING)
        return entry->size == size && !(entry->flags & HC_TEXT);
    return entry->size >= hc_entry_lengths_size(entry) && entry->size <= (size ? HC_MAX_TENSOR_BYTES : 0) &&
           !(entry->flags & HC_SHARDED) && !(entry->flags & HC_TEXT && (entry->rank || !entry->size));
}

static h5ckpt_status read_tensors(struct decoding *decoding, h5ckpt_node *node, struct hc_node_row counts)
{
    h5ckpt_status status = reserve(decoding, &node->entries, counts.tensors, HC_TABLE_TENSORS);
    while (!status && node->entries.count < counts.tensors) {
        h5ckpt_entry *entry = &decoding->entries[decoding->taken[HC_TABLE_TENSORS]];
        const struct hc_tensor_row *row = take(decoding, HC_TABLE_TENSORS, 1);
        if (!row)
            return malformed(decoding, HC_TABLE_TENSORS, "too few rows");
        *entry = (h5ckpt_entry){.name = take_name(decoding, row->name),
                                .node = node,
                                .shape = take(decoding, HC_TABLE_DIMS, row->rank),
                                .size = row->size,
                                .dtype = row->dtype,
                                .rank = row->rank,
                                .flags = (uint16_t)((row->flags & HC_ROW_SHARDED ? HC_SHARDED : 0) |
                                                    (row->flags & HC_ROW_TEXT ? HC_TEXT : 0))};
        if (!entry->name || !entry->shape || row->node != node->id || row->rank > H5CKPT_MAX_RANK ||
            !size_fits(entry))
            return malformed(decoding, HC_TABLE_TENSORS, "bad name, node, dtype, shape or size");
        node->entries.items[node->entries.count++] = (struct hc_item){entry->name, entry};
        status = read_storage(decoding, entry, row);
    }
    return status;
}

static h5ckpt_status read_metadata(struct decoding *decoding, h5ckpt_node *node, struct hc_node_row counts)
{
    h5ckpt_status status = reserve(decoding, &node->metadata, counts.metadata, HC_TABLE_TEXT);
    while (!status && node->metadata.count < counts.metadata) {
        const char *name = take_text(decoding, H5CKPT_MAX_NAME_BYTES), *value = take_text(decoding, SIZE_MAX);
        if (!name || !value)
            return malformed(decoding, HC_TABLE_TEXT, "bad metadata");
        node->metadata.items[node->metadata.count++] = (struct hc_item){name, (char *)value};
    }
    return status;
}

static h5ckpt_status read_node(struct decoding *decoding)
{
    struct hc_catalog *catalog = decoding->catalog;
    uint64_t id = decoding->taken[HC_TABLE_NODES];
    const struct hc_node_row *row = take(decoding, HC_TABLE_NODES, 1);
    bool may_be_unused = id && hc_index_features(decoding->index) & HC_FEATURE_UNUSED_IDS;
    if (may_be_unused && !memcmp(row, &(struct hc_node_row){HC_UNUSED_ID}, sizeof *row))
        return HC_APPEND(&catalog->nodes, NULL) ? H5CKPT_OK : hc_nomem(decoding->err);
    if (row->id != id)
        return malformed(decoding, HC_TABLE_NODES, "the ids are out of order");
    h5ckpt_node *node;
    return id ? hc_node_new(catalog, &node, decoding->err) : H5CKPT_OK;
}

static h5ckpt_status allocate(struct decoding *decoding)
{
    const uint64_t *counts = decoding->index->counts;
    struct hc_catalog *catalog = decoding->catalog;
    if (!counts[HC_TABLE_NODES])
        return malformed(decoding, HC_TABLE_NODES, "no root");
    if (counts[HC_TABLE_NODES] > H5CKPT_MAX_COUNT || counts[HC_TABLE_TENSORS] > H5CKPT_MAX_COUNT)
        return hc_fail(decoding->err, H5CKPT_ERR_LIMIT, "more than %d nodes or tensors", H5CKPT_MAX_COUNT);
    catalog->n_added_entries = counts[HC_TABLE_TENSORS];
    decoding->entries =
        hc_arena_array(hc_catalog_arena(catalog), counts[HC_TABLE_TENSORS], sizeof(h5ckpt_entry));
    decoding->pieces =
        hc_arena_array(hc_catalog_arena(catalog), counts[HC_TABLE_PIECES], sizeof(struct hc_piece));
    if (!decoding->entries || !decoding->pieces || !HC_RESERVE(&catalog->nodes, counts[HC_TABLE_NODES]))
        return hc_nomem(decoding->err);
    h5ckpt_status status = H5CKPT_OK;
    while (!status && decoding->taken[HC_TABLE_NODES] < counts[HC_TABLE_NODES])
        status = read_node(decoding);
    return status;
}

h5ckpt_status hc_index_decode(const struct hc_index *index, struct hc_catalog *catalog, h5ckpt_error **err)
{
    /* This is the order in which their strings lie in the text table. */
    static h5ckpt_status (*const passes[])(struct decoding *, h5ckpt_node *,
                                           struct hc_node_row) = {read_edges, read_tensors, read_metadata};
    struct decoding decoding = {.index = index, .catalog = catalog, .err = err};
    const struct hc_node_row *rows = index->rows[HC_TABLE_NODES];
    h5ckpt_status status = allocate(&decoding);
    for (size_t pass = 0; pass < HC_COUNT(passes); pass++) {
        for (size_t id = 0; !status && id < catalog->nodes.count; id++) {
            if (catalog->nodes.items[id])
                status = passes[pass](&decoding, catalog->nodes.items[id], rows[id]);
        }
    }
    for (enum hc_table table = HC_TABLE_EDGES; !status && table <= HC_TABLE_TEXT; table++) {
        if (decoding.taken[table] != index->counts[table])
            status = malformed(&decoding, table, "rows are left over");
    }
    if (!status && index->rows[HC_TABLE_CHECKSUMS] &&
        decoding.taken[HC_TABLE_CHECKSUMS] != index->counts[HC_TABLE_CHECKSUMS])
        status = malformed(&decoding, HC_TABLE_CHECKSUMS, "rows are left over");
    return status ? status : hc_catalog_finish(catalog, HC_KEEP_IDS, err);
}
