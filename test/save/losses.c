/* What an export or a conversion keeps, and what it says when it cannot. */
#include "compare.h"

#include <math.h>

static h5ckpt_graph *graph_with_a_shared_node(void)
{
    static float weight[2] = {1, 1e5f}, bias[1];
    h5ckpt_graph *graph = new_graph();
    h5ckpt_node *root = h5ckpt_root(graph), *embed = h5ckpt_child(root, "embed");
    H5CKPT_BIND(embed, "weight", weight, 2);
    H5CKPT_BIND(h5ckpt_child(embed, "norm"), "bias", bias, 1);
    h5ckpt_set_metadata(embed, "kind", "table");
    h5ckpt_link(root, "head", embed);
    h5ckpt_link(embed, "owner", root);
    return graph;
}

TEST(a_shared_node_is_exported_under_each_of_its_names)
{
    h5ckpt_graph *graph = graph_with_a_shared_node();
    OK(h5ckpt_save(graph, "a.safetensors", NULL, ERR));
    h5ckpt_file *file = open_file("a.safetensors");
    ck_assert_str_eq(list_tensors(file),
                     "embed.weight=f32[2] head.weight=f32[2] embed.norm.bias=f32[1] head.norm.bias=f32[1] ");
    ck_assert_str_eq(h5ckpt_metadata(h5ckpt_file_node(file, 0), "head/kind"), "table");
    OK(h5ckpt_restore(file, graph, NULL, ERR));
    OK(h5ckpt_save(graph, "web", SAVE_OPTIONS(.format = H5CKPT_FORMAT_TFJS), ERR));
    ck_assert_str_eq(list_tensors(open_file("web")),
                     "embed/weight=f32[2] head/weight=f32[2] embed/norm/bias=f32[1] head/norm/bias=f32[1] ");
}
END_TEST

TEST(a_filter_picks_among_the_names_of_a_shared_node)
{
    OK(h5ckpt_save(graph_with_a_shared_node(), "a.safetensors",
                   SAVE_OPTIONS(.exclude = PATTERNS("head/weight", "embed/norm")), ERR));
    ck_assert_str_eq(list_tensors(open_file("a.safetensors")), "embed.weight=f32[2] head.norm.bias=f32[1] ");
}
END_TEST

TEST_EACH(paths_beyond_counting_are_refused_unless_they_lead_to_nothing, 2)
{
    h5ckpt_graph *graph = new_graph();
    h5ckpt_node *node = h5ckpt_root(graph);
    for (int depth = 0; depth < 60; depth++) {
        h5ckpt_node *next = h5ckpt_child(node, "a");
        h5ckpt_link(node, "b", next);
        node = next;
    }
    H5CKPT_BIND_SCALAR(_i ? node : h5ckpt_root(graph), "w", &(float){1});
    if (_i)
        FAILS(H5CKPT_ERR_LIMIT, h5ckpt_save(graph, "a.safetensors", NULL, ERR), "shared nodes",
              "1000000 names");
    else
        OK(h5ckpt_save(graph, "a.safetensors", NULL, ERR));
}
END_TEST

static h5ckpt_report *losses_of(const char *from, const char *to, uint32_t flags,
                                const h5ckpt_save_options *save)
{
    h5ckpt_report *report;
    OK(h5ckpt_convert(open_file(from), to, CONVERT_OPTIONS(.flags = flags, .save = save, .report = &report),
                      ERR));
    return report;
}

TEST_EACH(a_cast_counts_the_finite_values_that_it_loses, 4)
{
    enum { ELEMENTS = 600000 };
    float *values = scratch(ELEMENTS * sizeof *values);
    values[0] = INFINITY;
    values[1] = NAN;
    values[2] = values[ELEMENTS - 1] = -1e5f;
    values[3] = 500;
    h5ckpt_graph *graph = new_graph();
    h5ckpt_node *layer = h5ckpt_child(h5ckpt_root(graph), "layer");
    H5CKPT_BIND(layer, "w", values, ELEMENTS);
    H5CKPT_BIND(layer, "only_infinite", values, 2);
    h5ckpt_link(h5ckpt_root(graph), "twin", layer);
    OK(h5ckpt_save(graph, "a.h5", NULL, ERR));
    h5ckpt_report *report = losses_of(
        "a.h5", _i & 1 ? "b.safetensors" : "b.h5", 0,
        SAVE_OPTIONS(.flags = H5CKPT_ALLOW_OVERFLOW, .cast_floats = _i & 2 ? H5CKPT_F8E4M3 : H5CKPT_F16));
    ck_assert_uint_eq(h5ckpt_report_count(report), 1);
    ck_assert(h5ckpt_report_status(report, 0) == H5CKPT_ERR_NOT_FINITE && h5ckpt_report_tolerated(report, 0));
    ck_assert_str_eq(h5ckpt_report_key(report, 0), "layer/.ATTRIBUTES/w");
    ck_assert_str_eq(h5ckpt_report_found(report, 0), _i & 2 ? "3" : "2");
    h5ckpt_report_free(report);
}
END_TEST

TEST_EACH(a_name_that_a_format_cannot_hold_is_a_loss, 3)
{
    const h5ckpt_format formats[] = {H5CKPT_FORMAT_HDF5, H5CKPT_FORMAT_SAFETENSORS, H5CKPT_FORMAT_TFJS};
    const char *name = _i ? "caf\xe9" : "val/loss";
    float values[] = {1, 2, 3};
    h5ckpt_graph *graph = new_graph();
    h5ckpt_node *root = h5ckpt_root(graph);
    H5CKPT_BIND_SCALAR(root, name, &values[0]);
    H5CKPT_BIND_SCALAR(root, "tied", &values[0]);
    H5CKPT_BIND_SCALAR(h5ckpt_child(h5ckpt_child(root, "log"), name), "w", &values[1]);
    OK(h5ckpt_save(graph, "a.h5", NULL, ERR));
    const h5ckpt_save_options *save = SAVE_OPTIONS(.format = formats[_i]);
    FAILS(H5CKPT_ERR_UNSUPPORTED,
          h5ckpt_convert(open_file("a.h5"), "out", CONVERT_OPTIONS(.save = save), ERR), "2 losses",
          "the root has the name", "log has the name", "H5CKPT_CONVERT_LOSSY");
    ck_assert_str_eq(list_folder("."), "a.h5 ");
    h5ckpt_report *report = losses_of("a.h5", "out", H5CKPT_CONVERT_LOSSY, save);
    ck_assert_uint_eq(h5ckpt_report_count(report), 2);
    h5ckpt_report_free(report);
    h5ckpt_file *file = open_file("out");
    ck_assert_str_eq(list_tensors(file), "tied=f32[] ");
    OK(h5ckpt_read(file, "tied", H5CKPT_F32, &values[2], 0, NULL, ERR));
    ck_assert(values[2] == 1);
}
END_TEST

TEST(metadata_that_a_format_cannot_hold_is_a_loss)
{
    OK(h5ckpt_save(graph_with_a_shared_node(), "a.h5", NULL, ERR));
    const h5ckpt_save_options *save = SAVE_OPTIONS(.format = H5CKPT_FORMAT_TFJS);
    FAILS(H5CKPT_ERR_UNSUPPORTED,
          h5ckpt_convert(open_file("a.h5"), "web", CONVERT_OPTIONS(.save = save), ERR), "1 loss",
          "'kind' of embed", "H5CKPT_CONVERT_LOSSY");
    ck_assert_str_eq(list_folder("."), "a.h5 ");
    h5ckpt_report *report = losses_of("a.h5", "web", H5CKPT_CONVERT_LOSSY, save);
    ck_assert_uint_eq(h5ckpt_report_count(report), 1);
    ck_assert(h5ckpt_report_status(report, 0) == H5CKPT_ERR_UNSUPPORTED &&
              h5ckpt_report_tolerated(report, 0));
    CONTAINS(h5ckpt_report_message(report, 0), "left out: the metadata item 'kind'");
    h5ckpt_report_free(report);
}
END_TEST

static void write_with_unknown_type(const char *path)
{
    const char *header = "{\"w\":{\"dtype\":\"U8\",\"shape\":[1],\"data_offsets\":[0,1]},"
                         "\"x\":{\"dtype\":\"F6_E2M3\",\"shape\":[4],\"data_offsets\":[1,4]}}";
    char *bytes = format("12345678%swxxx", header);
    size_t size = strlen(bytes);
    memcpy(bytes, &(uint64_t){strlen(header)}, sizeof(uint64_t));
    write_file(path, bytes, size);
}

TEST(a_conversion_onto_its_input_leaves_nothing_out_unless_told_to)
{
    write_with_unknown_type("m.safetensors");
    run("ln -s m.safetensors link", NULL);
    const uint32_t flag = H5CKPT_CONVERT_SKIP_IN_COPY;
    for (const char *const *path = PATTERNS("m.safetensors", "./link", "m.safetensors.index.json"); *path;
         path++)
        FAILS(H5CKPT_ERR_UNSUPPORTED,
              h5ckpt_convert(
                  open_file("m.safetensors"), *path,
                  CONVERT_OPTIONS(.flags = flag, .save = SAVE_OPTIONS(.format = H5CKPT_FORMAT_SAFETENSORS)),
                  ERR),
              "replace its input without x", "F6_E2M3");
    ck_assert_str_eq(list_folder("."), "link m.safetensors ");
    h5ckpt_report *report = losses_of("m.safetensors", "copy.h5", flag, NULL);
    CONTAINS(h5ckpt_report_message(report, 0), "left out .ATTRIBUTES/x");
    h5ckpt_report_free(report);
    h5ckpt_report_free(
        losses_of("m.safetensors", "m.safetensors", flag, SAVE_OPTIONS(.exclude = PATTERNS("x"))));
    ck_assert_str_eq(list_tensors(open_file("m.safetensors")), "w=u8[1] ");
    write_with_unknown_type("m.safetensors");
    h5ckpt_report_free(losses_of("m.safetensors", "m.safetensors", H5CKPT_CONVERT_SKIP_UNSUPPORTED, NULL));
    ck_assert_str_eq(list_tensors(open_file("m.safetensors")), "w=u8[1] ");
}
END_TEST

TEST(a_shard_that_is_converted_with_a_loss_is_not_deleted_as_superseded)
{
    const char *shard = "m-00001-of-00001.safetensors",
               *index = "{\"weight_map\": {\"w\": \"m-00001-of-00001.safetensors\"}}";
    write_with_unknown_type(shard);
    write_file("m.safetensors.index.json", index, strlen(index));
    h5ckpt_report_free(losses_of(shard, "m.safetensors", H5CKPT_CONVERT_SKIP_IN_COPY, NULL));
    ck_assert_str_eq(list_folder("."), "m-00001-of-00001.safetensors m.safetensors ");
}
END_TEST
