/* Our own files after h5repack or an edit. Most tests run on a single file (0) and on one with parts (1). */
#include "common.h"

#define FC1 "f['model/fc1/.ATTRIBUTES']"
#define FC2 "f['model/fc2/.ATTRIBUTES']"
#define BIAS "0000e04000000041"
#define OTHER_BIAS "0000104100002041"

static h5ckpt_file *edited(bool in_parts, const char *statements)
{
    save_model(in_parts);
    with_h5py("r+", statements);
    return open_file("a.h5");
}

static h5ckpt_status read_pair(h5ckpt_file *file, const char *key, h5ckpt_error **err)
{
    float pair[2];
    return h5ckpt_read(file, key, H5CKPT_F32, pair, 1, SHAPE(2), err);
}

static const char *const copiers[] = {
    "h5repack a.h5 b.h5",           "h5repack -f SHUF -f GZIP=1 a.h5 b.h5",
    "h5repack -f GZIP=1 a.h5 b.h5", "h5repack -f FLET a.h5 b.h5",
    "h5repack -l CONTI a.h5 b.h5",  "h5repack -L -l COMPA a.h5 b.h5",
    "tail -c +513 a.h5 > b.h5",     "(head -c 512 /dev/zero; tail -c +513 a.h5) > b.h5",
    "(cat a.h5; echo) > b.h5",
};

TEST_EACH(a_copy_has_the_same_ids_order_and_values, 2 * COUNT(copiers))
{
    save_model_to_repack(_i % 2);
    run(copiers[_i / 2], NULL);
    h5ckpt_file *copy = open_file("b.h5");
    ck_assert_int_eq(h5ckpt_file_format(copy), H5CKPT_FORMAT_H5CKPT);
    CONTAINS(h5ckpt_file_changes(copy), "seal is broken");
    CONTAINS(h5ckpt_file_changes(copy), "all checksums apply");
    ck_assert_str_eq(contents_of(copy), contents_of(open_file("a.h5")));
    FAILS(H5CKPT_ERR_CHECKSUM, h5ckpt_verify(copy, NULL, ERR), "seal is broken");
}
END_TEST

TEST(a_joined_copy_needs_no_parts_and_keeps_the_checksums_of_each_shard)
{
    save_model_to_repack(true);
    run("h5repack -l CONTI a.h5 b.h5 && mv b.h5 a.h5 && rm *.part", NULL);
    with_h5py("r+", FC1 "['weight'][0, 2] = 0");
    h5ckpt_file *file = open_file("a.h5");
    float values[6];
    OK(h5ckpt_read_tensor(file, "model/fc1/weight",
                          TENSOR(.dtype = H5CKPT_F32, .rank = 2, .shape = SHAPE(2, 3), .offset = SHAPE(0, 1),
                                 .extent = SHAPE(2, 1), .data = values),
                          NULL, ERR));
    ck_assert(values[0] == 2 && values[1] == 5);
    FAILS(H5CKPT_ERR_CHECKSUM, h5ckpt_read(file, "model/fc1/weight", H5CKPT_F32, values, 2, SHAPE(2, 3), ERR),
          "model/fc1/weight");
}
END_TEST

TEST_EACH(what_is_added_and_removed_is_named, 2)
{
    h5ckpt_file *file = edited(_i, "del f['model/fc2'], " FC1 "['weight'], f['model'].attrs['dtype']\n"
                                   "f['model/head/w'] = np.uint8(3); " FC1 "['x..y'] = np.uint8(4)\n"
                                   "f['model'].attrs['note'] = 'edited'");
    const char *changes = h5ckpt_file_changes(file);
    CONTAINS(changes, "tensor model/fc2/bias is gone");
    CONTAINS(changes, "tensor model/fc1/weight is gone");
    ck_assert_ptr_null(h5ckpt_metadata(node_at(file, "model"), "dtype"));
    ck_assert_str_eq(h5ckpt_metadata(node_at(file, "model"), "note"), "edited");
    ck_assert_int_eq(h5ckpt_node_id(node_at(file, "model/head")), 5);
    CONTAINS(changes, "tensor model/head/w is new, and has no checksums");
    ck_assert_ptr_null(h5ckpt_file_node(file, 3));
    ck_assert_str_eq(values_of(file, "model/head/w"), "03");
    ck_assert_str_eq(h5ckpt_entry_name(h5ckpt_entry_at(h5ckpt_file_node(file, 4), 1)), "x.y");

    float bias[2];
    uint8_t added;
    h5ckpt_node *target = h5ckpt_root(new_graph());
    H5CKPT_BIND(target, "bias", bias, 2);
    H5CKPT_BIND_SCALAR(target, "x.y", &added);
    OK(h5ckpt_restore_nodes(file, &(h5ckpt_target){4, target, "model/fc1"}, 1, NULL, ERR));
    ck_assert(bias[0] == 7 && bias[1] == 8 && added == 4);
    FAILS(H5CKPT_ERR_NO_SUCH_NODE, h5ckpt_restore_nodes(file, &(h5ckpt_target){3, target}, 1, NULL, ERR),
          "3");
    OK(h5ckpt_convert(file, "b.h5", NULL, ERR));
    OK(h5ckpt_verify(open_file("b.h5"), NULL, ERR));
}
END_TEST

#define REMARK "f['model'].attrs['remark'] = 'good'\n"

TEST_EACH(an_annotated_file_verifies, 2)
{
    h5ckpt_file *file = edited(_i, REMARK FC1 "['weight'].attrs['units'] = 'm'");
    CONTAINS(h5ckpt_file_changes(file), "metadata 'remark' of model is new");
    OK(h5ckpt_verify(file, NULL, ERR));
}
END_TEST

static const char *const edits_beside_a_remark[][2] = {
    {"f['model'].attrs['dtype'] = 'other'", "metadata 'dtype' of model has changed"},
    {"del f['model'].attrs['dtype']", "metadata 'dtype' of model is gone"},
    {"f['model'].create_group('empty')", "model has other children"},
    {"f['model/again'] = f['model/fc2']", "model has other children"},
    {"f['model/fc1'].attrs['node_id'] = 2 ** 20", "model has other children"},
    {"del " FC1 "['bias']", "tensor model/fc1/bias is gone"},
    {FC1 "['bias'][0] = 42", "bias"},
    {FC1 "['extra'] = 1.0", "tensor model/fc1/extra is new"},
    {"f.close(); g = open('a.h5', 'r+b'); g.seek(300); g.write(b'x'); g.close()", "header is damaged"},
};

TEST_EACH(an_annotation_hides_no_other_change, COUNT(edits_beside_a_remark))
{
    h5ckpt_file *file = edited(false, format(REMARK "%s", edits_beside_a_remark[_i][0]));
    FAILS(H5CKPT_ERR_CHECKSUM, h5ckpt_verify(file, NULL, ERR), edits_beside_a_remark[_i][1]);
}
END_TEST

TEST(an_annotation_hides_no_change_to_a_part)
{
    h5ckpt_file *file = edited(true, REMARK "import glob, os; part = glob.glob('*.part')[0]\n"
                                            "os.chmod(part, 0o600); open(part, 'ab').write(b'x')");
    FAILS(H5CKPT_ERR_CHECKSUM, h5ckpt_verify(file, NULL, ERR), ".part is broken");
}
END_TEST

static uint8_t features_of(const char *path)
{
    return (uint8_t)read_file(path, NULL)[16];
}

static void convert(const char *from, const char *to, uint64_t max_part_bytes)
{
    h5ckpt_convert_options options = {sizeof options, .save = SAVE_OPTIONS(.max_part_bytes = max_part_bytes)};
    OK(h5ckpt_convert(open_file(from), to, &options, ERR));
}

TEST_EACH(convert_keeps_the_ids_after_a_group_was_removed, 2)
{
    const char *wanted = contents_of(edited(false, "del f['model/fc2'], f['a..b.Sc/.ATTRIBUTES/title']"));
    convert("a.h5", "b.h5", _i ? 1 << 20 : 0);
    CONTAINS(run("h5dump -a /model/fc1/node_id b.h5", NULL), "(0): 4");
    run("h5repack b.h5 repacked.h5 && tail -c +513 b.h5 > headless.h5", NULL);
    convert("b.h5", "c.h5", 0);
    convert("repacked.h5", "d.h5", 0);
    for (const char *const *path = PATTERNS("b.h5", "c.h5", "d.h5"); *path; path++) {
        OK(h5ckpt_verify(open_file(*path), NULL, ERR));
        ck_assert_uint_eq(features_of(*path), 1);
    }
    for (const char *const *path = PATTERNS("b.h5", "c.h5", "d.h5", "repacked.h5", "headless.h5"); *path;
         path++) {
        h5ckpt_file *file = open_file(*path);
        ck_assert_ptr_null(h5ckpt_file_node(file, 3));
        ck_assert_str_eq(contents_of(file), wanted);
    }
}
END_TEST

TEST(a_file_with_an_unused_id_loads_and_exports)
{
    edited(false, "del f['a..b.Sc'], f['model/fc1/owner']; texts = f['model'].attrs; "
                  "del texts['.E'], texts['.node_id'], texts['dtype']");
    convert("a.h5", "b.h5", 0);
    convert("b.h5", "b.safetensors", 0);
    ck_assert_str_eq(values_of(open_file("b.safetensors"), "model/fc2/bias"), OTHER_BIAS);
    h5ckpt_convert_options to_tfjs = {sizeof to_tfjs, .save = SAVE_OPTIONS(.format = H5CKPT_FORMAT_TFJS)};
    OK(h5ckpt_convert(open_file("b.h5"), "web", &to_tfjs, ERR));
    ck_assert_str_eq(values_of(open_file("web"), "model/fc2/bias"), OTHER_BIAS);
    h5ckpt_graph *loaded;
    OK(h5ckpt_load(open_file("b.h5"), NULL, NULL, &loaded, ERR));
    OK(h5ckpt_save(loaded, "c.h5", NULL, ERR));
    h5ckpt_graph_free(loaded);
    ck_assert_uint_eq(features_of("c.h5"), 0);
    ck_assert_str_eq(values_of(open_file("c.h5"), "model/fc2/bias"), OTHER_BIAS);
}
END_TEST

TEST(removing_the_last_id_needs_no_feature)
{
    edited(false, "del f['model/fc1/owner'], f['model/fc1']");
    convert("a.h5", "b.h5", 0);
    ck_assert_uint_eq(features_of("b.h5"), 0);
    ck_assert_int_eq(h5ckpt_node_id(node_at(open_file("b.h5"), "model/fc2")), 3);
}
END_TEST

TEST_EACH(a_replaced_tensor_fails_its_checksum_until_it_is_sealed_anew, 2)
{
    h5ckpt_file *file = edited(_i, "del " FC2 "['bias']; " FC2 "['bias'] = np.zeros(2, 'f4')");
    FAILS(H5CKPT_ERR_CHECKSUM, read_pair(file, "model/fc2/bias", ERR), "model/fc2/bias", "--no-verify");
    ck_assert_str_eq(values_of(file, "model/fc1/bias"), BIAS);
    OK(h5ckpt_convert(file, "b.h5",
                      &(h5ckpt_convert_options){sizeof(h5ckpt_convert_options), H5CKPT_CONVERT_NO_VERIFY},
                      ERR));
    ck_assert_str_eq(values_of(open_file("b.h5"), "model/fc2/bias"), "0000000000000000");
}
END_TEST

TEST(values_changed_in_place_fail_under_each_tied_name)
{
    h5ckpt_file *file = edited(false, FC1 "['bias'][0] = 0; f.attrs['note'] = 1");
    FAILS(H5CKPT_ERR_CHECKSUM, read_pair(file, "model/fc1/bias", ERR), "changed or damaged");
    FAILS(H5CKPT_ERR_CHECKSUM, read_pair(file, "model/fc2/tied", ERR), "changed or damaged");
}
END_TEST

TEST_EACH(a_resized_tensor_has_its_new_values_and_is_named, 2)
{
    h5ckpt_file *file = edited(_i, "del " FC2 "['tied']; " FC2 "['tied'] = np.ones(3, 'u1')");
    CONTAINS(h5ckpt_file_changes(file),
             "model/fc2/tied was f32[2] of 8 bytes, is now u8[3] of 3, and has no checksums");
    ck_assert_str_eq(values_of(file, "model/fc2/tied"), "010101");
    ck_assert_str_eq(values_of(file, "model/fc1/bias"), BIAS);
}
END_TEST

TEST_EACH(a_name_that_now_leads_to_another_tensor_never_gives_the_old_values, 2)
{
    h5ckpt_file *file = edited(_i, "del " FC1 "['bias']; " FC1 "['bias'] = " FC2 "['bias']");
    ck_assert_str_eq(values_of(file, "model/fc2/bias"), OTHER_BIAS);
    ck_assert_str_eq(values_of(file, "model/fc2/tied"), BIAS);
    if (_i) {
        ck_assert_str_eq(values_of(file, "model/fc1/bias"), OTHER_BIAS);
        CONTAINS(h5ckpt_file_changes(file), "model/fc1/bias now shows another");
    } else {
        FAILS(H5CKPT_ERR_CHECKSUM, read_pair(file, "model/fc1/bias", ERR), "model/fc1/bias");
    }
}
END_TEST

TEST_EACH(a_moved_group_keeps_its_id_and_checksums, 2)
{
    h5ckpt_file *file =
        edited(_i, "f.move('model/fc2', 'head'); f.move('head/.ATTRIBUTES/tied', 'head/renamed')");
    CONTAINS(h5ckpt_file_changes(file), "tensor head/bias was saved as model/fc2/bias");
    CONTAINS(h5ckpt_file_changes(file), "tensor head/renamed is new");
    ck_assert_int_eq(h5ckpt_node_id(node_at(file, "head")), 3);
    ck_assert_str_eq(values_of(file, "head/renamed"), BIAS);
    ck_assert_str_eq(values_of(file, "head/bias"), OTHER_BIAS);
    with_h5py("r+", "f['head/.ATTRIBUTES/bias'][0] = 0");
    h5ckpt_file *again = NULL;
    h5ckpt_status status = h5ckpt_open("a.h5", NULL, &again, NULL);
    ck_assert_int_eq(status ? status : read_pair(again, "head/bias", NULL), H5CKPT_ERR_CHECKSUM);
    h5ckpt_close(again);
}
END_TEST

TEST(only_the_group_at_the_saved_path_keeps_a_repeated_id)
{
    h5ckpt_file *file =
        edited(false, "f.copy('model/fc2', 'copy'); f.create_group('far').attrs['node_id'] = 2**40\n"
                      "f.create_group('zero').attrs['node_id'] = 0");
    ck_assert_int_eq(h5ckpt_node_id(node_at(file, "model/fc2")), 3);
    ck_assert_int_eq(h5ckpt_node_id(node_at(file, "copy")), 5);
    ck_assert_int_eq(h5ckpt_node_id(node_at(file, "far")), 6);
    ck_assert_int_eq(h5ckpt_node_id(node_at(file, "zero")), 7);
    ck_assert_str_eq(values_of(file, "copy/bias"), OTHER_BIAS);
}
END_TEST

TEST(two_datasets_for_one_key_are_not_guessed_between)
{
    save_model(false);
    with_h5py("r+", "f['model/fc1/bias'] = np.zeros(2, 'f4')");
    FAILS(H5CKPT_ERR_CHECKSUM, try_open("a.h5", ERR), "model/fc1", "already has a tensor named 'bias'");
}
END_TEST

static const char *const index_edits[] = {"del f['.CHECKPOINT']",
                                          "f['.CHECKPOINT/checksums'][0] = 1; f.attrs['a'] = 1"};

TEST_EACH(without_the_index_ids_stay_but_parts_cannot_be_read, COUNT(index_edits))
{
    h5ckpt_file *file = edited(false, index_edits[_i]);
    CONTAINS(h5ckpt_file_changes(file), "no tensor has checksums");
    ck_assert_int_eq(h5ckpt_node_id(node_at(file, "model/fc2")), 3);
    FAILS(H5CKPT_ERR_CHECKSUM, read_pair(file, "model/fc2/bias", ERR), "its index is");
    save_model(true);
    with_h5py("r+", index_edits[_i]);
    FAILS(H5CKPT_ERR_CHECKSUM, try_open("a.h5", ERR), "index");
}
END_TEST

TEST(a_virtual_dataset_that_maps_the_parts_otherwise_is_refused)
{
    save_model(true);
    with_h5py("r+",
              "sources = " FC1 "['weight'].virtual_sources(); del " FC1 "['weight']\n"
              "layout = h5py.VirtualLayout((2, 3), 'f4')\n"
              "for s, column in zip(sources, (0, 2, 1)):\n"
              "    layout[:, column:column + 1] = h5py.VirtualSource(s.file_name, s.dset_name, (2, 1))\n" FC1
              ".create_virtual_dataset('weight', layout)");
    h5ckpt_file *file = open_file("a.h5");
    float weight[6];
    FAILS(H5CKPT_ERR_UNSUPPORTED,
          h5ckpt_read(file, "model/fc1/weight", H5CKPT_F32, weight, 2, SHAPE(2, 3), ERR), "virtual");
    OK(read_pair(file, "model/fc2/bias", ERR));
}
END_TEST

TEST(a_missing_part_is_an_error_after_an_edit_too)
{
    save_model(true);
    with_h5py("r+", "f.attrs['note'] = 1");
    run("rm *.part", NULL);
    FAILS(H5CKPT_ERR_CHECKSUM, try_open("a.h5", ERR), ".part");
}
END_TEST

TEST(a_later_version_is_told_from_the_summary)
{
    save_model(false);
    with_h5py("r+", "f['.CHECKPOINT/summary'][0, 'version'] = 2");
    run("tail -c +513 a.h5 > b.h5", NULL);
    FAILS(H5CKPT_ERR_TOO_NEW, try_open("b.h5", ERR), "b.h5");
}
END_TEST

TEST(the_list_of_changes_is_capped)
{
    h5ckpt_file *file = edited(false, "for i in range(500): f['x%d' % i] = i");
    CONTAINS(h5ckpt_file_changes(file), "and 480 more");
    ck_assert_uint_lt(strlen(h5ckpt_file_changes(file)), 2000);
}
END_TEST
