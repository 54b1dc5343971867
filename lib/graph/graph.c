#include "graph/graph.h"

#include "base/error.h"
#include "base/options.h"
#include "catalog/lookup.h"

#include <stdlib.h>
#include <string.h>

h5ckpt_graph *h5ckpt_graph_new(void)
{
    h5ckpt_graph *graph = hc_array(1, sizeof *graph);
    if (graph && hc_catalog_init(&graph->catalog, HC_OF_GRAPH, NULL)) {
        free(graph);
        return NULL;
    }
    return graph;
}

void hc_binding_free(struct hc_binding *binding)
{
    for (size_t i = 1; i < binding->entry.n_pieces; i++)
        free((void *)binding->entry.pieces[i].view);
    if (binding->piece_capacity)
        free(binding->entry.pieces);
    free(binding->restored);
    free(binding->packing);
    if (binding->mapped_file)
        binding->release_file(binding->mapped_file);
    free(binding);
}

void h5ckpt_graph_free(h5ckpt_graph *graph)
{
    if (!graph)
        return;
    if (graph->plan)
        graph->release_plan(graph->plan);
    for (size_t id = 0; id < graph->catalog.nodes.count; id++) {
        h5ckpt_node *node = graph->catalog.nodes.items[id];
        for (size_t i = 0; i < node->entries.count; i++)
            hc_binding_free(node->entries.items[i].value);
        for (size_t i = 0; i < node->metadata.count; i++)
            free(node->metadata.items[i].value);
    }
    for (size_t i = 0; i < graph->owned.count; i++)
        free(graph->owned.items[i]);
    free(graph->owned.items);
    free(graph->hooked.items);
    free(graph->strings.items);
    h5ckpt_error_free(graph->error);
    hc_catalog_free(&graph->catalog);
    free(graph);
}

h5ckpt_graph *hc_graph_of(const h5ckpt_node *node)
{
    return node && node->catalog->kind == HC_OF_GRAPH ? (h5ckpt_graph *)node->catalog : NULL;
}

h5ckpt_status hc_graph_note(h5ckpt_graph *graph, h5ckpt_status status)
{
    if (!graph->status)
        graph->status = status;
    return status;
}

h5ckpt_status h5ckpt_graph_status(const h5ckpt_graph *graph, h5ckpt_error **err)
{
    if (!graph)
        return hc_fail(err, H5CKPT_ERR_INVALID,
                       "the graph is NULL, as h5ckpt_graph_new gives when memory runs out");
    if (graph->status)
        hc_error_set_verbatim(err, 0, h5ckpt_error_message(graph->error));
    return graph->status;
}

h5ckpt_status hc_hook_result(const h5ckpt_node *node, const char *hook, h5ckpt_status status,
                             h5ckpt_error **err)
{
    const h5ckpt_graph *graph = hc_graph_of(node);
    if (graph->status || !status)
        return h5ckpt_graph_status(graph, err);
    return hc_fail(err, status, "the %s hook of %s returned %s", hook, hc_node_label(node).text,
                   h5ckpt_status_name(status));
}

h5ckpt_node *h5ckpt_root(h5ckpt_graph *graph)
{
    return graph ? hc_catalog_root(&graph->catalog) : NULL;
}

static h5ckpt_status refuse_null(const h5ckpt_node *node, const char *what)
{
    h5ckpt_graph *graph = hc_graph_of(node);
    return hc_graph_note(graph, hc_fail(&graph->error, H5CKPT_ERR_INVALID, "%s is NULL, at %s", what,
                                        hc_node_label(node).text));
}

static h5ckpt_node *reach(h5ckpt_node *from, const char *text,
                          h5ckpt_status (*find_or_add)(h5ckpt_node *, const char *, h5ckpt_node **,
                                                       h5ckpt_error **))
{
    h5ckpt_graph *graph = hc_graph_of(from);
    if (!graph)
        return NULL;
    size_t nodes_before = graph->catalog.nodes.count;
    h5ckpt_node *node = NULL;
    h5ckpt_status status =
        text ? find_or_add(from, text, &node, &graph->error) : refuse_null(from, "a child's name");
    graph->revision += graph->catalog.nodes.count - nodes_before;
    return hc_graph_note(graph, status) ? NULL : node;
}

h5ckpt_node *h5ckpt_child(h5ckpt_node *parent, const char *name)
{
    return reach(parent, name, hc_node_child);
}

h5ckpt_node *h5ckpt_at(h5ckpt_node *from, const char *path_format, ...)
{
    if (!hc_graph_of(from) || !path_format)
        return reach(from, NULL, hc_node_descend);
    struct hc_text path = {0};
    va_list arguments;
    va_start(arguments, path_format);
    hc_text_vprintf(&path, path_format, arguments);
    va_end(arguments);
    h5ckpt_node *node = path.failed ? NULL : reach(from, path.data, hc_node_descend);
    if (path.failed)
        hc_graph_note(hc_graph_of(from), hc_nomem(&hc_graph_of(from)->error));
    hc_text_free(&path);
    return node;
}

h5ckpt_status h5ckpt_link(h5ckpt_node *parent, const char *name, h5ckpt_node *existing)
{
    h5ckpt_graph *graph = hc_graph_of(parent);
    if (!graph)
        return H5CKPT_ERR_INVALID;
    if (!name || !existing)
        return refuse_null(parent, "a link's name or target");
    if (hc_graph_of(existing) != graph)
        return hc_graph_note(graph, hc_fail(&graph->error, H5CKPT_ERR_INVALID,
                                            "the link '%s' at %s leads into another graph or a file", name,
                                            hc_node_label(parent).text));
    graph->revision++;
    return hc_graph_note(graph, hc_node_link(parent, name, existing, &graph->error));
}

/* Values are allocated one by one, so that replacing one at every step does not pile up memory. */
h5ckpt_status h5ckpt_set_metadata(h5ckpt_node *node, const char *name, const char *value)
{
    h5ckpt_graph *graph = hc_graph_of(node);
    if (!graph)
        return H5CKPT_ERR_INVALID;
    if (!name || !value)
        return refuse_null(node, "a metadata name or value");
    struct hc_name_store *store = &node->catalog->store;
    struct hc_item *item = hc_names_find(store, &node->metadata, name, SIZE_MAX);
    if (item && !strcmp(item->value, value))
        return H5CKPT_OK;
    h5ckpt_status status = hc_check_name(name, &graph->error);
    if (status)
        return hc_graph_note(graph, status);
    char *copy = hc_format("%s", value);
    const char *kept_name = item ? item->name : hc_arena_string(&store->arena, name);
    if (!copy || !kept_name || (!item && !hc_names_append(store, &node->metadata, kept_name, copy))) {
        free(copy);
        return hc_graph_note(graph, hc_nomem(&graph->error));
    }
    if (item) {
        free(item->value);
        item->value = copy;
    }
    graph->revision++;
    return H5CKPT_OK;
}

h5ckpt_status h5ckpt_node_set_hooks(h5ckpt_node *node, const h5ckpt_hooks *hooks)
{
    h5ckpt_graph *graph = hc_graph_of(node);
    if (!graph)
        return H5CKPT_ERR_INVALID;
    h5ckpt_hooks copy;
    h5ckpt_status status = HC_OPTIONS_COPY(h5ckpt_hooks, user, &copy, hooks, 0, &graph->error);
    if (status)
        return hc_graph_note(graph, status);
    if (!node->hooks) {
        h5ckpt_hooks *room = hc_arena_array(hc_catalog_arena(&graph->catalog), 1, sizeof *room);
        if (!room || !HC_APPEND(&graph->hooked, node))
            return hc_graph_note(graph, hc_nomem(&graph->error));
        node->hooks = room;
    }
    *node->hooks = copy;
    return H5CKPT_OK;
}
