/* Sizes and values that have broken other checkpoint libraries. */
#include "compare.h"

#include <stdio.h>

static void round_trip(h5ckpt_graph *graph, const char *path)
{
    OK(h5ckpt_save(graph, path, SAVE_OPTIONS(.flags = H5CKPT_SAVE_NO_SYNC), ERR));
    check_holds(open_file(path), graph);
}

static char *repeated(char character, size_t count)
{
    return memset(scratch(count), character, count);
}

TEST(format_limit_many_long_names_and_a_large_text)
{
    static uint8_t values[5000];
    h5ckpt_bytes config = {repeated('c', 1 << 20), 1 << 20};
    h5ckpt_graph *graph = new_graph();
    h5ckpt_node *root = h5ckpt_root(graph);
    for (size_t i = 0; i < COUNT(values); i++) {
        values[i] = (uint8_t)i;
        H5CKPT_BIND_SCALAR(root, format("%0100zu", i), &values[i]);
    }
    h5ckpt_bind_bytes(root, "config", &config);
    h5ckpt_set_metadata(root, "config", config.data);
    round_trip(graph, "a.h5");
    CONTAINS(run("h5dump -H -a /config a.h5", NULL), "STRSIZE 1048577");
}
END_TEST

TEST(format_limit_the_longest_names_deepest_path_and_highest_rank)
{
    uint8_t value = 1, other = 2;
    uint64_t ones[H5CKPT_MAX_RANK];
    for (size_t axis = 0; axis < H5CKPT_MAX_RANK; axis++)
        ones[axis] = 1;
    const char *dots = repeated('.', H5CKPT_MAX_NAME_BYTES);
    h5ckpt_graph *graph = new_graph();
    h5ckpt_node *wide = h5ckpt_child(h5ckpt_root(graph), dots), *deep = h5ckpt_root(graph);
    h5ckpt_bind(wide, dots, H5CKPT_U8, &value, H5CKPT_MAX_RANK, ones);
    h5ckpt_set_metadata(wide, dots, dots);
    for (int depth = 0; depth < H5CKPT_MAX_DEPTH; depth++)
        deep = h5ckpt_child(deep, "d");
    H5CKPT_BIND_SCALAR(deep, "w", &other);
    h5ckpt_link(deep, dots, wide);
    round_trip(graph, "a.h5");
}
END_TEST

TEST_EACH(dtype_lost_every_pattern_of_the_small_floats, 2)
{
    static uint16_t words[1 << 16];
    static uint8_t bytes[1 << 8];
    for (size_t i = 0; i < COUNT(words); i++) {
        words[i] = (uint16_t)i;
        bytes[i % COUNT(bytes)] = (uint8_t)i;
    }
    h5ckpt_graph *graph = new_graph();
    H5CKPT_BIND_AS(h5ckpt_root(graph), "bf16", H5CKPT_BF16, words, COUNT(words));
    H5CKPT_BIND_AS(h5ckpt_root(graph), "e4m3", H5CKPT_F8E4M3, bytes, COUNT(bytes));
    H5CKPT_BIND_AS(h5ckpt_root(graph), "e5m2", H5CKPT_F8E5M2, bytes, COUNT(bytes));
    H5CKPT_BIND_AS(h5ckpt_root(graph), "f16", H5CKPT_F16, words, COUNT(words));
    round_trip(graph, _i ? "a.safetensors" : "a.h5");
}
END_TEST

TEST_EACH(scaling_a_hundred_thousand_tensors_in_one_node, 2)
{
    enum { TENSORS = 100000, BYTES = TENSORS * 4 * sizeof(float) };
    const char *path = _i ? "a.safetensors" : "a.h5";
    float *values = scratch(BYTES);
    char name[32];
    random_fill(&(uint64_t){1}, values, BYTES);
    const void *wanted = memcpy(scratch(BYTES), values, BYTES);
    h5ckpt_graph *graph = new_graph();
    for (size_t i = 0; i < TENSORS; i++) {
        snprintf(name, sizeof name, "t%zu", i);
        H5CKPT_BIND(h5ckpt_child(h5ckpt_root(graph), "wide"), name, values + 4 * i, 4);
    }
    OK(h5ckpt_save(graph, path, SAVE_OPTIONS(.flags = H5CKPT_SAVE_NO_SYNC), ERR));
    memset(values, 0, BYTES);
    h5ckpt_file *file = open_file(path);
    OK(h5ckpt_restore(file, graph, NULL, ERR));
    ck_assert(!memcmp((const void *)values, wanted, BYTES));
    for (size_t i = 0; i < TENSORS; i++) {
        const h5ckpt_entry *entry;
        snprintf(name, sizeof name, "wide%ct%zu", _i ? '.' : '/', i);
        OK(h5ckpt_find_tensor(file, name, &entry, ERR));
    }
}
END_TEST
