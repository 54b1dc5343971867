/* What is saved comes back: structure, names, values, strings and metadata. */
#include "support.h"

static const char *const names[] = {"w",   "layer 0", "",   ".",           "..",          "a/b",
                                    "a.b", "a.Sb",    ".E", ".ATTRIBUTES", ".CHECKPOINT", "node_id",
                                    "*",   "%s",      "\\", "\n\x1b",      "\xc3\xa9",    "\xff\xfe"};

static h5ckpt_file *save_as(h5ckpt_graph *graph, const char *path)
{
    OK(h5ckpt_save(graph, path, SAVE_OPTIONS(.flags = H5CKPT_SAVE_NO_SYNC), ERR));
    return open_file(path);
}

TEST(ids_are_breadth_first_and_a_path_is_the_first_found)
{
    h5ckpt_graph *graph = new_graph();
    h5ckpt_node *root = h5ckpt_root(graph), *deep = h5ckpt_at(root, "z/y/deep");
    h5ckpt_link(h5ckpt_child(root, "a"), "short", deep);
    h5ckpt_link(deep, "top", root);
    h5ckpt_child(deep, "empty");
    h5ckpt_file *file = save_as(graph, "a.h5");
    const char *const paths[] = {"", "z", "a", "z/y", "a/short", "a/short/empty"};
    ck_assert_uint_eq(h5ckpt_file_node_count(file), COUNT(paths));
    for (size_t id = 0; id < COUNT(paths); id++) {
        char path[32];
        h5ckpt_node_path(h5ckpt_file_node(file, (h5ckpt_id)id), path, sizeof path);
        ck_assert_str_eq(path, paths[id]);
    }
    ck_assert_int_eq(h5ckpt_node_id(h5ckpt_find_child(h5ckpt_file_node(file, 0), "z/y/deep/top/a")), 2);
}

TEST(metadata_is_replaced_saved_and_left_alone_by_a_restore)
{
    h5ckpt_graph *graph = new_graph();
    h5ckpt_node *node = h5ckpt_child(h5ckpt_root(graph), "run");
    OK(h5ckpt_set_metadata(node, "note", "first"));
    h5ckpt_file *first = save_as(graph, "a.h5");
    OK(h5ckpt_set_metadata(node, "note", "second"));
    ck_assert_str_eq(h5ckpt_metadata(h5ckpt_file_node(save_as(graph, "a.h5"), 1), "note"), "second");
    OK(h5ckpt_restore(first, graph, NULL, ERR));
    ck_assert_str_eq(h5ckpt_metadata(node, "note"), "second");
    ck_assert_str_eq(h5ckpt_metadata(h5ckpt_file_node(first, 1), "note"), "first");
    ck_assert(h5ckpt_metadata_count(node) == 1 && !h5ckpt_metadata(node, "other"));
}

TEST(a_restored_string_lives_until_its_binding_is_next_restored)
{
    h5ckpt_bytes blob = {"a\0b", 3}, value = {0};
    h5ckpt_graph *state = new_graph(), *graph = new_graph();
    OK(h5ckpt_bind_bytes(h5ckpt_root(state), "s", &blob));
    OK(h5ckpt_bind_bytes(h5ckpt_root(graph), "s", &value));
    OK(h5ckpt_save(state, "a.h5", NULL, ERR));
    h5ckpt_file *file;
    OK(h5ckpt_open("a.h5", NULL, &file, ERR));
    OK(h5ckpt_restore(file, graph, NULL, ERR));
    h5ckpt_close(file);
    FAILS(H5CKPT_ERR_MISSING, h5ckpt_restore(save_as(new_graph(), "b.h5"), graph, NULL, ERR), "missing s");
    OK(h5ckpt_bind_tensor(h5ckpt_root(graph), "s",
                          TENSOR(.flags = H5CKPT_TENSOR_REPLACE, .dtype = H5CKPT_STRING, .data = &value)));
    ck_assert(value.size == 3 && !memcmp(value.data, "a\0b", 4));
    blob = (h5ckpt_bytes){"now a longer text", 17};
    OK(h5ckpt_restore(save_as(state, "a.h5"), graph, NULL, ERR));
    OK(h5ckpt_unbind(h5ckpt_root(graph), "s"));
    ck_assert_str_eq(value.data, "now a longer text");
    blob.data = NULL;
    FAILS(H5CKPT_ERR_INVALID, h5ckpt_save(state, "a.h5", NULL, ERR),
          "s: string 0 has 17 bytes, but its data is NULL");
}

enum { NODES = 30, TENSORS = 60 };

struct sample {
    h5ckpt_graph *graph;
    h5ckpt_node *nodes[NODES];
    size_t n_nodes, n_tensors;
    const h5ckpt_entry *tensors[TENSORS];
};

static void fill(uint64_t *seed, h5ckpt_dtype dtype, void *data, uint64_t count)
{
    random_fill(seed, data, count * h5ckpt_dtype_size(dtype));
    for (uint64_t i = 0; dtype == H5CKPT_BOOL && i < count; i++)
        ((uint8_t *)data)[i] &= 1;
    for (uint64_t i = 0; dtype == H5CKPT_STRING && i < count; i++) {
        size_t size = random_below(seed, 12);
        void *bytes = scratch(size);
        random_fill(seed, bytes, size);
        ((h5ckpt_bytes *)data)[i] = (h5ckpt_bytes){bytes, size};
    }
}

static bool has_tensor(const h5ckpt_node *node, const char *name)
{
    size_t i = 0;
    while (i < h5ckpt_entry_count(node) && strcmp(h5ckpt_entry_name(h5ckpt_entry_at(node, i)), name) != 0)
        i++;
    return i < h5ckpt_entry_count(node);
}

/* The structure depends on `seed` alone, the values on `value_seed`. Dtypes come in turn, so all occur. */
static struct sample random_sample(uint64_t seed, uint64_t value_seed)
{
    struct sample sample = {.graph = new_graph(), .n_nodes = 1};
    bool taken[NODES][COUNT(names)] = {0};
    sample.nodes[0] = h5ckpt_root(sample.graph);
    while (sample.n_nodes < NODES) {
        size_t parent = random_below(&seed, sample.n_nodes), name = random_below(&seed, COUNT(names));
        if (!taken[parent][name] && random_below(&seed, 4))
            sample.nodes[sample.n_nodes++] = h5ckpt_child(sample.nodes[parent], names[name]);
        else if (!taken[parent][name])
            OK(h5ckpt_link(sample.nodes[parent], names[name],
                           sample.nodes[random_below(&seed, sample.n_nodes)]));
        taken[parent][name] = true;
        OK(h5ckpt_set_metadata(sample.nodes[parent], names[random_below(&seed, COUNT(names))], names[name]));
    }
    while (sample.n_tensors < TENSORS) {
        h5ckpt_node *node = sample.nodes[random_below(&seed, NODES)];
        const char *name = names[random_below(&seed, COUNT(names))];
        h5ckpt_dtype dtype = (h5ckpt_dtype)(1 + sample.n_tensors % H5CKPT_STRING);
        uint64_t shape[4], rank = random_below(&seed, COUNT(shape) + 1), count = 1;
        for (size_t axis = 0; axis < rank; axis++)
            count *= shape[axis] = random_below(&seed, 7);
        if (has_tensor(node, name))
            continue;
        void *data = count ? scratch(count * h5ckpt_dtype_size(dtype)) : NULL;
        fill(&value_seed, dtype, data, count);
        OK(h5ckpt_bind(node, name, dtype, data, rank, shape));
        sample.tensors[sample.n_tensors++] = h5ckpt_entry_at(node, h5ckpt_entry_count(node) - 1);
    }
    return sample;
}

static bool same_values(const h5ckpt_entry *a, const h5ckpt_entry *b)
{
    const h5ckpt_bytes *left = h5ckpt_entry_data(a), *right = h5ckpt_entry_data(b);
    if (h5ckpt_entry_dtype(a) != H5CKPT_STRING)
        return !h5ckpt_entry_size(a) ||
               !memcmp(h5ckpt_entry_data(a), h5ckpt_entry_data(b), h5ckpt_entry_size(a));
    bool same = true;
    for (uint64_t i = 0; same && i < h5ckpt_entry_elements(a); i++)
        same = left[i].size == right[i].size && !memcmp(left[i].data, right[i].data, left[i].size);
    return same;
}

static const h5ckpt_node *counterpart(const h5ckpt_file *file, const h5ckpt_node *node)
{
    char path[1024];
    h5ckpt_node_path(node, path, sizeof path);
    return h5ckpt_find_child(h5ckpt_file_node(file, 0), path);
}

static bool same_node(const h5ckpt_file *file, const h5ckpt_node *node)
{
    const h5ckpt_node *saved = counterpart(file, node);
    bool same = saved && h5ckpt_child_count(saved) == h5ckpt_child_count(node) &&
                h5ckpt_metadata_count(saved) == h5ckpt_metadata_count(node);
    for (size_t i = 0; same && i < h5ckpt_child_count(node); i++)
        same = !strcmp(h5ckpt_child_name(saved, i), h5ckpt_child_name(node, i)) &&
               h5ckpt_child_at(saved, i) == counterpart(file, h5ckpt_child_at(node, i));
    for (size_t i = 0; same && i < h5ckpt_metadata_count(node); i++)
        same = !strcmp(h5ckpt_metadata(saved, h5ckpt_metadata_name(node, i)),
                       h5ckpt_metadata(node, h5ckpt_metadata_name(node, i)));
    return same;
}

TEST_EACH(random_graphs_round_trip, 24)
{
    struct sample state = random_sample((uint64_t)_i, 1), by_graph = random_sample((uint64_t)_i, 2),
                  by_id = random_sample((uint64_t)_i, 3);
    h5ckpt_file *file = save_as(state.graph, "a.h5");
    h5ckpt_target targets[NODES];
    ck_assert_uint_eq(h5ckpt_file_node_count(file), NODES);
    for (size_t i = 0; i < NODES; i++) {
        ck_assert(same_node(file, state.nodes[i]));
        targets[i] = (h5ckpt_target){h5ckpt_node_id(counterpart(file, state.nodes[i])), by_id.nodes[i], NULL};
    }
    h5ckpt_graph *loaded;
    OK(h5ckpt_verify(file, NULL, ERR));
    OK(h5ckpt_restore(file, by_graph.graph, RESTORE_OPTIONS(.include = _i % 2 ? PATTERNS("**") : NULL), ERR));
    OK(h5ckpt_restore_nodes(file, targets, NODES, NULL, ERR));
    OK(h5ckpt_load(file, NULL, NULL, &loaded, ERR));
    for (size_t i = 0; i < TENSORS; i++) {
        char key[1024];
        h5ckpt_entry_key(state.tensors[i], key, sizeof key);
        ck_assert(same_values(state.tensors[i], by_graph.tensors[i]) &&
                  same_values(state.tensors[i], by_id.tensors[i]));
        ck_assert(same_values(state.tensors[i], h5ckpt_find_entry(h5ckpt_root(loaded), key)));
    }
    save_as(loaded, "b.h5");
    h5ckpt_graph_free(loaded);
    run("cmp a.h5 b.h5", NULL);
}
