/* Node hooks, progress and cancellation. */
#include "model.h"

static const char *calls = "";
static h5ckpt_status result;

static h5ckpt_status log_save(void *user, h5ckpt_node *node)
{
    (void)node;
    calls = format("%ssave %s; ", calls, (char *)user);
    return result;
}

static h5ckpt_status log_before(void *user, h5ckpt_node *node, const h5ckpt_node *saved)
{
    (void)node;
    calls = format("%sbefore %s %d; ", calls, (char *)user, (int)h5ckpt_node_id(saved));
    return result;
}

static void log_after(void *user, h5ckpt_node *node)
{
    (void)node;
    calls = format("%safter %s; ", calls, (char *)user);
}

static struct model *logged(const char *description, const char *const *paths)
{
    struct model *model = blank(description);
    for (; *paths; paths++)
        OK(h5ckpt_node_set_hooks(
            node_at(model, *paths),
            &(h5ckpt_hooks){sizeof(h5ckpt_hooks), 0, log_save, log_before, log_after, format("%s", *paths)}));
    return model;
}

TEST(hooks_run_once_though_a_node_is_shared)
{
    struct model *model = logged("a/b/w c>a/b new/", PATTERNS("a", "a/b", "new"));
    save_and_open(model->graph, NULL);
    OK(h5ckpt_restore(checkpoint("a/b/w c>a/b"), model->graph, NULL, ERR));
    SAME(calls, "save a; save a/b; save new; before a 1; before a/b 2; before new -1; after a/b; after a; ");
}

TEST(a_shared_nodes_hook_sees_the_saved_node_by_whichever_path)
{
    OK(h5ckpt_restore(checkpoint("x/y/w"), logged("a/w x/y>a", PATTERNS("a"))->graph, NULL, ERR));
    SAME(calls, "before a 2; after a; ");
}

TEST(after_restore_follows_only_a_success)
{
    struct model *model = logged("a/w", PATTERNS("a"));
    FAILS(H5CKPT_ERR_SHAPE, h5ckpt_restore(checkpoint("a/w:3"), model->graph, NULL, ERR), "a");
    OK(h5ckpt_restore(checkpoint("a/w"), model->graph, WITH(.flags = H5CKPT_DRY_RUN), ERR));
    SAME(calls, "before a 1; before a 1; ");
}

TEST(hooks_outside_the_selection_and_removed_ones_stay_silent)
{
    struct model *model = logged("a/w a/below/w b/w", PATTERNS("a/below", "b"));
    h5ckpt_file *file = checkpoint("a/w a/below/w b/w");
    OK(h5ckpt_restore_nodes(file, TARGETS({1, node_at(model, "a")}), NULL, ERR));
    OK(h5ckpt_node_set_hooks(node_at(model, "a/below"), NULL));
    OK(h5ckpt_restore(file, model->graph, WITH(.exclude = PATTERNS("b")), ERR));
    SAME(calls, "");
}

TEST(a_failing_hook_fails_the_call_but_is_not_sticky)
{
    struct model *model = logged("w a/", PATTERNS("a"));
    result = H5CKPT_ERR_IO;
    FAILS(H5CKPT_ERR_IO, h5ckpt_save(model->graph, "a.h5", NULL, ERR),
          "before_save hook of a returned H5CKPT_ERR_IO");
    SAME(list_folder("."), "");
    FAILS(H5CKPT_ERR_IO, h5ckpt_restore(checkpoint("w"), model->graph, NULL, ERR), "before_restore hook of a",
          "nothing was changed");
    SAME(sources(model), "0");
    result = H5CKPT_OK;
    OK(h5ckpt_restore(checkpoint("w"), model->graph, NULL, ERR));
}

/* Binds "w" with the saved shape, on the node and on a new child for each saved one. */
static h5ckpt_status grow(void *user, h5ckpt_node *node, const h5ckpt_node *saved)
{
    for (size_t i = 0; i <= h5ckpt_child_count(saved); i++) {
        const h5ckpt_entry *entry = h5ckpt_find_entry(i ? h5ckpt_child_at(saved, i - 1) : saved, "w");
        h5ckpt_bind_tensor(i ? h5ckpt_child(node, h5ckpt_child_name(saved, i - 1)) : node, "w",
                           TENSOR(.flags = H5CKPT_TENSOR_REPLACE, .dtype = h5ckpt_entry_dtype(entry),
                                  .rank = 1, .shape = h5ckpt_entry_shape(entry),
                                  .data = (float *)user + 100 * i));
    }
    return H5CKPT_OK;
}

TEST(a_hook_binds_by_the_saved_shapes_and_is_validated_afterwards)
{
    float memory[300] = {0};
    struct model *model = blank("w");
    OK(h5ckpt_node_set_hooks(model->root,
                             &(h5ckpt_hooks){sizeof(h5ckpt_hooks), .before_restore = grow, .user = memory}));
    FAILS(H5CKPT_ERR_TENSOR_COUNT,
          h5ckpt_restore_nodes(checkpoint("w:5 v"), TARGETS({0, model->root}), NULL, ERR), "(w, v)");
    OK(h5ckpt_restore(checkpoint("w:50 a/w:7 b/w:9"), model->graph, NULL, ERR));
    ck_assert(memory[49] == 1049 && memory[106] == 2006 && memory[208] == 3008);
    FAILS(H5CKPT_ERR_INVALID, h5ckpt_restore(checkpoint("v"), model->graph, NULL, ERR),
          "binding w: unknown dtype");
}

struct progress {
    uint64_t done, total, stop_at;
};

static bool note_progress(void *user, uint64_t done, uint64_t total)
{
    struct progress *seen = user;
    ck_assert(done >= seen->done && done <= total && (!seen->total || total == seen->total));
    *seen = (struct progress){done, total, seen->stop_at};
    return done < seen->stop_at;
}

TEST(progress_rises_to_the_total_and_can_cancel)
{
    const char *description = "a:500000 b:250000";
    h5ckpt_file *file = checkpoint(description);
    struct model *model = blank(description);
    struct progress seen = {.stop_at = 1};
    FAILS(H5CKPT_ERR_CANCELLED,
          h5ckpt_restore(file, model->graph,
                         WITH(.flags = H5CKPT_VERIFY_FIRST, .progress = note_progress, .user = &seen), ERR),
          "nothing was changed");
    SAME(sources(model), "0 0");
    seen = (struct progress){.stop_at = 1};
    FAILS(
        H5CKPT_ERR_CANCELLED,
        h5ckpt_restore(file, model->graph, WITH(.threads = 1, .progress = note_progress, .user = &seen), ERR),
        "partly restored");
    ck_assert_uint_lt(seen.done, seen.total);
    for (uint32_t passes = 1; passes <= 2; passes++) {
        seen = (struct progress){.stop_at = UINT64_MAX};
        OK(h5ckpt_restore(
            file, model->graph,
            WITH(.flags = passes == 2 ? H5CKPT_VERIFY_FIRST : 0, .progress = note_progress, .user = &seen),
            ERR));
        ck_assert(seen.done == passes * 3000000 && seen.total == seen.done);
    }
    h5ckpt_graph *loaded;
    seen = (struct progress){.stop_at = 1};
    FAILS(H5CKPT_ERR_CANCELLED,
          h5ckpt_load(file, NULL, WITH(.progress = note_progress, .user = &seen), &loaded, ERR), saved_path);
    ck_assert_ptr_null(loaded);
}
