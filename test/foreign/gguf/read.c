#include "../torch/craft.h"

static void craft_gguf(const char *statements)
{
    craft_with("gguf", statements);
}

TEST_EACH(either_order_of_bytes_gives_the_same_values, 2)
{
    craft_gguf(format("ORDER = '%c'\n"
                      "gguf([('blk.0.w', [3, 2], 0, pack('6f', *range(6)))], [pair('n', 5, pack('i', -7)),\n"
                      "  pair('nested', 9, pack('IQIQ', 9, 2, 8, 1) + string('x') + pack('IQB', 0, 1, 5)),\n"
                      "  pair('words', 9, pack('IQ', 8, 2) + string('a') + string('bc'))])",
                      "<>"[_i]));
    h5ckpt_file *file = open_file("m.gguf");
    CONTAINS(list_tensors(file), "blk.0.w=f32[2,3]");
    ck_assert_str_eq(values_of(file, "blk/0/w"), "0 1 2 3 4 5");
    ck_assert_str_eq(values_of(file, "metadata/n"), "-7");
    ck_assert_str_eq(values_of(file, "metadata/words"), "a bc");
    check_problem(file, "metadata/nested", H5CKPT_ERR_UNSUPPORTED, "array of arrays");
}
END_TEST

#define QUANTISED                                                                                            \
    "gguf([('q', [32, 2], 8, 2 * (pack('e', 0.5) + bytes(range(32)))), ('iq', [256], 16, "                   \
    "bytes(range(66))),\n"                                                                                   \
    "  ('nl', [32], 20, pack('e', 2) + bytes([0xf0] * 16)), ('mx', [32], 39, bytes([128] + [0xf1] * 16)),\n" \
    "  ('later', [1], 99, b'')])"

TEST(blocks_decode_from_any_element_on)
{
    craft_gguf(QUANTISED);
    h5ckpt_file *file = open_file("m.gguf");
    float values[3];
    OK(h5ckpt_read_range(file, "q", H5CKPT_F32, values, 31, 3, NULL, ERR));
    ck_assert_mem_eq(values, ((float[]){15.5F, 0, 0.5F}), sizeof values);
    OK(h5ckpt_read_range(file, "nl", H5CKPT_F32, values, 15, 2, NULL, ERR));
    ck_assert(values[0] == -254 && values[1] == 226);
    OK(h5ckpt_read_range(file, "mx", H5CKPT_F32, values, 15, 2, NULL, ERR));
    ck_assert(values[0] == 1 && values[1] == -12);
    ck_assert_str_eq(h5ckpt_metadata(h5ckpt_file_node(file, 0), "q.quantization"), "Q8_0");
    check_problem(file, "iq", H5CKPT_ERR_UNSUPPORTED, "IQ2_XXS");
    check_problem(file, "later", H5CKPT_ERR_UNSUPPORTED, "type 99");
}
END_TEST

TEST(raw_blocks_are_mapped_as_they_are_stored)
{
    craft_gguf(QUANTISED);
    size_t size;
    const char *bytes = read_file("m.gguf", &size);
    h5ckpt_file *file;
    const void *blocks;
    OK(h5ckpt_open_memory(bytes, size, OPEN_OPTIONS(.flags = H5CKPT_OPEN_RAW_BLOCKS), &file, ERR));
    OK(h5ckpt_map(file, "q", H5CKPT_U8, &blocks, 2, SHAPE(2, 34), ERR));
    ck_assert_ptr_eq(blocks, bytes + find_bytes("m.gguf", "\x00\x38\x00\x01\x02", 5));
    OK(h5ckpt_map(file, "iq", H5CKPT_U8, &blocks, 1, SHAPE(66), ERR));
    ck_assert_int_eq(((const char *)blocks)[65], 65);
    ck_assert_str_eq(h5ckpt_metadata(h5ckpt_file_node(file, 0), "iq.quantization"), "IQ2_XXS");
    h5ckpt_close(file);
}
END_TEST

#define FIRST "m-00001-of-00002.gguf"

/* Of the first split, and of the second. */
static const int alignments[][2] = {{256, 256}, {256, 32}, {8, 8}, {8, 32}, {65536, 65536}};

TEST_EACH(a_split_may_have_the_firsts_alignment_or_the_default, COUNT(alignments))
{
    craft_gguf(format("split(0, 'a', total=3, alignment=%d); split(1, 'bc', alignment=%d, values=(3, 4))",
                      alignments[_i][0], alignments[_i][1]));
    ck_assert_str_eq(values_of(open_file(FIRST), "b"), "3 4");
    ck_assert_str_eq(values_of(open_file(FIRST), "c"), "3 4");
}
END_TEST

static const struct {
    const char *statements, *path;
    h5ckpt_status status;
    const char *text;
} refusals[] = {
    {"gguf(version=1)", "m.gguf", H5CKPT_ERR_UNSUPPORTED, "found 1"},
    {"gguf([('w', [9], 0, bytes(32))])", "m.gguf", H5CKPT_ERR_FORMAT, "w: f32[9] from byte"},
    {"gguf([('w', [2**40, 2**40], 2, b'')])", "m.gguf", H5CKPT_ERR_FORMAT, "reaches past"},
    {"gguf([('w', [33], 2, bytes(64))])", "m.gguf", H5CKPT_ERR_FORMAT, "whole blocks"},
    {"gguf([('w', [], 2, bytes(64))])", "m.gguf", H5CKPT_ERR_FORMAT, "whole blocks"},
    {"gguf([('w', [1] * 33, 0, bytes(4))])", "m.gguf", H5CKPT_ERR_LIMIT, "rank 33"},
    {"gguf([('w', [1], 0, bytes(4))] * 2)", "m.gguf", H5CKPT_ERR_FORMAT, "twice"},
    {"gguf([('a\\0b', [1], 0, bytes(4))])", "m.gguf", H5CKPT_ERR_FORMAT, "NUL"},
    {"gguf(pairs=[pair('general.alignment', 4, pack('I', 0))])", "m.gguf", H5CKPT_ERR_FORMAT, "power of two"},
    {"gguf(pairs=[pair('k', 13, b'')])", "m.gguf", H5CKPT_ERR_FORMAT, "unknown type 13"},
    {"gguf(pairs=[pair('k', 9, pack('IQ', 8, 2**62))])", "m.gguf", H5CKPT_ERR_FORMAT, "truncated"},
    {"gguf(pairs=[pair('k', 9, pack('IQ', 9, 1) * 99)])", "m.gguf", H5CKPT_ERR_LIMIT, "nests"},
    {"split(0, 'a')", FIRST, H5CKPT_ERR_CHECKSUM, "m-00002-of-00002.gguf"},
    {"split(0, 'a'); split(1, 'b')", "m-00002-of-00002.gguf", H5CKPT_ERR_FORMAT, "open the first"},
    {"split(0, 'a'); split(1, 'b', count=3)", FIRST, H5CKPT_ERR_FORMAT, "found 2 of 3"},
    {"gguf([('w', [1], 0, bytes(4))]); Path('m.gguf').write_bytes(Path('m.gguf').read_bytes() * 2)", "m.gguf",
     H5CKPT_ERR_FORMAT, "appended"},
    {"split(0, 'a', alignment=256); split(1, 'b', alignment=4096)", FIRST, H5CKPT_ERR_FORMAT, "fits neither"},
    {"split(0, 'a', alignment=256); split(1, 'b', alignment=256)\n"
     "p = Path('m-00002-of-00002.gguf'); p.write_bytes(p.read_bytes()[:192])",
     FIRST, H5CKPT_ERR_FORMAT, "reaches past"},
    {"split(0, 'a'); split(1, 'bc')", FIRST, H5CKPT_ERR_FORMAT, "expected 2 tensors"},
};

TEST_EACH(a_malformed_model_is_refused_with_its_cause, COUNT(refusals))
{
    craft_gguf(refusals[_i].statements);
    FAILS(refusals[_i].status, try_open(refusals[_i].path, 0, ERR), refusals[_i].text);
}
END_TEST
