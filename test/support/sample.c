#include "sample.h"

enum { NOISE_BYTES = 1 << 17 };

#define LONG_NAME "a name that is too long to fit in a row of the index"

/* Bytes with no short period, from `offset` on. */
static void *noise(size_t offset)
{
    static _Alignas(64) uint8_t bytes[NOISE_BYTES];
    static uint32_t state = 1, filled;
    for (; filled < NOISE_BYTES; filled++) {
        state = state * 1664525 + 1013904223;
        bytes[filled] = (uint8_t)(state >> 24);
    }
    return bytes + offset;
}

static void bind_strings(h5ckpt_node *node)
{
    static h5ckpt_bytes text = {"gr\xc3\xbc\xc3\x9f dich", 11}, blob = {"\0\xff\1", 3}, nothing = {"", 0};
    static h5ckpt_bytes words[] = {{"one", 3}, {"", 0}, {"t\0o", 3}, {"three", 5}}, blanks[2];
    h5ckpt_bind_bytes(node, "text", &text);
    h5ckpt_bind_bytes(node, "blob", &blob);
    h5ckpt_bind_bytes(node, "nothing", &nothing);
    H5CKPT_BIND(node, "words", words, 2, 2);
    H5CKPT_BIND(node, "blanks", blanks, 2);
    H5CKPT_BIND_AS(node, "none", H5CKPT_STRING, NULL, 0);
}

static void bind_single(h5ckpt_node *root)
{
    static float weight[2][3] = {{1, 2, 3}, {4, 5, 6.5F}};
    static uint64_t seed = (UINT64_C(1) << 63) + 1;
    h5ckpt_node *embedding = h5ckpt_at(root, "model/embedding"), *head = h5ckpt_at(root, "model/head");
    H5CKPT_BIND(embedding, "weight", weight, 2, 3);
    H5CKPT_BIND(head, "weight", weight, 2, 3);
    H5CKPT_BIND_AS(head, "empty", H5CKPT_F32, NULL, 0, 3);
    H5CKPT_BIND_SCALAR(root, "seed", &seed);
    h5ckpt_link(root, "shared", embedding);
    h5ckpt_link(head, "owner", root);
    h5ckpt_child(root, "bare");
    h5ckpt_node *odd = h5ckpt_child(h5ckpt_child(h5ckpt_child(root, "a.b/c"), ""), LONG_NAME);
    H5CKPT_BIND_AS(odd, LONG_NAME, H5CKPT_U8, noise(0), 3);
    H5CKPT_BIND_AS(odd, ".ATTRIBUTES", H5CKPT_I16, noise(16), 1);
    H5CKPT_BIND_AS(odd, "", H5CKPT_F64, noise(64), 9);
    H5CKPT_BIND_AS(odd, "twenty-three bytes long", H5CKPT_I8, noise(200), 1);
    H5CKPT_BIND_AS(odd, "twenty-four bytes long \xff", H5CKPT_I8, noise(201), 1);
    h5ckpt_set_metadata(root, "config", "{\"layers\": 2}");
    h5ckpt_set_metadata(head, "node_id", "not the id");
    h5ckpt_set_metadata(head, "", "");
    h5ckpt_set_metadata(head, ".E", "caf\xc3\xa9");
    bind_strings(h5ckpt_child(root, "strings"));
}

static void bind_dtypes(h5ckpt_node *root)
{
    static bool flags[2][3] = {{true, false, true}, {false, false, true}};
    static h5ckpt_bytes letters[2][3] = {{{"a", 1}, {"b", 1}, {"c", 1}}, {{"d", 1}, {"e", 1}, {"fg", 2}}};
    H5CKPT_BIND(root, "bool", flags, 2, 3);
    for (h5ckpt_dtype dtype = H5CKPT_I8; dtype < H5CKPT_STRING; dtype++)
        H5CKPT_BIND_AS(root, h5ckpt_dtype_name(dtype), dtype, noise(128 * (size_t)dtype), 2, 3);
    H5CKPT_BIND(root, "string", letters, 2, 3);
}

static void bind_sharded(h5ckpt_node *root)
{
    static const uint64_t shape[] = {4, 6}, offsets[][2] = {{1, 2}, {0, 0}, {1, 0}},
                          extents[][2] = {{3, 4}, {1, 6}, {3, 2}};
    static const int64_t strides[] = {6, 1};
    for (size_t i = 0; i < 3; i++)
        h5ckpt_bind_tensor(h5ckpt_child(root, "grid"), "cells",
                           &(h5ckpt_tensor){.struct_size = sizeof(h5ckpt_tensor),
                                            .dtype = H5CKPT_I32,
                                            .rank = 2,
                                            .shape = shape,
                                            .offset = offsets[i],
                                            .extent = extents[i],
                                            .strides = strides,
                                            .data = noise(4 * (6 * offsets[i][0] + offsets[i][1]))});
    h5ckpt_bind(root, "step", H5CKPT_I64, noise(128), 0, NULL);
    bind_strings(root);
}

/* One tensor has several blocks, and is cut between parts as well. */
static void bind_parts(h5ckpt_node *root)
{
    H5CKPT_BIND_AS(h5ckpt_child(root, "big"), "weight", H5CKPT_U16, noise(0), 3, 50, 300);
    bind_single(root);
}

static void bind_small_floats(h5ckpt_node *root)
{
    for (h5ckpt_dtype dtype = H5CKPT_F8E4M3FNUZ; dtype <= H5CKPT_F4E2M1X2; dtype++)
        H5CKPT_BIND_AS(root, h5ckpt_dtype_name(dtype), dtype, noise(128 * (size_t)dtype), 2, 3);
}

/* The part that is linked holds an earlier value of the adapter too. */
static void bind_adapted(h5ckpt_node *root, size_t adapter)
{
    H5CKPT_BIND_AS(root, "adapter", H5CKPT_U8, noise(adapter), 300);
    bind_single(root);
}

static void bind_linked(h5ckpt_node *root)
{
    bind_adapted(root, 512);
}

static void bind_before_linked(h5ckpt_node *root)
{
    bind_adapted(root, 0);
}

/* Three chunks, the last of them padded; and one whose planes are stored, Huffman-coded and matched. */
static void bind_compressible(h5ckpt_node *root)
{
    enum { ROWS = 7, COLUMNS = 80000, MIXED = 5000 };
    static uint32_t steps[ROWS][COLUMNS], mixed[MIXED];
    for (uint32_t i = 0; i < ROWS * COLUMNS; i++)
        steps[i / COLUMNS][i % COLUMNS] = i / 50000;
    for (size_t i = 0; i < MIXED; i++)
        mixed[i] = *(uint8_t *)noise(i) | (*(uint8_t *)noise(MIXED + i) & 7U) << 8;
    H5CKPT_BIND(root, "steps", steps, ROWS, COLUMNS);
    H5CKPT_BIND(root, "mixed", mixed, MIXED);
    bind_single(root);
}

const struct sample samples[SAMPLE_KINDS] = {
    {"single.h5", 0, bind_single},
    {"dtypes.h5", 0, bind_dtypes},
    {"sharded.h5", 0, bind_sharded},
    {"parts.h5", 80 << 10, bind_parts},
    {"small_floats.h5", 0, bind_small_floats},
    {"linked.h5", 0, bind_linked, bind_before_linked, H5CKPT_SAVE_INCREMENTAL},
    {"compressed.h5", 0, bind_compressible, NULL, H5CKPT_SAVE_COMPRESS},
    {"compressed_parts.h5", 1 << 30, bind_compressible, NULL, H5CKPT_SAVE_COMPRESS},
};

static h5ckpt_graph *graph_of(void (*bind)(h5ckpt_node *root))
{
    h5ckpt_graph *graph = h5ckpt_graph_new();
    bind(h5ckpt_root(graph));
    return graph;
}

h5ckpt_graph *sample_graph(enum sample_kind kind)
{
    return graph_of(samples[kind].bind);
}

static h5ckpt_status save(const struct sample *sample, h5ckpt_graph *graph, const char *path,
                          h5ckpt_error **err)
{
    h5ckpt_save_options options = {
        .struct_size = sizeof options, .flags = sample->flags, .max_part_bytes = sample->max_part_bytes};
    h5ckpt_status status = h5ckpt_save(graph, path, &options, err);
    h5ckpt_graph_free(graph);
    return status;
}

h5ckpt_status sample_save(enum sample_kind kind, const char *path, h5ckpt_error **err)
{
    const struct sample *sample = &samples[kind];
    h5ckpt_status status =
        sample->bind_earlier ? save(sample, graph_of(sample->bind_earlier), path, err) : H5CKPT_OK;
    return status ? status : save(sample, sample_graph(kind), path, err);
}
