/* cat and stats. */
#include "command.h"

#include <float.h>
#include <math.h>
#include <stdio.h>

/* More than the command reads at once. */
enum { LONG = 600000 };

TEST(cat_prints_rows_and_matrices)
{
    int8_t cube[2][2][2] = {{{1, 2}, {3, 4}}, {{5, 6}, {7, -8}}};
    h5ckpt_graph *graph = model_graph();
    H5CKPT_BIND_AS(h5ckpt_root(graph), "cube", H5CKPT_I8, cube, 2, 2, 2);
    H5CKPT_BIND_AS(h5ckpt_root(graph), "none", H5CKPT_F32, NULL, 3, 0);
    save(graph, "m.h5");
    PRINTS(0, "cat m.h5 step", "42\n");
    PRINTS(0, "cat m.h5 model/tied/weight", "0.1 2 3\n4 5 -6.5\n");
    PRINTS(0, "cat m.h5 cube", "1 2\n3 4\n\n5 6\n7 -8\n");
    PRINTS(0, "cat m.h5 none", "");
    COMPLAINS(2, "cat m.h5 model/fc1/wieght", "model/fc1/weight");
}
END_TEST

static const struct {
    h5ckpt_dtype dtype;
    void *data;
    const char *text, *figures;
} vectors[] = {
    {H5CKPT_BOOL, (uint8_t[]){1, 0, 1}, "true false true", "0 1 0.6666667 0 0 0.4714045 1.414214"},
    {H5CKPT_I64, (int64_t[]){INT64_MIN, INT64_MAX, 4}, "-9223372036854775808 9223372036854775807 4",
     "-9223372036854775808 9223372036854775807 1 0 0 7.530852e+18 1.304382e+19"},
    {H5CKPT_U64, (uint64_t[]){UINT64_MAX, 3, 1}, "18446744073709551615 3 1",
     "1 18446744073709551615 6.148915e+18 0 0 8.695879e+18 1.844674e+19"},
    {H5CKPT_F8E4M3, (uint8_t[]){0x7e, 0x38, 0xff}, "448 1 nan", "1 448 224.5 1 0 223.5 448.0011"},
    {H5CKPT_F8E4M3FNUZ, (uint8_t[]){0x7f, 0xc0, 0x80}, "240 -1 nan", "-1 240 119.5 1 0 120.5 240.0021"},
    {H5CKPT_F8E5M2FNUZ, (uint8_t[]){0x7f, 0x40, 0x80}, "57344 1 nan", "1 57344 28672.5 1 0 28671.5 57344"},
    {H5CKPT_F8E8M0, (uint8_t[]){0x7e, 0x81, 0xff}, "0.5 4 nan", "0.5 4 2.25 1 0 1.75 4.031129"},
    {H5CKPT_F4E2M1X2, (uint8_t[]){0x21, 0xf3, 0x68}, "0.5,1 1.5,-6 -0,4",
     "-6 4 0.1666667 0 0 3.036811 7.449832"},
    {H5CKPT_BF16, (uint16_t[]){0x3dcd, 0xff80, 0x8000}, "0.100097656 -inf -0",
     "-0 0.100097656 0.05004883 0 1 0.05004883 0.1000977"},
    {H5CKPT_F32, (float[]){NAN, INFINITY, NAN}, "nan inf nan", "- - - 2 1 - -"},
    {H5CKPT_F64, (double[]){0.1, 0.30000000000000004, 2}, "0.1 0.30000000000000004 2",
     "0.1 2 0.8 0 0 0.8524475 2.024846"},
    {H5CKPT_C64, (float[]){3, -4, 0, 1, NAN, INFINITY}, "3-4j 0+1j nan+infj", "1 5 3 1 0 2 5.09902"},
    {H5CKPT_STRING, (h5ckpt_bytes[]){{"a\0\n", 3}, {"", 0}, {"\\x00\xc3\xa9", 6}},
     "a\\x00\\x0a\n\n\\\\x00\xc3\xa9", "- - - - - - -"},
};

static const char *stats_rows(int wanted, const char *arguments)
{
    command(wanted, format("stats %s >table", arguments));
    return run("sed 1d table | tr -s ' '", NULL);
}

TEST_EACH(each_kind_of_type_is_printed_and_measured, COUNT(vectors))
{
    save_vector("m.h5", vectors[_i].dtype, vectors[_i].data, 3);
    PRINTS(0, "cat m.h5 t", format("%s\n", vectors[_i].text));
    ck_assert_str_eq(stats_rows(0, "m.h5"),
                     format("%s[3] %s t\n", h5ckpt_dtype_name(vectors[_i].dtype), vectors[_i].figures));
}
END_TEST

TEST(printed_floats_read_back)
{
    enum { N = 5000 };
    uint64_t seed = 1;
    float *floats = scratch(N * sizeof *floats);
    double *doubles = scratch(N * sizeof *doubles);
    random_fill(&seed, floats, N * sizeof *floats);
    random_fill(&seed, doubles, N * sizeof *doubles);
    save_vector("f.h5", H5CKPT_F32, floats, N);
    save_vector("d.h5", H5CKPT_F64, doubles, N);
    char *narrow = format("%s", command(0, "cat f.h5 t").out),
         *wide = format("%s", command(0, "cat d.h5 t").out);
    size_t wrong = 0;
    for (size_t i = 0; i < N; i++) {
        wrong += strtof(narrow, &narrow) != floats[i] && !isnan(floats[i]);
        wrong += strtod(wide, &wide) != doubles[i] && !isnan(doubles[i]);
    }
    ck_assert_uint_eq(wrong, 0);
}
END_TEST

TEST(raw_strings_follow_their_lengths)
{
    static const char expected[] = "\2\0\0\0\0\0\0\0a\0\0\0\0\0\0\0\0\0";
    save_vector("m.h5", H5CKPT_STRING, (h5ckpt_bytes[]){{"a", 2}, {"", 0}}, 2);
    struct output output = command(0, "cat --raw m.h5 t");
    ck_assert_uint_eq(output.size, sizeof expected - 1);
    ck_assert_mem_eq(output.out, expected, sizeof expected - 1);
}
END_TEST

TEST(long_tensors_are_streamed_whole)
{
    int32_t *values = scratch(LONG * sizeof *values);
    for (int32_t i = 0; i < LONG; i++)
        values[i] = i + 1;
    h5ckpt_graph *graph = new_graph();
    H5CKPT_BIND(h5ckpt_root(graph), "t", values, LONG / 3, 3);
    save(graph, "m.h5");
    struct output output = command(0, "cat --raw m.h5 t");
    ck_assert(output.size == LONG * sizeof *values && !memcmp(output.out, values, output.size));
    command(0, "cat m.h5 t >text");
    run("seq 600000 | paste -d ' ' - - - | cmp - text", NULL);
    ck_assert_str_eq(stats_rows(0, "m.h5"), "i32[200000,3] 1 600000 300000.5 0 0 173205.1 2.683285e+08 t\n");
}
END_TEST

TEST(mean_does_not_overflow)
{
    save_vector("m.h5", H5CKPT_F64, (double[]){DBL_MAX, DBL_MAX}, 2);
    CONTAINS(stats_rows(0, "m.h5"), " 1.797693e+308 0 0");
}
END_TEST

TEST(stats_goes_on_after_damage)
{
    save(model_graph(), "m.h5");
    damage_weight("m.h5");
    ck_assert_str_eq(stats_rows(1, "m.h5 model/fc1"), "f32[2,3] - - - - - - - model/fc1/weight\n"
                                                      "f32[2] -1 1 0 0 0 1 1.414214 model/fc1/bias\n");
}
END_TEST

TEST(deviation_survives_a_large_mean)
{
    save_vector("m.h5", H5CKPT_F64, (double[]){1e15 - 1, 1e15 + 1}, 2);
    CONTAINS(stats_rows(0, "m.h5"), " 0 0 1 1.414214e+15 t");
}
END_TEST

TEST(stats_go_in_tree_order_and_into_json)
{
    h5ckpt_graph *graph = model_graph();
    H5CKPT_BIND(h5ckpt_child(h5ckpt_root(graph), "empty"), "late", ((float[]){0, 0, 16, NAN, 7.5F}), 5);
    save(graph, "m.h5");
    command(0, "stats m.h5 >table");
    ck_assert_str_eq(run("awk '{ printf \"%s \", $NF }' table", NULL),
                     "KEY step model/fc1/weight model/fc1/bias model/fc10/weight empty/late ");
    CONTAINS(stats_rows(0, "m.h5 --id 2 --histogram"),
             " \u2588\u00b7\u00b7\u00b7\u00b7\u00b7\u00b7\u2584\u00b7");
    command(0, "stats m.h5 empty --json --histogram >figures.json");
    ck_assert_str_eq(run(TEST_PYTHON " -c \"import json; (t,) = json.load(open('figures.json'))['tensors']; "
                                     "print(t['key'], t['shape'], t['max'], t['mean'], t['nan'], "
                                     "round(t['std'], 4), round(t['norm'], 4), *t['histogram'])\"",
                         NULL),
                     "empty/.ATTRIBUTES/late [5] 16 5.875 1 6.599 17.6706 2 0 0 0 0 0 0 1 0 0 0 0 0 0 0 1\n");
}
END_TEST

TEST(slices_are_those_of_numpy)
{
    static const char *const slices[] = {"1:3,5",    "2",          "-1,-2,-3", "::2,::-1,1::3",
                                         "...,4",    "1,...,::-5", ":, 6:2",   "3:100",
                                         "-100:1,0", "2:0:-1,3,7", ":,:,:"};
    static int32_t values[4][7][11];
    for (int32_t i = 0; i < 4 * 7 * 11; i++)
        ((int32_t *)values)[i] = i;
    h5ckpt_graph *graph = new_graph();
    H5CKPT_BIND_AS(h5ckpt_root(graph), "t", H5CKPT_I32, values, 4, 7, 11);
    save(graph, "m.h5");
    const char *script = "import numpy, sys; t = numpy.arange(308, dtype='<i4').reshape(4, 7, 11)";
    for (size_t i = 0; i < COUNT(slices); i++) {
        command(0, format("cat --raw m.h5 't[%s]' >>found", slices[i]));
        script = format("%s; sys.stdout.buffer.write(t[%s].tobytes())", script, slices[i]);
    }
    run(format(TEST_PYTHON " -c \"%s\" | cmp - found", script), NULL);
    PRINTS(0, "cat m.h5 't[1:3,5,:2]'", "132 133\n209 210\n");
    COMPLAINS(2, "cat m.h5 't[4]'", "4");
    COMPLAINS(2, "cat m.h5 't[::0]'", "step");
    command(2, "cat m.h5 't[1,2,3,4]'");
    command(2, "cat m.h5 't[a]'");
}
END_TEST

TEST(a_slice_reads_only_its_blocks)
{
    int32_t *values = scratch(LONG * sizeof *values);
    for (int32_t i = 0; i < LONG; i++)
        values[i] = i;
    save_vector("m.h5", H5CKPT_I32, values, LONG);
    flip_bit("m.h5", find_bytes("m.h5", &values[20000], 8));
    PRINTS(0, "cat m.h5 't[10000:10002]'", "10000 10001\n");
    PRINTS(0, "cat m.h5 't[::300000]'", "0 300000\n");
    COMPLAINS(1, "cat m.h5 't[20001]'", "checksum");
}
END_TEST

TEST(metadata_is_printed_exactly)
{
    const char *text = "\xef\xbb\xbf{\r\n\t\"a\\b\": 1\033[2J}";
    h5ckpt_graph *graph = model_graph();
    h5ckpt_set_metadata(h5ckpt_root(graph), "config.json", text);
    h5ckpt_set_metadata(h5ckpt_at(h5ckpt_root(graph), "model/fc1"), "act", "relu");
    save(graph, "m.h5");
    PRINTS(0, "cat m.h5 @config.json", text);
    PRINTS(0, "cat m.h5 model/fc1/@act", "relu");
    LACKS(command_on_terminal(0, 1, "cat m.h5 @config.json"), "\033");
    COMPLAINS(2, "cat m.h5 @other", "no metadata '@other'");
}
END_TEST

/* The command's fast way must give the very text that printf does. */
TEST_EACH(floats_have_the_fewest_digits_that_read_back, 2)
{
    enum { N = 6000 };
    uint64_t seed = 2, *random = scratch(N * sizeof *random);
    random_fill(&seed, random, N * sizeof *random);
    double *doubles = scratch(N * sizeof *doubles);
    float *floats = scratch(N * sizeof *floats);
    for (int i = 0; i < N; i++) {
        double power = pow(10, i % 47 - 26),
               kinds[] = {ldexp((double)(random[i] >> 11), i % 131 - 130),
                          ldexp((double)(random[i] >> 56), i % 61 - 50), ldexp(-1, i % 149 - 90), power,
                          _i ? nextafter(power, 0) : nextafterf((float)power, 0)};
        floats[i] = (float)kinds[i % 5];
        doubles[i] = _i ? kinds[i % 5] : floats[i];
    }
    save_vector("m.h5", _i ? H5CKPT_F64 : H5CKPT_F32, _i ? (void *)doubles : floats, N);
    char *printed = format("%s", command(0, "cat m.h5 t").out), *rest;
    for (int i = 0; i < N; i++) {
        char text[32];
        int digits = _i ? DBL_DIG : FLT_DIG;
        do
            snprintf(text, sizeof text, "%.*g", digits++, doubles[i]);
        while ((_i ? strtod(text, NULL) : strtof(text, NULL)) != doubles[i]);
        ck_assert_str_eq(strtok_r(i ? NULL : printed, " \n", &rest), text);
    }
}
END_TEST

TEST(sums_lose_neither_small_values_nor_small_squares)
{
    save_vector("m.h5", H5CKPT_F32, (float[]){1e17F, 0, 6, 0, -1e17F, 0}, 6);
    CONTAINS(stats_rows(0, "m.h5"), " -1e+17 1e+17 1 0 0 ");
    save_vector("m.h5", H5CKPT_F64, (double[]){1e-200, 3e-200}, 2);
    CONTAINS(stats_rows(0, "m.h5"), " 2e-200 0 0 1e-200 ");
    save_vector("m.h5", H5CKPT_F64, (double[]){-1e200, 1e200}, 2);
    CONTAINS(stats_rows(0, "m.h5"), " 0 0 0 1e+200 ");
    save_vector("m.h5", H5CKPT_I64, (int64_t[]){INT64_MAX, INT64_MAX - 2}, 2);
    CONTAINS(stats_rows(0, "m.h5"), " 0 0 1 1.304382e+19 ");
}
END_TEST

TEST(stats_and_diff_keep_the_order_of_many_tensors)
{
    enum { N = 5000 };
    int32_t *values = scratch((N + 1) * sizeof *values);
    for (int32_t i = 0; i <= N; i++)
        values[i] = i;
    for (int file = 0; file < 2; file++) {
        h5ckpt_graph *graph = new_graph();
        for (int i = 0; i < N; i++)
            H5CKPT_BIND_AS(h5ckpt_root(graph), format("%04d", i), H5CKPT_I32, values + i + file, 1);
        save(graph, file ? "b.safetensors" : "a.safetensors");
    }
    command(0, "stats a.safetensors >table");
    run("seq 0 4999 >numbers; awk 'NR > 1 { print $2 }' table | cmp - numbers", NULL);
    command(1, "diff a.safetensors b.safetensors >lines");
    run("awk '/largest/ { print $(NF - 2) }' lines | cmp - numbers", NULL);
}
END_TEST
