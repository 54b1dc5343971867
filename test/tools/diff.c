#include "command.h"

#include <math.h>

#define F32(...)                                                                                             \
    H5CKPT_F32, (float[])                                                                                    \
    {                                                                                                        \
        __VA_ARGS__                                                                                          \
    }
#define F32_BITS(...)                                                                                        \
    H5CKPT_F32, (uint32_t[])                                                                                 \
    {                                                                                                        \
        __VA_ARGS__                                                                                          \
    }
#define I64(...)                                                                                             \
    H5CKPT_I64, (int64_t[])                                                                                  \
    {                                                                                                        \
        __VA_ARGS__                                                                                          \
    }
#define U64(...)                                                                                             \
    H5CKPT_U64, (uint64_t[])                                                                                 \
    {                                                                                                        \
        __VA_ARGS__                                                                                          \
    }

#define ONE_OF_ONE "1 of 1 tensor in common differs\n"

static const struct {
    struct {
        h5ckpt_dtype dtype;
        void *data;
    } a, b;
    const char *difference;
} cases[] = {
    {{F32(NAN, INFINITY)}, {F32(NAN, INFINITY)}, NULL},
    {{F32(1, 2)}, {F32(1.5F, -2)}, "2 of 2 differ, largest difference 4 at [1]: 2 vs -2"},
    {{F32(0, 1)}, {F32(-0.0F, 1)}, "1 of 2 differs, largest difference 0 at [0]: 0 vs -0"},
    {{F32(NAN, 1)}, {F32(0, 2)}, "2 of 2 differ (1 with NaN), largest difference 1 at [1]: 1 vs 2"},
    {{F32_BITS(0, 0x7f800001)},
     {F32_BITS(0, 0x7fc00001)},
     "1 of 2 differs (1 with NaN), first at [1]: nan vs nan"},
    {{I64(0, INT64_MAX)},
     {I64(0, INT64_MAX - 1)},
     "1 of 2 differs, largest difference 1 at [1]: 9223372036854775807 vs 9223372036854775806"},
    {{I64(INT64_MIN, -3)},
     {I64(INT64_MAX, -1)},
     "2 of 2 differ, largest difference 18446744073709551615 at [0]: -9223372036854775808 vs "
     "9223372036854775807"},
    {{I64(-1, INT64_MIN)},
     {U64(UINT64_MAX, UINT64_MAX)},
     "i64[2] vs u64[2], 2 of 2 differ, largest difference 27670116110564327423 at [1]: "
     "-9223372036854775808 vs 18446744073709551615"},
    {{I64(1, 2)}, {H5CKPT_U8, (uint8_t[]){1, 2}}, "i64[2] vs u8[2], equal values"},
    {{F32(NAN, 1)},
     {H5CKPT_BF16, (uint16_t[]){0x7fc1, 0x3fc0}},
     "f32[2] vs bf16[2], 1 of 2 differs, largest difference 0.5 at [1]: 1 vs 1.5"},
    {{F32(1, 2)}, {H5CKPT_F8E8M0, (uint8_t[]){0x7f, 0x80}}, "f32[2] vs f8e8m0[2], equal values"},
    {{H5CKPT_F4E2M1X2, (uint8_t[]){0x21, 0x21}},
     {H5CKPT_F4E2M1X2, (uint8_t[]){0x22, 0xf1}},
     "2 of 2 differ, largest difference 7 at [1]: 0.5,1 vs 0.5,-6"},
    {{F32(1, 2)}, {I64(1, 2)}, "f32[2] vs i64[2]"},
    {{H5CKPT_C64, (float[]){1, 1, 0, 0}},
     {H5CKPT_C64, (float[]){1, 1, 3, -4}},
     "1 of 2 differs, largest difference 5 at [1]: 0+0j vs 3-4j"},
    {{H5CKPT_BOOL, (bool[]){true, true}},
     {H5CKPT_BOOL, (bool[]){true, false}},
     "1 of 2 differs, first at [1]: true vs false"},
    {{H5CKPT_STRING, (h5ckpt_bytes[]){{"a", 1}, {"b", 1}}},
     {H5CKPT_STRING, (h5ckpt_bytes[]){{"a", 1}, {"b", 2}}},
     "1 of 2 differs, first at [1]"},
};

TEST_EACH(values_are_compared_exactly, COUNT(cases))
{
    save_vector("a.h5", cases[_i].a.dtype, cases[_i].a.data, 2);
    save_vector("b.h5", cases[_i].b.dtype, cases[_i].b.data, 2);
    const char *difference = cases[_i].difference;
    PRINTS(difference != NULL, "diff a.h5 b.h5", difference ? format("t: %s\n" ONE_OF_ONE, difference) : "");
}
END_TEST

TEST(largest_difference_is_found_across_chunks)
{
    float(*values)[1000] = scratch(900 * sizeof *values);
    h5ckpt_graph *graph = new_graph();
    H5CKPT_BIND(h5ckpt_root(graph), "t", values, 900, 1000);
    save(graph, "a.h5");
    values[0][1] = values[899][999] = 1;
    values[600][7] = -2;
    save(graph, "b.h5");
    PRINTS(1, "diff a.h5 b.h5",
           "t: 3 of 900000 differ, largest difference 2 at [600,7]: 0 vs -2\n" ONE_OF_ONE);
}
END_TEST

TEST(structure_and_metadata_are_compared)
{
    float values[6] = {0};
    h5ckpt_graph *graph = model_graph();
    h5ckpt_node *root = h5ckpt_root(graph), *fc1 = h5ckpt_at(root, "model/fc1");
    save(graph, "a.h5");
    PRINTS(0, "diff a.h5 a.h5", "");
    h5ckpt_set_metadata(root, "note", "second try");
    h5ckpt_set_metadata(fc1, "act", "relu");
    h5ckpt_unbind(fc1, "bias");
    h5ckpt_unbind(fc1, "weight");
    H5CKPT_BIND(fc1, "weight", values, 3, 2);
    H5CKPT_BIND(h5ckpt_at(root, "empty/x.Sy/deep"), "w", values, 1);
    save(graph, "b.h5");
    PRINTS(1, "diff a.h5 b.h5",
           "@note: \"first try\" vs \"second try\"\n"
           "empty/x.Sy/: only in b.h5\n"
           "model/fc1/weight: f32[2,3] vs f32[3,2]\n"
           "model/fc1/bias: only in a.h5, f32[2]\n"
           "model/fc1/@act: only in b.h5\n"
           "1 of 3 tensors in common differs; 1 only in a.h5; 1 only in b.h5; 2 metadata texts differ\n");
}
END_TEST

TEST(long_metadata_is_shown_where_it_differs)
{
    h5ckpt_graph *graph = new_graph();
    h5ckpt_set_metadata(h5ckpt_root(graph), "config", format("%5000s", "lr=1"));
    save(graph, "a.h5");
    h5ckpt_set_metadata(h5ckpt_root(graph), "config", format("%5000s", "lr=2"));
    save(graph, "b.h5");
    PRINTS(1, "diff a.h5 b.h5",
           format("@config: \"...%21s\" vs \"...%21s\"\n"
                  "0 of 0 tensors in common differ; 1 metadata text differs\n",
                  "lr=1", "lr=2"));
}
END_TEST

TEST(shared_node_is_compared_with_each_copy)
{
    float one = 1, other = 1;
    h5ckpt_graph *shared = new_graph(), *copied = new_graph();
    H5CKPT_BIND_SCALAR(h5ckpt_child(h5ckpt_root(shared), "emb"), "w", &one);
    h5ckpt_link(h5ckpt_root(shared), "head", h5ckpt_child(h5ckpt_root(shared), "emb"));
    H5CKPT_BIND_SCALAR(h5ckpt_child(h5ckpt_root(copied), "head"), "w", &other);
    H5CKPT_BIND_SCALAR(h5ckpt_child(h5ckpt_root(copied), "emb"), "w", &one);
    save(shared, "a.h5");
    save(copied, "b.safetensors");
    PRINTS(0, "diff a.h5 b.safetensors", "");
    other = 2;
    save(copied, "b.safetensors");
    PRINTS(1, "diff a.h5 b.safetensors",
           "head/w: 1 of 1 differs, largest difference 1 at []: 1 vs 2\n"
           "1 of 2 tensors in common differs\n");
}
END_TEST

static void save_ring(const char *path, int length, const char *last_note)
{
    h5ckpt_graph *graph = new_graph();
    h5ckpt_node *node = h5ckpt_root(graph);
    for (int i = 1; i < length; i++)
        node = h5ckpt_child(node, "next");
    h5ckpt_link(node, "next", h5ckpt_root(graph));
    if (last_note)
        h5ckpt_set_metadata(node, "note", last_note);
    save(graph, path);
}

/* The two rings meet in 101 * 103 pairs, of which 101 have the marked node. */
TEST(cycles_of_other_lengths_take_few_pairs)
{
    save_ring("a.h5", 101, NULL);
    save_ring("b.h5", 103, NULL);
    save_ring("c.h5", 103, "x");
    PRINTS(0, "diff a.h5 b.h5", "");
    const char *out = command(1, "diff a.h5 c.h5").out;
    ck_assert_str_eq(out + 102 * strlen("next/"),
                     "@note: only in c.h5\n0 of 0 tensors in common differ; 1 metadata text differs\n");
}
END_TEST

TEST(tensorflow_variable_stands_for_a_tensor)
{
    float value = 1;
    h5ckpt_graph *plain = new_graph(), *variables = new_graph();
    H5CKPT_BIND_SCALAR(h5ckpt_root(plain), "kernel", &value);
    H5CKPT_BIND_SCALAR(h5ckpt_child(h5ckpt_root(variables), "kernel"), "VARIABLE_VALUE", &value);
    save(plain, "a.h5");
    save(variables, "b.h5");
    PRINTS(0, "diff a.h5 b.h5", "");
    value = 4;
    save(variables, "b.h5");
    PRINTS(1, "diff a.h5 b.h5", "kernel: 1 of 1 differs, largest difference 3 at []: 1 vs 4\n" ONE_OF_ONE);
    PRINTS(1, "diff b.h5 a.h5", "kernel: 1 of 1 differs, largest difference 3 at []: 4 vs 1\n" ONE_OF_ONE);
}
END_TEST

TEST(tolerances_are_those_of_numpy)
{
    save_vector("a.h5", F32(1.25F, 104, NAN, INFINITY), 4);
    save_vector("b.h5", F32(1, 100, NAN, INFINITY), 4);
    CONTAINS(command(1, "diff a.h5 b.h5 --atol 0.25").out, "t: 1 of 4 differs");
    CONTAINS(command(1, "diff a.h5 b.h5 --rtol 0.04").out, "at [0]: 1.25 vs 1\n");
    PRINTS(0, "diff a.h5 b.h5 --atol 0.22 --rtol 0.0378",
           "0 of 1 tensor in common differ beyond the tolerance\n");
    save_vector("b.h5", F32(1.25F, 104, 0, 1e30F), 4);
    CONTAINS(command(1, "diff a.h5 b.h5 --atol 1e300").out, "t: 2 of 4 differ");
    COMPLAINS(2, "diff a.h5 b.h5 --atol -1", "--atol takes a number from 0 up");
    COMPLAINS(2, "diff a.h5 b.h5 --rtol 1%", "not '1%'");
}
END_TEST

TEST(a_pattern_or_an_id_narrows_the_comparison)
{
    float other = 8;
    h5ckpt_graph *graph = new_graph();
    H5CKPT_BIND(h5ckpt_at(h5ckpt_root(graph), "first"), "weight", &other, 1);
    H5CKPT_BIND(h5ckpt_at(h5ckpt_root(graph), "second"), "weight", &other, 1);
    H5CKPT_BIND(h5ckpt_at(h5ckpt_root(graph), "model/fc10"), "weight", &(float){7}, 1);
    save(model_graph(), "a.h5");
    save(graph, "b.h5");
    PRINTS(0, "diff a.h5 b.h5 model/fc10", "");
    PRINTS(0, "diff a.h5 b.h5 'model.fc10.*'", "");
    PRINTS(1, "diff a.h5 b.h5 first",
           "first/: only in b.h5\n0 of 0 tensors in common differ; 1 only in b.h5\n");
    COMPLAINS(2, "diff a.h5 b.h5 third", "nothing in a.h5 or b.h5 matches 'third'");
    PRINTS(0, "diff b.h5 a.h5 --id 4", "");
    PRINTS(0, "diff b.h5 b.h5 --id 1 --id 2", "");
    CONTAINS(command(1, "diff b.h5 b.h5 --id 1 --id 4").out, "weight: 1 of 1 differs");
    COMPLAINS(2, "diff b.h5 a.h5 --id 1", "first");
}
END_TEST

TEST(a_dotted_name_equals_its_export)
{
    float value = 1;
    h5ckpt_graph *graph = new_graph();
    H5CKPT_BIND_SCALAR(h5ckpt_child(h5ckpt_root(graph), "q"), "lora_A.weight", &value);
    save(graph, "a.h5");
    save(graph, "b.safetensors");
    PRINTS(0, "diff a.h5 b.safetensors", "");
    PRINTS(0, "diff b.safetensors a.h5", "");
    value = 2;
    save(graph, "b.safetensors");
    CONTAINS(command(1, "diff a.h5 b.safetensors").out, "1 vs 2\n" ONE_OF_ONE);
    CONTAINS(command(1, "diff b.safetensors a.h5").out, "2 vs 1\n" ONE_OF_ONE);
}
END_TEST

TEST(pythons_hints_are_no_difference_no_loss_and_not_listed)
{
    float value = 1;
    h5ckpt_graph *graph = new_graph();
    h5ckpt_node *model = h5ckpt_child(h5ckpt_root(graph), "model");
    H5CKPT_BIND_SCALAR(model, "w", &value);
    save(graph, "plain.h5");
    h5ckpt_set_metadata(model, "h5ckpt_python", "{\"kinds\":{\"w\":\"python\"}}");
    h5ckpt_set_metadata(model, "w.is_bytes", "true");
    save(graph, "a.h5");
    PRINTS(0, "diff plain.h5 a.h5", "");
    command(0, "convert a.h5 a.safetensors");
    PRINTS(0, "diff plain.h5 a.safetensors", "");
    command(0, "convert --to tfjs a.h5 web");
    LACKS(command(0, "ls a.h5").out, "@");
    command(0, "set a.h5 model/w 2");
    CONTAINS(command(0, "ls --json a.h5").out, "kinds");
}
END_TEST

TEST(differences_after_the_largest_are_counted)
{
    enum { N = 8192 };
    float *values = scratch(N * sizeof *values);
    for (size_t i = 0; i < N; i++)
        values[i] = i == 1100 ? 0 : 8;
    save_vector("b.h5", H5CKPT_F32, values, N);
    values[3] = 12;
    values[1100] = -0.0F;
    values[2101] = 9;
    values[3100] = 6;
    values[4101] = NAN;
    values[5100] = 4;
    save_vector("a.h5", H5CKPT_F32, values, N);
    const char *largest = " of 8192 differ (1 with NaN), largest difference 4 at [3]: 12 vs 8\n";
    CONTAINS(command(1, "diff a.h5 b.h5").out, format("t: 6%s", largest));
    CONTAINS(command(1, "diff a.h5 b.h5 --atol 1").out, format("t: 4%s", largest));
    CONTAINS(command(1, "diff a.h5 b.h5 --rtol 0.25").out, format("t: 3%s", largest));
}
END_TEST
