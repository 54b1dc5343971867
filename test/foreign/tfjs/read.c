#include "support.h"

#include <math.h>

/* Writes the manifest with ' standing for ", which C would need escaped. */
static void write_manifest(const char *text)
{
    char *json = format("%s", text);
    for (char *quote = json; (quote = strchr(quote, '\''));)
        *quote = '"';
    write_file("weights_manifest.json", json, strlen(json));
}

/* One group, whose bytes are cut into the files s0, s1 and so on. */
static void write_group(const char *weights, const void *bytes, size_t size, size_t shard_bytes)
{
    const char *paths = "";
    for (size_t at = 0; at < size; at += shard_bytes) {
        const char *name = format("s%zu", at / shard_bytes);
        write_file(name, (const char *)bytes + at, size - at < shard_bytes ? size - at : shard_bytes);
        paths = format("%s%s'%s'", paths, at ? "," : "", name);
    }
    write_manifest(format("[{'paths':[%s],'weights':[%s]}]", paths, weights));
}

static h5ckpt_status try_open(void)
{
    h5ckpt_file *file;
    h5ckpt_status status = h5ckpt_open("weights_manifest.json", NULL, &file, ERR);
    h5ckpt_close(file);
    return status;
}

static void *read_vector(const char *key, h5ckpt_dtype dtype, size_t count)
{
    void *values = scratch(count * h5ckpt_dtype_size(dtype));
    OK(h5ckpt_read(open_file("weights_manifest.json"), key, dtype, values, 1, SHAPE(count), ERR));
    return values;
}

static const char bools_then_float[] =
    "{'name':'flags','shape':[3],'dtype':'bool'},{'name':'x','shape':[1],'dtype':'float32'}";

TEST(a_misaligned_float_across_two_shards_is_read)
{
    write_group(bools_then_float, "\1\0\1\0\0\xc0\x3f", 7, 4);
    ck_assert_mem_eq(read_vector("flags", H5CKPT_BOOL, 3), "\1\0\1", 3);
    ck_assert_float_eq(*(float *)read_vector("x", H5CKPT_F32, 1), 1.5F);
    ck_assert_int_eq(h5ckpt_file_format(open_file(".")), H5CKPT_FORMAT_TFJS);
}
END_TEST

TEST(a_group_of_another_size_is_named_with_both_sizes)
{
    write_group(bools_then_float, "\1\0\1\0\0\xc0", 6, 4);
    FAILS(H5CKPT_ERR_CHECKSUM, try_open(), "group 1", "expected 7 bytes, found 6 in s0 to s1");
    write_group(bools_then_float, "\1\0\1\0\0\xc0\x3f\n", 8, 4);
    FAILS(H5CKPT_ERR_FORMAT, try_open(), "group 1", "expected 7 bytes, found 8");
    write_group("{'name':'s','shape':[2],'dtype':'string'}", "\xff\xff\xff\xff\0\0\0\0", 8, 8);
    FAILS(H5CKPT_ERR_CHECKSUM, try_open(), "at least 4294967303 bytes, found 8");
    write_group("{'name':'s','shape':[1000000],'dtype':'string'}", "\0\0\0\0", 4, 4);
    FAILS(H5CKPT_ERR_CHECKSUM, try_open(), "at least 4000000 bytes, found 4");
}
END_TEST

TEST(shards_may_be_empty_or_in_subfolders_and_a_name_may_be_a_prefix)
{
    run("mkdir sub; printf '\\1\\0' > sub/a; : > b; printf '\\0\\0\\2\\0\\0\\0' > c", NULL);
    write_manifest(
        "\xef\xbb\xbf{'weightsManifest':[{'paths':[],'weights':[{'name':'none','shape':[0],'dtype':"
        "'string'}]},\r\n{'weights':[{'dtype':'int32','name':'w','shape':[1.0],'quantization':null},"
        "{'name':'w/m','shape':[1],'dtype':'int32'}],'paths':['b','./sub/a','b','c','b']}]}");
    ck_assert_int_eq(*(int32_t *)read_vector("w", H5CKPT_I32, 1), 1);
    ck_assert_int_eq(*(int32_t *)read_vector("w/.ATTRIBUTES/m", H5CKPT_I32, 1), 2);
    read_vector("none", H5CKPT_STRING, 0);
}
END_TEST

static void write_quantised(const char *dtype, const char *quantisation, const void *codes, size_t count,
                            size_t code_size)
{
    write_group(
        format("{'name':'q','shape':[%zu],'dtype':'%s','quantization':{%s}}", count, dtype, quantisation),
        codes, count * code_size, 100001);
}

TEST(codes_are_scaled_in_double_and_rounded_once)
{
    enum { N = 700000 };
    uint16_t *codes = scratch(N * sizeof *codes);
    random_fill(&(uint64_t){3}, codes, N * sizeof *codes);
    write_quantised("float32", "'dtype':'uint16','min':-0.7,'scale':2.1e-5", codes, N, sizeof *codes);
    const float *values = read_vector("q", H5CKPT_F32, N);
    size_t wrong = 0, unlike_float = 0;
    for (size_t i = 0; i < N; i++) {
        wrong += values[i] != (float)(codes[i] * 2.1e-5 - 0.7);
        unlike_float += values[i] != (float)codes[i] * 2.1e-5F - 0.7F;
    }
    ck_assert_uint_eq(wrong, 0);
    ck_assert_uint_gt(unlike_float, 0);
}
END_TEST

TEST(integers_round_halves_up_and_wrap_as_in_javascript)
{
    write_quantised("int32", "'dtype':'uint8','min':-2.5,'scale':0.5", "\0\1\2\4\6\12", 6, 1);
    ck_assert_mem_eq(read_vector("q", H5CKPT_I32, 6), ((int32_t[]){-2, -2, -1, 0, 1, 3}), 24);
    write_quantised("int32", "'dtype':'uint8','min':0.49999999999999994,'scale':3000000000", "\0\1", 2, 1);
    ck_assert_mem_eq(read_vector("q", H5CKPT_I32, 2), ((int32_t[]){0, -1294967295}), 8);
    write_quantised("int32", "'dtype':'uint8','min':0,'scale':1e308", "\1\2", 2, 1);
    ck_assert_mem_eq(read_vector("q", H5CKPT_I32, 2), ((int32_t[]){0, 0}), 8);
}
END_TEST

TEST(halves_widen_exactly)
{
    const uint16_t halves[] = {0x8000, 0x0001, 0x03ff, 0x0400, 0xc100, 0x7bff, 0xfc00};
    const float wanted[] = {-0.0F, 0x1p-24F, 0x3ffp-24F, 0x1p-14F, -2.5F, 65504, -INFINITY};
    write_quantised("float32", "'dtype':'float16'", halves, COUNT(halves), sizeof *halves);
    ck_assert_mem_eq(read_vector("q", H5CKPT_F32, COUNT(halves)), wanted, sizeof wanted);
}
END_TEST

#define GROUP_OF(weights) "[{'paths':[],'weights':[" weights "]}]"
#define QUANTISED(dtype, how) GROUP_OF("{'name':'w','shape':[0],'dtype':'" dtype "','quantization':" how "}")

static const struct {
    h5ckpt_status status;
    const char *manifest, *message;
} refused[] = {
    {H5CKPT_ERR_FORMAT, "{'modelTopology':{}}", "weightsManifest"},
    {H5CKPT_ERR_FORMAT, "[{'paths':[],'weights':[]},7]", "group 2"},
    {H5CKPT_ERR_FORMAT, "[{'paths':'a','weights':[]}]", "\"paths\""},
    {H5CKPT_ERR_FORMAT, "[{'paths':[1],'weights':[]}]", "path 1 is not a string"},
    {H5CKPT_ERR_FORMAT, "[{'paths':['../a'],'weights':[]}]", "leaves"},
    {H5CKPT_ERR_FORMAT, "[{'paths':['a/../../a'],'weights':[]}]", "leaves"},
    {H5CKPT_ERR_FORMAT, "[{'paths':['/no/such/shard'],'weights':[]}]", "leaves"},
    {H5CKPT_ERR_CHECKSUM, "[{'paths':['gone.bin'],'weights':[]}]", "gone.bin"},
    {H5CKPT_ERR_FORMAT, GROUP_OF("{'shape':[0],'dtype':'bool'}"), "weight 1 has no \"name\""},
    {H5CKPT_ERR_FORMAT, GROUP_OF("{'name':'w','shape':[0]}"), "\"dtype\""},
    {H5CKPT_ERR_FORMAT, GROUP_OF("{'name':'w','dtype':'bool'}"), "\"shape\""},
    {H5CKPT_ERR_FORMAT, GROUP_OF("{'name':'w','shape':[-1],'dtype':'bool'}"), "axis 0"},
    {H5CKPT_ERR_FORMAT, GROUP_OF("{'name':'w','shape':[4294967296,4294967296],'dtype':'bool'}"), "overflows"},
    {H5CKPT_ERR_FORMAT,
     GROUP_OF(
         "{'name':'v','shape':[288230376151711744],'dtype':'bool'},{'name':'w','shape':[1],'dtype':'bool'}"),
     "overflows at 'w'"},
    {H5CKPT_ERR_FORMAT,
     GROUP_OF("{'name':'w','shape':[0],'dtype':'bool'},{'name':'w','shape':[0],'dtype':'bool'}"), "twice"},
    {H5CKPT_ERR_LIMIT, GROUP_OF("{'name':'w','shape':[50000001],'dtype':'string'}"), "strings"},
    {H5CKPT_ERR_UNSUPPORTED, GROUP_OF("{'name':'w','shape':[0],'dtype':'float64'}"), "float64"},
    {H5CKPT_ERR_FORMAT, QUANTISED("float32", "{}"), "has no \"dtype\""},
    {H5CKPT_ERR_FORMAT, QUANTISED("float32", "{'dtype':'uint8','min':0}"), "\"scale\""},
    {H5CKPT_ERR_UNSUPPORTED, QUANTISED("float32", "{'dtype':'int4'}"), "int4"},
    {H5CKPT_ERR_UNSUPPORTED, QUANTISED("int32", "{'dtype':'float16'}"), "float16"},
    {H5CKPT_ERR_UNSUPPORTED, QUANTISED("string", "{'dtype':'uint8','min':0,'scale':1}"), "string"},
};

TEST_EACH(malformed_manifests_are_refused, COUNT(refused))
{
    write_manifest(refused[_i].manifest);
    FAILS(refused[_i].status, try_open(), "weights_manifest.json", refused[_i].message);
}
END_TEST
