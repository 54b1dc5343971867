/* The same state gives the same bytes, whether or not the graph has kept a layout from an earlier save. */
#include "compare.h"
#include "sample.h"

#include <unistd.h>

TEST(the_same_state_gives_the_same_bytes)
{
    h5ckpt_graph *graph = sample_graph(SAMPLE_PARTS);
    OK(h5ckpt_save(graph, "first.h5", NULL, ERR));
    OK(h5ckpt_save(graph, "kept.h5", SAVE_OPTIONS(.threads = 1), ERR));
    h5ckpt_graph_free(graph);
    /* HDF5's time stamps count seconds. */
    sleep(1);
    graph = sample_graph(SAMPLE_PARTS);
    OK(h5ckpt_save(graph, "later.h5", SAVE_OPTIONS(.threads = 4), ERR));
    h5ckpt_graph_free(graph);
    check_same_bytes("first.h5", "kept.h5");
    check_same_bytes("first.h5", "later.h5");
}
END_TEST

struct state {
    h5ckpt_graph *graph;
    h5ckpt_node *root, *net;
    float weight[4], bias[4], spare[4];
    int32_t count;
    h5ckpt_bytes note, words[2];
    char pattern[16], prefix[16];
    const char *patterns[2];
    h5ckpt_rename rename;
    h5ckpt_save_options options;
};

static struct state *new_state(void)
{
    struct state *state = scratch(sizeof *state);
    *state = (struct state){.graph = new_graph(),
                            .weight = {1, 2, 3, 4},
                            .bias = {5},
                            .spare = {6},
                            .count = 7,
                            .note = {"abc", 3},
                            .words = {{"a", 1}, {"bc", 2}},
                            .pattern = "net/bias",
                            .prefix = "one",
                            .patterns = {state->pattern},
                            .rename = {"net", state->prefix},
                            .options = {.struct_size = sizeof state->options, .flags = H5CKPT_SAVE_NO_SYNC}};
    state->root = h5ckpt_root(state->graph);
    state->net = h5ckpt_child(state->root, "net");
    H5CKPT_BIND(state->net, "weight", state->weight, 2, 2);
    H5CKPT_BIND(state->net, "bias", state->bias, 4);
    H5CKPT_BIND_SCALAR(state->root, "count", &state->count);
    H5CKPT_BIND(state->root, "words", state->words, 2);
    h5ckpt_bind_bytes(state->root, "note", &state->note);
    h5ckpt_set_metadata(state->net, "kind", "old");
    return state;
}

static h5ckpt_status bind_late(void *state, h5ckpt_node *node)
{
    return H5CKPT_BIND_AS(node, "late", H5CKPT_F32, ((struct state *)state)->spare, 1);
}

static void rebind(struct state *state, h5ckpt_dtype dtype, void *data, uint64_t rows, const int64_t *strides)
{
    h5ckpt_bind_tensor(state->net, "weight",
                       TENSOR(.flags = H5CKPT_TENSOR_REPLACE, .dtype = dtype, .rank = 2,
                              .shape = SHAPE(rows, 4 / rows), .strides = strides, .data = data));
}

enum { GRAPH_CHANGES = 17, OPTION_CHANGES = 8 };

static void change_graph(struct state *state, int which)
{
    switch (which) {
    case 0:
        state->weight[0] = 9;
        break;
    case 1:
        state->note = (h5ckpt_bytes){"xyz", 3};
        break;
    case 2:
        state->note = (h5ckpt_bytes){"longer", 6};
        break;
    case 3:
        state->note = (h5ckpt_bytes){"no\0txt", 6};
        break;
    case 4:
        state->words[0] = state->words[1], state->words[1].size = 1;
        break;
    case 5:
        h5ckpt_child(state->net, "new");
        break;
    case 6:
        h5ckpt_at(state->root, "net/new/deeper");
        break;
    case 7:
        h5ckpt_link(state->root, "alias", state->net);
        break;
    case 8:
        h5ckpt_set_metadata(state->net, "kind", "new");
        break;
    case 9:
        h5ckpt_set_metadata(state->root, "more", "");
        break;
    case 10:
        rebind(state, H5CKPT_F32, state->spare, 2, NULL);
        break;
    case 11:
        rebind(state, H5CKPT_F32, state->weight, 2, STRIDES(1, 2));
        break;
    case 12:
        rebind(state, H5CKPT_I32, state->weight, 4, NULL);
        break;
    case 13:
        H5CKPT_BIND(state->net, "tied", state->bias, 4);
        break;
    case 14:
        h5ckpt_unbind(state->net, "weight");
        break;
    case 15:
        h5ckpt_unbind(state->root, "note");
        break;
    default:
        h5ckpt_node_set_hooks(
            state->net,
            &(h5ckpt_hooks){.struct_size = sizeof(h5ckpt_hooks), .before_save = bind_late, .user = state});
    }
}

/* Some rewrite a text that the options already point at. */
static void change_options(struct state *state, int which)
{
    h5ckpt_save_options *options = &state->options;
    switch (which) {
    case 0:
        options->cast_floats = H5CKPT_F16;
        break;
    case 1:
        options->cast_integers = H5CKPT_I8;
        break;
    case 2:
        options->renames = &state->rename, options->n_renames = 1;
        break;
    case 3:
        memcpy(state->prefix, "two", 4);
        break;
    case 4:
        options->exclude = state->patterns;
        break;
    case 5:
        memcpy(state->pattern, "net/w*", 7);
        break;
    case 6:
        options->exclude = NULL, options->include = state->patterns;
        break;
    default:
        options->include = NULL;
    }
}

/* One graph is saved after each change; its twin, made anew with the same changes, has no layout yet. */
static void check_changes(void (*change)(struct state *state, int which), int count)
{
    struct state *kept = new_state();
    OK(h5ckpt_save(kept->graph, "kept.h5", &kept->options, ERR));
    for (int last = 0; last < count; last++) {
        size_t size;
        const char *before = read_file("kept.h5", &size), *name = format("fresh-%d.h5", last);
        struct state *fresh = new_state();
        for (int which = 0; which <= last; which++)
            change(fresh, which);
        change(kept, last);
        OK(h5ckpt_save(kept->graph, "kept.h5", &kept->options, ERR));
        OK(h5ckpt_save(fresh->graph, name, &fresh->options, ERR));
        check_same_bytes("kept.h5", name);
        ck_assert(size != size_of_file(name) || memcmp(before, read_file(name, NULL), size) != 0);
    }
}

TEST(every_change_to_the_graph_reaches_the_next_save)
{
    check_changes(change_graph, GRAPH_CHANGES);
}
END_TEST

TEST(every_change_to_the_options_reaches_the_next_save)
{
    check_changes(change_options, OPTION_CHANGES);
}
END_TEST

TEST(a_save_in_parts_or_a_failed_one_leaves_the_layout_usable)
{
    struct state *state = new_state();
    OK(h5ckpt_save(state->graph, "first.h5", NULL, ERR));
    OK(h5ckpt_save(state->graph, "parts.h5", SAVE_OPTIONS(.max_part_bytes = 1000), ERR));
    ck_assert_ptr_nonnull(find_files("parts.h5.*.part", NULL)[0]);
    FAILS(H5CKPT_ERR_NOT_FOUND,
          h5ckpt_save(state->graph, "no.h5", SAVE_OPTIONS(.include = PATTERNS("typo")), ERR), "typo");
    OK(h5ckpt_save(state->graph, "last.h5", NULL, ERR));
    check_same_bytes("first.h5", "last.h5");
}
END_TEST
