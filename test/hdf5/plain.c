/* HDF5 files that other programs wrote. */
#include "common.h"

#include "base/dtype.h"
#include "catalog/catalog.h"

#include <hdf5.h>
#include <stdio.h>

/* Holds the file against lines of "key dtype[shape] values", and returns their number. */
static size_t check_lines(h5ckpt_file *file, char *lines)
{
    size_t count = 0;
    for (char *rest, *line = strtok_r(lines, "\n", &rest); line;
         line = strtok_r(NULL, "\n", &rest), count++) {
        const char *key = format("%.*s", (int)strcspn(line, " "), line);
        const h5ckpt_entry *entry = entry_at(file, key);
        const char *found =
            format("%s %s %s", key, hc_type_label(entry->dtype, entry->rank, entry->shape).text,
                   values_of(file, key));
        ck_assert_msg(!strcmp(found, line), "expected %.200s, found %.200s", line, found);
    }
    return count;
}

static const char *const samples[] = {"big_endian/data.h5",
                                      "dtypes/data.h5",
                                      "filters/data.h5",
                                      "keras3_bf16/small.weights.h5",
                                      "keras3_weights/mlp.weights.h5",
                                      "keras_legacy/mlp.h5",
                                      "links/data.h5",
                                      "ort_nested/checkpoint.ortcp",
                                      "strings/data.h5",
                                      "userblock/data.h5"};

TEST_EACH(samples_read_as_in_h5py, COUNT(samples))
{
    const char *path = data_path(format("hdf5/%s", samples[_i]));
    h5ckpt_file *file = open_file(path);
    ck_assert_int_eq(h5ckpt_file_format(file), H5CKPT_FORMAT_HDF5);
    ck_assert_ptr_null(h5ckpt_file_changes(file));
    ck_assert_uint_gt(check_lines(file, make_file(format("expect_all '%s'", path))), 0);
}
END_TEST

static const char *const odd_files[] = {"storage", "storage_latest", "szip", "strings", "odd_types"};

TEST_EACH(every_storage_and_type_keeps_its_bits, COUNT(odd_files))
{
    char *lines = make_file(odd_files[_i]);
    h5ckpt_file *file = open_file("a.h5");
    ck_assert_uint_ge(check_lines(file, format("%s", lines)), 8);
    OK(h5ckpt_convert(file, "b.h5", NULL, ERR));
    check_lines(open_file("b.h5"), lines);
}
END_TEST

TEST(empty_dictionaries_survive)
{
    ck_assert_str_eq(contents_of(open_file(data_path("hdf5/ort_empty/checkpoint.ortcp"))), "\n0");
    h5ckpt_file *file = open_file(data_path("hdf5/ort_nested/checkpoint.ortcp"));
    ck_assert_uint_eq(h5ckpt_child_count(node_at(file, "outer/inner")), 0);
    char key[64];
    h5ckpt_entry_source_key(entry_at(file, "optimizer/fc1..weight/Moment_1"), key, sizeof key);
    ck_assert_str_eq(key, "optimizer/fc1.weight/Moment_1");
}
END_TEST

TEST(links_share_nodes_and_tie_tensors)
{
    with_h5py("w",
              "f['b/w'] = np.uint8(1); f['b/up'] = f['/']; f['c/tied'] = f['b/w']\n"
              "for name, target in dict(a='/c/near/.', dangling='/b/none', loop='loop', long='a/up/a//w',\n"
              "                         below='b/w/x', ping='pong', pong='ping').items():\n"
              "    f[name] = h5py.SoftLink(target)\n"
              "f['c/near'] = h5py.SoftLink('/b')");
    h5ckpt_file *file = open_file("a.h5");
    ck_assert_str_eq(contents_of(file), "\n0 a>1 b>1 c>2 .ATTRIBUTES/long:u8:0:0:01"
                                        "\n1 up>0 a/.ATTRIBUTES/w:u8:0:0:01"
                                        "\n2 near>1 c/.ATTRIBUTES/tied:u8:0:0:01");
    ck_assert_ptr_eq(entry_at(file, "c/tied")->same_as, entry_at(file, "long"));
    ck_assert_ptr_null(entry_at(file, "long")->pieces->decoder);
}
END_TEST

TEST(children_come_in_creation_order_where_it_is_tracked)
{
    with_h5py("w", "for tracked in (False, True):\n"
                   "    group = f.create_group(str(tracked), track_order=tracked)\n"
                   "    for i in range(1500, 0, -1): group.create_group('%04d' % i)");
    h5ckpt_file *file = open_file("a.h5");
    const h5ckpt_node *by_name = node_at(file, "False"), *by_creation = node_at(file, "True");
    for (size_t i = 0; i < 1500; i++) {
        ck_assert_str_eq(h5ckpt_child_name(by_name, i), format("%04zu", i + 1));
        ck_assert_str_eq(h5ckpt_child_name(by_creation, i), format("%04zu", 1500 - i));
    }
}
END_TEST

TEST(attributes_become_text)
{
    static const char *const expected[][2] = {{"text", "zwölf \"12\""},
                                              {"fixed", "abc"},
                                              {"blank", ""},
                                              {"integer", "-3"},
                                              {"seed", "9223372036854775809"},
                                              {"single", "0.1"},
                                              {"double", "0.1"},
                                              {"half", "1.5"},
                                              {"specials", "[\"NaN\",\"-Infinity\",1e300]"},
                                              {"flags", "[true,false]"},
                                              {"complex", "[1.0,2.0]"},
                                              {"grid", "[[[0,1]],[[2,3]]]"},
                                              {"names", "[\"a\",\"b\\\"\\n\"]"},
                                              {"none", "[]"},
                                              {"null", "null"},
                                              {"binary", "\xff\xfe"},
                                              {"dim0", "[\"x\"]"},
                                              {"w/unit", "m"}};
    make_file("attributes");
    const h5ckpt_node *root = node_at(open_file("a.h5"), "");
    for (size_t i = 0; i < COUNT(expected); i++)
        ck_assert_pstr_eq(h5ckpt_metadata(root, expected[i][0]), expected[i][1]);
    ck_assert_uint_eq(strlen(h5ckpt_metadata(root, "long")), 1 << 20);
    ck_assert_uint_eq(h5ckpt_metadata_count(root), COUNT(expected) + 1);
}
END_TEST

TEST_EACH(latin_1_attributes_keep_their_bytes_through_a_conversion, 2)
{
    with_h5py("w", "f.attrs['fixed'] = np.bytes_(b'\\xb5m'); f.attrs['variable'] = b'\\xb5s'\n"
                   "f.attrs['axes'] = np.array([b'\\xb0C', b'\"\\0\\t']); f.attrs[b'gr\\xfcn'] = 1");
    const char *expected = "\n0 axes=[\"\260C\",\"\\\"\\u0000\\t\"] fixed=\265m gr\374n=1 variable=\265s";
    h5ckpt_file *file = open_file("a.h5");
    OK(h5ckpt_verify(file, NULL, ERR));
    ck_assert_str_eq(contents_of(file), expected);
    h5ckpt_convert_options options = {
        sizeof options, .save = SAVE_OPTIONS(.format = _i ? H5CKPT_FORMAT_HDF5 : H5CKPT_FORMAT_H5CKPT)};
    OK(h5ckpt_convert(file, "b.h5", &options, ERR));
    ck_assert_str_eq(contents_of(open_file("b.h5")), expected);
}
END_TEST

TEST(keras_attribute_pieces_are_joined)
{
    const char *expected = make_file("keras_pieces");
    const h5ckpt_node *root = node_at(open_file("a.h5"), "");
    ck_assert_uint_eq(h5ckpt_metadata_count(root), 1);
    ck_assert(!strcmp(h5ckpt_metadata(root, "layer_names"), expected));
}
END_TEST

TEST(a_type_without_a_name_fails_only_when_asked_for)
{
    static const char *const keys[] = {"compound", "enum",  "reference", "sequence",
                                       "null",     "float", "opaque"};
    make_file("unnamed_types");
    h5ckpt_file *file = open_file("a.h5");
    ck_assert_uint_eq(h5ckpt_entry_count(node_at(file, "")), COUNT(keys) + 1);
    ck_assert_str_eq(values_of(file, "fine"), "07");
    for (size_t i = 0; i < COUNT(keys); i++) {
        h5ckpt_graph *graph;
        ck_assert_int_eq(h5ckpt_entry_dtype(entry_at(file, keys[i])), H5CKPT_DTYPE_NONE);
        CONTAINS(h5ckpt_entry_problem(entry_at(file, keys[i])), keys[i]);
        FAILS(H5CKPT_ERR_UNSUPPORTED, h5ckpt_load(file, keys[i], NULL, &graph, ERR), keys[i]);
    }
}
END_TEST

/* 18 MB each: a band of chunks that is larger than a slab, then one that is not, then single rows. */
static const char *const chunk_shapes[] = {"(3, 1100, 100)", "(1, 300, 333)", "(1, 1, 1500)"};

TEST_EACH(any_range_of_a_large_chunked_dataset_reads, COUNT(chunk_shapes))
{
    enum { ELEMENTS = 3 * 1000 * 1500, LONGEST = 400000 };
    with_h5py("w", format("f.create_dataset('x', data=np.arange(%d, dtype='>u4').reshape(3, 1000, 1500),\n"
                          "                 chunks=%s, maxshape=(3, None, 1500))",
                          ELEMENTS, chunk_shapes[_i]));
    h5ckpt_file *file = open_file("a.h5");
    uint32_t *values = scratch(ELEMENTS * sizeof *values);
    uint64_t seed = 1;
    for (int round = 0; round < 6; round++) {
        uint64_t first = round ? random_below(&seed, ELEMENTS - LONGEST) : 0;
        uint64_t count = round ? 1 + random_below(&seed, LONGEST) : ELEMENTS, right = 0;
        OK(h5ckpt_read_range(file, "x", H5CKPT_U32, values, first, count, NULL, ERR));
        while (right < count && values[right] == first + right)
            right++;
        ck_assert_uint_eq(right, count);
    }
}
END_TEST

TEST_EACH(strings_that_straddle_many_reads_are_whole, 2)
{
    enum { N_STRINGS = 150000 };
    with_h5py("w",
              format("f.create_dataset('x', data=np.array([b'%%d' %% i * (i %% 4) for i in range(%d)], %s),\n"
                     "                 chunks=(9999,))",
                     N_STRINGS, _i ? "h5py.string_dtype()" : "'S'"));
    h5ckpt_bytes *strings = scratch(N_STRINGS * sizeof *strings);
    OK(h5ckpt_read(open_file("a.h5"), "x", H5CKPT_STRING, strings, 1, SHAPE(N_STRINGS), ERR));
    for (int i = 0; i < N_STRINGS; i++) {
        char expected[40];
        size_t size = (size_t)snprintf(expected, sizeof expected, "%d%d%d", i, i, i) / 3 * (i % 4);
        if (strings[i].size != size || memcmp(strings[i].data, expected, size) != 0)
            ck_abort_msg("string %d is wrong", i);
    }
}
END_TEST

#if H5_VERSION_GE(2, 0, 0)
TEST(native_complex_numbers_read)
{
    const float parts[] = {1, -2};
    hid_t file = H5Fcreate("a.h5", H5F_ACC_EXCL, H5P_DEFAULT, H5P_DEFAULT), space = H5Screate(H5S_SCALAR);
    hid_t dataset =
        H5Dcreate2(file, "z", H5T_COMPLEX_IEEE_F32BE, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    ck_assert(H5Dwrite(dataset, H5T_COMPLEX_IEEE_F32LE, H5S_ALL, H5S_ALL, H5P_DEFAULT, parts) >= 0);
    ck_assert(H5Dclose(dataset) >= 0 && H5Sclose(space) >= 0 && H5Fclose(file) >= 0);
    ck_assert_str_eq(contents_of(open_file("a.h5")), "\n0 .ATTRIBUTES/z:c64:0:0:0000803f000000c0");
}
END_TEST
#endif

TEST(an_open_file_outlives_the_hosts_H5close_and_leaves_no_id)
{
    h5ckpt_file *file;
    OK(h5ckpt_open(data_path("hdf5/strings/data.h5"), NULL, &file, ERR));
    const char *before = contents_of(file);
    ck_assert_int_ge(H5close(), 0);
    hid_t hosts = H5Fcreate("host.h5", H5F_ACC_EXCL, H5P_DEFAULT, H5P_DEFAULT);
    ck_assert_str_eq(values_of(file, "variable_utf8"), "65696e73,7a77c3b66c66,,e4b889,");
    ck_assert_str_eq(contents_of(file), before);
    h5ckpt_close(file);
    ck_assert_int_eq(H5Fget_obj_count(H5F_OBJ_ALL, H5F_OBJ_ALL), 1);
    ck_assert_int_ge(H5Fclose(hosts), 0);
}
END_TEST
