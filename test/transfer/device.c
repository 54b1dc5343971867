/* Saving from and restoring to a simulated device. The random combinations in test/save use one too. */
#include "../../tools/bench/simulated_device.h"
#include "support.h"

enum { ROWS = 100, COLUMNS = 300, N = ROWS * COLUMNS };

#define ON(simulation, values, ...)                                                                          \
    TENSOR(.dtype = H5CKPT_F32, .device = (simulation)->device, .buffer = (values), __VA_ARGS__)
#define MATRIX .rank = 2, .shape = SHAPE(ROWS, COLUMNS)
#define VECTOR(count) .rank = 1, .shape = SHAPE(count)

/* Every kind of binding, in one buffer without gaps. */
struct state {
    float plain[10 * N], transposed[N], pairs[2 * N], tiny[3];
};

static void fill(struct state *state, size_t first)
{
    for (size_t i = 0; i < sizeof *state / sizeof(float); i++)
        ((float *)state)[i] = (float)((first + i) % 251);
}

static struct state *new_state(size_t first)
{
    struct state *state = scratch(sizeof *state);
    fill(state, first);
    return state;
}

static h5ckpt_graph *graph_of(const struct simulation *gpu, struct state *state)
{
    h5ckpt_graph *graph = new_graph();
    h5ckpt_node *root = h5ckpt_root(graph);
    h5ckpt_bind_tensor(root, "plain", ON(gpu, state->plain, VECTOR(10 * N)));
    h5ckpt_bind_tensor(root, "tiny", ON(gpu, state->tiny, VECTOR(3)));
    h5ckpt_bind_tensor(root, "transposed", ON(gpu, state->transposed, MATRIX, .strides = STRIDES(1, ROWS)));
    h5ckpt_bind_tensor(root, "even", ON(gpu, state->pairs, VECTOR(N), .strides = STRIDES(2)));
    h5ckpt_bind_tensor(root, "odd", ON(gpu, state->pairs, VECTOR(N), .strides = STRIDES(2), .address = 4));
    return graph;
}

static h5ckpt_status restore(const char *path, h5ckpt_graph *graph, h5ckpt_error **err)
{
    h5ckpt_file *file;
    OK(h5ckpt_open(path, NULL, &file, NULL));
    h5ckpt_status status = h5ckpt_restore(file, graph, RESTORE_OPTIONS(.flags = H5CKPT_ALLOW_CAST), err);
    h5ckpt_close(file);
    return status;
}

static void check_holds(const char *path, size_t first)
{
    struct simulation *gpu = simulation_new();
    struct state *state = new_state(first + 1);
    OK(restore(path, graph_of(gpu, state), ERR));
    ck_assert(!memcmp((char *)state, (char *)new_state(first), sizeof *state));
    h5ckpt_device_free(gpu->device);
}

static const h5ckpt_save_options ways[] = {
    {sizeof *ways, H5CKPT_SAVE_NO_SYNC},
    {sizeof *ways, H5CKPT_SAVE_NO_SYNC | H5CKPT_SAVE_COMPRESS | H5CKPT_SAVE_REQUIRE_FINITE},
    {sizeof *ways, H5CKPT_SAVE_NO_SYNC | H5CKPT_SAVE_INCREMENTAL, .cast_floats = H5CKPT_BF16}};

static h5ckpt_status save(h5ckpt_saver *saver, h5ckpt_graph *graph, const h5ckpt_save_options *way,
                          h5ckpt_error **err)
{
    if (!saver)
        return h5ckpt_save(graph, "a.h5", way, err);
    h5ckpt_status status = h5ckpt_saver_save(saver, graph, "a.h5", way, err);
    return status ? status : h5ckpt_saver_wait(saver, err);
}

TEST_EACH(each_failure_of_the_device_fails_a_save_and_keeps_the_old_checkpoint, 2 * COUNT(ways))
{
    struct state *state = new_state(0);
    for (long call = 0;; call++) {
        struct simulation *gpu = simulation_new();
        h5ckpt_saver *saver = _i % 2 ? h5ckpt_saver_new() : NULL;
        const char *before = list_folder(".");
        gpu->failing_call = call;
        h5ckpt_status status = save(saver, graph_of(gpu, state), &ways[_i / 2], ERR);
        bool has_failed = call && gpu->failing_call <= 0;
        ck_assert_uint_eq(gpu->in_flight, 0);
        h5ckpt_device_free(gpu->device);
        OK(h5ckpt_saver_close(saver, NULL));
        if (has_failed) {
            FAILS(H5CKPT_ERR_DEVICE, status, "a.h5", "the card fell off the bus (error 719)");
            ck_assert_str_eq(list_folder("."), before);
            float tiny[3];
            OK(h5ckpt_read_tensor(open_file("a.h5"), "tiny",
                                  TENSOR(.dtype = H5CKPT_F32, VECTOR(3), .data = tiny),
                                  RESTORE_OPTIONS(.flags = H5CKPT_ALLOW_CAST), ERR));
            ck_assert(tiny[0] == 13 * N % 251);
            continue;
        }
        OK(status);
        if (call) {
            ck_assert_int_gt(call, 10);
            break;
        }
        fill(state, 7);
    }
    check_holds("a.h5", 7);
}
END_TEST

TEST_EACH(each_failure_of_the_device_fails_a_restore, COUNT(ways))
{
    struct simulation *gpu = simulation_new();
    struct state *state = new_state(0);
    OK(save(NULL, graph_of(gpu, state), &ways[_i], ERR));
    h5ckpt_device_free(gpu->device);
    fill(state, 7);
    long call = 0;
    for (bool has_failed = true; has_failed;) {
        gpu = simulation_new();
        gpu->failing_call = ++call;
        h5ckpt_status status = restore("a.h5", graph_of(gpu, state), ERR);
        ck_assert_uint_eq(gpu->in_flight, 0);
        if ((has_failed = gpu->failing_call <= 0))
            FAILS(H5CKPT_ERR_DEVICE, status, "a.h5", "the card fell off the bus");
        else
            OK(status);
        h5ckpt_device_free(gpu->device);
    }
    ck_assert_int_gt(call, 10);
    ck_assert(!memcmp((char *)state, (char *)new_state(0), sizeof *state));
}
END_TEST

TEST_EACH(a_copy_that_fails_in_flight_names_its_tensor, 3)
{
    struct simulation *gpu = simulation_new();
    h5ckpt_graph *graph = new_graph();
    h5ckpt_bind_tensor(h5ckpt_root(graph), "bias", ON(gpu, (float[3]){0}, VECTOR(3)));
    h5ckpt_saver *saver = _i == 1 ? h5ckpt_saver_new() : NULL;
    OK(save(saver, graph, ways, ERR));
    gpu->failing_call = 3;
    FAILS(H5CKPT_ERR_DEVICE, _i == 2 ? restore("a.h5", graph, ERR) : save(saver, graph, ways, ERR),
          "bias: the device failed to copy: the card");
    OK(h5ckpt_saver_close(saver, ERR));
    h5ckpt_device_free(gpu->device);
}
END_TEST

static void train(void *state)
{
    fill(state, 5);
}

TEST_EACH(a_save_and_a_restore_come_after_the_queued_work, 3)
{
    struct simulation *gpu = simulation_new();
    struct state *state = gpu->context = new_state(0);
    h5ckpt_graph *graph = graph_of(gpu, state);
    h5ckpt_saver *saver = _i == 1 ? h5ckpt_saver_new() : NULL;
    OK(save(saver, graph, ways, ERR));
    gpu->work = train;
    OK(_i == 2 ? restore("a.h5", graph, ERR) : save(saver, graph, ways, ERR));
    ck_assert(!gpu->work && state->plain[0] == (_i == 2 ? 0 : 5));
    check_holds("a.h5", _i == 2 ? 0 : 5);
    OK(h5ckpt_saver_close(saver, ERR));
    h5ckpt_device_free(gpu->device);
}
END_TEST

TEST_EACH(a_background_save_returns_with_its_copies_queued, 2)
{
    struct simulation *gpu = simulation_new();
    h5ckpt_graph *graph = graph_of(gpu, new_state(0));
    h5ckpt_saver *saver = h5ckpt_saver_new();
    for (size_t round = 0; round < 2; round++) {
        simulation_hold(gpu, true);
        OK(h5ckpt_saver_save(saver, graph, "a.h5",
                             SAVE_OPTIONS(.flags = _i ? H5CKPT_SAVE_NO_FENCE : 0, .cast_floats = H5CKPT_F16),
                             ERR));
        ck_assert_uint_eq(gpu->in_flight, 5);
        ck_assert_uint_eq(gpu->fences, round + !_i);
        OK(h5ckpt_device_fence(gpu->device, ERR));
        OK(h5ckpt_device_fence(gpu->device, ERR));
        ck_assert_uint_eq(gpu->fences, round + 1);
        ck_assert_uint_eq(gpu->allocations, 1);
        if (round) {
            OK(h5ckpt_unbind(h5ckpt_root(graph), "transposed"));
            h5ckpt_device_free(gpu->device);
        }
        simulation_hold(gpu, false);
        OK(h5ckpt_saver_wait(saver, ERR));
    }
    OK(h5ckpt_saver_close(saver, ERR));
    check_holds("a.h5", 0);
}
END_TEST

TEST(a_restore_makes_the_fence_that_the_program_owes)
{
    struct simulation *gpu = simulation_new();
    h5ckpt_graph *graph = graph_of(gpu, new_state(0));
    h5ckpt_saver *saver = h5ckpt_saver_new();
    OK(save(saver, graph, SAVE_OPTIONS(.flags = H5CKPT_SAVE_NO_FENCE), ERR));
    OK(restore("a.h5", graph, ERR));
    ck_assert_uint_eq(gpu->fences, 1);
    OK(h5ckpt_saver_close(saver, ERR));
    h5ckpt_device_free(gpu->device);
}
END_TEST

TEST(staging_memory_is_bounded_and_reused_and_small_copies_overlap)
{
    struct simulation *gpu = simulation_new();
    h5ckpt_graph *graph = new_graph();
    float *values = scratch(200 * N * sizeof(float));
    h5ckpt_bind_tensor(h5ckpt_root(graph), "large", ON(gpu, values, VECTOR(199 * N)));
    for (size_t i = 0; i < 100; i++)
        h5ckpt_bind_tensor(h5ckpt_root(graph), format("%zu", i),
                           ON(gpu, values + 199 * N + i * 16, VECTOR(16)));
    for (int round = 0; round < 2; round++) {
        OK(h5ckpt_save(graph, "a.h5", SAVE_OPTIONS(.flags = H5CKPT_SAVE_NO_SYNC, .threads = 64), ERR));
        OK(restore("a.h5", graph, ERR));
    }
    ck_assert_uint_eq(gpu->allocations, 1);
    ck_assert_uint_ge(gpu->most_in_flight, 100);
    OK(h5ckpt_save(graph, "a.h5",
                   SAVE_OPTIONS(.flags = H5CKPT_SAVE_NO_SYNC, .threads = 64, .cast_floats = H5CKPT_F64),
                   ERR));
    ck_assert_uint_le(gpu->staging_bytes, 128000000);
    h5ckpt_device_free(gpu->device);
}
END_TEST

/* Two tensors at one address: on the host, in two buffers of a device, or on two devices. */
TEST_EACH(ties_and_aliases_need_the_same_device_and_buffer, 4)
{
    struct simulation *gpu = simulation_new(), *other = simulation_new();
    float values[2][4] = {{1, 2, 3, 4}, {5, 6, 7, 8}};
    /* NOLINTBEGIN(performance-no-int-to-ptr): buffers that lead from the first row's address to the second */
    uint64_t address = (uintptr_t)values;
    void *next_row = (void *)sizeof *values;
    /* NOLINTEND(performance-no-int-to-ptr) */
    other->shift = -(intptr_t)sizeof *values;
    const h5ckpt_tensor *seconds[] = {ON(gpu, next_row, VECTOR(4), .address = address),
                                      TENSOR(.dtype = H5CKPT_F32, VECTOR(4), .data = values),
                                      ON(gpu, NULL, VECTOR(4), .address = address),
                                      ON(other, next_row, VECTOR(4), .address = address)};
    h5ckpt_graph *graph = new_graph(), *different = new_graph();
    h5ckpt_bind_tensor(h5ckpt_root(graph), "a", seconds[0]);
    h5ckpt_bind_tensor(h5ckpt_root(graph), "b", seconds[_i]);
    OK(h5ckpt_save(graph, "a.h5", NULL, ERR));
    const h5ckpt_entry *b;
    OK(h5ckpt_find_tensor(open_file("a.h5"), "b", &b, ERR));
    ck_assert((h5ckpt_entry_tied_to(b) != NULL) == (_i == 0));
    OK(restore("a.h5", graph, ERR));

    float saved[2][4] = {{9}, {10}};
    H5CKPT_BIND(h5ckpt_root(different), "a", saved[0], 4);
    H5CKPT_BIND(h5ckpt_root(different), "b", saved[1], 4);
    OK(h5ckpt_save(different, "b.h5", NULL, ERR));
    if (_i == 0)
        FAILS(H5CKPT_ERR_ALIAS, restore("b.h5", graph, ERR), "share memory");
    else
        OK(restore("b.h5", graph, ERR));
    ck_assert(values[0][0] == (_i ? 10 : 1) && values[1][0] == (_i ? 9 : 5));
    h5ckpt_device_free(gpu->device);
    h5ckpt_device_free(other->device);
}
END_TEST

TEST(a_refused_restore_starts_no_copy)
{
    struct simulation *gpu = simulation_new();
    float values[6] = {1, 2, 3, 4, 5, 6};
    h5ckpt_graph *apart = new_graph(), *overlapping = new_graph();
    H5CKPT_BIND(h5ckpt_root(apart), "a", values, 3);
    H5CKPT_BIND(h5ckpt_root(apart), "b", values + 3, 3);
    OK(h5ckpt_save(apart, "a.h5", NULL, ERR));
    h5ckpt_bind_tensor(h5ckpt_root(overlapping), "a", ON(gpu, values, VECTOR(3)));
    h5ckpt_bind_tensor(h5ckpt_root(overlapping), "b", ON(gpu, values, VECTOR(3), .address = 8));
    FAILS(H5CKPT_ERR_ALIAS, restore("a.h5", overlapping, ERR), "share memory");
    ck_assert_uint_eq(gpu->copies, 0);
    h5ckpt_device_free(gpu->device);
}
END_TEST

TEST(bad_drivers_and_bindings_are_refused)
{
    h5ckpt_device *device;
    FAILS(H5CKPT_ERR_INVALID, h5ckpt_device_new(&(h5ckpt_driver){sizeof(h5ckpt_driver)}, &device, ERR),
          "every callback");
    FAILS(H5CKPT_ERR_INVALID, h5ckpt_device_fence(device, ERR), "the device is NULL");
    struct simulation *gpu = simulation_new();
    float values[2];
    const struct {
        const h5ckpt_tensor *tensor;
        const char *reason;
    } cases[] = {{TENSOR(.dtype = H5CKPT_F32, .address = 64), "the device is NULL"},
                 {ON(gpu, NULL, VECTOR(2)), "is NULL"},
                 {ON(gpu, values, .data = values), "not both"},
                 {ON(gpu, values, .address = UINT64_MAX - 1), "overflows"},
                 {ON(gpu, values, VECTOR(2), .strides = STRIDES(-1)), "negative"},
                 {TENSOR(.dtype = H5CKPT_STRING, .device = gpu->device, .buffer = values), "strings"}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        h5ckpt_graph *graph = new_graph();
        h5ckpt_bind_tensor(h5ckpt_root(graph), "x", cases[i].tensor);
        FAILS(H5CKPT_ERR_INVALID, h5ckpt_graph_status(graph, ERR), cases[i].reason);
    }
    h5ckpt_device_free(gpu->device);
}
END_TEST
