/* Casts, strides, flags, callbacks and shared memory. */
#include "model.h"

#include <pthread.h>

static h5ckpt_graph *graph_of(const h5ckpt_tensor *tensor)
{
    h5ckpt_graph *graph = new_graph();
    OK(h5ckpt_bind_tensor(h5ckpt_root(graph), "w", tensor));
    return graph;
}

static h5ckpt_graph *vector(h5ckpt_dtype dtype, void *data, uint64_t count)
{
    return graph_of(TENSOR(.dtype = dtype, .rank = 1, .shape = &count, .data = data));
}

TEST(casts_are_opt_in_and_round_to_nearest_even)
{
    float saved[] = {1.00390625F, 1.01171875F, -2};
    uint16_t bf16[3] = {0};
    double wide[3] = {0};
    h5ckpt_file *file = save_and_open(vector(H5CKPT_F32, saved, 3), NULL);
    FAILS(H5CKPT_ERR_DTYPE, h5ckpt_restore(file, vector(H5CKPT_BF16, bf16, 3), NULL, ERR), "bf16[3]",
          "f32[3]", "H5CKPT_ALLOW_CAST");
    OK(h5ckpt_restore(file, vector(H5CKPT_BF16, bf16, 3), WITH(.flags = H5CKPT_ALLOW_CAST), ERR));
    ck_assert_mem_eq(bf16, ((uint16_t[]){0x3f80, 0x3f82, 0xc000}), sizeof bf16);
    OK(h5ckpt_restore(file, vector(H5CKPT_F64, wide, 3), WITH(.flags = H5CKPT_ALLOW_CAST), ERR));
    ck_assert(wide[1] == saved[1]);
    FAILS(H5CKPT_ERR_DTYPE,
          h5ckpt_restore(file, vector(H5CKPT_I64, wide, 3), WITH(.flags = H5CKPT_ALLOW_CAST), ERR), "i64[3]");
    FAILS(H5CKPT_ERR_DTYPE,
          h5ckpt_restore(file, vector(H5CKPT_C64, wide, 3), WITH(.flags = H5CKPT_ALLOW_CAST), ERR), "c64[3]");
}

TEST(an_integer_out_of_range_is_found_before_any_change)
{
    enum { LENGTH = 200000 };
    int64_t *saved = scratch(LENGTH * sizeof *saved);
    uint8_t *narrow = scratch(LENGTH);
    struct model *state = filled("a"), *model = blank("a");
    OK(H5CKPT_BIND(state->root, "z", saved, LENGTH));
    OK(H5CKPT_BIND(model->root, "z", narrow, LENGTH));
    saved[0] = 255;
    saved[LENGTH - 1] = -1;
    FAILS(H5CKPT_ERR_RANGE,
          h5ckpt_restore(save_and_open(state->graph, NULL), model->graph, WITH(.flags = H5CKPT_ALLOW_CAST),
                         ERR),
          "z", "-1", "nothing was changed");
    SAME(format("%s %d", sources(model), narrow[0]), "0 0");
    saved[LENGTH - 1] = 7;
    OK(h5ckpt_restore(save_and_open(state->graph, NULL), model->graph, WITH(.flags = H5CKPT_ALLOW_CAST),
                      ERR));
    SAME(format("%s %d %d", sources(model), narrow[0], narrow[LENGTH - 1]), "1 255 7");
}

/* Memory that only callbacks reach. */
struct device {
    char *memory;
    pthread_t thread;
    size_t largest_call;
    h5ckpt_status result;
};

static h5ckpt_status note_call(struct device *device, size_t size)
{
    device->largest_call = size > device->largest_call ? size : device->largest_call;
    return pthread_equal(device->thread, pthread_self()) ? device->result : H5CKPT_ERR_UNSUPPORTED;
}

static h5ckpt_status device_get(void *user, uint64_t offset, void *buffer, size_t size)
{
    memcpy(buffer, ((struct device *)user)->memory + offset, size);
    return note_call(user, size);
}

static h5ckpt_status device_set(void *user, uint64_t offset, const void *buffer, size_t size)
{
    memcpy(((struct device *)user)->memory + offset, buffer, size);
    return note_call(user, size);
}

enum { ROWS = 70, COLUMNS = 300, ROOM = 4 * (ROWS + 2) * (COLUMNS + 2) };

static const struct {
    int64_t first, strides[2];
} layouts[] = {
    {0, {COLUMNS, 1}},
    {0, {1, ROWS}},                       /* transposed */
    {0, {COLUMNS + 20, 1}},               /* padded */
    {COLUMNS + 3, {COLUMNS + 2, 1}},      /* ghost cells */
    {1, {3 * COLUMNS, 3}},                /* a field of an array of structs */
    {ROWS * COLUMNS - 1, {-COLUMNS, -1}}, /* both axes backwards */
    {ROWS - 1, {-1, ROWS}},
};

/* Each layout as memory and, unless it runs backwards, through callbacks; always with a cast. */
TEST_EACH(a_strided_tensor_restores_and_saves_only_its_own_elements, 2 * COUNT(layouts) - 2)
{
    const int64_t first = layouts[_i % COUNT(layouts)].first, *strides = layouts[_i % COUNT(layouts)].strides;
    double *memory = scratch(ROOM * sizeof *memory), *expected = scratch(ROOM * sizeof *expected);
    for (int64_t i = 0; i < ROWS * COLUMNS; i++)
        expected[first + i / COLUMNS * strides[0] + i % COLUMNS * strides[1]] = (double)(1000 + i);
    struct device device = {.memory = (char *)(memory + first), .thread = pthread_self()};
    h5ckpt_tensor *tensor = TENSOR(.dtype = H5CKPT_F64, .rank = 2, .shape = SHAPE(ROWS, COLUMNS),
                                   .strides = strides, .user = &device);
    if (_i < (int)COUNT(layouts)) {
        tensor->data = memory + first;
    } else {
        tensor->get = device_get;
        tensor->set = device_set;
    }
    OK(h5ckpt_restore(checkpoint("w:70,300"), graph_of(tensor),
                      WITH(.flags = H5CKPT_ALLOW_CAST, .threads = 4), ERR));
    ck_assert(!memcmp((void *)memory, (void *)expected, ROOM * sizeof *memory));
    struct model *plain = blank("w:70,300");
    OK(h5ckpt_restore(save_and_open(graph_of(tensor), SAVE_OPTIONS(.cast_floats = H5CKPT_F32)), plain->graph,
                      NULL, ERR));
    SAME(sources(plain), "1");
}

TEST(callbacks_stream_in_bounded_calls_on_the_calling_thread)
{
    const uint64_t size = 20 << 20;
    uint64_t seed = 1;
    struct device from = {scratch(size), pthread_self()}, to = {scratch(size), pthread_self()};
    random_fill(&seed, from.memory, size);
    h5ckpt_file *file = save_and_open(
        graph_of(TENSOR(.dtype = H5CKPT_U8, .rank = 1, .shape = &size, .get = device_get, .user = &from)),
        SAVE_OPTIONS(.threads = 4));
    h5ckpt_graph *graph =
        graph_of(TENSOR(.dtype = H5CKPT_U8, .rank = 1, .shape = &size, .set = device_set, .user = &to));
    OK(h5ckpt_restore(file, graph, WITH(.threads = 4), ERR));
    ck_assert(!memcmp(from.memory, to.memory, size));
    ck_assert(from.largest_call <= 8 << 20 && to.largest_call <= 8 << 20);
    to.result = H5CKPT_ERR_IO;
    FAILS(H5CKPT_ERR_IO, h5ckpt_restore(file, graph, NULL, ERR), "w: the set callback returned H5CKPT_ERR_IO",
          "partly");
    FAILS(H5CKPT_ERR_INVALID, h5ckpt_save(graph, "a.h5", NULL, ERR), "no get callback");
}

TEST(a_computed_tensor_must_be_read_only_and_is_counted_like_any)
{
    struct model *model = blank("a");
    struct device device = {scratch(8), pthread_self()};
    h5ckpt_tensor *computed = TENSOR(.flags = H5CKPT_TENSOR_REPLACE, .dtype = H5CKPT_F32, .rank = 1,
                                     .shape = SHAPE(2), .get = device_get, .user = &device);
    OK(h5ckpt_bind_tensor(model->root, "b", computed));
    FAILS(H5CKPT_ERR_TENSOR_COUNT,
          h5ckpt_restore_nodes(checkpoint("a"), TARGETS({0, model->root}), NULL, ERR), "(a, b)");
    FAILS(H5CKPT_ERR_INVALID, h5ckpt_restore(checkpoint("a b"), model->graph, NULL, ERR), "b in the target",
          "no set callback");
    SAME(sources(model), "0");
    computed->flags |= H5CKPT_TENSOR_READ_ONLY;
    OK(h5ckpt_bind_tensor(model->root, "b", computed));
    OK(h5ckpt_restore(checkpoint("a b:7"), model->graph, NULL, ERR));
    OK(h5ckpt_restore(checkpoint("a"), model->graph, NULL, ERR));
    SAME(sources(model), "1");
    SAME(keys_of(save_and_open(model->graph, NULL)), "a b");
}

TEST(an_optional_tensor_may_be_absent_but_not_different)
{
    struct model *model = blank("a b");
    OK(h5ckpt_bind_tensor(model->root, "b",
                          TENSOR(.flags = H5CKPT_TENSOR_OPTIONAL | H5CKPT_TENSOR_REPLACE, .dtype = H5CKPT_F32,
                                 .rank = 1, .shape = SHAPE(2), .data = model->values[1])));
    OK(h5ckpt_restore_nodes(checkpoint("a"), TARGETS({0, model->root}), STRICT, ERR));
    SAME(format("%s %s", sources(model), findings()), "1 0 ~MISSING b");
    FAILS(H5CKPT_ERR_SHAPE, h5ckpt_restore(checkpoint("a b:3"), model->graph, NULL, ERR), "f32[3]");
    OK(h5ckpt_restore(checkpoint("b a"), model->graph, NULL, ERR));
    SAME(sources(model), "2 1");
}

/* A tensor of `rows` by 2 floats within one array. */
struct view {
    int64_t first;
    uint64_t rows;
    int64_t strides[2];
};

static h5ckpt_graph *views_of(float *array, const struct view *views)
{
    h5ckpt_graph *graph = new_graph();
    for (int i = 0; i < 3 && views[i].rows; i++)
        OK(h5ckpt_bind_tensor(h5ckpt_root(graph), format("%c", 'a' + i),
                              TENSOR(.dtype = H5CKPT_F32, .rank = 2, .shape = SHAPE(views[i].rows, 2),
                                     .strides = views[i].strides, .data = array + views[i].first)));
    return graph;
}

static const struct {
    struct view views[3];
    bool overlap;
} sharings[] = {
    {{{0, 2, {2, 1}}, {0, 2, {2, 1}}}, true},   /* tied */
    {{{0, 2, {2, 1}}, {0, 2, {1, 2}}}, true},   /* tied to its transpose */
    {{{0, 2, {2, 1}}, {3, 2, {2, 1}}}, true},   /* by one element */
    {{{0, 4, {2, 1}}, {2, 1, {2, 1}}}, true},   /* a row of the other */
    {{{0, 3, {4, 1}}, {1, 3, {4, 1}}}, true},   /* by one column */
    {{{0, 2, {2, 1}}, {3, 2, {-2, -1}}}, true}, /* reversed */
    {{{0, 3, {4, 1}}, {2, 3, {4, 1}}}, false},  /* halves of each row */
    {{{0, 3, {4, 2}}, {1, 3, {4, 2}}}, false},  /* two fields */
    {{{0, 3, {4, 1}}, {2, 2, {8, 1}}}, false},  /* with different periods */
};

TEST_EACH(shared_memory_needs_equal_sources, COUNT(sharings))
{
    float whole[16], other[16], memory[16] = {0};
    uint64_t seed = 1;
    for (size_t i = 0; i < COUNT(whole); i++) {
        whole[i] = (float)(1 + i);
        other[i] = (float)(100 + random_below(&seed, 1000));
    }
    const struct view *views = sharings[_i].views;
    h5ckpt_graph *graph = views_of(memory, views), *differing = views_of(whole, views);
    OK(h5ckpt_bind_tensor(h5ckpt_root(differing), "b",
                          TENSOR(.flags = H5CKPT_TENSOR_REPLACE, .dtype = H5CKPT_F32, .rank = 2,
                                 .shape = SHAPE(views[1].rows, 2), .data = other)));
    h5ckpt_status status = h5ckpt_restore(save_and_open(differing, NULL), graph, NULL, ERR);
    ck_assert_int_eq(status, sharings[_i].overlap ? H5CKPT_ERR_ALIAS : H5CKPT_OK);
    ck_assert(memory[0] == (status ? 0 : 1));
    OK(h5ckpt_restore(save_and_open(views_of(whole, views), NULL), graph, NULL, ERR));
    for (const struct view *view = views; view->rows; view++) {
        for (int64_t i = 0; i < 2 * (int64_t)view->rows; i++) {
            int64_t place = view->first + i / 2 * view->strides[0] + i % 2 * view->strides[1];
            ck_assert(memory[place] == whole[place]);
        }
    }
}

TEST(a_conflict_names_the_pair_that_differs)
{
    float whole[8] = {1, 2, 3, 4, 5, 6, 7, 8}, odd[2] = {7, 9}, memory[8];
    const struct view views[] = {{0, 4, {2, 1}}, {2, 1, {2, 1}}, {6, 1, {2, 1}}};
    h5ckpt_graph *state = views_of(whole, views);
    OK(h5ckpt_unbind(h5ckpt_root(state), "c"));
    OK(H5CKPT_BIND(h5ckpt_root(state), "c", odd, 1, 2));
    FAILS(H5CKPT_ERR_ALIAS, h5ckpt_restore(save_and_open(state, NULL), views_of(memory, views), NULL, ERR),
          "a and c share memory");
}

TEST(tied_memory_takes_equal_values_that_were_saved_apart)
{
    struct model *state = filled("a:300000 b:300000"), *tied = blank("a:300000");
    OK(H5CKPT_BIND(tied->root, "b", tied->values[0], 300000));
    memcpy(state->values[1], state->values[0], 299999 * sizeof(float));
    FAILS(H5CKPT_ERR_ALIAS,
          h5ckpt_restore(save_and_open(state->graph, NULL), tied->graph,
                         WITH(.flags = H5CKPT_DRY_RUN | H5CKPT_SKIP_MISMATCHED), ERR),
          "a and b differ");
    state->values[1][299999] = state->values[0][299999];
    OK(h5ckpt_restore(save_and_open(state->graph, NULL), tied->graph, NULL, ERR));
    SAME(sources(tied), "1");
}

TEST(one_node_cannot_take_two_different_saved_nodes)
{
    h5ckpt_file *file = checkpoint("a/w b/w");
    struct model *model = blank("a/w b>a");
    FAILS(H5CKPT_ERR_ALIAS, h5ckpt_restore(file, model->graph, NULL, ERR), "a/w and b/w differ");
    FAILS(H5CKPT_ERR_ALIAS,
          h5ckpt_restore_nodes(file, TARGETS({1, node_at(model, "a")}, {2, node_at(model, "a")}), NULL, ERR),
          "differ");
    SAME(sources(model), "0");
}

/* Matching a target anew each time would take memory for the product of targets and tensors. */
TEST(a_repeated_target_is_matched_once)
{
    h5ckpt_file *file = checkpoint("a/w b/w");
    struct model *model = blank("a/w a/new b/w");
    h5ckpt_node *a = node_at(model, "a");
    OK(h5ckpt_restore_nodes(file,
                            TARGETS({1, a}, {2, node_at(model, "b")}, {1, a}, {H5CKPT_ID_OF_PATH, a, "a"}),
                            WITH(.flags = H5CKPT_ALLOW_MISSING), ERR));
    SAME(findings(), "~MISSING a/new");
    SAME(sources(model), "1 0 2");
}
END_TEST

TEST(a_broadcast_view_saves_but_does_not_restore)
{
    float row[2] = {1, 2};
    h5ckpt_graph *graph = views_of(row, (struct view[3]){{0, 5, {0, 1}}});
    FAILS(H5CKPT_ERR_ALIAS, h5ckpt_restore(save_and_open(graph, NULL), graph, NULL, ERR),
          "several elements in the same memory");
}

TEST(strings_that_share_memory_must_be_equal)
{
    h5ckpt_bytes saved[] = {{"ab", 2}, {"ab", 2}, {"ac", 2}}, value[3] = {0};
    h5ckpt_graph *state = vector(H5CKPT_STRING, saved, 1), *graph = vector(H5CKPT_STRING, value, 1);
    OK(H5CKPT_BIND(h5ckpt_root(state), "v", saved + 1, 1));
    OK(H5CKPT_BIND(h5ckpt_root(graph), "v", value, 1));
    OK(h5ckpt_restore(save_and_open(state, NULL), graph, NULL, ERR));
    SAME(value->data, "ab");
    saved[1] = saved[2];
    FAILS(H5CKPT_ERR_ALIAS, h5ckpt_restore(save_and_open(state, NULL), graph, NULL, ERR), "differ");

    h5ckpt_graph *shards = new_graph(), *shifted = vector(H5CKPT_STRING, value, 2);
    for (uint64_t i = 0; i < 2; i++)
        OK(h5ckpt_bind_tensor(h5ckpt_root(shards), "w",
                              TENSOR(.dtype = H5CKPT_STRING, .rank = 1, .shape = SHAPE(2), .offset = &i,
                                     .extent = SHAPE(1), .data = value)));
    FAILS(H5CKPT_ERR_ALIAS,
          h5ckpt_restore(save_and_open(vector(H5CKPT_STRING, saved, 2), NULL), shards, NULL, ERR),
          "share memory");
    OK(H5CKPT_BIND(h5ckpt_root(shifted), "v", value + 1, 2));
    FAILS(H5CKPT_ERR_ALIAS, h5ckpt_restore(save_and_open(shifted, NULL), shifted, NULL, ERR),
          "partly share memory");
}
