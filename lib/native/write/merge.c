#include "native/write/merge.h"

#include "base/dtype.h"
#include "base/error.h"
#include "catalog/lookup.h"
#include "catalog/shards.h"

#include <stdlib.h>
#include <string.h>

/* A message is the tables' counts, padded to this size, then the tables. */
enum { COUNTS_BYTES = 2 * HC_ALIGNMENT };

/* Every rank opens each part that has a replica, so replicas are spread over the ranks only in steps of this
 * many bytes. */
enum { LOAD_STEP = 16 << 20 };

struct hc_loose_piece {
    h5ckpt_entry *entry;
    struct hc_piece piece;
};

/* One rank's message, decoded. */
struct rank_message {
    uint32_t rank;
    struct hc_index index;
    struct hc_catalog catalog;
};

h5ckpt_status hc_message_of(const struct hc_index *index, enum hc_table end, char **message, size_t *size,
                            h5ckpt_error **err)
{
    *size = COUNTS_BYTES + hc_table_offset(index->counts, end);
    *message = hc_array(*size, 1);
    if (!*message)
        return hc_nomem(err);
    memcpy(*message, index->counts, sizeof index->counts);
    hc_index_pack(index, HC_TABLE_NODES, end, *message + COUNTS_BYTES);
    return H5CKPT_OK;
}

/* Decodes one rank at a time, so that only the messages and the merged catalog grow with the ranks. */
static h5ckpt_status for_each_rank(struct hc_merge *merge, char *messages, const uint64_t *sizes,
                                   h5ckpt_status (*take)(struct hc_merge *, const struct rank_message *,
                                                         h5ckpt_error **),
                                   h5ckpt_error **err)
{
    h5ckpt_status status = H5CKPT_OK;
    for (uint32_t rank = 0; !status && rank < merge->n_ranks; messages += sizes[rank++]) {
        struct rank_message message = {.rank = rank};
        memcpy(message.index.counts, messages, sizeof message.index.counts);
        for (enum hc_table table = 0; table < HC_TABLE_SUMMARY; table++) {
            uint64_t offset = COUNTS_BYTES + hc_table_offset(message.index.counts, table);
            message.index.rows[table] = offset < sizes[rank] ? messages + offset : NULL;
        }
        status = hc_catalog_init(&message.catalog, HC_OF_FILE, err);
        if (!status)
            status = hc_index_decode(&message.index, &message.catalog, err);
        if (!status)
            status = take(merge, &message, err);
        hc_catalog_free(&message.catalog);
    }
    return status;
}

static h5ckpt_status merge_edge(h5ckpt_node *parent, const char *name, size_t hint, h5ckpt_node **child,
                                uint32_t rank, h5ckpt_error **err)
{
    h5ckpt_node *existing = hc_find_child(parent, name, hint);
    if (!*child) {
        *child = existing;
        return existing ? H5CKPT_OK : hc_node_child(parent, name, child, err);
    }
    if (existing && existing != *child)
        return hc_fail(err, H5CKPT_ERR_INVALID,
                       "%s and %s are one node on rank %" PRIu32 ", but two on an earlier rank",
                       hc_node_label(*child).text, hc_node_label(existing).text, rank);
    return existing ? H5CKPT_OK : hc_node_link(parent, name, *child, err);
}

static h5ckpt_status merge_metadata(h5ckpt_node *node, struct hc_item item, uint32_t rank, h5ckpt_error **err)
{
    const char *existing = h5ckpt_metadata(node, item.name);
    if (existing && strcmp(existing, item.value) != 0)
        return hc_fail(err, H5CKPT_ERR_REPLICA,
                       "the metadata item '%s' of %s is '%.200s' on rank %" PRIu32
                       ", but '%.200s' on an earlier rank",
                       item.name, hc_node_label(node).text, (const char *)item.value, rank, existing);
    return existing ? H5CKPT_OK : hc_node_add_metadata(node, item.name, item.value, err);
}

static h5ckpt_status check_alike(const h5ckpt_entry *merged, const h5ckpt_entry *entry, uint32_t rank,
                                 h5ckpt_error **err)
{
    bool same_shape = hc_shape_equal(merged->rank, merged->shape, entry->rank, entry->shape);
    if (!same_shape || merged->dtype != entry->dtype)
        return hc_fail(err, same_shape ? H5CKPT_ERR_DTYPE : H5CKPT_ERR_SHAPE,
                       "%s is %s on rank %" PRIu32 ", but %s on an earlier rank", hc_key_label(merged).text,
                       hc_entry_type_label(entry).text, rank, hc_entry_type_label(merged).text);
    if ((merged->flags ^ entry->flags) & HC_SHARDED)
        return hc_fail(err, H5CKPT_ERR_STORAGE_KIND,
                       "%s is %s on rank %" PRIu32 ", but not on an earlier rank", hc_key_label(merged).text,
                       entry->flags & HC_SHARDED ? "sharded" : "whole", rank);
    return H5CKPT_OK;
}

/* `first_part` is how many parts the earlier ranks have. */
static h5ckpt_status take_pieces(struct hc_merge *merge, h5ckpt_entry *merged, const h5ckpt_entry *entry,
                                 size_t first_part, h5ckpt_error **err)
{
    h5ckpt_status status = H5CKPT_OK;
    for (const struct hc_piece *piece = entry->pieces; !status && piece < entry->pieces + entry->n_pieces;
         piece++) {
        struct hc_loose_piece loose = {merged};
        status = hc_piece_set_place(merged, &loose.piece, piece, err);
        loose.piece.file += piece->file ? (uint32_t)first_part : 0;
        if (!status)
            status = hc_piece_set_box(merged, &loose.piece, piece->box, err);
        if (!status && !HC_APPEND(&merge->loose, loose))
            status = hc_nomem(err);
    }
    return status;
}

static h5ckpt_status merge_entry(struct hc_merge *merge, h5ckpt_node *node, const h5ckpt_entry *entry,
                                 size_t hint, uint32_t rank, h5ckpt_error **err)
{
    h5ckpt_entry *merged = hc_find_entry(node, entry->name, hint);
    h5ckpt_status status =
        merged ? check_alike(merged, entry, rank, err)
               : hc_entry_add(node, entry->name, entry->dtype, entry->rank, entry->shape, &merged, err);
    if (status)
        return status;
    merged->size = entry->size;
    merged->flags = entry->flags;
    struct hc_holder holder = {.merged = merged, .rank = rank};
    if (entry->same_as)
        holder.tied_to =
            merge->holders.items[merge->holders.count - entry->index + entry->same_as->index].merged;
    if (!HC_APPEND(&merge->holders, holder))
        return hc_nomem(err);
    return entry->flags & HC_SHARDED ? take_pieces(merge, merged, entry, 0, err) : H5CKPT_OK;
}

/* A rank's ids are breadth-first, so each node has been reached by the time its turn comes. */
static h5ckpt_status take_outline(struct hc_merge *merge, const struct rank_message *message,
                                  h5ckpt_error **err)
{
    const struct hc_catalog *catalog = &message->catalog;
    h5ckpt_node **merged = hc_array(catalog->nodes.count, sizeof(h5ckpt_node *));
    if (!merged)
        return hc_nomem(err);
    merged[0] = hc_catalog_root(&merge->catalog);
    h5ckpt_status status = H5CKPT_OK;
    for (size_t id = 0; !status && id < catalog->nodes.count; id++) {
        const h5ckpt_node *node = catalog->nodes.items[id];
        for (size_t i = 0; !status && i < node->children.count; i++) {
            const h5ckpt_node *child = node->children.items[i].value;
            status = merge_edge(merged[id], node->children.items[i].name, i, &merged[child->id],
                                message->rank, err);
        }
        for (size_t i = 0; !status && i < node->metadata.count; i++)
            status = merge_metadata(merged[id], node->metadata.items[i], message->rank, err);
        for (size_t i = 0; !status && i < node->entries.count; i++)
            status = merge_entry(merge, merged[id], node->entries.items[i].value, i, message->rank, err);
    }
    free(merged);
    return status;
}

/* Gives each entry the pieces that were collected for it, and finishes the catalog. */
static h5ckpt_status attach_pieces(struct hc_merge *merge, h5ckpt_error **err)
{
    struct hc_catalog *catalog = &merge->catalog;
    struct hc_piece *pieces = hc_arena_array(hc_catalog_arena(catalog), merge->loose.count, sizeof *pieces);
    if (!pieces)
        return hc_nomem(err);
    for (size_t i = 0; i < merge->loose.count; i++) {
        merge->loose.items[i].entry->pieces = NULL;
        merge->loose.items[i].entry->n_pieces = 0;
    }
    for (size_t i = 0; i < merge->loose.count; i++)
        merge->loose.items[i].entry->n_pieces++;
    for (size_t i = 0; i < merge->loose.count; i++) {
        h5ckpt_entry *entry = merge->loose.items[i].entry;
        if (!entry->pieces) {
            entry->pieces = pieces;
            pieces += entry->n_pieces;
            entry->n_pieces = 0;
        }
        entry->pieces[entry->n_pieces++] = merge->loose.items[i].piece;
    }
    merge->loose.count = 0;
    return hc_catalog_finish(catalog, HC_BREADTH_FIRST_IDS, err);
}

static uint8_t *role_of(const struct hc_merge *merge, size_t holder)
{
    return (uint8_t *)&merge->roles->starts[merge->n_ranks] + holder;
}

/* Of the ranks that have a replica, the least loaded writes it. None does if they all tie it to the same
 * tensor. */
static void assign_whole(struct hc_merge *merge, h5ckpt_entry *entry, uint64_t *loads)
{
    const struct hc_holder *holders = merge->holders.items;
    size_t first = merge->first_holder[entry->index] - 1, writer = first;
    const h5ckpt_entry *tie = holders[first].tied_to;
    bool is_replica = holders[first].next;
    for (size_t next = first + 1; next; next = holders[next - 1].next) {
        *role_of(merge, next - 1) = is_replica ? HC_ROLE_COMPARE : 0;
        writer = loads[holders[next - 1].rank] / LOAD_STEP < loads[holders[writer].rank] / LOAD_STEP
                     ? next - 1
                     : writer;
        tie = holders[next - 1].tied_to == tie ? tie : NULL;
    }
    merge->roles->has_replicas |= is_replica;
    if (tie && !tie->same_as && tie->index < entry->index) {
        entry->same_as = tie;
        return;
    }
    *role_of(merge, writer) |= HC_ROLE_WRITE;
    loads[holders[writer].rank] += entry->size;
}

static h5ckpt_status assign_roles(struct hc_merge *merge, h5ckpt_error **err)
{
    const struct hc_catalog *catalog = &merge->catalog;
    uint64_t header_size = sizeof *merge->roles + merge->n_ranks * sizeof(uint64_t);
    merge->roles_size = header_size + merge->holders.count;
    merge->roles = hc_array(merge->roles_size, 1);
    merge->first_holder = hc_array(catalog->entries.count, sizeof *merge->first_holder);
    uint64_t *loads = hc_array(merge->n_ranks, sizeof *loads);
    h5ckpt_status status = merge->roles && merge->first_holder && loads ? H5CKPT_OK : hc_nomem(err);
    for (size_t i = merge->holders.count; !status && i-- > 0;) {
        struct hc_holder *holder = &merge->holders.items[i];
        holder->next = merge->first_holder[holder->merged->index];
        merge->first_holder[holder->merged->index] = i + 1;
        merge->roles->starts[holder->rank] = header_size + i;
        *role_of(merge, i) = HC_ROLE_WRITE;
    }
    for (size_t i = 0; !status && i < catalog->entries.count; i++) {
        h5ckpt_entry *entry = catalog->entries.items[i];
        if (!(entry->flags & HC_SHARDED))
            assign_whole(merge, entry, loads);
        else if ((status = hc_check_tiling(entry, entry->rank, entry->shape, HC_DISJOINT_AND_COMPLETE, err)))
            hc_error_prefix(err, "%s", hc_key_label(entry).text);
    }
    free(loads);
    return status;
}

h5ckpt_status hc_merge_outlines(struct hc_merge *merge, char *messages, const uint64_t *sizes,
                                h5ckpt_error **err)
{
    h5ckpt_status status = hc_catalog_init(&merge->catalog, HC_OF_SELECTION, err);
    if (!status)
        status = for_each_rank(merge, messages, sizes, take_outline, err);
    if (!status)
        status = attach_pieces(merge, err);
    return status ? status : assign_roles(merge, err);
}

h5ckpt_status hc_merge_compare(const struct hc_merge *merge, const uint64_t *digests, h5ckpt_error **err)
{
    for (size_t i = 0; i < merge->holders.count; i++) {
        const struct hc_holder *holder = &merge->holders.items[i];
        size_t first = merge->first_holder[holder->merged->index] - 1;
        if (digests[i] != digests[first])
            return hc_fail(err, H5CKPT_ERR_REPLICA,
                           "%s is bound whole on several ranks, but rank %" PRIu32
                           "'s copy differs from rank %" PRIu32 "'s; give each rank's own state its own node",
                           hc_key_label(holder->merged).text, holder->rank, merge->holders.items[first].rank);
    }
    return H5CKPT_OK;
}

static h5ckpt_status take_written(struct hc_merge *merge, const struct rank_message *message,
                                  h5ckpt_error **err)
{
    const uint8_t *roles = (const uint8_t *)merge->roles + merge->roles->starts[message->rank];
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && i < message->catalog.entries.count; i++) {
        const h5ckpt_entry *entry = message->catalog.entries.items[i];
        h5ckpt_entry *merged = merge->holders.items[roles + i - role_of(merge, 0)].merged;
        if (roles[i] & HC_ROLE_WRITE) {
            merged->flags = entry->flags;
            status = take_pieces(merge, merged, entry, merge->parts.count, err);
        }
    }
    const struct hc_part_row *parts = message->index.rows[HC_TABLE_PARTS];
    for (size_t i = 0; !status && i < message->index.counts[HC_TABLE_PARTS]; i++)
        status = HC_APPEND(&merge->parts, parts[i]) ? H5CKPT_OK : hc_nomem(err);
    return status;
}

h5ckpt_status hc_merge_pieces(struct hc_merge *merge, char *messages, const uint64_t *sizes,
                              h5ckpt_error **err)
{
    h5ckpt_status status = for_each_rank(merge, messages, sizes, take_written, err);
    for (size_t i = 0; i < merge->catalog.entries.count; i++) {
        h5ckpt_entry *entry = merge->catalog.entries.items[i];
        entry->flags = entry->same_as ? entry->same_as->flags : entry->flags;
    }
    return status ? status : attach_pieces(merge, err);
}

void hc_merge_free(struct hc_merge *merge)
{
    hc_catalog_free(&merge->catalog);
    free(merge->parts.items);
    free(merge->holders.items);
    free(merge->first_holder);
    free(merge->roles);
    free(merge->loose.items);
}
