/* Saving as plain HDF5. */
#include "../../hdf5/common.h"

#define PLAIN(...) SAVE_OPTIONS(.format = H5CKPT_FORMAT_HDF5, __VA_ARGS__)

/* `load` follows ONNX Runtime's rules: a group is a dictionary, and a dataset is its value. */
static void check_loaded(const char *statements)
{
    with_h5py("r", format("def load(x, leaf=lambda v: np.asarray(v).tolist()):\n"
                          "    return {k: load(x[k], leaf) for k in x} if isinstance(x, h5py.Group) "
                          "else leaf(x[()])\n%s",
                          statements));
}

static h5ckpt_graph *varied_graph(void)
{
    static int64_t step = 7;
    static bool flag = true;
    static float rows[2][2] = {{1, 2}, {3, 4}};
    static h5ckpt_bytes note = {"caf\xc3\xa9", 5}, nothing = {"", 0};
    static h5ckpt_bytes words[] = {{"a", 1}, {"", 0}, {"\xff\xfe", 2}};
    h5ckpt_graph *graph = new_graph();
    h5ckpt_node *root = h5ckpt_root(graph), *layer = h5ckpt_child(root, "fc.1 %");
    H5CKPT_BIND_SCALAR(root, "step", &step);
    H5CKPT_BIND_SCALAR(layer, "tied", &step);
    h5ckpt_bind(root, "flag", H5CKPT_BOOL, &flag, 0, NULL);
    h5ckpt_bind_bytes(root, "note", &note);
    h5ckpt_bind_bytes(root, "nothing", &nothing);
    h5ckpt_bind(root, "words", H5CKPT_STRING, words, 2, SHAPE(1, 3));
    h5ckpt_bind(root, "no_words", H5CKPT_STRING, NULL, 1, SHAPE(0));
    h5ckpt_bind(root, "no_rows", H5CKPT_F32, NULL, 2, SHAPE(0, 3));
    for (uint64_t i = 0; i < 2; i++)
        h5ckpt_bind_tensor(layer, "w",
                           TENSOR(.dtype = H5CKPT_F32, .rank = 2, .shape = SHAPE(2, 2), .offset = SHAPE(0, i),
                                  .extent = SHAPE(2, 1), .data = rows[i]));
    h5ckpt_child(root, "empty");
    h5ckpt_link(root, "shared", layer);
    h5ckpt_set_metadata(root, "format", "pt");
    h5ckpt_set_metadata(layer, "kind", "dense");
    return graph;
}

TEST_EACH(h5py_loads_the_same_nested_dictionary, 2)
{
    OK(h5ckpt_save(varied_graph(), _i ? "ours.h5" : "a.h5", _i ? NULL : PLAIN(), ERR));
    if (_i)
        OK(h5ckpt_convert(open_file("ours.h5"), "a.h5",
                          &(h5ckpt_convert_options){sizeof(h5ckpt_convert_options), .save = PLAIN()}, ERR));
    check_loaded(
        "layer = {'tied': 7, 'w': [[1, 3], [2, 4]]}\n"
        "assert load(f) == {'step': 7, 'flag': True, 'note': b'caf\\xc3\\xa9', 'nothing': b'',\n"
        "    'words': [[b'a', b'', b'\\xff\\xfe']], 'no_words': [], 'no_rows': [], 'empty': {},\n"
        "    'fc.1 %': layer, 'shared': layer}, load(f)\n"
        "assert type(f['note'][()]) is bytes and f['flag'].dtype == bool\n"
        "assert f['no_rows'].shape == (0, 3) and f.userblock_size == 0\n"
        "assert f['shared'] == f['fc.1 %'] and f['shared/tied'] == f['step']\n"
        "assert dict(f.attrs) == {'format': b'pt'} and dict(f['shared'].attrs) == {'kind': b'dense'}");
    h5ckpt_file *file = open_file("a.h5");
    ck_assert_int_eq(h5ckpt_file_format(file), H5CKPT_FORMAT_HDF5);
    OK(h5ckpt_verify(file, NULL, ERR));
    ck_assert_str_eq(values_of(file, "words"), "61,,fffe,");
    ck_assert_str_eq(h5ckpt_metadata(node_at(file, "shared"), "kind"), "dense");
}
END_TEST

TEST(a_checkpoint_of_onnx_runtime_loads_as_it_did)
{
    const char *original = data_path("hdf5/ort_nested/checkpoint.ortcp");
    OK(h5ckpt_convert(open_file(original), "a.h5",
                      &(h5ckpt_convert_options){sizeof(h5ckpt_convert_options), .save = PLAIN()}, ERR));
    check_loaded(format("assert load(f, repr) == load(h5py.File('%s', 'r'), repr)", original));
}
END_TEST

TEST(memory_gets_the_bytes_of_the_file)
{
    h5ckpt_graph *graph = varied_graph();
    void *bytes;
    size_t size, file_size;
    OK(h5ckpt_save(graph, "a.h5", PLAIN(), ERR));
    OK(h5ckpt_save_memory(graph, PLAIN(), &bytes, &size, ERR));
    const char *file = read_file("a.h5", &file_size);
    ck_assert(size == file_size && !memcmp(bytes, file, size));
    free(bytes);
}
END_TEST

TEST(each_save_of_a_graph_has_its_present_strings)
{
    h5ckpt_graph *graph = new_graph();
    OK(h5ckpt_save(graph, "a.h5", PLAIN(), ERR));
    check_loaded("assert load(f) == {}");
    h5ckpt_bytes text;
    h5ckpt_bind_bytes(h5ckpt_root(graph), "text", &text);
    const char *const texts[] = {"one", "two", "three"};
    for (size_t i = 0; i < COUNT(texts); i++) {
        text = (h5ckpt_bytes){texts[i], strlen(texts[i])};
        OK(h5ckpt_save(graph, "a.h5", PLAIN(), ERR));
        check_loaded(format("assert load(f) == {'text': b'%s'}", texts[i]));
    }
}
END_TEST

TEST(many_and_long_strings_lie_beside_numbers)
{
    enum { WORDS = 100000, LONGEST = 1 << 20 };
    char *letters = memset(scratch(LONGEST), 'x', LONGEST);
    h5ckpt_bytes *words = scratch(WORDS * sizeof *words);
    for (size_t i = 0; i < WORDS; i++)
        words[i] = (h5ckpt_bytes){letters, i ? i % 9 : LONGEST};
    h5ckpt_graph *graph = new_graph();
    h5ckpt_bind(h5ckpt_root(graph), "before", H5CKPT_U8, letters, 1, SHAPE(4096));
    h5ckpt_bind(h5ckpt_root(graph), "words", H5CKPT_STRING, words, 1, SHAPE(WORDS));
    h5ckpt_bind(h5ckpt_root(graph), "after", H5CKPT_U8, letters + 1, 1, SHAPE(4096));
    OK(h5ckpt_save(graph, "a.h5", PLAIN(), ERR));
    check_loaded("assert load(f) == {'before': [120] * 4096, 'after': [120] * 4096,\n"
                 "    'words': [b'x' * (i % 9 if i else 1 << 20) for i in range(100000)]}");
}
END_TEST

TEST(a_variable_is_a_dataset_unless_it_has_more_than_its_value)
{
    int32_t values[] = {1, 2, 3};
    h5ckpt_graph *graph = new_graph();
    h5ckpt_node *root = h5ckpt_root(graph);
    const char *const paths[] = {"kernel", "bias", "bias/slot"};
    for (size_t i = 0; i < COUNT(paths); i++)
        H5CKPT_BIND_SCALAR(h5ckpt_at(root, "%s", paths[i]), "VARIABLE_VALUE", &values[i]);
    H5CKPT_BIND_SCALAR(h5ckpt_child(root, "tied"), "VARIABLE_VALUE", &values[0]);
    h5ckpt_link(root, "shared", h5ckpt_child(root, "tied"));
    OK(h5ckpt_save(graph, "a.h5", PLAIN(), ERR));
    check_loaded("assert load(f) == {'kernel': 1, 'tied': 1, 'shared': 1, "
                 "'bias': {'VARIABLE_VALUE': 2, 'slot': 3}}, load(f)");
}
END_TEST

static const char *const unfit_names[] = {"a/b", "", ".", ".CHECKPOINT"};

TEST_EACH(a_name_that_cannot_be_kept_is_refused, 2 * COUNT(unfit_names))
{
    const char *name = unfit_names[_i / 2];
    h5ckpt_graph *graph = new_graph();
    int32_t value = 1;
    if (_i % 2)
        h5ckpt_child(h5ckpt_root(graph), name);
    else
        H5CKPT_BIND_SCALAR(h5ckpt_root(graph), name, &value);
    FAILS(H5CKPT_ERR_UNSUPPORTED, h5ckpt_save(graph, "a.h5", PLAIN(), ERR), format("the name '%s'", name));
    ck_assert_str_eq(list_folder("."), "");
}
END_TEST

TEST(what_the_file_cannot_hold_is_refused)
{
    h5ckpt_graph *graph = varied_graph();
    h5ckpt_node *root = h5ckpt_root(graph);
    OK(h5ckpt_save(graph, "a.h5", PLAIN(), ERR));
    FAILS(H5CKPT_ERR_UNSUPPORTED, h5ckpt_save(graph, "b.h5", PLAIN(.max_part_bytes = 1 << 20), ERR),
          "max_part_bytes");
    h5ckpt_bind_bytes(root, "blob", &(h5ckpt_bytes){"a\0b", 3});
    FAILS(H5CKPT_ERR_UNSUPPORTED, h5ckpt_save(graph, "b.h5", PLAIN(), ERR), "blob", "NUL");
    h5ckpt_set_metadata(root, "", "text");
    FAILS(H5CKPT_ERR_UNSUPPORTED, h5ckpt_save(graph, "b.h5", PLAIN(), ERR), "empty name");
    h5ckpt_child(root, "step");
    FAILS(H5CKPT_ERR_DUPLICATE, h5ckpt_save(graph, "b.h5", PLAIN(), ERR),
          "a tensor and a child named 'step'");
    ck_assert_str_eq(list_folder("."), "a.h5 ");
}
END_TEST

TEST(an_edge_that_closes_a_cycle_is_left_out)
{
    h5ckpt_graph *graph = new_graph();
    h5ckpt_node *root = h5ckpt_root(graph);
    h5ckpt_link(h5ckpt_at(root, "model/fc"), "owner", h5ckpt_child(root, "model"));
    h5ckpt_link(root, "root", root);
    OK(h5ckpt_save(graph, "a.h5", PLAIN(), ERR));
    check_loaded("assert load(f) == {'model': {'fc': {}}}");
}
END_TEST

TEST(a_cycle_that_is_entered_from_the_side_costs_no_node_its_path)
{
    int32_t values[] = {1, 2};
    h5ckpt_graph *graph = new_graph();
    h5ckpt_node *root = h5ckpt_root(graph), *side = h5ckpt_at(root, "a/b"),
                *outer = h5ckpt_child(root, "outer"), *inner = h5ckpt_child(outer, "inner");
    H5CKPT_BIND_SCALAR(outer, "v", &values[0]);
    H5CKPT_BIND_SCALAR(inner, "w", &values[1]);
    h5ckpt_link(side, "in", inner);
    h5ckpt_link(inner, "owner", outer);
    OK(h5ckpt_save(graph, "a.h5", PLAIN(), ERR));
    check_loaded(
        "assert load(f) == {'a': {'b': {'in': {'w': 2}}}, 'outer': {'v': 1, 'inner': {'w': 2}}}, load(f)");
}
END_TEST
