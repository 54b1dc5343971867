/* How many copies a strided tensor takes, through callbacks and on a device. */
#include "../../tools/bench/simulated_device.h"
#include "support.h"

struct memory {
    uint64_t *words;
    size_t gets, sets, bytes;
};

static h5ckpt_status get(void *user, uint64_t offset, void *buffer, size_t size)
{
    struct memory *memory = user;
    memcpy(buffer, (char *)memory->words + offset, size);
    memory->gets++;
    memory->bytes += size;
    return H5CKPT_OK;
}

static h5ckpt_status set(void *user, uint64_t offset, const void *buffer, size_t size)
{
    struct memory *memory = user;
    memcpy((char *)memory->words + offset, buffer, size);
    memory->sets++;
    memory->bytes += size;
    return H5CKPT_OK;
}

enum { CALLBACKS, CALLBACKS_SPANNING_GAPS, DEVICE };

/* A matrix of u64 whose columns each take `height` words. */
static h5ckpt_graph *by_columns(struct memory *memory, struct simulation *gpu, int way, const uint64_t *shape,
                                int64_t height)
{
    h5ckpt_tensor tensor =
        *TENSOR(.dtype = H5CKPT_U64, .rank = 2, .shape = shape, .strides = STRIDES(1, height));
    if (way == DEVICE) {
        tensor.device = gpu->device;
        tensor.buffer = memory->words;
    } else {
        tensor.flags = way == CALLBACKS ? 0 : H5CKPT_TENSOR_SPAN_GAPS;
        tensor.get = get;
        tensor.set = set;
        tensor.user = memory;
    }
    h5ckpt_graph *graph = new_graph();
    OK(h5ckpt_bind_tensor(h5ckpt_root(graph), "w", &tensor));
    return graph;
}

static size_t take_calls(struct memory *memory, struct simulation *gpu)
{
    size_t calls = memory->gets + memory->sets + gpu->copies;
    gpu->copies = memory->gets = memory->sets = memory->bytes = 0;
    return calls;
}

TEST_EACH(a_transposed_tensor_of_64_mib_takes_16_calls, 2)
{
    enum { ROWS = 2048, COLUMNS = 4096, N = ROWS * COLUMNS };
    struct simulation *gpu = simulation_new();
    struct memory memory = {scratch(N * sizeof(uint64_t))};
    for (size_t i = 0; i < N; i += 509)
        memory.words[i] = i;
    h5ckpt_graph *graph = by_columns(&memory, gpu, _i ? DEVICE : CALLBACKS, SHAPE(ROWS, COLUMNS), ROWS);
    for (int round = 0; round < 2; round++) {
        memory.words[N - 1] = (uint64_t)round;
        uint32_t flags = H5CKPT_SAVE_NO_SYNC | H5CKPT_SAVE_INCREMENTAL | (_i ? H5CKPT_SAVE_COMPRESS : 0);
        OK(h5ckpt_save(graph, "a.h5", SAVE_OPTIONS(.flags = flags), ERR));
        ck_assert_uint_eq(take_calls(&memory, gpu), 16);
    }
    memset(memory.words, 0xff, N * sizeof(uint64_t));
    OK(h5ckpt_restore(open_file("a.h5"), graph, NULL, ERR));
    ck_assert_uint_eq(memory.gets, 0);
    ck_assert_uint_eq(take_calls(&memory, gpu), 16);
    size_t i = 0;
    while (i < N - 1 && memory.words[i] == (i % 509 ? 0 : i))
        i++;
    ck_assert(i == N - 1 && memory.words[i] == 1);
    h5ckpt_device_free(gpu->device);
}
END_TEST

/* The first is a little over one panel. */
static const struct {
    int way;
    uint64_t rows, columns, most_calls;
} padded[] = {
    {DEVICE, 2100, 4000, 80}, {CALLBACKS_SPANNING_GAPS, 700, 1000, 4}, {CALLBACKS, 700, 1000, 1000}};

TEST_EACH(gaps_keep_their_bytes_and_callbacks_see_them_only_if_they_may, COUNT(padded))
{
    const uint64_t rows = padded[_i].rows, columns = padded[_i].columns, height = rows + 3,
                   n = height * columns;
    struct simulation *gpu = simulation_new();
    struct memory memory = {scratch(n * sizeof(uint64_t))};
    for (size_t i = 0; i < n; i++)
        memory.words[i] = i;
    h5ckpt_graph *graph = by_columns(&memory, gpu, padded[_i].way, SHAPE(rows, columns), (int64_t)height);
    OK(h5ckpt_save(graph, "a.h5", SAVE_OPTIONS(.flags = H5CKPT_SAVE_NO_SYNC), ERR));
    ck_assert(padded[_i].way != CALLBACKS || memory.bytes == rows * columns * sizeof(uint64_t));
    ck_assert_uint_le(take_calls(&memory, gpu), padded[_i].most_calls);
    uint64_t last_row[2];
    OK(h5ckpt_read_range(open_file("a.h5"), "w", H5CKPT_U64, last_row, (rows - 1) * columns, 2, NULL, ERR));
    ck_assert(last_row[0] == rows - 1 && last_row[1] == rows - 1 + height);

    memset(memory.words, 0xff, n * sizeof(uint64_t));
    OK(h5ckpt_restore(open_file("a.h5"), graph, NULL, ERR));
    ck_assert(padded[_i].way != CALLBACKS ||
              (!memory.gets && memory.bytes == rows * columns * sizeof(uint64_t)));
    ck_assert_uint_le(take_calls(&memory, gpu), padded[_i].most_calls);
    size_t i = 0;
    while (i < n && memory.words[i] == (i % height < rows ? i : UINT64_MAX))
        i++;
    ck_assert_uint_eq(i, n);
    h5ckpt_device_free(gpu->device);
}
END_TEST

TEST(saved_columns_are_joined_before_they_are_copied)
{
    enum { ROWS = 500, HALF = 100 };
    uint64_t *values = scratch(sizeof(uint64_t[ROWS][2 * HALF]));
    random_fill(&(uint64_t){1}, values, sizeof(uint64_t[ROWS][2 * HALF]));
    h5ckpt_graph *graph = new_graph();
    for (uint64_t left = 0; left <= HALF; left += HALF)
        h5ckpt_bind_tensor(h5ckpt_root(graph), "w",
                           TENSOR(.dtype = H5CKPT_U64, .rank = 2, .shape = SHAPE(ROWS, 2 * HALF),
                                  .offset = SHAPE(0, left), .extent = SHAPE(ROWS, HALF),
                                  .strides = STRIDES(2 * HALF, 1), .data = values + left));
    OK(h5ckpt_save(graph, "a.h5", NULL, ERR));
    struct memory memory = {scratch(sizeof(uint64_t[ROWS][2 * HALF]))};
    OK(h5ckpt_read_tensor(
        open_file("a.h5"), "w",
        TENSOR(.dtype = H5CKPT_U64, .rank = 2, .shape = SHAPE(ROWS, 2 * HALF), .set = set, .user = &memory),
        NULL, ERR));
    ck_assert_uint_eq(memory.sets, 1);
    ck_assert(!memcmp(memory.words, values, sizeof(uint64_t[ROWS][2 * HALF])));
}
END_TEST
