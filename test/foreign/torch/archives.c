/* torch.save's containers: zip, legacy and sharded, whole and damaged. */
#include "craft.h"

#include <unistd.h>

static const char *const ways_to_save[] = {
    "save(state)",
    "save(state, protocol=5)",
    "save(state, method=zipfile.ZIP_DEFLATED)",
    "save(state, order='big')",
    "save(state, method=zipfile.ZIP_DEFLATED, order='big')",
    "zipfile.ZIP64_LIMIT = 20; zipfile.ZIP_FILECOUNT_LIMIT = 1; save(state)",
    "save_legacy(state)",
    "save_legacy(state, protocol=4)",
};

TEST_EACH(every_container_gives_the_same_values, COUNT(ways_to_save))
{
    craft(format(
        "s, z = Storage(range(12)), Storage([1+2j, 3-4j], 'c8')\n"
        "state = dict(rows=view(s, 3, (2, 3), (3, 1)), columns=view(s, 1, (2, 3), (1, 4)),\n"
        "  repeated=view(s, 5, (2, 2), (0, 1)), odd=view(s, 2, (1, 2), (2**62, 1)), n=tensor([7], 'i8'),\n"
        "  conj=view(z, 0, (2,), (1,), dict(conj=True)), neg=view(z, 0, (2,), (1,), dict(neg=True)),\n"
        "  empty=view(Storage([]), 9, (0, 3), (3, 1)))\n%s",
        ways_to_save[_i]));
    h5ckpt_file *file = open_file("m.pt");
    ck_assert_int_eq(h5ckpt_file_format(file), H5CKPT_FORMAT_TORCH);
    ck_assert_str_eq(values_of(file, "rows"), "3 4 5 6 7 8");
    ck_assert_str_eq(values_of(file, "columns"), "1 5 9 2 6 10");
    ck_assert_str_eq(values_of(file, "repeated"), "5 6 5 6");
    ck_assert_str_eq(values_of(file, "odd"), "2 3");
    ck_assert_str_eq(values_of(file, "n"), "7");
    ck_assert_str_eq(values_of(file, "conj"), "1-2j 3+4j");
    ck_assert_str_eq(values_of(file, "neg"), "-1-2j -3+4j");
    ck_assert_str_eq(values_of(file, "empty"), "");
    OK(h5ckpt_verify(file, NULL, ERR));
}
END_TEST

TEST(one_graph_restores_from_pytorch_and_from_its_safetensors)
{
    craft("s = Storage(range(6))\n"
          "save({'embed.weight': view(s, 0, (2, 3), (3, 1)), 'head.weight': view(s, 0, (2, 3), (3, 1))})");
    OK(h5ckpt_convert(open_file("m.pt"), "m.safetensors", NULL, ERR));
    ck_assert_str_eq(h5ckpt_metadata(h5ckpt_file_node(open_file("m.safetensors"), 0), "format"), "pt");
    for (int i = 0; i < 2; i++) {
        float embed[6] = {0}, head[6] = {0};
        h5ckpt_graph *graph = new_graph();
        H5CKPT_BIND(h5ckpt_at(h5ckpt_root(graph), "embed"), "weight", embed, 2, 3);
        H5CKPT_BIND(h5ckpt_at(h5ckpt_root(graph), "head"), "weight", head, 2, 3);
        OK(h5ckpt_restore(open_file(i ? "m.safetensors" : "m.pt"), graph, NULL, ERR));
        ck_assert(embed[5] == 5 && head[4] == 4);
    }
    OK(h5ckpt_convert(open_file("m.pt"), "m.h5", NULL, ERR));
    size_t size;
    const char *bytes = read_file("m.h5", &size), *values = (const char *)(float[]){0, 1, 2, 3, 4, 5};
    size_t copies = 0;
    for (size_t at = 0; at + 24 <= size; at++)
        copies += !memcmp(bytes + at, values, 24);
    ck_assert_uint_eq(copies, 1);
}
END_TEST

enum { LARGE = 1 << 20 };

static h5ckpt_status count_bytes(void *user, uint64_t offset, const void *buffer, size_t size)
{
    (void)offset, (void)buffer;
    *(size_t *)user += size;
    return H5CKPT_OK;
}

TEST_EACH(a_flipped_bit_fails_every_way_of_reading_its_storage_and_no_other, 3)
{
    craft(
        format("s = Storage(np.arange(%d))\n"
               "save(dict(all=view(s, 0, (%d,), (1,)), start=view(s, 0, (2,), (1,)), other=tensor([1, 2])))",
               LARGE, LARGE));
    flip_bit("m.pt",
             find_bytes("m.pt", (float[]){2, 3}, 8) + (uint64_t[]){0, 2 * LARGE + 1, 4 * LARGE - 9}[_i]);
    h5ckpt_file *file = open_file("m.pt");
    float *values = scratch(LARGE * sizeof *values);
    const void *mapped;
    size_t delivered = 0;
    FAILS(H5CKPT_ERR_CHECKSUM, h5ckpt_read(file, "all", H5CKPT_F32, values, 1, SHAPE(LARGE), ERR), "all",
          "CRC-32");
    FAILS(H5CKPT_ERR_CHECKSUM, h5ckpt_read(file, "start", H5CKPT_F32, values, 1, SHAPE(2), ERR), "start",
          "CRC-32");
    FAILS(H5CKPT_ERR_CHECKSUM, h5ckpt_map(file, "all", H5CKPT_F32, &mapped, 1, SHAPE(LARGE), ERR), "CRC-32");
    FAILS(H5CKPT_ERR_CHECKSUM,
          h5ckpt_read_tensor(file, "all",
                             TENSOR(.dtype = H5CKPT_F32, .rank = 1, .shape = SHAPE(LARGE), .set = count_bytes,
                                    .user = &delivered),
                             NULL, ERR),
          "CRC-32");
    ck_assert_uint_eq(delivered, 0);
    FAILS(H5CKPT_ERR_CHECKSUM, h5ckpt_verify(file, NULL, ERR), "all", "start");
    FAILS(H5CKPT_ERR_CHECKSUM, h5ckpt_convert(file, "m.h5", NULL, ERR), "CRC-32");
    ck_assert_str_eq(values_of(file, "other"), "1 2");
    OK(h5ckpt_read_range(file, "all", H5CKPT_F32, values, 0, LARGE,
                         RESTORE_OPTIONS(.flags = H5CKPT_NO_VERIFY), ERR));
    ck_assert(values[1000] == 1000);
}
END_TEST

TEST(a_tensor_is_read_once_with_its_crc_and_no_other_is)
{
    craft(format("save(dict(a=tensor(np.arange(%d)), b=tensor(np.arange(%d) + 1)))", LARGE, LARGE));
    uint64_t bytes_read = 0;
    h5ckpt_file *file = open_counting_reads("m.pt", &bytes_read);
    ck_assert_uint_lt(bytes_read, 100000);
    bytes_read = 0;
    float *values = scratch(LARGE * sizeof *values);
    OK(h5ckpt_read(file, "b", H5CKPT_F32, values, 1, SHAPE(LARGE), ERR));
    ck_assert(bytes_read == LARGE * sizeof *values && values[LARGE - 1] == LARGE);
}
END_TEST

static const char *const views_in_turn[] = {
    "view(s, 1024 * i, (32, 32), (1, 32))",
    "view(s, 32 * i, (32, 32), (32 * 200, 1))",
};

TEST_EACH(views_that_take_turns_among_storages_read_each_a_few_times, 2 * COUNT(views_in_turn))
{
    craft(format("storages = [Storage(np.arange(1024 * 200) + k) for k in range(5)]\n"
                 "save({f'l{i}.{k}': %s for i in range(200) for k, s in enumerate(storages)}, method=%d)",
                 views_in_turn[_i / 2], _i % 2 * 8));
    size_t size;
    read_file("m.pt", &size);
    uint64_t bytes_read = 0;
    h5ckpt_file *file = open_counting_reads("m.pt", &bytes_read);
    OK(h5ckpt_convert(file, "m.safetensors", NULL, ERR));
    ck_assert_uint_lt(bytes_read, 8 * size);
    float value;
    OK(h5ckpt_read_range(open_file("m.safetensors"), "l199.3", H5CKPT_F32, &value, 33, 1, NULL, ERR));
    ck_assert(value == (_i / 2 ? 32 * 199 + 32 * 200 + 1 + 3 : 1024 * 199 + 33 + 3));
}
END_TEST

TEST_EACH(a_large_transposed_tensor_is_whole_across_batches, 2)
{
    enum { ROWS = 700, COLUMNS = 1001 };
    craft(format("save(view(Storage(np.arange(700 * 1001)), 0, (700, 1001), (1, 700)), method=%d)", 8 * _i));
    float *values = scratch(sizeof(float[ROWS][COLUMNS]));
    OK(h5ckpt_read(open_file("m.pt"), "value", H5CKPT_F32, values, 2, SHAPE(ROWS, COLUMNS), ERR));
    size_t right = 0;
    for (size_t row = 0; row < ROWS; row++) {
        for (size_t column = 0; column < COLUMNS; column++)
            right += *values++ == (float)(column * ROWS + row);
    }
    ck_assert_uint_eq(right, (size_t)ROWS * COLUMNS);
}
END_TEST

TEST(a_file_without_crcs_is_read)
{
    craft("zipfile.crc32 = lambda *_: 0\nsave(dict(w=tensor([1, 2])))");
    ck_assert_str_eq(values_of(open_file("m.pt"), "w"), "1 2");
}
END_TEST

static const struct {
    const char *statements;
    h5ckpt_status status;
    const char *text;
} refusals[] = {
    {"Path('m.pt').write_bytes(image(tensor([1]))[:-30])", H5CKPT_ERR_FORMAT, "truncated"},
    {"Path('m.pt').write_bytes(image(dict(name=1)).replace(b'name', b'nome'))", H5CKPT_ERR_CHECKSUM,
     "data.pkl"},
    {"Path('m.pt').write_bytes(zipped({'model/notes.txt': 'x'}))", H5CKPT_ERR_FORMAT,
     "zip archive is no checkpoint"},
    {"Path('m.pt').write_bytes(zipped({'m/data.pkl': 'N.', 'm/data.pkk': 'K1.'}).replace(b'pkk', b'pkl'))",
     H5CKPT_ERR_FORMAT, "two members"},
    {"save(1, method=zipfile.ZIP_BZIP2)", H5CKPT_ERR_UNSUPPORTED, "method 12"},
    {"Path('m.pt').write_bytes(image(dict(a=1)) + image(dict(b=2)))", H5CKPT_ERR_FORMAT, "appended"},
    {"Path('m.pt').write_bytes(image(1) + image(tensor(range(99999))))", H5CKPT_ERR_FORMAT, "appended"},
    {"zipfile.ZIP_FILECOUNT_LIMIT = 1; Path('m.pt').write_bytes(image(1) * 3)", H5CKPT_ERR_FORMAT,
     "appended"},
    {"save_legacy(tensor([1])); Path('m.pt').write_bytes(Path('m.pt').read_bytes() * 2)", H5CKPT_ERR_FORMAT,
     "appended"},
    {"Path('m.pt').write_bytes(b'bytforder'.join(image(1, order='big').rsplit(b'byteorder', 1)))",
     H5CKPT_ERR_CHECKSUM, "another name"},
    {"save(1, order='middle')", H5CKPT_ERR_FORMAT, "'middle'"},
    {"save_legacy(tensor([1, 2])); Path('m.pt').write_bytes(Path('m.pt').read_bytes()[:-1])",
     H5CKPT_ERR_FORMAT, "truncated"},
    {"save(b'\\x80\\x02]')", H5CKPT_ERR_FORMAT, "ends too soon"},
    {"save(b'\\x8e' + b'\\xff' * 8)", H5CKPT_ERR_FORMAT, "ends too soon"},
    {"save(b'(.')", H5CKPT_ERR_FORMAT, "lacks a value"},
    {"save(b'Nt.')", H5CKPT_ERR_FORMAT, "lacks a mark"},
    {"save(b'h\\x00.')", H5CKPT_ERR_FORMAT, "has not stored"},
    {"save(b'Nr\\xff\\xff\\xff\\x7f.')", H5CKPT_ERR_FORMAT, "gap"},
    {"save(b'}(Nu.')", H5CKPT_ERR_FORMAT, "cannot take them"},
    {"save(b'K1K2b.')", H5CKPT_ERR_FORMAT, "no object"},
    {"save(b'F1\\n.')", H5CKPT_ERR_FORMAT, "protocol 0"},
    {"save(b'I9223372036854775808\\n.')", H5CKPT_ERR_FORMAT, "no decimal"},
    {"save(b'I1x\\n.')", H5CKPT_ERR_FORMAT, "no decimal"},
    {"save(b'N(o.')", H5CKPT_ERR_FORMAT, "lacks a value"},
    {"save(b'N' + b'\\x85' * 100000 + b'.')", H5CKPT_ERR_LIMIT, "nested"},
    {"v = [None, None]\nfor _ in range(60): v = [v, v]\nsave(v)", H5CKPT_ERR_LIMIT, "max_bytes"},
    {"save(b'N' * 20000000 + b'.', method=zipfile.ZIP_DEFLATED)", H5CKPT_ERR_LIMIT, "max_bytes"},
};

TEST_EACH(a_malformed_file_is_refused_with_its_cause, COUNT(refusals))
{
    craft(refusals[_i].statements);
    FAILS(refusals[_i].status, try_open("m.pt", 0, ERR), "m.pt", refusals[_i].text);
}
END_TEST

TEST(an_index_gives_only_what_it_assigns_whatever_the_shards_are_called)
{
    craft("save(dict(a=tensor([1]), b=tensor([9])), 'one'); save_legacy(dict(b=tensor([2])), 'two')");
    const char *index = "\xef\xbb\xbf{\"weight_map\": {\"a\": \"one\",\r\n \"b\": \"two\"}}";
    write_file("pytorch_model.bin.index.json", index, strlen(index));
    h5ckpt_file *file = open_file(".");
    ck_assert_int_eq(h5ckpt_file_format(file), H5CKPT_FORMAT_TORCH);
    ck_assert_uint_eq(h5ckpt_file_size(file), strlen(index) + size_of_file("one") + size_of_file("two"));
    ck_assert_str_eq(format("%s %s", values_of(file, "a"), values_of(file, "b")), "1 2");
    craft("save(dict(c=tensor([2])), 'two')");
    FAILS(H5CKPT_ERR_FORMAT, try_open(".", 0, ERR), "'b' in two");
    ck_assert_int_eq(unlink("one"), 0);
    FAILS(H5CKPT_ERR_CHECKSUM, try_open(".", 0, ERR), "missing", "one");
}
END_TEST
