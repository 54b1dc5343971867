#include "index/index.h"

#include "base/error.h"
#include "storage/file_names.h"

#include <string.h>

/* The catalog is walked twice: with no rows, to count them, and then to fill them in. */
static inline void put(struct hc_index *index, enum hc_table table, const void *rows, uint64_t count)
{
    size_t size = hc_row_size(table);
    if (index->rows[table] && rows && count)
        memcpy((char *)index->rows[table] + index->counts[table] * size, rows, count * size);
    index->counts[table] += count;
}

static void put_text(struct hc_index *index, const char *text)
{
    put(index, HC_TABLE_TEXT, text, strlen(text) + 1);
}

static void put_name(struct hc_index *index, char *field, const char *name)
{
    size_t length = strnlen(name, HC_INLINE_NAME);
    memcpy(field, name, length);
    if (length == HC_INLINE_NAME)
        put_text(index, name);
}

static void put_node(struct hc_index *index, const h5ckpt_node *node)
{
    while (index->counts[HC_TABLE_NODES] < hc_saved_id(node))
        put(index, HC_TABLE_NODES, &(struct hc_node_row){HC_UNUSED_ID}, 1);
    struct hc_node_row row = {hc_saved_id(node), node->children.count, node->entries.count,
                              node->metadata.count};
    put(index, HC_TABLE_NODES, &row, 1);
    for (size_t i = 0; i < node->children.count; i++) {
        struct hc_edge_row edge = {row.id, hc_saved_id(node->children.items[i].value), ""};
        put_name(index, edge.name, node->children.items[i].name);
        put(index, HC_TABLE_EDGES, &edge, 1);
    }
}

static bool has_chunks(const h5ckpt_entry *entry)
{
    for (size_t i = 0; !entry->same_as && i < entry->n_pieces; i++) {
        if (entry->pieces[i].chunk)
            return true;
    }
    return false;
}

static void put_tensor(struct hc_index *index, const h5ckpt_entry *entry, uint64_t *features)
{
    struct hc_grid grid = hc_entry_grid(entry);
    bool boxed = !entry->same_as && (entry->n_pieces != 1 || entry->pieces->size != entry->size);
    struct hc_tensor_row row = {.node = hc_saved_id(entry->node),
                                .same_as = entry->same_as ? entry->same_as->index : HC_NOT_TIED,
                                .pieces = entry->same_as ? 0 : entry->n_pieces,
                                .dtype = (uint8_t)entry->dtype,
                                .rank = (uint8_t)entry->rank,
                                .flags = (uint16_t)((entry->flags & HC_SHARDED ? HC_ROW_SHARDED : 0) |
                                                    (entry->flags & HC_TEXT ? HC_ROW_TEXT : 0) |
                                                    (boxed ? HC_ROW_BOXED : 0) |
                                                    (has_chunks(entry) ? HC_ROW_COMPRESSED : 0)),
                                .size = entry->size};
    put_name(index, row.name, entry->name);
    put(index, HC_TABLE_TENSORS, &row, 1);
    if (entry->dtype > H5CKPT_STRING)
        *features |= HC_FEATURE_SMALL_FLOATS;
    if (row.flags & HC_ROW_COMPRESSED)
        *features |= HC_FEATURE_CHUNKS;
    put(index, HC_TABLE_DIMS, entry->shape, entry->rank);
    for (size_t i = 0; i < row.pieces; i++) {
        const struct hc_piece *piece = &entry->pieces[i];
        put(index, HC_TABLE_PIECES,
            &(struct hc_piece_row){entry->index, piece->file, piece->address, piece->size}, 1);
        put(index, HC_TABLE_CHECKSUMS, piece->checksums, hc_ceil_div(piece->size, HC_BLOCK_BYTES));
        put(index, HC_TABLE_DIMS, piece->box.offset, boxed ? grid.rank : 0);
        put(index, HC_TABLE_DIMS, piece->box.extent, boxed ? grid.rank : 0);
        struct hc_chunk chunk = piece->chunk ? *piece->chunk : (struct hc_chunk){0};
        put(index, HC_TABLE_DIMS, (uint64_t[]){chunk.stored_size, chunk.stored_hash},
            row.flags & HC_ROW_COMPRESSED ? 2 : 0);
    }
}

/* The features that the nodes and parts need. put_tensor adds those of the tensors. */
static uint64_t features_needed(const struct hc_catalog *catalog, const struct hc_part_row *parts,
                                size_t n_parts)
{
    uint64_t features =
        catalog->nodes.items[catalog->nodes.count - 1]->skipped_ids ? HC_FEATURE_UNUSED_IDS : 0;
    for (size_t i = 0; parts && i < n_parts; i++) {
        if (hc_is_linked_part_name(parts[i].name, NULL))
            features |= HC_FEATURE_LINKED_PARTS;
    }
    return features;
}

static void put_all(struct hc_index *index, const struct hc_catalog *catalog, const struct hc_part_row *parts,
                    size_t n_parts)
{
    uint64_t features = features_needed(catalog, parts, n_parts);
    memset(index->counts, 0, sizeof index->counts);
    for (size_t id = 0; id < catalog->nodes.count; id++)
        put_node(index, catalog->nodes.items[id]);
    for (size_t i = 0; i < catalog->entries.count; i++)
        put_tensor(index, catalog->entries.items[i], &features);
    for (size_t id = 0; id < catalog->nodes.count; id++) {
        const struct hc_names *metadata = &catalog->nodes.items[id]->metadata;
        for (size_t i = 0; i < metadata->count; i++) {
            put_text(index, metadata->items[i].name);
            put_text(index, metadata->items[i].value);
        }
    }
    put(index, HC_TABLE_PARTS, parts, n_parts);
    put(index, HC_TABLE_SUMMARY, &(struct hc_summary_row){.features = features}, 1);
}

h5ckpt_status hc_index_encode(const struct hc_catalog *catalog, const struct hc_part_row *parts,
                              size_t n_parts, struct hc_index *index, h5ckpt_error **err)
{
    *index = (struct hc_index){0};
    put_all(index, catalog, parts, n_parts);
    if (index->counts[HC_TABLE_NODES] > H5CKPT_MAX_COUNT)
        return hc_fail(err, H5CKPT_ERR_LIMIT, "more than %d node ids", H5CKPT_MAX_COUNT);
    char *bytes = hc_array(hc_table_offset(index->counts, HC_TABLE_COUNT), 1);
    if (!bytes)
        return hc_nomem(err);
    hc_index_attach(index, bytes);
    put_all(index, catalog, parts, n_parts);
    return H5CKPT_OK;
}
