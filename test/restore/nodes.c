/* h5ckpt_restore_nodes. */
#include "model.h"

/* Ids: model 1, opt 2, model/fc1 3, model/fc2 4, model/act 5. */
#define NETWORK "model/fc1/weight:3,2 model/fc1/bias model/fc2/weight:12,3 model/act/ opt/step"
#define LAYER "layer/weight:3,2 layer/bias"

TEST(a_node_restores_by_id_into_a_fresh_object)
{
    struct model *model = blank(LAYER " layer/below/w");
    OK(h5ckpt_restore_nodes(checkpoint(NETWORK), TARGETS({3, node_at(model, "layer"), "/model/fc1/"}), STRICT,
                            ERR));
    SAME(sources(model), "1 2 0");
    SAME(findings(), "");
}

TEST(targets_may_belong_to_different_graphs_and_share_an_id)
{
    struct model *one = blank("bias weight:3,2"), *other = blank(LAYER), *counter = blank("step");
    OK(h5ckpt_restore_nodes(checkpoint(NETWORK),
                            TARGETS({3, one->root}, {3, node_at(other, "layer")}, {2, counter->root}), NULL,
                            ERR));
    SAME(format("%s, %s, %s", sources(one), sources(other), sources(counter)), "2 1, 1 2, 4");
}

TEST(no_targets_and_empty_nodes_succeed)
{
    h5ckpt_file *file = checkpoint(NETWORK);
    OK(h5ckpt_restore_nodes(file, &(h5ckpt_target){0}, 0, NULL, ERR));
    OK(h5ckpt_restore_nodes(file, TARGETS({5, blank("")->root}), STRICT, ERR));
    SAME(findings(), "");
}

TEST(a_target_that_only_holds_other_nodes_needs_recursive)
{
    h5ckpt_file *file = checkpoint(NETWORK);
    struct model *model = blank(NETWORK " model/act/up>/");
    FAILS(H5CKPT_ERR_INVALID, h5ckpt_restore_nodes(file, TARGETS({0, model->root}), NULL, ERR),
          "H5CKPT_RECURSIVE", "opt");
    OK(h5ckpt_restore_nodes(file, TARGETS({5, node_at(model, "model/act")}), NULL, ERR));
    OK(h5ckpt_restore_nodes(file, TARGETS({1, node_at(model, "model")}, {2, node_at(model, "opt")}), NULL,
                            ERR));
    SAME(sources(model), "0 0 0 4");
}

TEST(null_arguments_are_invalid)
{
    h5ckpt_file *file = checkpoint(NETWORK);
    FAILS(H5CKPT_ERR_INVALID, h5ckpt_restore_nodes(file, NULL, 2, NULL, ERR), "list of 2 targets is NULL");
    FAILS(H5CKPT_ERR_INVALID, h5ckpt_restore_nodes(file, NULL, 0, NULL, ERR), "is NULL");
    FAILS(H5CKPT_ERR_INVALID, h5ckpt_restore_nodes(file, TARGETS({99, NULL}), NULL, ERR), "node 99", "NULL");
    FAILS(H5CKPT_ERR_INVALID,
          h5ckpt_restore_nodes(file, TARGETS({1, h5ckpt_child_at(h5ckpt_file_node(file, 0), 0)}), NULL, ERR),
          "not a graph's");
    FAILS(H5CKPT_ERR_INVALID, h5ckpt_restore_nodes(NULL, TARGETS({0, blank("")->root}), NULL, ERR), "file");
    FAILS(H5CKPT_ERR_INVALID, h5ckpt_restore(file, NULL, NULL, ERR), "graph is NULL");
}

/* Where it can, a row also has the faults of the rows after it. */
static const struct {
    h5ckpt_status status;
    h5ckpt_id id;
    const char *path, *target, *message;
} rows[] = {
    {H5CKPT_ERR_NO_SUCH_NODE, 6, "opt", "t/x", "node 6: no such node; the checkpoint's ids run from 0 to 5"},
    {H5CKPT_ERR_NO_SUCH_NODE, -1, NULL, "t/x", "node -1: no such node"},
    {H5CKPT_ERR_WRONG_NODE, 5, "model/fc2", "t/x", "node 5 is model/act, but model/fc2 is node 4"},
    {H5CKPT_ERR_WRONG_NODE, 5, "model/fc9", "t/x", "node 5 is model/act, and there is no node model/fc9"},
    {H5CKPT_ERR_NO_TENSORS, 5, "model/act", "t/x",
     "node 5 (model/act): target at t has 1 tensor (x), checkpoint has no tensors"},
    {H5CKPT_ERR_TENSOR_COUNT, 4, NULL, "t/w t/bias",
     "node 4 (model/fc2): target has 2 tensors (w, bias), checkpoint has 1 (weight)"},
    {H5CKPT_ERR_TENSOR_COUNT, 3, NULL, "t/weight:9",
     "target has 1 tensor (weight), checkpoint has 2 (weight, bias)"},
    {H5CKPT_ERR_TENSOR_COUNT, 3, NULL, "t/ u/x", "target has 0 tensors, checkpoint has 2 (weight, bias)"},
    {H5CKPT_ERR_MISSING, 3, NULL, "t/weight:9 t/bais",
     "missing t/bais: the target has f32[2], the checkpoint nothing; the nearest name in node 3 (model/fc1) "
     "is 'bias'"},
    {H5CKPT_ERR_SHAPE, 4, NULL, "t/weight:10,3",
     "weight is f32[10,3] in the target (t/weight), f32[12,3] in the checkpoint"},
};

TEST_EACH(each_fault_has_its_status_and_spoils_no_other_target, COUNT(rows))
{
    struct model *sound = blank("step"), *faulty = blank(rows[_i].target);
    FAILS(rows[_i].status,
          h5ckpt_restore_nodes(checkpoint(NETWORK),
                               TARGETS({2, sound->root}, {rows[_i].id, node_at(faulty, "t"), rows[_i].path}),
                               STRICT, ERR),
          saved_path, "nothing was changed", rows[_i].message);
    ck_assert_int_eq(h5ckpt_report_status(last_report, 0), rows[_i].status);
    ck_assert_int_eq(h5ckpt_report_node(last_report, 0), rows[_i].id);
    SAME(sources(sound), "0");
    SAME(sources(faulty), faulty->count == 1 ? "0" : "0 0");
}

TEST(another_dtype_is_refused_with_both_types)
{
    int32_t step[2] = {0};
    h5ckpt_node *root = h5ckpt_root(new_graph());
    OK(H5CKPT_BIND(root, "step", step, 2));
    FAILS(H5CKPT_ERR_DTYPE, h5ckpt_restore_nodes(checkpoint(NETWORK), TARGETS({2, root}), STRICT, ERR),
          "step is i32[2]");
    SAME(h5ckpt_report_expected(last_report, 0), "i32[2]");
    SAME(h5ckpt_report_found(last_report, 0), "f32[2]");
    ck_assert_int_eq(step[0], 0);
}

TEST(all_mismatches_come_at_once)
{
    struct model *model = blank("model/fc1/weight:3,2 model/fc2/weight:10,3");
    FAILS(H5CKPT_ERR_TENSOR_COUNT,
          h5ckpt_restore_nodes(
              checkpoint(NETWORK),
              TARGETS({3, node_at(model, "model/fc1")}, {4, node_at(model, "model/fc2")}, {7, model->root}),
              STRICT, ERR),
          "3 mismatches");
    SAME(h5ckpt_error_message(last_error),
         format("%s: cannot restore, 3 mismatches (nothing was changed)\n"
                "  node 3 (model/fc1): target has 1 tensor (weight), checkpoint has 2 (weight, bias)\n"
                "  node 4 (model/fc2): weight is f32[10,3] in the target, f32[12,3] in the checkpoint\n"
                "  node 7: no such node; the checkpoint's ids run from 0 to 5",
                saved_path));
    SAME(findings(), "TENSOR_COUNT model/fc1, SHAPE model/fc2/weight, NO_SUCH_NODE");
    SAME(sources(model), "0 0");
}

TEST(the_message_is_capped_but_the_report_is_not)
{
    h5ckpt_target targets[50];
    for (size_t i = 0; i < COUNT(targets); i++)
        targets[i] = (h5ckpt_target){100 + (h5ckpt_id)i, blank("")->root, NULL};
    FAILS(H5CKPT_ERR_NO_SUCH_NODE,
          h5ckpt_restore_nodes(checkpoint(NETWORK), targets, COUNT(targets), STRICT, ERR), "50 mismatches",
          "node 119:", "\n  and 30 more");
    ck_assert_ptr_null(strstr(h5ckpt_error_message(last_error), "node 120:"));
    ck_assert_uint_eq(h5ckpt_report_count(last_report), 50);
    CONTAINS(h5ckpt_report_message(last_report, 49), "node 149:");
    ck_assert_int_eq(h5ckpt_report_node(last_report, 50), -1);
    SAME(h5ckpt_report_key(NULL, 0), "");
}

TEST(long_lists_of_names_are_cut)
{
    FAILS(H5CKPT_ERR_TENSOR_COUNT,
          h5ckpt_restore_nodes(checkpoint("a b c d e f g h i j"), TARGETS({0, blank("a")->root}), NULL, ERR),
          "has 10 (a, b, c, d, e, f, g, h, ...)");
}

static const struct {
    uint32_t flags;
    h5ckpt_status status;
    const char *target, *findings, *sources;
} policies[] = {
    {H5CKPT_ALLOW_MISSING, H5CKPT_OK, "w b x", "~MISSING x", "1 2 0"},
    {H5CKPT_ALLOW_UNUSED, H5CKPT_OK, "w", "~UNUSED fc/b", "1"},
    {H5CKPT_SKIP_MISMATCHED, H5CKPT_OK, "w:3 b", "~SHAPE w", "0 2"},
    {H5CKPT_ALLOW_MISSING | H5CKPT_ALLOW_UNUSED, H5CKPT_OK, "w x", "~MISSING x, ~UNUSED fc/b", "1 0"},
    {H5CKPT_ALLOW_MISSING, H5CKPT_ERR_TENSOR_COUNT, "w", "TENSOR_COUNT fc", "0"},
    {H5CKPT_ALLOW_UNUSED, H5CKPT_ERR_TENSOR_COUNT, "w b x", "TENSOR_COUNT fc", "0 0 0"},
    {H5CKPT_ALLOW_MISSING, H5CKPT_ERR_UNUSED, "w x", "~MISSING x, UNUSED fc/b", "0 0"},
    {H5CKPT_ALLOW_UNUSED, H5CKPT_ERR_MISSING, "w x", "MISSING x, ~UNUSED fc/b", "0 0"},
    {H5CKPT_ALLOW_UNUSED, H5CKPT_ERR_MISSING, "x", "MISSING x, ~UNUSED fc/w, ~UNUSED fc/b", "0"},
    {H5CKPT_ALLOW_MISSING | H5CKPT_ALLOW_UNUSED, H5CKPT_ERR_MISSING, "x",
     "~MISSING x, ~UNUSED fc/w, ~UNUSED fc/b, MISSING", "0"},
    {H5CKPT_DRY_RUN, H5CKPT_OK, "w b", "", "0 0"},
    {H5CKPT_DRY_RUN, H5CKPT_ERR_SHAPE, "w b:5", "SHAPE b", "0 0"},
};

TEST_EACH(policies_apply_by_id, COUNT(policies))
{
    struct model *model = blank(policies[_i].target);
    ck_assert_int_eq(h5ckpt_restore_nodes(checkpoint("fc/w fc/b"), TARGETS({1, model->root}),
                                          WITH(.flags = policies[_i].flags), ERR),
                     policies[_i].status);
    SAME(findings(), policies[_i].findings);
    SAME(sources(model), policies[_i].sources);
}

TEST(equal_counts_are_never_reported_as_different)
{
    struct model *model = blank("w cache");
    FAILS(H5CKPT_ERR_UNUSED,
          h5ckpt_restore_nodes(checkpoint("w b"), TARGETS({0, model->root}),
                               WITH(.exclude = PATTERNS("cache")), ERR),
          "unused b");
}

TEST(recursive_takes_the_subtree_and_is_strict_within_it)
{
    h5ckpt_file *file = checkpoint(NETWORK);
    struct model *model = blank("net/fc1/weight:3,2 net/fc1/bias net/fc2/weight:12,3 other/w");
    OK(h5ckpt_restore_nodes(file, TARGETS({1, node_at(model, "net")}), WITH(.flags = H5CKPT_RECURSIVE), ERR));
    SAME(sources(model), "1 2 3 0");
    model = blank("fc1/weight:3,2 fc1/bias fc3/weight");
    FAILS(H5CKPT_ERR_MISSING,
          h5ckpt_restore_nodes(file, TARGETS({1, model->root}), WITH(.flags = H5CKPT_RECURSIVE), ERR),
          "2 mismatches");
    SAME(findings(), "MISSING fc3/weight, UNUSED model/fc2/weight");
    SAME(sources(model), "0 0 0");
}

TEST(recursive_does_not_climb_an_edge_to_a_parent)
{
    struct model *model = blank("top a/w a/b/w a/b/up>/ c/w");
    OK(h5ckpt_restore_nodes(checkpoint("top a/w a/b/w a/b/up>/ c/w"), TARGETS({1, node_at(model, "a")}),
                            WITH(.flags = H5CKPT_RECURSIVE), ERR));
    SAME(sources(model), "0 2 3 0");
}

TEST(patterns_below_a_target_go_by_the_programs_paths)
{
    h5ckpt_file *file = checkpoint(NETWORK);
    struct model *model = blank("net/fc1/weight:3,2 net/fc1/bias");
    const h5ckpt_target target = {1, node_at(model, "net"), NULL};
    OK(h5ckpt_restore_nodes(file, &target, 1, WITH(.flags = H5CKPT_RECURSIVE, .exclude = PATTERNS("net/fc2")),
                            ERR));
    SAME(findings(), "");
    OK(h5ckpt_restore_nodes(
        file, &target, 1,
        WITH(.flags = H5CKPT_RECURSIVE | H5CKPT_ALLOW_UNUSED, .allow_only = PATTERNS("net/fc2")), ERR));
    SAME(findings(), "~UNUSED model/fc2/weight");
    SAME(sources(model), "1 2");
}

TEST(renames_by_id_count_from_the_root_or_from_the_saved_node)
{
    h5ckpt_file *file = checkpoint(NETWORK);
    struct model *model = blank("layer/kernel:3,2 layer/offset");
    OK(h5ckpt_restore_nodes(file, TARGETS({3, node_at(model, "layer")}),
                            WITH(RENAMES({"layer/kernel", "model/fc1/weight"}, {"layer/offset", "bias"})),
                            ERR));
    SAME(sources(model), "1 2");
    model = blank("first/weight:3,2 first/bias second/weight:12,3");
    OK(h5ckpt_restore_nodes(
        file, TARGETS({1, model->root}),
        WITH(.flags = H5CKPT_RECURSIVE, RENAMES({"first", "model/fc1"}, {"second", "fc2"})), ERR));
    SAME(sources(model), "1 2 3");
}

#define VARIABLES "fc1/kernel/VARIABLE_VALUE:3,2 fc1/bias/VARIABLE_VALUE"

TEST(a_variable_node_stands_for_a_tensor_of_its_parent)
{
    h5ckpt_file *file = checkpoint(VARIABLES);
    struct model *by_graph = blank("fc1/kernel:3,2 fc1/bias"), *by_id = blank("bias kernel:3,2"),
                 *alike = blank(VARIABLES);
    OK(h5ckpt_restore(file, by_graph->graph, NULL, ERR));
    OK(h5ckpt_restore_nodes(file, TARGETS({1, by_id->root}), NULL, ERR));
    OK(h5ckpt_restore_nodes(file, TARGETS({1, node_at(alike, "fc1")}), WITH(.flags = H5CKPT_RECURSIVE), ERR));
    SAME(format("%s, %s, %s", sources(by_graph), sources(by_id), sources(alike)), "1 2, 2 1, 1 2");
}

TEST(variables_are_counted_and_suggested)
{
    h5ckpt_file *file = checkpoint(VARIABLES);
    FAILS(H5CKPT_ERR_TENSOR_COUNT, h5ckpt_restore_nodes(file, TARGETS({1, blank("bias")->root}), NULL, ERR),
          "checkpoint has 2 (kernel, bias)");
    FAILS(H5CKPT_ERR_MISSING, h5ckpt_restore_nodes(file, TARGETS({1, blank("bias kernal")->root}), NULL, ERR),
          "is 'kernel'");
    FAILS(H5CKPT_ERR_MISSING, h5ckpt_restore(file, blank("kernel:3,2 bias")->graph, NULL, ERR),
          "{.program = \"\", .file = \"fc1\"}");
}
