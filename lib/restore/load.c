/* h5ckpt_load: a selection from a file, as a new graph that owns its data. */
#include "base/error.h"
#include "base/options.h"
#include "base/system.h"
#include "catalog/lookup.h"
#include "graph/graph.h"
#include "restore/deliver.h"
#include "rules/reading.h"
#include "rules/selection.h"
#include "transfer/strings.h"

#include <stdlib.h>

struct loading {
    h5ckpt_file *file;
    h5ckpt_restore_options options;
    struct hc_catalog selection;
    h5ckpt_graph *graph;
    h5ckpt_node **nodes; /* by the selection's ids */
    void **values;       /* by its entries */
    HC_VECTOR(struct hc_delivery) deliveries;
    struct hc_progress progress;
};

/* A node that is spelled exactly comes before a tensor, and that before a node that is spelled alike. */
static h5ckpt_status find_source(const h5ckpt_file *file, const char *key, struct hc_choice *choice,
                                 h5ckpt_error **err)
{
    bool may_be_node = h5ckpt_key_split(key, NULL, NULL) != H5CKPT_OK;
    choice->root = may_be_node ? hc_follow_path(h5ckpt_file_node(file, 0), key) : NULL;
    if (choice->root)
        return H5CKPT_OK;
    h5ckpt_id id;
    if (!may_be_node || h5ckpt_find_tensor(file, key, &choice->only, NULL) != H5CKPT_ERR_NOT_FOUND ||
        h5ckpt_find_node(file, key, &id, NULL) == H5CKPT_ERR_NOT_FOUND)
        return h5ckpt_find_tensor(file, key, &choice->only, err);
    h5ckpt_status status = h5ckpt_find_node(file, key, &id, err);
    choice->root = h5ckpt_file_node(file, id);
    return status;
}

static h5ckpt_status select_for(struct loading *loading, const char *key, h5ckpt_error **err)
{
    const h5ckpt_restore_options *options = &loading->options;
    struct hc_automaton automaton;
    struct hc_choice choice = {.automaton = &automaton, .verify = !(options->flags & H5CKPT_NO_VERIFY)};
    h5ckpt_status status = find_source(loading->file, key, &choice, err);
    if (status)
        return status;
    /* Here the file is the source, so renames run from its side. */
    struct hc_rules rules = {options->include, options->exclude,   NULL,
                             options->renames, options->n_renames, true};
    status = hc_automaton_init_over(&automaton, &rules, &choice.root, choice.root != NULL, err);
    if (!status)
        status = hc_select(&choice, &loading->selection, err);
    if (!status)
        status = hc_automaton_check_hits(&automaton, err);
    hc_automaton_free(&automaton);
    if (status)
        hc_error_prefix(err, "%s", loading->file->path);
    return status;
}

/* Breadth-first ids have each node's first edge come before its own edges, but a file's own ids need not. */
static h5ckpt_status copy_nodes(struct loading *loading, h5ckpt_error **err)
{
    h5ckpt_status status = hc_catalog_finish(&loading->selection, HC_BREADTH_FIRST_IDS, err);
    loading->nodes[0] = h5ckpt_root(loading->graph);
    for (size_t id = 0; !status && id < loading->selection.nodes.count; id++) {
        const h5ckpt_node *node = loading->selection.nodes.items[id];
        for (size_t i = 0; i < node->metadata.count; i++)
            h5ckpt_set_metadata(loading->nodes[id], node->metadata.items[i].name,
                                node->metadata.items[i].value);
        for (size_t i = 0; i < node->children.count; i++) {
            struct hc_item edge = node->children.items[i];
            h5ckpt_node **child = &loading->nodes[((h5ckpt_node *)edge.value)->id];
            if (*child)
                h5ckpt_link(loading->nodes[id], edge.name, *child);
            else
                *child = h5ckpt_child(loading->nodes[id], edge.name);
        }
    }
    return status ? status : h5ckpt_graph_status(loading->graph, err);
}

/* Returns `memory`, or frees it and returns NULL. */
static void *give_to_graph(h5ckpt_graph *graph, void *memory)
{
    if (memory && HC_APPEND(&graph->owned, memory))
        return memory;
    free(memory);
    return NULL;
}

static h5ckpt_status allocate(struct loading *loading, const h5ckpt_entry *entry, h5ckpt_error **err)
{
    void **values = &loading->values[entry->index];
    if (entry->dtype != H5CKPT_STRING) {
        *values = give_to_graph(loading->graph, hc_aligned(entry->size));
        if (*values)
            hc_prefer_huge_pages(*values, entry->size);
        return *values ? H5CKPT_OK : hc_nomem(err);
    }
    struct hc_read_options reading = hc_read_options_of(loading->options.flags, &loading->progress);
    struct hc_strings strings;
    h5ckpt_status status = hc_strings_read(loading->file, entry->source, &reading, &strings, err);
    *values = give_to_graph(loading->graph, strings.elements);
    bool kept = give_to_graph(loading->graph, strings.storage) && *values;
    return status || kept ? status : hc_nomem(err);
}

static h5ckpt_status bind(struct loading *loading, const h5ckpt_entry *entry, h5ckpt_error **err)
{
    h5ckpt_node *node = loading->nodes[entry->node->id];
    void *values = loading->values[entry->same_as ? entry->same_as->index : entry->index];
    if (h5ckpt_bind(node, entry->name, entry->dtype, values, entry->rank, entry->shape))
        return h5ckpt_graph_status(loading->graph, err);
    const struct hc_piece *piece = h5ckpt_entry_at(node, node->entries.count - 1)->pieces;
    struct hc_delivery delivery = {entry->source, piece->box, piece->view, entry->dtype};
    return entry->same_as || entry->dtype == H5CKPT_STRING || HC_APPEND(&loading->deliveries, delivery)
               ? H5CKPT_OK
               : hc_nomem(err);
}

static h5ckpt_status check_budget(struct loading *loading, h5ckpt_error **err)
{
    uint64_t needed = 0;
    for (size_t i = 0; i < loading->selection.entries.count; i++) {
        const h5ckpt_entry *entry = loading->selection.entries.items[i];
        loading->progress.total += entry->same_as ? 0 : entry->size;
        needed += hc_entry_memory(entry);
    }
    uint64_t limit = loading->file->max_bytes ? loading->file->max_bytes : hc_file_budget(loading->file);
    if (needed <= limit)
        return H5CKPT_OK;
    return hc_fail(err, H5CKPT_ERR_LIMIT, "loading needs %" PRIu64 " bytes in total; max_bytes is %" PRIu64,
                   needed, limit);
}

static h5ckpt_status fill(struct loading *loading, h5ckpt_error **err)
{
    const struct hc_catalog *selection = &loading->selection;
    loading->graph = h5ckpt_graph_new();
    loading->nodes = hc_array(selection->nodes.count, sizeof(h5ckpt_node *));
    loading->values = hc_array(selection->entries.count, sizeof *loading->values);
    h5ckpt_status status =
        loading->graph && loading->nodes && loading->values ? check_budget(loading, err) : hc_nomem(err);
    if (!status)
        status = copy_nodes(loading, err);
    for (size_t i = 0; !status && i < selection->entries.count; i++)
        status = selection->entries.items[i]->same_as ? H5CKPT_OK
                                                      : allocate(loading, selection->entries.items[i], err);
    for (size_t i = 0; !status && i < selection->entries.count; i++)
        status = bind(loading, selection->entries.items[i], err);
    struct hc_read_options reading = hc_read_options_of(loading->options.flags, &loading->progress);
    if (!status)
        status = hc_transfer_read(loading->file, loading->deliveries.items, loading->deliveries.count,
                                  &reading, err);
    if (status)
        hc_error_prefix(err, "%s", loading->file->path);
    return status;
}

h5ckpt_status h5ckpt_load(h5ckpt_file *file, const char *key, const h5ckpt_restore_options *options,
                          h5ckpt_graph **out, h5ckpt_error **err)
{
    if (out)
        *out = NULL;
    if (!file || !out)
        return hc_fail(err, H5CKPT_ERR_INVALID, "h5ckpt_load: the file or `out` is NULL");
    struct loading loading = {.file = file};
    h5ckpt_status status = hc_restore_options_copy(&loading.options, options, err);
    loading.progress = hc_progress_of_restore(&loading.options);
    if (!status)
        status = select_for(&loading, key ? key : "", err);
    if (!status)
        status = fill(&loading, err);
    if (status)
        h5ckpt_graph_free(loading.graph);
    else
        *out = loading.graph;
    free(loading.nodes);
    free(loading.values);
    free(loading.deliveries.items);
    hc_catalog_free(&loading.selection);
    return status;
}
