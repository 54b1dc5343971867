/* A conversion with a graph laid over its input. */
#include "compare.h"

static float first[2] = {1, 2};

static h5ckpt_file *make_input(void)
{
    h5ckpt_graph *graph = new_graph();
    h5ckpt_node *net = h5ckpt_child(h5ckpt_root(graph), "net");
    H5CKPT_BIND(net, "a", first, 2);
    H5CKPT_BIND(net, "b", first, 2);
    H5CKPT_BIND(net, "c", first, 2);
    h5ckpt_child(net, "below");
    h5ckpt_set_metadata(net, "kind", "old");
    OK(h5ckpt_save(graph, "in.h5", NULL, ERR));
    return open_file("in.h5");
}

TEST(an_overlay_replaces_and_adds)
{
    int8_t small[3] = {7, 8, 9}, found[3];
    h5ckpt_graph *overlay = new_graph();
    h5ckpt_node *added = h5ckpt_child(h5ckpt_root(overlay), "added"),
                *net = h5ckpt_child(h5ckpt_root(overlay), "net");
    H5CKPT_BIND(net, "a", small, 3);
    H5CKPT_BIND(added, "same", small, 3);
    h5ckpt_link(added, "owner", net);
    h5ckpt_set_metadata(net, "kind", "new");
    OK(h5ckpt_convert(make_input(), "out.h5", CONVERT_OPTIONS(.overlay = overlay), ERR));
    h5ckpt_file *out = open_file("out.h5");
    OK(h5ckpt_verify(out, NULL, ERR));
    OK(h5ckpt_read(out, "added/owner/a", H5CKPT_I8, found, 1, SHAPE(3), ERR));
    ck_assert_mem_eq(found, small, sizeof small);
    const h5ckpt_node *root = h5ckpt_file_node(out, 0);
    ck_assert_int_eq(h5ckpt_node_id(h5ckpt_find_child(root, "net/below")), 2);
    ck_assert_str_eq(h5ckpt_metadata(h5ckpt_find_child(root, "net"), "kind"), "new");
    ck_assert(h5ckpt_entry_tied_to(h5ckpt_find_entry(root, "net/c")) == h5ckpt_find_entry(root, "net/b"));
    ck_assert(h5ckpt_entry_tied_to(h5ckpt_find_entry(root, "added/same")) ==
              h5ckpt_find_entry(root, "net/a"));
}
END_TEST

TEST(the_subtree_filters_and_casts_apply_to_the_overlay_too)
{
    h5ckpt_graph *overlay = new_graph();
    H5CKPT_BIND(h5ckpt_child(h5ckpt_root(overlay), "net"), "d", ((double[]){3, 4}), 2);
    h5ckpt_save_options *save = SAVE_OPTIONS(.include = PATTERNS("a", "d"), .cast_floats = H5CKPT_F16);
    OK(h5ckpt_convert(make_input(), "out.h5",
                      CONVERT_OPTIONS(.node = "net", .save = save, .overlay = overlay), ERR));
    ck_assert_str_eq(list_tensors(open_file("out.h5")), ".ATTRIBUTES/a=f16[2] .ATTRIBUTES/d=f16[2] ");
}
END_TEST

TEST(an_overlay_cannot_join_two_saved_nodes)
{
    h5ckpt_graph *overlay = new_graph();
    h5ckpt_node *net = h5ckpt_child(h5ckpt_root(overlay), "net");
    h5ckpt_link(net, "below", net);
    FAILS(H5CKPT_ERR_INVALID,
          h5ckpt_convert(make_input(), "out.h5", CONVERT_OPTIONS(.overlay = overlay), ERR),
          "the overlay of in.h5", "'below'");
}
END_TEST
