/* Finding, reading, mapping, loading and verifying without a graph of the caller's. */
#include "model.h"

#define NETWORK "step model/fc1/weight:3,4 model/fc1/bias model/fc2/weight head>model/fc2"

TEST(an_unknown_key_names_the_nearest)
{
    h5ckpt_file *file = checkpoint(NETWORK);
    const h5ckpt_entry *entry;
    h5ckpt_id id;
    OK(h5ckpt_find_node(file, "model/fc2/", &id, ERR));
    ck_assert_int_eq(id, 2);
    FAILS(H5CKPT_ERR_NOT_FOUND, h5ckpt_find_node(file, "modle/fc1", &id, ERR), "nearest is 'model/fc1'");
    FAILS(H5CKPT_ERR_NOT_FOUND, h5ckpt_find_node(file, "head/weight", &id, ERR), "is a tensor, not a node");
    FAILS(H5CKPT_ERR_NOT_FOUND, h5ckpt_find_tensor(file, "model/fc1/.ATTRIBUTES/wieght", &entry, ERR),
          "nearest is 'model/fc1/weight'");
    FAILS(H5CKPT_ERR_NOT_FOUND, h5ckpt_find_tensor(file, "model", &entry, ERR), "is a node, not a tensor");
    const char *stem = format("%0100d", 0);
    file = checkpoint(format("%sone/w %stwo/w", stem, stem));
    FAILS(H5CKPT_ERR_NOT_FOUND, h5ckpt_find_tensor(file, format("%stwo/v", stem), &entry, ERR),
          format("nearest is '%stwo/w'", stem));
}

TEST(read_checks_type_and_shape_first)
{
    h5ckpt_file *file = checkpoint(NETWORK);
    float w[12] = {0};
    FAILS(H5CKPT_ERR_SHAPE, h5ckpt_read(file, "model/fc1/weight", H5CKPT_F32, w, 2, SHAPE(4, 3), ERR),
          saved_path, "f32[4,3]", "f32[3,4]");
    FAILS(H5CKPT_ERR_DTYPE, h5ckpt_read(file, "step", H5CKPT_F16, w, 1, SHAPE(2), ERR),
          "h5ckpt_read_tensor converts it");
    FAILS(H5CKPT_ERR_INVALID, h5ckpt_read(file, "step", H5CKPT_F32, NULL, 1, SHAPE(2), ERR), "NULL");
    FAILS(H5CKPT_ERR_INVALID,
          h5ckpt_read_tensor(file, "step",
                             TENSOR(.flags = H5CKPT_TENSOR_READ_ONLY, .dtype = H5CKPT_F32, .rank = 1,
                                    .shape = SHAPE(2), .data = w),
                             NULL, ERR),
          "read-only");
    ck_assert(w[0] == 0);
    OK(h5ckpt_read(file, "/model/fc1/.ATTRIBUTES/weight", H5CKPT_F32, w, 2, SHAPE(3, 4), ERR));
    ck_assert(w[0] == 2000 && w[11] == 2011);
}

TEST(a_box_is_read_transposed_and_cast)
{
    double box[4];
    OK(h5ckpt_read_tensor(checkpoint("w:3,4"), "w",
                          TENSOR(.dtype = H5CKPT_F64, .rank = 2, .shape = SHAPE(3, 4), .offset = SHAPE(1, 2),
                                 .extent = SHAPE(2, 2), .strides = STRIDES(1, 2), .data = box),
                          WITH(.flags = H5CKPT_ALLOW_CAST), ERR));
    ck_assert(box[0] == 1006 && box[1] == 1010 && box[2] == 1007 && box[3] == 1011);
}

TEST(every_range_is_read_in_c_order)
{
    h5ckpt_file *file = checkpoint("w:2,3,4");
    for (uint64_t first = 0; first <= 24; first++) {
        for (uint64_t count = 0; first + count <= 24; count++) {
            double out[25] = {0};
            OK(h5ckpt_read_range(file, "w", H5CKPT_F64, out, first, count,
                                 WITH(.flags = H5CKPT_ALLOW_CAST | H5CKPT_VERIFY_FIRST), ERR));
            bool right = out[count] == 0;
            for (uint64_t i = 0; i < count; i++)
                right &= out[i] == (double)(1000 + first + i);
            ck_assert(right);
        }
    }
    float out[2];
    FAILS(H5CKPT_ERR_INVALID, h5ckpt_read_range(file, "w", H5CKPT_F32, out, 23, 2, NULL, ERR),
          "2 elements from number 23 of 24");
    FAILS(H5CKPT_ERR_INVALID, h5ckpt_read_range(file, "w", H5CKPT_F32, out, 2, UINT64_MAX, NULL, ERR),
          "of 24");
    FAILS(H5CKPT_ERR_DTYPE, h5ckpt_read_range(file, "w", H5CKPT_F16, out, 0, 1, NULL, ERR),
          "expected f16[2,3,4], found f32[2,3,4]");
}

TEST(strings_that_are_read_live_with_the_file)
{
    h5ckpt_bytes words[] = {{"a\0b", 3}, {NULL, 0}, {"last", 4}}, whole[3], tail[2];
    struct model *state = blank("");
    OK(H5CKPT_BIND(state->root, "words", words, 3));
    h5ckpt_file *file = save_and_open(state->graph, NULL);
    const void *mapped;
    OK(h5ckpt_read(file, "words", H5CKPT_STRING, whole, 1, SHAPE(3), ERR));
    OK(h5ckpt_read_range(file, "words", H5CKPT_STRING, tail, 1, 2, NULL, ERR));
    OK(h5ckpt_map(file, "words", H5CKPT_STRING, &mapped, 1, SHAPE(3), ERR));
    ck_assert_mem_eq(whole[0].data, "a\0b", 4);
    SAME(tail[0].data, "");
    SAME(((const h5ckpt_bytes *)mapped)[2].data, "last");
}

TEST_EACH(a_map_is_aligned_verified_and_outlasts_a_new_save, 2)
{
    struct model *state = filled("bad:17 w:40000");
    h5ckpt_file *file = save_and_open(state->graph, SAVE_OPTIONS(.max_part_bytes = _i ? 65536 : 0));
    const void *w, *again;
    FAILS(H5CKPT_ERR_SHAPE, h5ckpt_map(file, "w", H5CKPT_F32, &w, 1, SHAPE(4), ERR), "f32[40000]");
    ck_assert_ptr_null(w);
    OK(h5ckpt_map(file, "w", H5CKPT_F32, &w, 1, SHAPE(40000), ERR));
    OK(h5ckpt_map(file, "w", H5CKPT_F32, &again, 1, SHAPE(40000), ERR));
    ck_assert(w == again && (uintptr_t)w % 64 == 0);
    OK(h5ckpt_save(state->graph, saved_path, NULL, ERR));
    ck_assert(!memcmp(w, (const void *)state->values[1], 40000 * sizeof(float)));
    flip_bit(saved_path, find_bytes(saved_path, state->values[0], 64));
    FAILS(H5CKPT_ERR_CHECKSUM, h5ckpt_map(open_file(saved_path), "bad", H5CKPT_F32, &w, 1, SHAPE(17), ERR),
          "bad");
}

/* The keys that a load gives, found by saving it once the file is closed. */
static const char *loaded_keys(const char *path, const char *key, const h5ckpt_restore_options *options)
{
    h5ckpt_file *file;
    h5ckpt_graph *graph;
    OK(h5ckpt_open(path, NULL, &file, ERR));
    OK(h5ckpt_load(file, key, options, &graph, ERR));
    h5ckpt_close(file);
    file = save_and_open(graph, NULL);
    h5ckpt_graph_free(graph);
    return keys_of(file);
}

TEST(load_takes_the_file_a_subtree_or_a_tensor)
{
    h5ckpt_file *file = checkpoint(NETWORK " model/up>/ model/fc1/bias/inner");
    const char *path = saved_path;
    SAME(loaded_keys(path, "model/", NULL), "fc1/weight fc1/bias fc2/weight fc1/bias/inner");
    SAME(loaded_keys(path, "model/fc1/bias", NULL), "inner");
    SAME(loaded_keys(path, "model/fc1/.ATTRIBUTES/bias", NULL), "bias");
    SAME(loaded_keys(path, "head/weight/", NULL), "weight");
    SAME(loaded_keys(path, "model", WITH(.exclude = PATTERNS("*/bias"), RENAMES({"out", "fc2"}))),
         "fc1/weight out/weight");
    h5ckpt_graph *graph;
    FAILS(H5CKPT_ERR_NOT_FOUND, h5ckpt_load(file, "model/fc11", NULL, &graph, ERR), "nearest is 'model/fc1'");
    FAILS(H5CKPT_ERR_NOT_FOUND, h5ckpt_load(file, "", WITH(.include = PATTERNS("x")), &graph, ERR),
          "include 'x'");
    FAILS(H5CKPT_ERR_INVALID, h5ckpt_load(NULL, "", NULL, &graph, ERR), "NULL");
    OK(h5ckpt_load(file, NULL, NULL, &graph, ERR));
    const float *weight = h5ckpt_entry_data(h5ckpt_find_entry(h5ckpt_root(graph), "model/up/head/weight"));
    ck_assert(weight[1] == 4001);
    h5ckpt_graph_free(graph);
}

TEST(load_keeps_to_its_budget)
{
    h5ckpt_file *file;
    h5ckpt_graph *graph;
    checkpoint("a:200 b:200");
    OK(h5ckpt_open(saved_path, &(h5ckpt_open_options){sizeof(h5ckpt_open_options), 0, 1000}, &file, ERR));
    FAILS(H5CKPT_ERR_LIMIT, h5ckpt_load(file, NULL, NULL, &graph, ERR), "1600 bytes", "1000");
    OK(h5ckpt_load(file, "b", NULL, &graph, ERR));
    h5ckpt_graph_free(graph);
    h5ckpt_close(file);
}

TEST(verify_lists_each_damaged_tensor_under_all_its_names)
{
    struct model *state = filled("a:16 b:16 c:16");
    OK(H5CKPT_BIND(state->root, "tied", state->values[0], 16));
    h5ckpt_file *file = save_and_open(state->graph, NULL);
    OK(h5ckpt_verify(file, NULL, ERR));
    flip_bit(saved_path, find_bytes(saved_path, state->values[0], 64));
    flip_bit(saved_path, find_bytes(saved_path, state->values[2], 64));
    FAILS(H5CKPT_ERR_CHECKSUM, h5ckpt_verify(file, STRICT, ERR), "3 faults", "tied: tied to a");
    SAME(findings(), "CHECKSUM a, CHECKSUM c, CHECKSUM tied");
    FAILS(H5CKPT_ERR_INVALID, h5ckpt_verify(NULL, NULL, ERR), "NULL");
}

TEST(a_tensor_of_a_nameless_type_fails_only_when_asked_for)
{
    const char header[] = "{\"w\":{\"dtype\":\"F32\",\"shape\":[2],\"data_offsets\":[0,8]},"
                          "\"odd\":{\"dtype\":\"F6_E3M2\",\"shape\":[4],\"data_offsets\":[8,11]}}";
    char bytes[8 + sizeof header - 1 + 11] = {sizeof header - 1};
    memcpy(bytes + 8, header, sizeof header - 1);
    write_file("a.safetensors", bytes, sizeof bytes);
    h5ckpt_file *file = open_file("a.safetensors");
    h5ckpt_graph *graph;
    FAILS(H5CKPT_ERR_UNSUPPORTED, h5ckpt_restore(file, blank("w odd")->graph, NULL, ERR), "odd", "F6_E3M2");
    FAILS(H5CKPT_ERR_UNSUPPORTED, h5ckpt_load(file, NULL, NULL, &graph, ERR), "odd");
    OK(h5ckpt_restore(file, blank("w odd")->graph, WITH(.flags = H5CKPT_SKIP_MISMATCHED), ERR));
    SAME(findings(), "~UNSUPPORTED odd");
    FAILS(H5CKPT_ERR_UNSUPPORTED, h5ckpt_verify(file, STRICT, ERR), "odd was not read");
    SAME(findings(), "UNSUPPORTED odd");
}
