#include "save/overlay.h"

#include "base/dtype.h"
#include "base/error.h"
#include "catalog/lookup.h"
#include "catalog/shards.h"
#include "catalog/ties.h"
#include "save/source.h"
#include "team/ragged.h"
#include "transfer/fetch.h"

#include <stdlib.h>

static h5ckpt_status read_bound(const h5ckpt_file *file, const struct hc_piece *piece, uint64_t offset,
                                void *buffer, size_t size, h5ckpt_error **err)
{
    (void)file;
    const h5ckpt_entry *bound = piece->context;
    /* A shard need not be one run of the bound memory, so numbers are always gathered. */
    const char *packed = bound->dtype == H5CKPT_STRING ? hc_binding_of(bound->source)->packed : NULL;
    return hc_fetch(&(struct hc_source){0}, &(struct hc_write){bound, piece, packed}, offset, buffer, size,
                    err);
}

/* The graph's callbacks belong on the calling thread. */
static const struct hc_decoder graph_decoder = {.read = read_bound, .calling_thread_only = true};

/* Until the catalog is finished, each of its entries is a placeholder whose `source` is the file's entry or
 * the graph's. Finishing numbers entries, which must not happen to the file's. */
static h5ckpt_status add_placeholder(h5ckpt_node *node, const h5ckpt_entry *source, h5ckpt_error **err)
{
    h5ckpt_entry *entry = hc_find_entry(node, source->name, SIZE_MAX);
    h5ckpt_status status =
        entry ? H5CKPT_OK : hc_entry_add(node, source->name, H5CKPT_U8, 0, hc_origin, &entry, err);
    if (!status)
        entry->source = source;
    return status;
}

static h5ckpt_status lay_contents(const h5ckpt_node *from, h5ckpt_node *onto, h5ckpt_error **err)
{
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && i < from->metadata.count; i++)
        status = hc_put_metadata(onto, from->metadata.items[i].name, from->metadata.items[i].value, err);
    for (size_t i = 0; !status && i < from->entries.count; i++)
        status = add_placeholder(onto, from->entries.items[i].value, err);
    return status;
}

static h5ckpt_status copy_file(const struct hc_catalog *file, struct hc_catalog *copy, h5ckpt_error **err)
{
    h5ckpt_status status = H5CKPT_OK;
    copy->checksums_lost = file->checksums_lost;
    for (size_t id = 1; !status && id < file->nodes.count; id++) {
        h5ckpt_node *node;
        if (file->nodes.items[id])
            status = hc_node_new(copy, &node, err);
        else if (!HC_APPEND(&copy->nodes, NULL))
            status = hc_nomem(err);
    }
    for (size_t id = 0; !status && id < file->nodes.count; id++) {
        const h5ckpt_node *node = file->nodes.items[id];
        status = node ? lay_contents(node, copy->nodes.items[id], err) : H5CKPT_OK;
        for (size_t i = 0; !status && node && i < node->children.count; i++) {
            const h5ckpt_node *child = node->children.items[i].value;
            status = hc_node_link(copy->nodes.items[id], node->children.items[i].name,
                                  copy->nodes.items[child->id], err);
        }
    }
    return status;
}

/* *partner is the node that the edge's target is laid over, or NULL if this is the first edge to it. */
static h5ckpt_status lay_edge(h5ckpt_node *parent, struct hc_item edge, h5ckpt_node **partner,
                              h5ckpt_error **err)
{
    if (!*partner)
        return hc_node_child(parent, edge.name, partner, err);
    const h5ckpt_node *existing = hc_find_child(parent, edge.name, SIZE_MAX);
    if (existing && existing != *partner)
        return hc_fail(err, H5CKPT_ERR_INVALID,
                       "it shares %s under the name '%s', where the checkpoint has another node",
                       hc_node_label(edge.value).text, edge.name);
    return existing ? H5CKPT_OK : hc_node_link(parent, edge.name, *partner, err);
}

/* The selection's ids are breadth-first, so a node has its partner before its turn comes. */
static h5ckpt_status lay_graph(struct hc_overlay *overlay, h5ckpt_error **err)
{
    h5ckpt_node **partners = hc_array(overlay->bound.nodes.count, sizeof(h5ckpt_node *));
    if (!partners)
        return hc_nomem(err);
    partners[0] = hc_catalog_root(&overlay->combined);
    h5ckpt_status status = H5CKPT_OK;
    for (size_t id = 0; !status && id < overlay->bound.nodes.count; id++) {
        const h5ckpt_node *node = overlay->bound.nodes.items[id];
        status = lay_contents(node, partners[id], err);
        for (size_t i = 0; !status && i < node->children.count; i++) {
            const h5ckpt_node *child = node->children.items[i].value;
            status = lay_edge(partners[id], node->children.items[i], &partners[child->id], err);
        }
    }
    free(partners);
    return status;
}

/* A tensor takes over the shards of one that it replaces. `replaced` may be NULL. */
static h5ckpt_status read_from_graph(h5ckpt_entry *entry, const h5ckpt_entry *bound,
                                     const h5ckpt_entry *replaced, h5ckpt_error **err)
{
    entry->dtype = bound->dtype;
    entry->rank = bound->rank;
    entry->shape = bound->shape;
    entry->size = bound->size;
    bool is_sharded = replaced && replaced->flags & HC_SHARDED && !replaced->problem &&
                      bound->dtype != H5CKPT_STRING &&
                      hc_shape_equal(bound->rank, bound->shape, replaced->rank, replaced->shape);
    entry->flags = is_sharded ? HC_SHARDED : bound->flags;
    h5ckpt_status status = hc_entry_make_pieces(entry, is_sharded ? replaced->n_pieces : 1, err);
    for (size_t i = 0; !status && i < entry->n_pieces; i++) {
        entry->pieces[i].decoder = &graph_decoder;
        entry->pieces[i].context = (void *)bound;
        if (!is_sharded)
            continue;
        entry->pieces[i].file = replaced->pieces[i].file; /* which tells the rank that saved the shard */
        status = hc_piece_set_box(entry, &entry->pieces[i], replaced->pieces[i].box, err);
    }
    if (status || !is_sharded)
        return status;
    entry->tree =
        hc_box_tree_new(hc_catalog_arena(entry->node->catalog), entry->rank, entry->pieces, entry->n_pieces);
    return entry->tree ? H5CKPT_OK : hc_nomem(err);
}

static h5ckpt_status resolve_placeholders(struct hc_overlay *overlay, const h5ckpt_file *file,
                                          h5ckpt_error **err)
{
    /* By the graph's tensors: the first entry that reads it, to which the later ones are tied. */
    const h5ckpt_entry **readers = hc_array(overlay->bound.entries.count, sizeof(h5ckpt_entry *));
    h5ckpt_status status = readers ? H5CKPT_OK : hc_nomem(err);
    for (size_t i = 0; !status && i < overlay->combined.entries.count; i++) {
        h5ckpt_entry *entry = overlay->combined.entries.items[i];
        const h5ckpt_entry *source = entry->source;
        entry->source = NULL;
        if (source->node->catalog == &file->catalog) {
            hc_names_find(&overlay->combined.store, &entry->node->entries, entry->name, SIZE_MAX)->value =
                (void *)source;
            continue;
        }
        const h5ckpt_node *saved = h5ckpt_file_node(file, entry->node->id);
        const h5ckpt_entry **first = &readers[hc_entry_origin(source)->index];
        status =
            read_from_graph(entry, source, saved ? hc_find_entry(saved, entry->name, SIZE_MAX) : NULL, err);
        entry->same_as = *first;
        *first = *first ? *first : entry;
    }
    free(readers);
    return status;
}

h5ckpt_status hc_overlay_make(struct hc_overlay *overlay, const h5ckpt_file *file, h5ckpt_graph *graph,
                              h5ckpt_error **err)
{
    h5ckpt_status status = hc_graph_refresh(graph, err);
    if (!status)
        status = hc_join_rows(NULL, graph, err);
    if (!status)
        status = hc_select_for_save(NULL, (struct hc_choice){.root = h5ckpt_root(graph)},
                                    &(h5ckpt_save_options){0}, &overlay->bound, err);
    if (!status)
        status = hc_catalog_init(&overlay->combined, HC_OF_FILE, err);
    if (!status)
        status = copy_file(&file->catalog, &overlay->combined, err);
    if (!status)
        status = lay_graph(overlay, err);
    if (!status)
        status = hc_catalog_finish(&overlay->combined, HC_KEEP_IDS, err);
    if (!status)
        status = resolve_placeholders(overlay, file, err);
    if (status)
        hc_error_prefix(err, "the overlay of %s", file->path);
    return status;
}

void hc_overlay_free(struct hc_overlay *overlay)
{
    hc_catalog_free(&overlay->combined);
    hc_catalog_free(&overlay->bound);
}
