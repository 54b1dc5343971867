#include "model.h"

/* Parents come first. */
static const char *const node_paths[MAX_NODES] = {"", "a", "a/x", "b", "c", "c/x", "d"};
static const size_t leaves[] = {2, 3, 5, 6};
#define LINK_PARENT "far/away"
#define LINK_NAME "same"

const char *metadata_name(size_t i)
{
    return format("note%zu", i);
}

const char *node_path(const struct model *model, size_t node, int which)
{
    if (which == 0)
        return node_paths[node];
    return node && node == model->shared_node ? LINK_PARENT "/" LINK_NAME : NULL;
}

static const char *join(const char *parent, const char *rest)
{
    return format("%s%s%s", parent, *parent && *rest ? "/" : "", rest);
}

const char *tensor_path(const struct model *model, const struct tensor *tensor, int which)
{
    const char *parent = node_path(model, tensor->node, which);
    return parent ? join(parent, tensor->name) : NULL;
}

/* ---- Drawing ---- */

static h5ckpt_dtype draw_dtype(const struct model *model)
{
    if (model->only_safetensors_types)
        return (h5ckpt_dtype)(1 + draw(H5CKPT_C64));
    return one_in(8) ? H5CKPT_STRING : (h5ckpt_dtype)(1 + draw(H5CKPT_STRING));
}

static struct array *place_values(const struct model *model, struct array values)
{
    struct array *array = draw_placement(values, model->has_shards, model->has_callbacks);
    store_values(array);
    return array;
}

static struct array *draw_small_array(const struct model *model)
{
    static const uint64_t most_elements[] = {1, 1, 8, 8, 100, 100, 100, 3000, 3000, 20000};
    h5ckpt_dtype dtype = draw_dtype(model);
    uint64_t most = most_elements[draw(COUNT(most_elements))], count = one_in(10) ? 0 : 1 + draw(most);
    return place_values(model, draw_array(dtype, count, model->castable));
}

/* The test takes time for each element, so only the wider types grow to megabytes. */
static struct array *draw_large_array(const struct model *model, uint64_t bytes)
{
    h5ckpt_dtype dtype;
    do
        dtype = draw_dtype(model);
    while (bytes / h5ckpt_dtype_size(dtype) > 600000);
    uint64_t count = (bytes + draw(bytes / 4)) / h5ckpt_dtype_size(dtype) + 1;
    return place_values(model, draw_array(dtype, count, model->castable));
}

static struct array *draw_tie_or_array(const struct model *model)
{
    return model->n_tensors && one_in(5) ? model->tensors[draw(model->n_tensors)].array
                                         : draw_small_array(model);
}

static struct tensor *add_tensor(struct model *model, struct array *array)
{
    struct tensor *tensor = &model->tensors[model->n_tensors++];
    *tensor = (struct tensor){draw(model->n_nodes), format("t%zu", model->n_names_used++), array};
    return tensor;
}

/* Adds or replaces an item, and returns its number. Half of the values have the same length. */
static size_t draw_metadata(struct model *model, size_t node)
{
    size_t i = draw(MAX_METADATA);
    while (i && !model->metadata[node][i - 1])
        i--;
    int width = one_in(2) ? 4 : (int)draw(300);
    model->metadata[node][i] = format("%*d", width, (int)draw(10000));
    return i;
}

static size_t draw_leaf(const struct model *model)
{
    size_t leaf = leaves[draw(COUNT(leaves))];
    return leaf < model->n_nodes ? leaf : 0;
}

struct model draw_model(enum scale scale)
{
    struct model model = {.castable = one_in(2)};
    model.has_shards = one_in(3);
    model.has_callbacks = one_in(3);
    model.only_safetensors_types = one_in(3);
    model.n_nodes = 1 + draw(MAX_NODES);
    model.shared_node = one_in(2) ? draw_leaf(&model) : 0;
    for (uint64_t count = 1 + draw(MAX_TENSORS - 3), large_at = draw(count); count--;) {
        if (scale != SMALL && count == large_at)
            add_tensor(&model, draw_large_array(&model, scale == VERY_LARGE ? 4 << 20 : 1 << 20));
        else
            add_tensor(&model, draw_tie_or_array(&model));
    }
    for (uint64_t count = draw(6); count; count--)
        draw_metadata(&model, draw(model.n_nodes));
    return model;
}

/* ---- The graph ---- */

static h5ckpt_node *node_of(h5ckpt_graph *graph, size_t node)
{
    return h5ckpt_at(h5ckpt_root(graph), "%s", node_paths[node]);
}

static void bind_tensor(h5ckpt_graph *graph, const struct tensor *tensor, uint32_t flags)
{
    bind_array(node_of(graph, tensor->node), tensor->name, tensor->array, flags);
}

static void link_shared_node(const struct model *model, h5ckpt_graph *graph)
{
    if (model->shared_node)
        OK(h5ckpt_link(h5ckpt_at(h5ckpt_root(graph), LINK_PARENT), LINK_NAME,
                       node_of(graph, model->shared_node)));
}

h5ckpt_graph *build_graph(const struct model *model)
{
    h5ckpt_graph *graph = h5ckpt_graph_new();
    /* First, so that the order of the root's children does not depend on when the link is made. */
    h5ckpt_at(h5ckpt_root(graph), LINK_PARENT);
    for (size_t node = 0; node < model->n_nodes; node++) {
        h5ckpt_node *added = node_of(graph, node);
        for (size_t i = 0; i < MAX_METADATA && model->metadata[node][i]; i++)
            OK(h5ckpt_set_metadata(added, metadata_name(i), model->metadata[node][i]));
    }
    link_shared_node(model, graph);
    for (size_t i = 0; i < model->n_tensors; i++)
        bind_tensor(graph, &model->tensors[i], 0);
    OK(h5ckpt_graph_status(graph, ERR));
    return graph;
}

static void change_structure(struct model *model, h5ckpt_graph *graph, struct tensor *tensor)
{
    uint64_t kind = draw(6);
    if (kind == 0 && model->n_tensors > 1) {
        OK(h5ckpt_unbind(node_of(graph, tensor->node), tensor->name));
        model->n_tensors--;
        memmove(tensor, tensor + 1, (size_t)(model->tensors + model->n_tensors - tensor) * sizeof *tensor);
    } else if (kind == 1 && model->n_tensors < MAX_TENSORS) {
        bind_tensor(graph, add_tensor(model, draw_tie_or_array(model)), 0);
    } else if (kind == 2 && model->n_nodes < MAX_NODES) {
        node_of(graph, model->n_nodes++);
    } else if (kind == 3 && !model->shared_node) {
        model->shared_node = draw_leaf(model);
        link_shared_node(model, graph);
    } else {
        tensor->array = draw_tie_or_array(model);
        bind_tensor(graph, tensor, H5CKPT_TENSOR_REPLACE);
    }
}

void change_model(struct model *model, h5ckpt_graph *graph)
{
    struct tensor *tensor = &model->tensors[draw(model->n_tensors)];
    uint64_t kind = draw(4);
    if (kind == 0) {
        for (size_t i = 0; i < model->n_tensors; i++) {
            model->tensors[i].array->value_seed = draw(UINT64_MAX);
            store_values(model->tensors[i].array);
        }
    } else if (kind == 1) {
        size_t node = draw(model->n_nodes), i = draw_metadata(model, node);
        OK(h5ckpt_set_metadata(node_of(graph, node), metadata_name(i), model->metadata[node][i]));
    } else if (kind == 2) {
        /* The same type and shape elsewhere. New values show up a save that still reads the old memory. */
        struct array values = *tensor->array;
        values.value_seed = draw(UINT64_MAX);
        tensor->array = place_values(model, values);
        bind_tensor(graph, tensor, H5CKPT_TENSOR_REPLACE);
    } else {
        change_structure(model, graph, tensor);
    }
}

/* ---- Filters and renames ---- */

/* What follows `prefix` in `path`; NULL unless it is a prefix by whole segments. */
static const char *below(const char *prefix, const char *path)
{
    size_t length = strlen(prefix);
    if (!length || strncmp(prefix, path, length) != 0)
        return length ? NULL : path;
    return path[length] == '/' ? path + length + 1 : path[length] ? NULL : "";
}

/* A pattern here is a path, or "**" and then a tensor's name. */
static bool matches(const char *pattern, const char *path)
{
    const char *name = below("**", pattern), *slash = strrchr(path, '/');
    return name ? !strcmp(name, slash ? slash + 1 : path) : below(pattern, path) != NULL;
}

static bool any_matches(const char *const *patterns, const char *path)
{
    while (*patterns && !matches(*patterns, path))
        patterns++;
    return *patterns != NULL;
}

const char *saved_path(const struct rules *rules, const char *path)
{
    if (!path || (*rules->include && !any_matches(rules->include, path)) || any_matches(rules->exclude, path))
        return NULL;
    /* draw_rules() puts the longest prefix first. */
    for (size_t i = 0; i < rules->n_renames; i++) {
        const char *rest = below(rules->renames[i].program, path);
        if (rest)
            return join(rules->renames[i].file, rest);
    }
    return path;
}

bool is_saved(const struct rules *rules, const struct model *model, const struct tensor *tensor)
{
    return saved_path(rules, tensor_path(model, tensor, 0)) ||
           saved_path(rules, tensor_path(model, tensor, 1));
}

static bool matches_a_saved_tensor(const struct rules *rules, const struct model *model, const char *pattern)
{
    for (size_t i = 0; i < model->n_tensors * 2; i++) {
        const char *path = tensor_path(model, &model->tensors[i / 2], (int)(i % 2));
        if (saved_path(rules, path) && matches(pattern, path))
            return true;
    }
    return false;
}

bool rules_fit(const struct rules *rules, const struct model *model)
{
    const struct rules none = {0};
    bool fit = matches_a_saved_tensor(rules, model, "");
    for (size_t i = 0; i < MAX_RULES; i++) {
        fit &= !rules->include[i] || matches_a_saved_tensor(&none, model, rules->include[i]);
        fit &= !rules->exclude[i] || matches_a_saved_tensor(&none, model, rules->exclude[i]);
        fit &= i >= rules->n_renames || matches_a_saved_tensor(rules, model, rules->renames[i].program);
    }
    return fit;
}

static const char *draw_pattern(const struct model *model)
{
    const struct tensor *tensor = &model->tensors[draw(model->n_tensors)];
    int which = node_path(model, tensor->node, 1) && one_in(2);
    if (tensor->node && one_in(2))
        return node_path(model, tensor->node, which);
    return one_in(2) ? join("**", tensor->name) : tensor_path(model, tensor, which);
}

struct rules draw_rules(const struct model *model)
{
    struct rules rules;
    do {
        rules = (struct rules){0};
        for (size_t i = 0; i < MAX_RULES && one_in(i ? 2 : 4); i++)
            rules.include[i] = draw_pattern(model);
        for (size_t i = 0; i < MAX_RULES && one_in(3); i++)
            rules.exclude[i] = draw_pattern(model);
        size_t node = draw(model->n_nodes);
        if (node && one_in(2))
            rules.renames[rules.n_renames++] =
                (h5ckpt_rename){node_paths[node], one_in(2) ? "new" : "new/place"};
        if (one_in(5))
            rules.renames[rules.n_renames++] = (h5ckpt_rename){"", "net"};
    } while (!rules_fit(&rules, model));
    return rules;
}
