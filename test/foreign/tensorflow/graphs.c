/* How objects, attributes and slots become nodes and tensors. */
#include "craft.h"

static h5ckpt_id id_of(const h5ckpt_file *file, const char *path)
{
    h5ckpt_id id = -1;
    OK(h5ckpt_find_node(file, path, &id, ERR));
    return id;
}

static const char *path_of(const h5ckpt_file *file, h5ckpt_id id)
{
    char *path = scratch(200);
    h5ckpt_node_path(h5ckpt_file_node(file, id), path, 200);
    return path;
}

static const char *source_key_of(const h5ckpt_file *file, const char *key)
{
    const h5ckpt_entry *entry;
    OK(h5ckpt_find_tensor(file, key, &entry, ERR));
    char *source_key = scratch(200);
    h5ckpt_entry_source_key(entry, source_key, 200);
    return source_key;
}

static h5ckpt_file *open_sample_or_copy(const char *name, bool converted)
{
    h5ckpt_file *file = open_file(data_path(name));
    ck_assert_int_eq(h5ckpt_file_format(file), H5CKPT_FORMAT_TENSORFLOW);
    if (!converted)
        return file;
    OK(h5ckpt_convert(file, "copy.h5", NULL, ERR));
    return open_file("copy.h5");
}

TEST_EACH(variables_restore_into_plain_tensors_by_graph_and_by_id, 4)
{
    h5ckpt_file *file = open_sample_or_copy("tf/saved_model", _i & 1);
    float kernel[2][3] = {0}, bias[3] = {0};
    h5ckpt_graph *graph = new_graph();
    h5ckpt_node *layer = h5ckpt_child(h5ckpt_root(graph), _i & 2 ? "other" : "fc1");
    H5CKPT_BIND(layer, "kernel", kernel, 2, 3);
    H5CKPT_BIND(layer, "bias", bias, 3);
    OK(_i & 2 ? h5ckpt_restore_nodes(file, &(h5ckpt_target){1, layer, "fc1"}, 1, NULL, ERR)
              : h5ckpt_restore(file, graph, NULL, ERR));
    for (int i = 0; i < 6; i++) {
        ck_assert_float_eq(kernel[i / 3][i % 3], (float)i);
        ck_assert_float_eq(bias[i % 3], (float)(10 + i % 3));
    }
}
END_TEST

TEST_EACH(slots_keep_their_ids_and_mirror_the_model, 2)
{
    h5ckpt_file *file = open_sample_or_copy("tf/optimizer_slots/ckpt", _i);
    const char *paths[] = {"",
                           "model",
                           "optimizer",
                           "model/kernel",
                           "model/bias",
                           "optimizer/beta1_power",
                           "optimizer/beta2_power",
                           "optimizer/m/model/kernel",
                           "optimizer/m/model/bias",
                           "optimizer/v/model/kernel",
                           "optimizer/v/model/bias",
                           "optimizer/m"};
    for (h5ckpt_id id = 0; id < (h5ckpt_id)COUNT(paths); id++)
        ck_assert_str_eq(path_of(file, id), paths[id]);
    ck_assert_uint_eq(h5ckpt_file_node_count(file), 15);
}
END_TEST

TEST(a_program_restores_slots_with_no_rename)
{
    h5ckpt_file *file = open_file(data_path("tf/optimizer_slots/ckpt"));
    float kernels[3][6], biases[3][2], powers[2], wanted[2];
    const char *places[] = {"model", "optimizer/m/model", "optimizer/v/model"};
    h5ckpt_graph *graph = new_graph();
    for (size_t i = 0; i < COUNT(places); i++) {
        H5CKPT_BIND(h5ckpt_at(h5ckpt_root(graph), "%s", places[i]), "kernel", kernels[i], 3, 2);
        H5CKPT_BIND(h5ckpt_at(h5ckpt_root(graph), "%s", places[i]), "bias", biases[i], 2);
    }
    H5CKPT_BIND_SCALAR(h5ckpt_child(h5ckpt_root(graph), "optimizer"), "beta1_power", &powers[0]);
    H5CKPT_BIND_SCALAR(h5ckpt_child(h5ckpt_root(graph), "optimizer"), "beta2_power", &powers[1]);
    OK(h5ckpt_restore(file, graph, NULL, ERR));
    OK(h5ckpt_read(file, "model/bias/.OPTIMIZER_SLOT/optimizer/v/.ATTRIBUTES/VARIABLE_VALUE", H5CKPT_F32,
                   wanted, 1, SHAPE(2), ERR));
    ck_assert_mem_eq(biases[2], wanted, sizeof wanted);
    ck_assert_float_eq_tol(powers[0], 0.729F, 1e-6F);
}
END_TEST

TEST(a_slot_gives_way_to_a_real_child)
{
    h5ckpt_file *file = open_file(data_path("tf/slot_name_taken/ckpt"));
    ck_assert_int_eq(id_of(file, "optimizer/momentum"), 3);
    ck_assert_uint_eq(h5ckpt_child_count(h5ckpt_file_node(file, 3)), 0);
    ck_assert_int_eq(id_of(file, "optimizer/momentum~1/weight"), 4);
}
END_TEST

TEST(slots_of_the_root_and_of_nested_variables)
{
    add_header();
    add_graph(JOIN(OBJECT(child("opt", 1), child("a", 2)),
                   OBJECT(slot("r", 0, 4), slot("m", 2, 5), slot("m", 3, 6), slot("known", 2, 3)),
                   OBJECT(child("b", 3)), EMPTY_OBJECT, EMPTY_OBJECT, EMPTY_OBJECT, EMPTY_OBJECT));
    write_checkpoint();
    h5ckpt_file *file = open_file("ckpt");
    const char *paths[] = {"", "opt", "a", "a/b", "opt/r", "opt/m/a", "opt/m/a/b"};
    for (h5ckpt_id id = 0; id < (h5ckpt_id)COUNT(paths); id++)
        ck_assert_str_eq(path_of(file, id), paths[id]);
}
END_TEST

static const struct {
    const char *sample, *key, *source_key;
} names[] = {
    {"legacy_saveable", "foo-a", "/.ATTRIBUTES/foo-a"},
    {"legacy_saveable", "leaf/range-low", "leaf/.ATTRIBUTES/range-low"},
    {"table_and_state/ckpt", "table/table-keys", "table/.ATTRIBUTES/table-keys"},
    {"dotted_attributes/ckpt", "stats/x..y", "stats/.ATTRIBUTES/x....y"},
    {"dotted_attributes/ckpt", "stats/p.Sq", "stats/.ATTRIBUTES/p..Sq"},
    {"empty_names/ckpt", "both/.E", "both/.ATTRIBUTES/"},
    {"empty_names/ckpt", "names/.E/.E", "names///.ATTRIBUTES/VARIABLE_VALUE"},
    {"registered_saver/ckpt", "pair/.ATTRIBUTES/second", "pair/second"},
    {"registered_saver/ckpt", "of.Sits.Sown", "of/its/own"},
    {"v1_names", "conv1/weights/.ATTRIBUTES/Momentum", "conv1/weights/Momentum"},
};

TEST_EACH(tensors_are_named_as_their_objects_named_them, COUNT(names))
{
    h5ckpt_file *file = open_file(data_path(format("tf/%s", names[_i].sample)));
    ck_assert_str_eq(source_key_of(file, names[_i].key), names[_i].source_key);
}
END_TEST

TEST(a_key_goes_to_the_longest_claim)
{
    add_header();
    add_graph(JOIN(OBJECT(child("x", 1), attribute("s", "k"), attribute("n", "z"), attribute("", ""),
                          attribute("too long", "l")),
                   OBJECT(attribute("l.r", "k-l"))));
    const char *keys[] = {"j", "k-a", "k-l", "k-l/2", "k-m", "l2"};
    for (size_t i = 0; i < COUNT(keys); i++)
        add_row((h5ckpt_bytes){keys[i], strlen(keys[i])}, scalar((float)i));
    write_checkpoint();
    h5ckpt_file *file = open_file("ckpt");
    const char *shown[] = {"j", "s-a", "x/l..r", "x/l..r.S2", "s-m", "l2"};
    for (size_t i = 0; i < COUNT(keys); i++)
        ck_assert_str_eq(source_key_of(file, shown[i]), keys[i]);
    ck_assert_uint_eq(h5ckpt_entry_count(h5ckpt_file_node(file, 0)), 4);
}
END_TEST

TEST(two_nodes_may_name_one_key)
{
    add_header();
    add_graph(
        JOIN(OBJECT(child("a", 1), child("b", 2)), OBJECT(attribute("x", "k")), OBJECT(attribute("y", "k"))));
    add_row(RAW("k"), scalar(7));
    write_checkpoint();
    OK(h5ckpt_convert(open_file("ckpt"), "copy.h5", NULL, ERR));
    ck_assert_float_eq(read_scalar(open_file("ckpt"), "b/y"), 7);
    ck_assert_float_eq(read_scalar(open_file("copy.h5"), "a/x"), 7);
    ck_assert_float_eq(read_scalar(open_file("copy.h5"), "b/y"), 7);
}
END_TEST

TEST(names_that_collide_or_hold_a_nul_stay_apart)
{
    add_header();
    add_graph(JOIN(OBJECT(child("c", 1), child("c", 1), child("c", 2),
                          nested(1, JOIN(number(1, 3), nested(2, RAW("c\0d")))), attribute("w", "a"),
                          attribute("w", "b")),
                   EMPTY_OBJECT, EMPTY_OBJECT, EMPTY_OBJECT));
    add_row(RAW("a"), scalar(1));
    add_row(RAW("b"), scalar(2));
    add_row(RAW("w"), scalar(3));
    write_checkpoint();
    h5ckpt_file *file = open_file("ckpt");
    ck_assert_uint_eq(h5ckpt_child_count(h5ckpt_file_node(file, 0)), 3);
    ck_assert_str_eq(path_of(file, 2), "c~1");
    ck_assert_str_eq(path_of(file, 3), "c\\0d");
    ck_assert_float_eq(read_scalar(file, ".ATTRIBUTES/w"), 1);
    ck_assert_float_eq(read_scalar(file, "w~2"), 2);
    ck_assert_float_eq(read_scalar(file, "w~3"), 3);
}
END_TEST

TEST_EACH(a_checkpoint_may_be_empty, 2)
{
    add_header();
    if (_i)
        add_graph(RAW(""));
    write_checkpoint();
    h5ckpt_file *file = open_file("ckpt");
    ck_assert_uint_eq(h5ckpt_file_node_count(file), 1);
    ck_assert_uint_eq(h5ckpt_entry_count(h5ckpt_file_node(file, 0)), 0);
}
END_TEST
