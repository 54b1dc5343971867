/* A dot for an edge, and an edge for a dot. */
#include "support.h"

/* The same tensor, h.0.attn.weight, with its edges in each of the places where they can be. */
static const struct {
    const char *node, *name;
} spellings[] = {
    {"", "h.0.attn.weight"}, {"h/0/attn", "weight"}, {"h..0", "attn.weight"}, {"h/0..attn", "weight"}};

static h5ckpt_graph *spelled(size_t spelling, float *value)
{
    h5ckpt_graph *graph = new_graph();
    H5CKPT_BIND_SCALAR(h5ckpt_at(h5ckpt_root(graph), "%s", spellings[spelling].node),
                       spellings[spelling].name, value);
    return graph;
}

TEST_EACH(any_spelling_restores_from_any_other, 2 * COUNT(spellings))
{
    const char *path = _i % 2 ? "a.safetensors" : "a.h5";
    OK(h5ckpt_save(spelled((size_t)_i / 2, &(float){3}), path, NULL, ERR));
    h5ckpt_file *file = open_file(path);
    for (size_t i = 0; i < COUNT(spellings); i++) {
        float value = 0;
        OK(h5ckpt_restore(file, spelled(i, &value), NULL, ERR));
        ck_assert(value == 3);
    }
    const h5ckpt_entry *dotted, *slashed;
    OK(h5ckpt_find_tensor(file, "h.0.attn.weight", &dotted, ERR));
    OK(h5ckpt_find_tensor(file, "h/0/attn/weight", &slashed, ERR));
    ck_assert(dotted == slashed && dotted == h5ckpt_find_entry(h5ckpt_file_node(file, 0), "h/0.attn/weight"));
    FAILS(H5CKPT_ERR_NOT_FOUND, h5ckpt_find_tensor(file, "h.0.attnweight", &dotted, ERR), "attnweight");
}
END_TEST

TEST(a_dotted_match_is_checked_as_any_other)
{
    double wide = 0;
    OK(h5ckpt_save(spelled(1, &(float){3}), "a.h5", NULL, ERR));
    h5ckpt_graph *graph = new_graph();
    H5CKPT_BIND_SCALAR(h5ckpt_root(graph), "h.0.attn.weight", &wide);
    FAILS(H5CKPT_ERR_DTYPE, h5ckpt_restore(open_file("a.h5"), graph, NULL, ERR), "1 mismatch", "f64[]");
}
END_TEST

TEST(the_exact_spelling_wins_and_two_others_are_an_error)
{
    float value = 0;
    h5ckpt_graph *both = spelled(1, &(float){1});
    H5CKPT_BIND_SCALAR(h5ckpt_at(h5ckpt_root(both), "h..0"), "attn.weight", &(float){2});
    OK(h5ckpt_save(both, "a.h5", NULL, ERR));
    h5ckpt_file *file = open_file("a.h5");
    const h5ckpt_restore_options *options = RESTORE_OPTIONS(.flags = H5CKPT_ALLOW_UNUSED);
    for (size_t i = 1; i <= 2; i++) {
        OK(h5ckpt_restore(file, spelled(i, &value), options, ERR));
        ck_assert(value == (float)i);
    }
    FAILS(H5CKPT_ERR_DUPLICATE, h5ckpt_restore(file, spelled(3, &value), options, ERR), "h/0/attn", "h..0");
    const h5ckpt_entry *entry;
    FAILS(H5CKPT_ERR_DUPLICATE, h5ckpt_find_tensor(file, "h.0.attn.weight", &entry, ERR), "h/0/attn", "h..0");
    ck_assert_ptr_null(h5ckpt_find_entry(h5ckpt_file_node(file, 0), "h.0.attn.weight"));
}
END_TEST

TEST_EACH(one_saved_tensor_does_not_fill_two_that_are_spelled_alike, 2)
{
    float value = 0, other = 0;
    OK(h5ckpt_save(spelled(1, &(float){3}), "a.h5", NULL, ERR));
    h5ckpt_graph *graph = spelled(_i ? 0 : 1, &value);
    H5CKPT_BIND_SCALAR(h5ckpt_at(h5ckpt_root(graph), "h/0..attn"), "weight", &other);
    FAILS(_i ? H5CKPT_ERR_DUPLICATE : H5CKPT_ERR_MISSING, h5ckpt_restore(open_file("a.h5"), graph, NULL, ERR),
          "h/0..attn");
}
END_TEST

TEST_EACH(patterns_and_renames_take_dots, COUNT(spellings))
{
    float value = 0, other = 0;
    h5ckpt_graph *saved = spelled((size_t)_i, &(float){3});
    H5CKPT_BIND_SCALAR(h5ckpt_root(saved), "step", &(float){4});
    OK(h5ckpt_save(saved, "a.h5", SAVE_OPTIONS(.include = PATTERNS("h.*.attn")), ERR));
    OK(h5ckpt_restore(open_file("a.h5"), spelled(1, &value), NULL, ERR));
    ck_assert(value == 3);

    h5ckpt_graph *graph = new_graph();
    H5CKPT_BIND_SCALAR(h5ckpt_at(h5ckpt_root(graph), "net/first/attn"), "weight", &other);
    h5ckpt_rename rename = {.program = "net.first", .file = "h.0"};
    OK(h5ckpt_restore(open_file("a.h5"), graph, RESTORE_OPTIONS(.renames = &rename, .n_renames = 1), ERR));
    ck_assert(other == 3);
    FAILS(H5CKPT_ERR_NOT_FOUND, h5ckpt_save(saved, "b.h5", SAVE_OPTIONS(.include = PATTERNS("h.1")), ERR),
          "h.1");
}
END_TEST

TEST(a_node_is_restored_by_its_path_wherever_its_id_has_gone)
{
    float value = 0;
    h5ckpt_graph *saved = spelled(1, &(float){3}), *graph = new_graph();
    H5CKPT_BIND_SCALAR(h5ckpt_root(graph), "weight", &value);
    h5ckpt_target target = {H5CKPT_ID_OF_PATH, h5ckpt_root(graph), "h.0.attn"};
    for (int adapters = 0; adapters < 2; adapters++, value = 0) {
        H5CKPT_BIND_SCALAR(h5ckpt_at(h5ckpt_root(saved), "adapter%d", adapters), "weight", &(float){9});
        OK(h5ckpt_save(saved, "a.h5", NULL, ERR));
        OK(h5ckpt_restore_nodes(open_file("a.h5"), &target, 1, NULL, ERR));
        ck_assert(value == 3);
    }
    target.path = "h/1/attn";
    FAILS(H5CKPT_ERR_NO_SUCH_NODE, h5ckpt_restore_nodes(open_file("a.h5"), &target, 1, NULL, ERR),
          "h/1/attn");
    target.path = NULL;
    FAILS(H5CKPT_ERR_INVALID, h5ckpt_restore_nodes(open_file("a.h5"), &target, 1, NULL, ERR), "path");
}
END_TEST
