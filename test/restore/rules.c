/* Policies, filters and renames, on restore and on save. */
#include "model.h"

enum { LENIENT = H5CKPT_ALLOW_MISSING | H5CKPT_ALLOW_UNUSED | H5CKPT_SKIP_MISMATCHED };

/* Restores a blank model, and returns "<sources> | <findings>". */
static const char *outcome(h5ckpt_file *file, const char *description, const h5ckpt_restore_options *options)
{
    struct model *model = blank(description);
    h5ckpt_status status = h5ckpt_restore(file, model->graph, options, ERR), first_refused = H5CKPT_OK;
    for (size_t i = h5ckpt_report_count(last_report); i-- > 0;)
        first_refused =
            h5ckpt_report_tolerated(last_report, i) ? first_refused : h5ckpt_report_status(last_report, i);
    ck_assert_int_eq(status, first_refused);
    return format("%s | %s", sources(model), findings());
}

TEST(each_policy_tolerates_only_its_own_kind)
{
    h5ckpt_file *file = checkpoint("same resized old");
    const char *model = "same resized:3 new";
    SAME(outcome(file, model, WITH(.flags = H5CKPT_ALLOW_MISSING)),
         "0 0 0 | SHAPE resized, ~MISSING new, UNUSED old");
    SAME(outcome(file, model, WITH(.flags = H5CKPT_ALLOW_UNUSED)),
         "0 0 0 | SHAPE resized, MISSING new, ~UNUSED old");
    SAME(outcome(file, model, WITH(.flags = H5CKPT_SKIP_MISMATCHED)),
         "0 0 0 | ~SHAPE resized, MISSING new, UNUSED old");
    SAME(outcome(file, model, WITH(.flags = LENIENT)), "1 0 0 | ~SHAPE resized, ~MISSING new, ~UNUSED old");
    SAME(outcome(file, model, WITH(.flags = LENIENT | H5CKPT_DRY_RUN)),
         "0 0 0 | ~SHAPE resized, ~MISSING new, ~UNUSED old");
}

TEST(allow_only_confines_every_policy)
{
    h5ckpt_file *file = checkpoint("w a/resized a/old b/resized b/old");
    const char *model = "w a/resized:3 a/new b/resized:3 b/new";
    SAME(outcome(file, model, WITH(.flags = LENIENT, .allow_only = PATTERNS("a"))),
         "0 0 0 0 0 | ~SHAPE a/resized, ~MISSING a/new, SHAPE b/resized, MISSING b/new, ~UNUSED a/old, "
         "UNUSED b/old");
    SAME(outcome(checkpoint("w old"), "w", WITH(.flags = LENIENT, .allow_only = PATTERNS(NULL))),
         "0 | UNUSED old");
}

TEST(a_checkpoint_without_its_optimizer_restores_the_rest)
{
    SAME(outcome(checkpoint("model/w"), "model/w opt/m opt/v",
                 WITH(.flags = H5CKPT_ALLOW_MISSING, .allow_only = PATTERNS("opt", "dataset"))),
         "1 0 0 | ~MISSING opt/m, ~MISSING opt/v");
}

TEST(nothing_matching_fails_whatever_the_flags)
{
    SAME(outcome(checkpoint("w"), "", WITH(.flags = LENIENT)), " | ~UNUSED w, UNUSED");
    SAME(outcome(checkpoint(""), "w", WITH(.flags = LENIENT)), "0 | ~MISSING w, MISSING");
    SAME(outcome(checkpoint("w"), "w:3", WITH(.flags = LENIENT)), "0 | ~SHAPE w, MISSING");
    SAME(outcome(checkpoint("a/"), "b/", STRICT), " | ");
}

TEST(filters_leave_the_rest_strict)
{
    h5ckpt_file *file = checkpoint("fc1/w fc10/w opt/m");
    SAME(outcome(file, "fc1/w fc10/w opt/m", WITH(.include = PATTERNS("fc1"))), "1 0 0 | ");
    SAME(outcome(file, "fc1/w fc10/w", WITH(.exclude = PATTERNS("opt"))), "1 2 | ");
    SAME(
        outcome(file, "fc1/w fc10/w opt/m:9", WITH(.include = PATTERNS("**/w"), .exclude = PATTERNS("fc10"))),
        "1 0 0 | ");
    SAME(outcome(file, "fc1/w fc1/b", WITH(.include = PATTERNS("fc*"))),
         "0 0 | MISSING fc1/b, UNUSED fc10/w");
}

TEST(a_rule_that_matches_nothing_is_an_error)
{
    struct model *model = filled("a/w");
    h5ckpt_file *file = checkpoint("a/w");
    FAILS(H5CKPT_ERR_NOT_FOUND, h5ckpt_restore(file, model->graph, WITH(.include = PATTERNS("a", "b")), ERR),
          "include 'b' matches nothing");
    FAILS(H5CKPT_ERR_NOT_FOUND, h5ckpt_restore(file, model->graph, WITH(.exclude = PATTERNS("a/x*")), ERR),
          "exclude 'a/x*' matches nothing");
    FAILS(H5CKPT_ERR_NOT_FOUND, h5ckpt_restore(file, model->graph, WITH(RENAMES({"b", "c"})), ERR),
          "rename 'b' = 'c' matches nothing");
    FAILS(H5CKPT_ERR_NOT_FOUND,
          h5ckpt_save(model->graph, "new.h5", SAVE_OPTIONS(.include = PATTERNS("b")), ERR), "include 'b'");
    FAILS(H5CKPT_ERR_NOT_FOUND,
          h5ckpt_save(model->graph, "new.h5", SAVE_OPTIONS(.exclude = PATTERNS("a", "a/x")), ERR),
          "exclude 'a/x'");
    FAILS(H5CKPT_ERR_NOT_FOUND, h5ckpt_save(model->graph, "new.h5", SAVE_OPTIONS(RENAMES({"b", "a"})), ERR),
          "rename 'b'");
    SAME(list_folder("."), format("%s ", saved_path));
}

TEST(a_rename_with_its_sides_swapped_is_not_tolerated)
{
    SAME(outcome(checkpoint("w theirs/w"), "w ours/w", WITH(.flags = LENIENT, RENAMES({"theirs", "ours"}))),
         "0 0 | ~MISSING ours/w, ~UNUSED theirs/w, NOT_FOUND");
}

TEST(malformed_renames_are_invalid)
{
    h5ckpt_graph *graph = filled("a/w")->graph;
    FAILS(H5CKPT_ERR_INVALID, h5ckpt_restore(checkpoint("a/w"), graph, WITH(RENAMES({"a*", "b"})), ERR),
          "both sides");
    FAILS(H5CKPT_ERR_INVALID, h5ckpt_save(graph, "a.h5", SAVE_OPTIONS(RENAMES({"a", NULL})), ERR),
          "NULL side");
    FAILS(H5CKPT_ERR_INVALID, h5ckpt_save(graph, "a.h5", SAVE_OPTIONS(.n_renames = 1), ERR),
          "renames is NULL");
    FAILS(H5CKPT_ERR_INVALID, h5ckpt_save(graph, "a.h5", SAVE_OPTIONS(RENAMES({"a/w", ""})), ERR),
          "without a name");
    FAILS(H5CKPT_ERR_LIMIT,
          h5ckpt_save(graph, "a.h5", SAVE_OPTIONS(RENAMES({"a", format("%016385d", 0)})), ERR), "16384");
}

static const struct {
    h5ckpt_rename rules[2];
    const char *keys;
} renamings[] = {
    {{{"", "net/v1"}}, "net/v1/s net/v1/a/w net/v1/ab/w net/v1/a/c/w"},
    {{{"a", ""}}, "s w c/w ab/w"},
    {{{"/a/", "x"}}, "s x/w ab/w x/c/w"},
    {{{"a", "ab"}, {"ab", "a"}}, "s ab/w a/w ab/c/w"},
    {{{"a", "x"}, {"a/c", "y"}}, "s x/w ab/w y/w"},
    {{{"a*", "z*"}}, "s z/w zb/w z/c/w"},
    {{{"a*", "z*"}, {"ab*", "y*"}}, "s z/w y/w z/c/w"},
    {{{"*", "old_*"}}, "old_s old_a/w old_ab/w old_a/c/w"},
    {{{"a/.ATTRIBUTES/w", "t/.ATTRIBUTES/x..y"}}, "s ab/w t/x..y a/c/w"},
};

TEST_EACH(the_same_rename_saves_and_restores, COUNT(renamings))
{
    const char *model = "s a/w ab/w a/c/w";
    const h5ckpt_rename *rules = renamings[_i].rules;
    size_t count = rules[1].program ? 2 : 1;
    h5ckpt_file *file =
        save_and_open(filled(model)->graph, SAVE_OPTIONS(.renames = rules, .n_renames = count));
    /* The order of nodes is no part of the promise. */
    SAME(run(format("printf '%%s\\n' %s | sort", keys_of(file)), NULL),
         run(format("printf '%%s\\n' %s | sort", renamings[_i].keys), NULL));
    SAME(outcome(file, model, WITH(.renames = rules, .n_renames = count)), "1 2 3 4 | ");
}

TEST(filters_go_by_the_programs_names_under_a_rename)
{
    h5ckpt_file *file = save_and_open(filled("a/w a/v b/w")->graph,
                                      SAVE_OPTIONS(.exclude = PATTERNS("b"), RENAMES({"", "net"})));
    SAME(keys_of(file), "net/a/w net/a/v");
    SAME(outcome(file, "a/w", WITH(.exclude = PATTERNS("a/v"), RENAMES({"", "net"}))), "1 | ");
    SAME(outcome(checkpoint("w v"), "net/w", WITH(.exclude = PATTERNS("net/v"), RENAMES({"net", ""}))),
         "1 | ");
    SAME(outcome(checkpoint("w old"), "w", WITH(.exclude = PATTERNS("new"), RENAMES({"new", "old"}))),
         "1 | ");
}

TEST(colliding_renames_are_refused)
{
    FAILS(H5CKPT_ERR_DUPLICATE,
          h5ckpt_save(filled("a/w b/w")->graph, "a.h5", SAVE_OPTIONS(RENAMES({"a", "b"})), ERR),
          "a/w and b/w collide");
    SAME(list_folder("."), "");
    SAME(outcome(checkpoint("b/w"), "a/w b/w", WITH(.flags = LENIENT, RENAMES({"a", "b"}))),
         "0 0 | DUPLICATE b/w");
}

TEST(a_rename_may_send_tied_weights_to_one_saved_tensor)
{
    struct model *model = blank("emb/w");
    OK(H5CKPT_BIND(h5ckpt_child(model->root, "head"), "w", model->values[0], 2));
    OK(h5ckpt_restore(checkpoint("emb/w"), model->graph, WITH(RENAMES({"head", "emb"})), ERR));
    SAME(sources(model), "1");
}

static const struct {
    const char *file, *model;
    h5ckpt_rename rule;
} suggestions[] = {
    {"module/l0/w module/l1/w", "l0/w l1/w", {"", "module"}},
    {"l0/w l1/w", "net/body/l0/w net/body/l1/w", {"net/body", ""}},
    {"encoder/l0/w encoder/l1/w", "decoder/l0/w decoder/l1/w", {"decoder", "encoder"}},
    {"ema_w ema_b", "w b", {"*", "ema_*"}},
    {"v1.0/w v1.0/b", "w b", {"", "v1..0"}},
};

TEST_EACH(the_suggested_rename_works, COUNT(suggestions))
{
    h5ckpt_file *file = checkpoint(suggestions[_i].file);
    h5ckpt_rename rule = suggestions[_i].rule;
    FAILS(H5CKPT_ERR_MISSING, h5ckpt_restore(file, blank(suggestions[_i].model)->graph, NULL, ERR),
          "0 of 2 tensors matched", format("{.program = \"%s\", .file = \"%s\"}", rule.program, rule.file));
    SAME(outcome(file, suggestions[_i].model, WITH(RENAMES(rule))), "1 2 | ");
}

#define SHARED "a/s/w a/s/x b/s>a/s"

TEST(any_path_to_a_shared_node_matches)
{
    h5ckpt_file *file = checkpoint(SHARED);
    SAME(outcome(file, "b/s/w b/s/x", STRICT), "1 2 | ");
    SAME(outcome(file, "a/s/w a/s/x b/s/w b/s/x", STRICT), "1 2 1 2 | ");
    SAME(outcome(checkpoint("b/s/w b/s/x"), SHARED, STRICT), "1 2 | ");
    SAME(outcome(file, SHARED, WITH(.exclude = PATTERNS("a"))), "1 2 | ");
    SAME(outcome(file, SHARED, WITH(.exclude = PATTERNS("*/s/x"))), "1 0 | ");
}

TEST(a_save_keeps_every_included_path_to_a_shared_node)
{
    const char *const *include = PATTERNS("a/s/w", "b/s/x");
    h5ckpt_file *file = save_and_open(filled(SHARED " c/s>a/s")->graph, SAVE_OPTIONS(.include = include));
    ck_assert_ptr_nonnull(h5ckpt_find_entry(h5ckpt_file_node(file, 0), "b/s/x"));
    ck_assert_ptr_null(h5ckpt_find_child(h5ckpt_file_node(file, 0), "c"));
    SAME(outcome(file, SHARED, WITH(.include = include)), "1 2 | ");
    SAME(keys_of(save_and_open(filled(SHARED)->graph, SAVE_OPTIONS(.exclude = PATTERNS("a")))),
         "b/s/w b/s/x");
}

TEST(an_unused_tensor_is_judged_by_every_path_to_it)
{
    /* As in Keras, the shortest path to a weight leads through the optimizer. */
    h5ckpt_file *file = checkpoint("model/l/0/w model/l/1/w opt/v>model/l/1");
    SAME(outcome(file, "model/l/0/w", WITH(.exclude = PATTERNS("opt"))), "0 | UNUSED opt/v/w");
    SAME(outcome(file, "model/l/0/w", WITH(.exclude = PATTERNS("opt", "model/l/1"))), "1 | ");
    SAME(
        outcome(file, "model/l/0/w", WITH(.flags = H5CKPT_ALLOW_UNUSED, .allow_only = PATTERNS("model/l/1"))),
        "1 | ~UNUSED opt/v/w");
}

TEST(a_cycle_opens_no_way_round_a_rule)
{
    const char *model = "a/w a/secret a/up>/ a/self>a";
    h5ckpt_file *file = save_and_open(filled(model)->graph, SAVE_OPTIONS(.exclude = PATTERNS("a/secret")));
    SAME(keys_of(file), "a/w");
    ck_assert_ptr_eq(h5ckpt_find_child(h5ckpt_file_node(file, 0), "a/self/up"), h5ckpt_file_node(file, 0));
    SAME(outcome(checkpoint(model), model, WITH(.exclude = PATTERNS("a/secret"))), "1 0 | ");
    SAME(outcome(checkpoint(model), "a/w", WITH(.exclude = PATTERNS("a/secret"))), "1 | ");
    file = save_and_open(filled(model)->graph, SAVE_OPTIONS(RENAMES({"", "net"})));
    SAME(outcome(file, model, WITH(RENAMES({"", "net"}))), "1 2 | ");
}

TEST(a_ladder_of_shared_nodes_is_not_walked_path_by_path)
{
    struct model *model = blank("");
    h5ckpt_node *node = model->root;
    for (int rung = 0; rung < 200; rung++) {
        OK(h5ckpt_link(node, "right", h5ckpt_child(node, "left")));
        node = h5ckpt_child(node, "left");
    }
    float w = 5;
    OK(H5CKPT_BIND_SCALAR(node, "w", &w));
    h5ckpt_file *file = save_and_open(model->graph, SAVE_OPTIONS(.include = PATTERNS("**/right/w")));
    w = 0;
    OK(h5ckpt_restore(file, model->graph, WITH(.include = PATTERNS("**/right/w")), ERR));
    ck_assert(w == 5);
}

TEST(a_node_that_pairs_in_too_many_ways_is_refused)
{
    struct model *apart = blank(""), *shared = blank("one/");
    for (int i = 0; i < 4100; i++) {
        h5ckpt_at(apart->root, "%d", i);
        h5ckpt_link(shared->root, format("%d", i), node_at(shared, "one"));
    }
    FAILS(H5CKPT_ERR_LIMIT, h5ckpt_restore(save_and_open(apart->graph, NULL), shared->graph, NULL, ERR),
          "the paths to one match", "more than 4096 ways");
}
