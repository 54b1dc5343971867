/* What h5dump, h5py and a second reader see in a saved file. */
#include "base/hash.h"
#include "compare.h"
#include "sample.h"

#include <inttypes.h>

static const char *listed(const char *key, const char *dtype, uint64_t count, const void *bytes, size_t size)
{
    return format("%s %s %" PRIu64 " %016" PRIx64 "\n", key, dtype, count,
                  (uint64_t)XXH3_64bits(bytes, size));
}

TEST(other_readers_get_the_bound_values_of_every_dtype)
{
    h5ckpt_graph *graph = sample_graph(SAMPLE_DTYPES);
    OK(h5ckpt_save(graph, "a.h5", NULL, ERR));
    const char *list = check_with_tools("a.h5");
    for (h5ckpt_dtype dtype = H5CKPT_BOOL; dtype < H5CKPT_STRING; dtype++) {
        const char *name = h5ckpt_dtype_name(dtype);
        const void *values = h5ckpt_entry_data(h5ckpt_find_entry(h5ckpt_root(graph), name));
        CONTAINS(list,
                 listed(format("/.ATTRIBUTES/%s", name), name, 6, values, 6 * h5ckpt_dtype_size(dtype)));
    }
    h5ckpt_graph_free(graph);
}
END_TEST

TEST(h5dump_shows_values_ids_links_and_text)
{
    OK(sample_save(SAMPLE_SINGLE, "a.h5", ERR));
    const char *weight = run("h5dump -d /model/head/.ATTRIBUTES/weight a.h5", NULL);
    CONTAINS(weight, "H5T_IEEE_F32LE");
    CONTAINS(weight, "(1,0): 4, 5, 6.5");
    CONTAINS(run("h5dump -d /.ATTRIBUTES/seed a.h5", NULL), "(0): 9223372036854775809");
    CONTAINS(run("h5dump -a /model/head/node_id a.h5", NULL), "(0): 6");
    CONTAINS(run("h5dump -a /model/head/.node_id a.h5", NULL), "\"not the id\"");
    CONTAINS(run("h5dump -d /strings/.ATTRIBUTES/text a.h5", NULL), " dich\"");
    const char *all = run("h5dump -H a.h5", NULL);
    CONTAINS(all, "HARDLINK \"/model/embedding\"");
    CONTAINS(all, "HARDLINK \"/model/embedding/.ATTRIBUTES/weight\"");
    CONTAINS(all, "GROUP \"a..b.Sc\"");
    CONTAINS(all, "DATASET \"..ATTRIBUTES\"");
}
END_TEST

TEST(h5dump_shows_small_floats_as_numbers)
{
    uint16_t half[] = {0x3e00, 0xc000}, brain[] = {0x3fc0, 0xc000};
    uint8_t quarter[] = {0x3e, 0xc0};
    h5ckpt_graph *graph = new_graph();
    H5CKPT_BIND_AS(h5ckpt_root(graph), "f16", H5CKPT_F16, half, 2);
    H5CKPT_BIND_AS(h5ckpt_root(graph), "bf16", H5CKPT_BF16, brain, 2);
    H5CKPT_BIND_AS(h5ckpt_root(graph), "f8", H5CKPT_F8E5M2, quarter, 2);
    OK(h5ckpt_save(graph, "a.h5", NULL, ERR));
    for (const char *const *name = PATTERNS("f16", "bf16", "f8"); *name; name++)
        CONTAINS(run(format("h5dump -d /.ATTRIBUTES/%s a.h5", *name), NULL), "(0): 1.5, -2");
}
END_TEST

TEST(odd_names_reach_other_readers)
{
    static const char *const names[] = {"",
                                        ".",
                                        "..",
                                        "/",
                                        "//",
                                        ".E",
                                        ".S",
                                        ".ATTRIBUTES",
                                        ".CHECKPOINT",
                                        "node_id",
                                        "%s%n",
                                        " ",
                                        "a\nb",
                                        "\x1b[0m",
                                        "\"'\\",
                                        "\xe6\x97\xa5\xe6\x9c\xac"};
    uint8_t values[COUNT(names)];
    h5ckpt_graph *graph = new_graph();
    for (size_t i = 0; i < COUNT(names); i++) {
        h5ckpt_node *node = h5ckpt_child(h5ckpt_root(graph), names[i]);
        values[i] = (uint8_t)i;
        H5CKPT_BIND_SCALAR(node, names[i], &values[i]);
        h5ckpt_set_metadata(h5ckpt_root(graph), names[i], names[i]);
        h5ckpt_link(node, names[i], node);
    }
    OK(h5ckpt_save(graph, "a.h5", NULL, ERR));
    check_holds(open_file("a.h5"), graph);
    CONTAINS(check_with_tools("a.h5"),
             listed("/..CHECKPOINT/.ATTRIBUTES/..CHECKPOINT", "u8", 1, &values[8], 1));
}
END_TEST

TEST(an_empty_graph_is_a_checkpoint)
{
    h5ckpt_graph *graph = new_graph();
    OK(h5ckpt_save(graph, "a.h5", NULL, ERR));
    check_holds(open_file("a.h5"), graph);
    ck_assert_str_eq(check_with_tools("a.h5"), "");
}
END_TEST

TEST(alignment_survives_odd_sizes)
{
    uint64_t seed = 1;
    h5ckpt_graph *graph = new_graph();
    for (int i = 0; i < 100; i++) {
        h5ckpt_dtype dtype = (h5ckpt_dtype)(H5CKPT_I8 + random_below(&seed, H5CKPT_C128 - H5CKPT_BOOL));
        uint64_t count = 1 + random_below(&seed, 40);
        void *values = scratch(16 * count);
        random_fill(&seed, values, 16 * count);
        H5CKPT_BIND_AS(h5ckpt_root(graph), format("%d", i), dtype, values, count);
    }
    OK(h5ckpt_save(graph, "a.h5", NULL, ERR));
    check_with_tools("a.h5");
    h5ckpt_file *file = open_file("a.h5");
    for (int i = 0; i < 100; i++) {
        const h5ckpt_entry *entry = h5ckpt_entry_at(h5ckpt_file_node(file, 0), i);
        const void *mapped;
        OK(h5ckpt_map(file, format("%d", i), h5ckpt_entry_dtype(entry), &mapped, 1, h5ckpt_entry_shape(entry),
                      ERR));
        size_t unit = h5ckpt_entry_size(entry) >= 64 ? 64 : h5ckpt_dtype_size(h5ckpt_entry_dtype(entry));
        ck_assert_uint_eq((uintptr_t)mapped % unit, 0);
    }
}
END_TEST
