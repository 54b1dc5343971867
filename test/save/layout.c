/* The same state gives the same bytes, whether or not an earlier save has left a layout. */
#include "compare.h"
#include "hdf5/build/image_cache.h"
#include "sample.h"

#include <hdf5.h>
#include <unistd.h>

TEST(the_same_state_gives_the_same_bytes)
{
    h5ckpt_graph *graph = sample_graph(SAMPLE_PARTS);
    OK(h5ckpt_save(graph, "first.h5", NULL, ERR));
    OK(h5ckpt_save(graph, "kept.h5", SAVE_OPTIONS(.threads = 1), ERR));
    h5ckpt_graph_free(graph);
    /* HDF5's time stamps count seconds. */
    sleep(1);
    hc_image_cache_clear();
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

/* One graph is saved after each change; its twins are made anew with the same changes, and one finds no
 * layout. */
static void check_changes(void (*change)(struct state *state, int which), int count)
{
    struct state *kept = new_state();
    OK(h5ckpt_save(kept->graph, "kept.h5", &kept->options, ERR));
    for (int last = 0; last < count; last++) {
        size_t size;
        const char *before = read_file("kept.h5", &size), *name = format("fresh-%d.h5", last);
        struct state *fresh = new_state(), *twin = new_state();
        for (int which = 0; which <= last; which++)
            change(fresh, which), change(twin, which);
        change(kept, last);
        OK(h5ckpt_save(twin->graph, "twin.h5", &twin->options, ERR));
        OK(h5ckpt_save(kept->graph, "kept.h5", &kept->options, ERR));
        hc_image_cache_clear();
        OK(h5ckpt_save(fresh->graph, name, &fresh->options, ERR));
        check_same_bytes("twin.h5", name);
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

/* libhdf5 numbers its dataspaces in turn, and a layout takes some. */
static bool has_laid_out(void)
{
    static hid_t last;
    hid_t before = last;
    last = H5Screate(H5S_SCALAR);
    ck_assert_int_ge(H5Sclose(last), 0);
    return last != before + 1;
}

TEST_EACH(a_new_graph_of_a_known_structure_is_not_laid_out_again, 8)
{
    h5ckpt_manager_options options = {.struct_size = sizeof options,
                                      .save = SAVE_OPTIONS(.max_part_bytes = _i & 1 ? 40 : 0),
                                      .flags = _i & 2 ? H5CKPT_MANAGER_ASYNC : 0};
    h5ckpt_saver *saver = h5ckpt_saver_new();
    h5ckpt_manager *manager;
    OK(h5ckpt_manager_open("run", &options, &manager, ERR));
    has_laid_out();
    for (int step = 1; step <= 3; step++) {
        struct state *state = new_state();
        state->weight[0] = (float)step;
        state->options.max_part_bytes = _i & 1 ? 40 : 0;
        const char *path = _i & 4 ? "run" : format("%d.h5", step);
        OK(_i & 4   ? h5ckpt_manager_save(manager, state->graph, step, &(double){1.0 / step}, ERR)
           : _i & 2 ? h5ckpt_saver_save(saver, state->graph, path, &state->options, ERR)
                    : h5ckpt_save(state->graph, path, &state->options, ERR));
        OK(h5ckpt_saver_wait(saver, ERR));
        OK(h5ckpt_manager_wait(manager, ERR));
        ck_assert_int_eq(has_laid_out(), step == 1);
        check_holds(open_file(path), state->graph);
        has_laid_out();
    }
    OK(h5ckpt_saver_close(saver, ERR));
    OK(h5ckpt_manager_close(manager, ERR));
}
END_TEST

static bool needs_layout(int number, size_t length)
{
    h5ckpt_graph *graph = h5ckpt_graph_new();
    char *text = memset(calloc(length + 1, 1), 'x', length);
    h5ckpt_set_metadata(h5ckpt_at(h5ckpt_root(graph), "%d", number), "text", text);
    has_laid_out();
    OK(h5ckpt_save(graph, "a.h5", SAVE_OPTIONS(.flags = H5CKPT_SAVE_NO_SYNC), ERR));
    h5ckpt_graph_free(graph);
    free(text);
    return has_laid_out();
}

TEST_EACH(the_layouts_that_were_used_longest_ago_give_way, 2)
{
    int room = _i ? 3 : HC_IMAGE_CACHE_ENTRIES;
    size_t length = _i ? HC_IMAGE_CACHE_BYTES / 4 : 1;
    for (int number = 0; number < room; number++)
        ck_assert(needs_layout(number, length));
    ck_assert(!needs_layout(0, length));
    ck_assert(needs_layout(room, length));
    ck_assert(!needs_layout(0, length) && !needs_layout(2, length));
    ck_assert(needs_layout(1, length));
}
END_TEST

TEST(a_text_of_megabytes_is_saved_and_shown)
{
    enum { LENGTH = 5 << 20 };
    ck_assert(needs_layout(0, LENGTH) && !needs_layout(0, LENGTH));
    h5ckpt_file *file = open_file("a.h5");
    OK(h5ckpt_verify(file, NULL, ERR));
    ck_assert_uint_eq(strspn(h5ckpt_metadata(h5ckpt_file_node(file, 1), "text"), "x"), LENGTH);
    ck_assert_int_eq(strtol(run("h5dump -a /0/text a.h5 | grep -F '(0)' | tr -cd x | wc -c", NULL), NULL, 10),
                     LENGTH);
}
END_TEST
