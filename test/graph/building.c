/* Building a graph, walking it, and what it refuses. */
#include "graph/graph.h"
#include "support.h"

#include <complex.h>
#include <unistd.h>

static float w[6];

static void assert_stuck(h5ckpt_graph *graph, h5ckpt_status status, const char *message)
{
    h5ckpt_bind(h5ckpt_root(graph), "a later error", H5CKPT_DTYPE_NONE, w, 0, NULL);
    FAILS(status, h5ckpt_graph_status(graph, ERR), message);
    FAILS(status, h5ckpt_save(graph, "a.h5", NULL, ERR), message);
    ck_assert_int_ne(access("a.h5", F_OK), 0);
    OK(h5ckpt_save(new_graph(), "empty.h5", SAVE_OPTIONS(.flags = H5CKPT_SAVE_NO_SYNC), ERR));
    FAILS(status, h5ckpt_restore(open_file("empty.h5"), graph, NULL, ERR), message);
}

static h5ckpt_status never_called(void *user, uint64_t offset, void *buffer, size_t size)
{
    (void)user, (void)offset, (void)buffer, (void)size;
    abort();
}

#define MATRIX .dtype = H5CKPT_F32, .rank = 2, .shape = SHAPE(2, 3)
#define ROW .offset = SHAPE(1, 0), .extent = SHAPE(1, 3)

static const struct {
    h5ckpt_status status;
    const char *name, *message;
    h5ckpt_tensor tensor;
} faults[] = {
    {H5CKPT_ERR_DUPLICATE, "whole", "binding fc/whole: the name is bound already", {MATRIX, .data = w}},
    {H5CKPT_ERR_DUPLICATE, "whole", "bound already", {MATRIX, ROW, .data = w}},
    {H5CKPT_ERR_DUPLICATE, "sharded", "bound already", {MATRIX, .data = w}},
    {H5CKPT_ERR_INVALID, NULL, "name is NULL", {MATRIX, .data = w}},
    {H5CKPT_ERR_INVALID, "x", "unknown dtype 99", {.dtype = (h5ckpt_dtype)99, .data = w}},
    {H5CKPT_ERR_INVALID, "x", "the data of f32[2,3] is NULL", {MATRIX}},
    {H5CKPT_ERR_INVALID, "x", "shape is NULL", {.dtype = H5CKPT_F32, .rank = 1, .data = w}},
    {H5CKPT_ERR_INVALID,
     "x",
     "f32[4294967296,4294967296] overflows",
     {.dtype = H5CKPT_F32, .rank = 2, .shape = SHAPE(1ULL << 32, 1ULL << 32), .data = w}},
    {H5CKPT_ERR_LIMIT, "x", "the rank is 33; the limit is 32", {.dtype = H5CKPT_F32, .rank = 33, .data = w}},
    {H5CKPT_ERR_INVALID, "x", "both offset and extent", {MATRIX, .extent = SHAPE(1, 3), .data = w}},
    {H5CKPT_ERR_INVALID, "x", "not both", {MATRIX, .data = w, .get = never_called}},
    {H5CKPT_ERR_INVALID,
     "x",
     "stride 1 is negative",
     {MATRIX, .strides = STRIDES(3, -1), .get = never_called}},
    {H5CKPT_ERR_INVALID, "x", "overflows", {MATRIX, .strides = STRIDES(INT64_MIN, 1), .data = w}},
    {H5CKPT_ERR_INVALID,
     "x",
     "do not belong in h5ckpt_tensor",
     {.flags = H5CKPT_ALLOW_CAST, MATRIX, .data = w}},
    {H5CKPT_ERR_INVALID,
     "sharded",
     "flags differ",
     {.flags = H5CKPT_TENSOR_OPTIONAL, MATRIX, ROW, .data = w}},
    {H5CKPT_ERR_DTYPE,
     "sharded",
     "i32[2,3], an earlier one of f32[2,3]",
     {.dtype = H5CKPT_I32, .rank = 2, .shape = SHAPE(2, 3), ROW, .data = w}},
    {H5CKPT_ERR_SHAPE,
     "sharded",
     "f32[3,3], an earlier one",
     {.dtype = H5CKPT_F32, .rank = 2, .shape = SHAPE(3, 3), ROW, .data = w}},
};

TEST_EACH(a_bad_binding_is_sticky_and_no_file_is_written, COUNT(faults))
{
    h5ckpt_graph *graph = new_graph();
    h5ckpt_node *node = h5ckpt_child(h5ckpt_root(graph), "fc");
    OK(H5CKPT_BIND(node, "whole", w, 2, 3));
    OK(h5ckpt_bind_tensor(node, "sharded", TENSOR(MATRIX, ROW, .data = w)));
    h5ckpt_tensor tensor = faults[_i].tensor;
    tensor.struct_size = sizeof tensor;
    ck_assert_int_eq(h5ckpt_bind_tensor(node, faults[_i].name, &tensor), faults[_i].status);
    assert_stuck(graph, faults[_i].status, faults[_i].message);
}

TEST(bad_edges_metadata_and_hooks_are_sticky)
{
    h5ckpt_graph *graph = new_graph();
    h5ckpt_link(h5ckpt_root(graph), "a", h5ckpt_child(h5ckpt_root(graph), "a"));
    assert_stuck(graph, H5CKPT_ERR_DUPLICATE, "the root already has a child named 'a'");
    h5ckpt_link(h5ckpt_root(graph = new_graph()), "a", h5ckpt_root(new_graph()));
    assert_stuck(graph, H5CKPT_ERR_INVALID, "another graph");
    h5ckpt_link(h5ckpt_root(graph = new_graph()), "a", NULL);
    assert_stuck(graph, H5CKPT_ERR_INVALID, "target is NULL");
    H5CKPT_BIND(h5ckpt_child(h5ckpt_root(graph = new_graph()), NULL), "w", w, 6);
    assert_stuck(graph, H5CKPT_ERR_INVALID, "a child's name is NULL");
    h5ckpt_set_metadata(h5ckpt_root(graph = new_graph()), "a", NULL);
    assert_stuck(graph, H5CKPT_ERR_INVALID, "metadata");
    h5ckpt_node_set_hooks(h5ckpt_root(graph = new_graph()), &(h5ckpt_hooks){0});
    assert_stuck(graph, H5CKPT_ERR_INVALID, "sizeof(h5ckpt_hooks)");
}

TEST(limits_hold_exactly)
{
    h5ckpt_graph *graph = new_graph();
    h5ckpt_node *node = h5ckpt_root(graph);
    const char *longest = format("%0*d", H5CKPT_MAX_NAME_BYTES, 0), *too_long = format("%s0", longest);
    uint64_t ones[H5CKPT_MAX_RANK];
    for (size_t i = 0; i < COUNT(ones); i++)
        ones[i] = 1;
    OK(h5ckpt_bind(h5ckpt_at(node, "%s/%s/%s/%s", longest, longest, longest, longest + 3), longest,
                   H5CKPT_F32, w, COUNT(ones), ones));
    for (int depth = 0; depth < H5CKPT_MAX_DEPTH; depth++)
        node = h5ckpt_child(node, "d");
    OK(H5CKPT_BIND(node, "w", w + 1, 5));
    OK(h5ckpt_save(graph, "limits.h5", NULL, ERR));
    OK(h5ckpt_restore(open_file("limits.h5"), graph, NULL, ERR));
    ck_assert_ptr_null(h5ckpt_child(node, "d"));
    assert_stuck(graph, H5CKPT_ERR_LIMIT, "more than 1024 deep");
    h5ckpt_at(h5ckpt_root(graph = new_graph()), "%s/%s/%s/%s", longest, longest, longest, longest + 2);
    assert_stuck(graph, H5CKPT_ERR_LIMIT, "65537 bytes; the limit is 65536");
    h5ckpt_child(h5ckpt_root(graph = new_graph()), too_long);
    assert_stuck(graph, H5CKPT_ERR_LIMIT, "16385 bytes; the limit is 16384");
    h5ckpt_at(h5ckpt_root(graph = new_graph()), "a/%s", too_long);
    assert_stuck(graph, H5CKPT_ERR_LIMIT, "more than 16384 bytes");
    ck_assert_int_eq(H5CKPT_BIND(h5ckpt_root(new_graph()), too_long, w, 6), H5CKPT_ERR_LIMIT);
    ck_assert_int_eq(h5ckpt_set_metadata(h5ckpt_root(new_graph()), too_long, ""), H5CKPT_ERR_LIMIT);
}

/* Fifty million real ones would take gigabytes, so the counts are set by hand. */
TEST(the_counts_of_nodes_and_tensors_are_limited)
{
    h5ckpt_graph *graph = new_graph();
    graph->catalog.nodes.count = H5CKPT_MAX_COUNT;
    ck_assert_ptr_null(h5ckpt_child(h5ckpt_root(graph), "a"));
    graph->catalog.nodes.count = 1;
    assert_stuck(graph, H5CKPT_ERR_LIMIT, "more than 50000000 nodes");
    struct hc_catalog catalog;
    h5ckpt_entry *entry;
    OK(hc_catalog_init(&catalog, HC_OF_SELECTION, ERR));
    catalog.n_added_entries = H5CKPT_MAX_COUNT;
    FAILS(H5CKPT_ERR_LIMIT, hc_entry_add(hc_catalog_root(&catalog), "w", H5CKPT_F32, 0, NULL, &entry, ERR),
          "more than 50000000 tensors");
    hc_catalog_free(&catalog);
}

TEST(the_bind_macros_take_the_type_from_the_pointer)
{
    bool flag;
    char letters[2];
    uint16_t half[4];
    long long step;
    double matrix[2][3];
    float complex wave[2];
    h5ckpt_bytes text;
    h5ckpt_node *root = h5ckpt_root(new_graph());
    H5CKPT_BIND_SCALAR(root, "bool", &flag);
    H5CKPT_BIND(root, "i8", letters, 2);
    H5CKPT_BIND(root, "u16", half, 4);
    H5CKPT_BIND_AS(root, "bf16", H5CKPT_BF16, half, 2, 2);
    H5CKPT_BIND_SCALAR(root, "i64", &step);
    H5CKPT_BIND(root, "f64", matrix, 2, 3);
    H5CKPT_BIND(root, "c64", wave, 2);
    H5CKPT_BIND_SCALAR(root, "string", &text);
    ck_assert_uint_eq(h5ckpt_entry_count(root), 8);
    for (size_t i = 0; i < 8; i++)
        ck_assert_str_eq(h5ckpt_dtype_name(h5ckpt_entry_dtype(h5ckpt_entry_at(root, i))),
                         h5ckpt_entry_name(h5ckpt_entry_at(root, i)));
    const h5ckpt_entry *entry = h5ckpt_find_entry(root, "f64");
    ck_assert(h5ckpt_entry_rank(entry) == 2 && h5ckpt_entry_shape(entry)[1] == 3 &&
              h5ckpt_entry_size(entry) == 48);
    ck_assert_ptr_eq(h5ckpt_entry_data(entry), matrix);
}

TEST(unbinding_keeps_the_order_of_the_rest_and_is_not_sticky)
{
    h5ckpt_graph *graph = new_graph();
    h5ckpt_node *root = h5ckpt_root(graph);
    for (const char *const *name = PATTERNS("a", "b", "c"); *name; name++)
        H5CKPT_BIND(root, *name, w, 6);
    OK(h5ckpt_save(graph, "a.h5", NULL, ERR));
    OK(h5ckpt_unbind(root, "a"));
    ck_assert_int_eq(h5ckpt_unbind(root, "a"), H5CKPT_ERR_NOT_FOUND);
    OK(h5ckpt_save(graph, "a.h5", NULL, ERR));
    const h5ckpt_node *saved = h5ckpt_file_node(open_file("a.h5"), 0);
    ck_assert_uint_eq(h5ckpt_entry_count(saved), 2);
    ck_assert_str_eq(h5ckpt_entry_name(h5ckpt_entry_at(saved, 0)), "b");
}

TEST(walking_accepts_null_and_a_files_nodes_cannot_be_changed)
{
    h5ckpt_graph *graph = new_graph();
    h5ckpt_node *root = h5ckpt_root(graph), *node = h5ckpt_at(root, "h/%d/a.Sb", 7);
    char text[8];
    ck_assert_uint_eq(h5ckpt_node_path(node, text, sizeof text), 8);
    ck_assert_str_eq(text, "h/7/a.S");
    ck_assert(h5ckpt_node_id(node) == -1 && h5ckpt_child(h5ckpt_at(root, "/h//7/"), "a/b") == node);
    ck_assert(!h5ckpt_child_at(root, 1) && !h5ckpt_child_name(NULL, 0) && !h5ckpt_entry_at(root, 0) &&
              !h5ckpt_find_child(root, "x/y"));
    ck_assert(!h5ckpt_root(NULL) && !h5ckpt_at(NULL, "a") && !h5ckpt_entry_key(NULL, text, sizeof text) &&
              !*text);
    OK(h5ckpt_save(graph, "a.h5", NULL, ERR));
    h5ckpt_node *saved = h5ckpt_child_at(h5ckpt_file_node(open_file("a.h5"), 0), 0);
    ck_assert(!h5ckpt_child(saved, "new") && H5CKPT_BIND(saved, "w", w, 6) && h5ckpt_unbind(saved, "w") &&
              h5ckpt_link(saved, "x", saved));
    ck_assert(h5ckpt_set_metadata(saved, "a", "b") && h5ckpt_node_set_hooks(saved, NULL) &&
              h5ckpt_child_count(saved) == 1);
}

TEST_EACH(a_binding_that_does_not_suit_its_array_names_both_sizes, 2)
{
    float rows[4][8];
    h5ckpt_graph *graph = new_graph();
    if (_i)
        H5CKPT_BIND_SCALAR(h5ckpt_root(graph), "w", rows);
    else
        H5CKPT_BIND(h5ckpt_root(graph), "w", rows, 8, 8);
    FAILS(H5CKPT_ERR_INVALID, h5ckpt_save(graph, "a.h5", NULL, ERR), "binding w",
          _i ? "takes 4 bytes" : "f32[8,8] takes 256 bytes", "the array has 128");
}
END_TEST
