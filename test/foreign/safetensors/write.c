#include "compare.h"
#include "sample.h"

TEST(the_header_is_as_specified_and_tensors_are_aligned)
{
    static const char header[] = "{\"__metadata__\":{\"format\":\"pt\",\"net/say \\\"hi\\\"\":\"a\\nb\"},"
                                 "\"net.w\":{\"dtype\":\"I32\",\"shape\":[1,1],\"data_offsets\":[0,4]},"
                                 "\"flag\":{\"dtype\":\"BOOL\",\"shape\":[],\"data_offsets\":[4,5]}} ";
    bool flag = true;
    int32_t weight = 0x64636261;
    h5ckpt_graph *graph = new_graph();
    h5ckpt_node *root = h5ckpt_root(graph), *net = h5ckpt_child(root, "net");
    H5CKPT_BIND_SCALAR(root, "flag", &flag);
    H5CKPT_BIND(net, "w", &weight, 1, 1);
    h5ckpt_set_metadata(root, "format", "pt");
    h5ckpt_set_metadata(net, "say \"hi\"", "a\nb");
    OK(h5ckpt_save(graph, "a.safetensors", NULL, ERR));
    const char *bytes = read_file("a.safetensors", NULL);
    ck_assert_mem_eq(bytes, &(uint64_t){192 - 8}, 8);
    ck_assert_mem_eq(bytes + 8, header, strlen(header));
    ck_assert_str_eq(bytes + 192, "abcd\1");
    ck_assert_str_eq(h5ckpt_metadata(h5ckpt_file_node(open_file("a.safetensors"), 0), "net/say \"hi\""),
                     "a\nb");
}
END_TEST

static const char *const cases[] = {
    "convnet",           "dtypes",  "empty_segments",     "metadata", "name_is_also_prefix",
    "scalars_and_empty", "sharded", "unicode_and_slashes"};

TEST_EACH(a_sample_is_unchanged_by_a_trip_through_our_format, COUNT(cases))
{
    h5ckpt_file *original = open_file(data_path(format("safetensors/%s", cases[_i])));
    OK(h5ckpt_convert(original, "a.h5", NULL, ERR));
    OK(h5ckpt_convert(open_file("a.h5"), "b.safetensors", NULL, ERR));
    ck_assert_str_eq(list_tensors(open_file("b.safetensors")), list_tensors(original));
    h5ckpt_graph *graph;
    OK(h5ckpt_load(original, NULL, NULL, &graph, ERR));
    check_holds(open_file("b.safetensors"), graph);
    h5ckpt_graph_free(graph);
}
END_TEST

static h5ckpt_graph *three_tensors(uint64_t seed)
{
    char *values = scratch(160);
    random_fill(&seed, values, 160);
    h5ckpt_graph *graph = new_graph();
    H5CKPT_BIND(h5ckpt_root(graph), "a", values, 30);
    H5CKPT_BIND(h5ckpt_root(graph), "b", values + 30, 30);
    H5CKPT_BIND(h5ckpt_root(graph), "c", values + 60, 100);
    h5ckpt_set_metadata(h5ckpt_root(graph), "format", "pt");
    return graph;
}

TEST(shards_take_the_place_of_a_single_file)
{
    OK(h5ckpt_save(three_tensors(1), "m.safetensors", NULL, ERR));
    OK(h5ckpt_save(three_tensors(2), "m.safetensors", SAVE_OPTIONS(.max_part_bytes = 60), ERR));
    ck_assert_str_eq(list_folder("."),
                     "m-00001-of-00002.safetensors m-00002-of-00002.safetensors m.safetensors.index.json ");
    check_holds(open_file("m.safetensors"), three_tensors(2));
    ck_assert_str_eq(list_tensors(open_file("m-00002-of-00002.safetensors")), "c=i8[100] ");
    CONTAINS(read_file("m.safetensors.index.json", NULL), "\"total_size\": 160");
    CONTAINS(read_file("m.safetensors.index.json", NULL), "\"b\": \"m-00001-of-00002.safetensors\"");
}
END_TEST

TEST(shards_can_be_converted_onto_themselves)
{
    const char *path = "m.safetensors.index.json";
    OK(h5ckpt_save(three_tensors(1), path, NULL, ERR));
    OK(h5ckpt_convert(open_file(path), path, NULL, ERR));
    ck_assert_str_eq(list_folder("."), "m-00001-of-00001.safetensors m.safetensors.index.json ");
    check_holds(open_file(path), three_tensors(1));
}
END_TEST

TEST(ties_are_copied_and_shards_joined)
{
    h5ckpt_graph *sharded = sample_graph(SAMPLE_SHARDED), *whole = new_graph();
    h5ckpt_node *grid = h5ckpt_find_child(h5ckpt_root(sharded), "grid");
    /* The first shard begins at [1,2] of [4,6]. */
    int32_t *cells = (int32_t *)h5ckpt_entry_data(h5ckpt_entry_at(grid, 0)) - 8;
    for (const char *const *name = PATTERNS("cells", "copy", "tied"); *name; name++) {
        H5CKPT_BIND(h5ckpt_child(h5ckpt_root(whole), "grid"), *name, cells, 4, 6);
        if (!h5ckpt_find_entry(grid, *name))
            H5CKPT_BIND(grid, *name, cells, 4, 6);
    }
    OK(h5ckpt_save(sharded, "a.safetensors", SAVE_OPTIONS(.include = PATTERNS("grid")), ERR));
    h5ckpt_graph_free(sharded);
    check_holds(open_file("a.safetensors"), whole);
}
END_TEST

static h5ckpt_status save_with(const char *path, const char *name, h5ckpt_dtype dtype, const char *note)
{
    h5ckpt_graph *graph = new_graph();
    h5ckpt_node *root = h5ckpt_root(graph);
    h5ckpt_bind(h5ckpt_child(root, "a"), "b", H5CKPT_U8, scratch(1), 0, NULL);
    h5ckpt_set_metadata(h5ckpt_child(root, "a"), "b", "");
    h5ckpt_bind(root, name, dtype, scratch(16), 0, NULL);
    h5ckpt_set_metadata(root, note, "another text");
    return h5ckpt_save(graph, path, NULL, ERR);
}

TEST(small_floats_keep_their_bytes_and_f4_counts_values)
{
    static const char *const spelled[] = {"\"F8_E4M3FNUZ\",\"shape\":[2,3]",
                                          "\"F8_E5M2FNUZ\",\"shape\":[2,3]", "\"F8_E8M0\",\"shape\":[2,3]",
                                          "\"F4\",\"shape\":[2,6]"};
    for (size_t i = 0; i < COUNT(spelled); i++) {
        h5ckpt_dtype dtype = (h5ckpt_dtype)(H5CKPT_F8E4M3FNUZ + i);
        char saved[] = "abcdef", found[6];
        h5ckpt_graph *graph = new_graph();
        H5CKPT_BIND_AS(h5ckpt_root(graph), "w", dtype, saved, 2, 3);
        OK(h5ckpt_save(graph, "a.safetensors", NULL, ERR));
        CONTAINS(read_file("a.safetensors", NULL) + 8, spelled[i]);
        OK(h5ckpt_read(open_file("a.safetensors"), "w", dtype, found, 2, SHAPE(2, 3), ERR));
        ck_assert_mem_eq(found, saved, sizeof found);
    }
}
END_TEST

TEST(what_the_format_cannot_hold_is_refused)
{
    const char *path = "a.safetensors";
    FAILS(H5CKPT_ERR_UNSUPPORTED, save_with(path, "z", H5CKPT_C128, ""), "z", "c128");
    FAILS(H5CKPT_ERR_UNSUPPORTED, save_with(path, "p", H5CKPT_F4E2M1X2, ""), "scalar of f4e2m1x2");
    FAILS(H5CKPT_ERR_UNSUPPORTED, save_with(path, "s", H5CKPT_STRING, ""), "string");
    FAILS(H5CKPT_ERR_UNSUPPORTED, save_with(path, "\xff", H5CKPT_U8, ""), "\\xff", "not UTF-8");
    FAILS(H5CKPT_ERR_UNSUPPORTED, save_with(path, "w", H5CKPT_U8, "\xff"), "metadata", "not UTF-8");
    FAILS(H5CKPT_ERR_UNSUPPORTED, save_with("\xff.safetensors.index.json", "w", H5CKPT_U8, ""), "not UTF-8");
    FAILS(H5CKPT_ERR_DUPLICATE, save_with(path, "a.b", H5CKPT_U8, ""), "both be named 'a.b'");
    FAILS(H5CKPT_ERR_DUPLICATE, save_with(path, "w", H5CKPT_U8, "a/b"), "'a/b'");
    FAILS(H5CKPT_ERR_DUPLICATE, save_with(path, "__metadata__", H5CKPT_U8, ""), "reserves");
    ck_assert_str_eq(list_folder("."), "");
}
END_TEST
