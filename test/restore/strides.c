/* Only views that really share a byte are an alias, however their strides interleave. */
#include "model.h"

enum { MOST_AXES = 5, MOST_VIEWS = 4, MOST_ELEMENTS = 4 * 4 * 4 * 4 * 4, ARENA = 1 << 18 };

struct view {
    h5ckpt_dtype dtype;
    uint32_t rank;
    size_t count;
    uint64_t shape[MOST_AXES];
    int64_t strides[MOST_AXES];
    unsigned char *data;
    unsigned char values[MOST_ELEMENTS * sizeof(uint64_t)];
};

TEST(strides_that_interleave_are_no_alias)
{
    float saved[] = {1, 2, 3, 4, 5, 6}, memory[8] = {0};
    h5ckpt_graph *state = new_graph(), *graph = new_graph();
    OK(H5CKPT_BIND(h5ckpt_root(state), "w", saved, 3, 2));
    OK(h5ckpt_bind_tensor(h5ckpt_root(graph), "w",
                          TENSOR(.dtype = H5CKPT_F32, .rank = 2, .shape = SHAPE(3, 2),
                                 .strides = STRIDES(2, 3), .data = memory)));
    OK(h5ckpt_restore(save_and_open(state, NULL), graph, NULL, ERR));
    static const float wanted[] = {1, 0, 3, 2, 5, 4, 0, 6};
    ck_assert_mem_eq(memory, wanted, sizeof memory);
}

static h5ckpt_status count_bytes(void *total, uint64_t offset, const void *bytes, size_t size)
{
    (void)offset, (void)bytes;
    *(size_t *)total += size;
    return H5CKPT_OK;
}

/* With strides of 2^k + 2^rank, every set of axes has its own sum, though each axis steps within the others.
 * The span, of terabytes, must cost nothing. */
TEST_EACH(callbacks_of_high_rank_and_huge_span_are_judged_exactly, 2)
{
    enum { RANK = 12 };
    uint64_t shape[RANK];
    int64_t strides[RANK];
    for (int axis = 0; axis < RANK; axis++) {
        shape[axis] = 2;
        strides[axis] = ((INT64_C(1) << axis) + (1 << RANK)) * 1000000007;
    }
    if (_i)
        strides[0] = strides[3] + strides[7] - strides[5];
    size_t total = 0;
    h5ckpt_graph *state = new_graph(), *graph = new_graph();
    OK(h5ckpt_bind_tensor(
        h5ckpt_root(state), "w",
        TENSOR(.dtype = H5CKPT_U8, .rank = RANK, .shape = shape, .data = scratch(1 << RANK))));
    OK(h5ckpt_bind_tensor(h5ckpt_root(graph), "w",
                          TENSOR(.dtype = H5CKPT_U8, .rank = RANK, .shape = shape, .strides = strides,
                                 .set = count_bytes, .user = &total)));
    ck_assert_int_eq(h5ckpt_restore(save_and_open(state, NULL), graph, NULL, ERR),
                     _i ? H5CKPT_ERR_ALIAS : H5CKPT_OK);
    ck_assert_uint_eq(total, _i ? 0 : 1 << RANK);
}

/* Views of a large `scale` are sparse. Unless `aligned`, they begin at any byte. */
static void make_view(uint64_t *seed, int64_t scale, bool aligned, bool forwards, unsigned char *middle,
                      struct view *view)
{
    static const h5ckpt_dtype dtypes[] = {H5CKPT_U8, H5CKPT_U16, H5CKPT_U32, H5CKPT_U64};
    view->dtype = dtypes[random_below(seed, COUNT(dtypes))];
    view->rank = 1 + (uint32_t)random_below(seed, 1 + random_below(seed, MOST_AXES));
    view->count = 1;
    for (size_t axis = 0; axis < view->rank; axis++) {
        view->count *= view->shape[axis] = 1 + random_below(seed, 4);
        int64_t stride = random_below(seed, 8) ? (int64_t)random_below(seed, 24) * scale : 1;
        view->strides[axis] = forwards || random_below(seed, 2) ? stride : -stride;
    }
    view->data = middle + random_below(seed, 24) * (aligned ? sizeof(uint64_t) : 1);
}

static unsigned char *place_of(const struct view *view, size_t byte)
{
    size_t item_size = h5ckpt_dtype_size(view->dtype), element = byte / item_size;
    int64_t offset = 0;
    for (size_t axis = view->rank; axis-- > 0; element /= view->shape[axis])
        offset += (int64_t)(element % view->shape[axis]) * view->strides[axis];
    return view->data + offset * (int64_t)item_size + byte % item_size;
}

/* Writes values that no other view has, so that two views that meet always conflict. False
 * if a byte of the arena is covered twice. */
static bool paint(struct view *view, size_t number)
{
    bool apart = true;
    for (size_t byte = 0; byte < view->count * h5ckpt_dtype_size(view->dtype); byte++) {
        apart &= !*place_of(view, byte);
        *place_of(view, byte) = view->values[byte] = (unsigned char)(1 + number + MOST_VIEWS * (byte % 63));
    }
    return apart;
}

static h5ckpt_status set_bytes(void *data, uint64_t offset, const void *bytes, size_t size)
{
    memcpy((char *)data + offset, bytes, size);
    return H5CKPT_OK;
}

static void bind_view(h5ckpt_graph *state, h5ckpt_graph *graph, const char *name, struct view *view,
                      bool by_callback)
{
    h5ckpt_tensor *tensor =
        TENSOR(.dtype = view->dtype, .rank = view->rank, .shape = view->shape, .data = view->values);
    OK(h5ckpt_bind_tensor(h5ckpt_root(state), name, tensor));
    tensor->strides = view->strides;
    tensor->data = by_callback ? NULL : view->data;
    tensor->set = by_callback ? set_bytes : NULL;
    tensor->user = view->data;
    OK(h5ckpt_bind_tensor(h5ckpt_root(graph), name, tensor));
}

TEST_EACH(aliases_are_those_that_brute_force_finds, 4)
{
    enum { TRIALS = 300 };
    uint64_t seed = (uint64_t)_i;
    unsigned char *arena = scratch(ARENA), *painted = scratch(ARENA), *blank_arena = scratch(ARENA);
    struct view *views = scratch(MOST_VIEWS * sizeof *views);
    int n_apart = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        size_t count = 1 + random_below(&seed, MOST_VIEWS);
        bool by_callback = count == 1 && random_below(&seed, 2), apart = true;
        h5ckpt_graph *state = new_graph(), *graph = new_graph();
        memset(arena, 0, ARENA);
        for (size_t i = 0; i < count; i++) {
            make_view(&seed, _i & 1 ? 40 : 1, _i & 2, by_callback, arena + ARENA / 2, &views[i]);
            apart &= paint(&views[i], i);
            bind_view(state, graph, format("v%zu", i), &views[i], by_callback);
        }
        memcpy(painted, arena, ARENA);
        memset(arena, 0, ARENA);
        h5ckpt_file *file;
        OK(h5ckpt_save(state, "views.h5", SAVE_OPTIONS(.flags = H5CKPT_SAVE_NO_SYNC), ERR));
        OK(h5ckpt_open("views.h5", NULL, &file, ERR));
        h5ckpt_status status = h5ckpt_restore(file, graph, NULL, ERR);
        h5ckpt_close(file);
        ck_assert_msg(status == (apart ? H5CKPT_OK : H5CKPT_ERR_ALIAS), "trial %d: %s", trial,
                      h5ckpt_status_name(status));
        ck_assert_msg(!memcmp(arena, apart ? painted : blank_arena, ARENA), "trial %d: wrong bytes", trial);
        n_apart += apart;
    }
    ck_assert_int_gt(n_apart, TRIALS / 8);
    ck_assert_int_lt(n_apart, TRIALS - TRIALS / 8);
}
