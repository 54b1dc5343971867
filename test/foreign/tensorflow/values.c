/* Reading and verifying the bytes of tensors. */
#include "craft.h"

#include <unistd.h>

static const char data_file[] = "ckpt.data-00000-of-00001";

static const h5ckpt_entry *entry_of(const h5ckpt_file *file, const char *key)
{
    const h5ckpt_entry *entry;
    OK(h5ckpt_find_tensor(file, key, &entry, ERR));
    return entry;
}

static void check_strings(const h5ckpt_bytes *found, const h5ckpt_bytes *wanted, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (found[i].size != wanted[i].size || memcmp(found[i].data, wanted[i].data, wanted[i].size) != 0)
            ck_abort_msg("string %zu differs", i);
    }
}

TEST(slices_join_into_the_whole_or_into_a_box)
{
    h5ckpt_file *file = open_file(data_path("tf/slices_on_three_axes/ckpt"));
    ck_assert_uint_eq(h5ckpt_entry_shard_count(entry_of(file, "cube")), 4);
    int16_t cube[2 * 70 * 3], box[4];
    OK(h5ckpt_read(file, "cube", H5CKPT_I16, cube, 3, SHAPE(2, 70, 3), ERR));
    for (size_t i = 0; i < COUNT(cube); i++)
        ck_assert_int_eq(cube[i], i);
    OK(h5ckpt_read_tensor(file, "cube",
                          TENSOR(.dtype = H5CKPT_I16, .rank = 3, .shape = SHAPE(2, 70, 3),
                                 .offset = SHAPE(1, 63, 0), .extent = SHAPE(1, 2, 2), .data = box),
                          NULL, ERR));
    ck_assert_mem_eq(box, ((int16_t[]){399, 400, 402, 403}), sizeof box);
}
END_TEST

TEST(sliced_strings_are_joined)
{
    h5ckpt_bytes words[6], long_word = {memset(scratch(200), 'e', 200), 200};
    OK(h5ckpt_read(open_file(data_path("tf/sliced_strings/ckpt")), "words", H5CKPT_STRING, words, 2,
                   SHAPE(2, 3), ERR));
    check_strings(words, (h5ckpt_bytes[]){RAW("a"), RAW(""), RAW("ccc"), RAW("dd\0d"), long_word, RAW("f")},
                  6);
}
END_TEST

TEST(a_tensor_with_missing_slices_fails_when_asked_for)
{
    h5ckpt_file *file = open_file(data_path("tf/one_task_of_two/ckpt"));
    FAILS(H5CKPT_ERR_SHARD_GAP, h5ckpt_read(file, "half", H5CKPT_F32, scratch(16), 1, SHAPE(4), ERR), "half");
}
END_TEST

TEST(types_that_we_lack_are_listed_and_fail_when_asked_for)
{
    h5ckpt_file *file = open_file(data_path("tf/iterator/ckpt"));
    const h5ckpt_entry *state = h5ckpt_entry_at(h5ckpt_find_child(h5ckpt_file_node(file, 0), "iterator"), 0);
    ck_assert_int_eq(h5ckpt_entry_dtype(state), H5CKPT_DTYPE_NONE);
    CONTAINS(h5ckpt_entry_problem(state), "variant");
    FAILS(H5CKPT_ERR_UNSUPPORTED, h5ckpt_read(file, "untyped/codes", H5CKPT_U8, scratch(2), 1, SHAPE(2), ERR),
          "untyped/codes", "quint8");
    int32_t step = 0;
    h5ckpt_graph *graph = new_graph();
    H5CKPT_BIND_SCALAR(h5ckpt_root(graph), "step", &step);
    OK(h5ckpt_restore(file, graph, RESTORE_OPTIONS(.flags = H5CKPT_ALLOW_UNUSED), ERR));
    ck_assert_int_eq(step, 1);
}
END_TEST

TEST(fnuz_floats_are_read)
{
    enum { TF_E4M3FNUZ = 26, TF_E5M2FNUZ = 28 };
    h5ckpt_bytes codes = RAW("\x40\x7f");
    add_row(RAW(""), number(1, 1));
    add_row(RAW("e4"), JOIN(TYPED(TF_E4M3FNUZ, 2), store(codes, codes)));
    add_row(RAW("e5"), JOIN(TYPED(TF_E5M2FNUZ, 2), store(codes, codes)));
    write_checkpoint();
    h5ckpt_file *file = open_file("ckpt");
    float found[4];
    const h5ckpt_restore_options *cast = RESTORE_OPTIONS(.flags = H5CKPT_ALLOW_CAST);
    OK(h5ckpt_read_range(file, "e4", H5CKPT_F32, found, 0, 2, cast, ERR));
    OK(h5ckpt_read_range(file, "e5", H5CKPT_F32, found + 2, 0, 2, cast, ERR));
    ck_assert_mem_eq(found, ((float[]){1, 240, 1, 57344}), sizeof found);
}
END_TEST

TEST(big_endian_values_are_swapped)
{
    h5ckpt_bytes complex = RAW("\x3f\x80\0\0\xc0\0\0\0"), shorts = RAW("\x01\x02\xff\xfe");
    h5ckpt_bytes words[] = {RAW("one"), RAW("three")}, found_words[2];
    add_row(RAW(""), JOIN(number(1, 1), number(2, 1)));
    add_row(RAW("complex"), JOIN(TYPED(TF_C64, 1), store(complex, complex)));
    add_row(RAW("shorts"), JOIN(TYPED(TF_I16, 2), store(shorts, shorts)));
    add_row(RAW("words"), JOIN(TYPED(TF_STRING, 2), store_strings(words, 2, true)));
    write_checkpoint();
    h5ckpt_file *file = open_file("ckpt");
    float found_complex[2];
    int16_t found_shorts[2];
    OK(h5ckpt_read(file, "complex", H5CKPT_C64, found_complex, 1, SHAPE(1), ERR));
    OK(h5ckpt_read(file, "shorts", H5CKPT_I16, found_shorts, 1, SHAPE(2), ERR));
    OK(h5ckpt_read(file, "words", H5CKPT_STRING, found_words, 1, SHAPE(2), ERR));
    ck_assert_mem_eq(found_complex, ((float[]){1, -2}), sizeof found_complex);
    ck_assert_mem_eq(found_shorts, ((int16_t[]){0x102, -2}), sizeof found_shorts);
    check_strings(found_words, words, 2);
}
END_TEST

TEST(tensors_of_many_blocks_are_read_in_pieces)
{
    enum { N_WORDS = 20000, N_BYTES = 3 << 20 };
    uint64_t seed = 6;
    char *noise = scratch(N_BYTES);
    random_fill(&seed, noise, N_BYTES);
    h5ckpt_bytes *words = scratch(N_WORDS * sizeof *words), *found = scratch(N_WORDS * sizeof *found);
    for (size_t i = 0; i < N_WORDS; i++)
        words[i] = (h5ckpt_bytes){noise + i, random_below(&seed, 300)};
    h5ckpt_bytes numbers = {noise, N_BYTES};
    add_header();
    add_row(RAW("numbers"), JOIN(TYPED(TF_I16, N_BYTES / 2), store(numbers, numbers)));
    add_row(RAW("words"), JOIN(TYPED(TF_STRING, N_WORDS), store_strings(words, N_WORDS, false)));
    write_checkpoint();
    OK(h5ckpt_convert(open_file("ckpt"), "copy.h5", NULL, ERR));
    h5ckpt_file *copy = open_file("copy.h5");
    char *found_numbers = scratch(N_BYTES);
    OK(h5ckpt_read(copy, "numbers", H5CKPT_I16, found_numbers, 1, SHAPE(N_BYTES / 2), ERR));
    ck_assert(!memcmp(found_numbers, noise, N_BYTES));
    OK(h5ckpt_read(copy, "words", H5CKPT_STRING, found, 1, SHAPE(N_WORDS), ERR));
    check_strings(found, words, N_WORDS);
}
END_TEST

static void write_strings_then_scalars(void)
{
    add_header();
    add_row(RAW("a"),
            JOIN(TYPED(TF_STRING, 2), store_strings((h5ckpt_bytes[]){RAW("xy"), RAW("z")}, 2, false)));
    add_row(RAW("b"), scalar(2));
    add_row(RAW("c"), scalar(3));
    write_checkpoint();
}

/* The bytes of `a` are 2 lengths, their CRC, and 3 letters. */
TEST_EACH(a_flipped_bit_spoils_only_its_tensor, 9 + 4)
{
    write_strings_then_scalars();
    flip_bit(data_file, _i);
    h5ckpt_file *file = open_file("ckpt");
    h5ckpt_bytes words[2];
    if (_i < 9)
        FAILS(H5CKPT_ERR_CHECKSUM, h5ckpt_read(file, "a", H5CKPT_STRING, words, 1, SHAPE(2), ERR), "ckpt: a",
              "changed or damaged");
    else
        FAILS(H5CKPT_ERR_CHECKSUM, h5ckpt_read(file, "b", H5CKPT_F32, scratch(4), 0, NULL, ERR),
              "b: ", data_file);
    ck_assert_float_eq(read_scalar(file, "c"), 3);
    FAILS(H5CKPT_ERR_CHECKSUM, h5ckpt_verify(file, NULL, ERR), "changed or damaged");
}
END_TEST

TEST(damaged_strings_are_located)
{
    write_strings_then_scalars();
    flip_bit(data_file, 7);
    FAILS(H5CKPT_ERR_CHECKSUM, h5ckpt_verify(open_file("ckpt"), NULL, ERR), "3 bytes at 6 of", data_file,
          "CRC");
}
END_TEST

TEST(checksums_can_be_ignored)
{
    write_strings_then_scalars();
    flip_bit(data_file, 9);
    float value;
    OK(h5ckpt_read_tensor(open_file("ckpt"), "b", TENSOR(.dtype = H5CKPT_F32, .data = &value),
                          RESTORE_OPTIONS(.flags = H5CKPT_NO_VERIFY), ERR));
    ck_assert_float_eq(value, 0x1.000004p1F);
}
END_TEST

TEST(a_short_or_missing_data_file_is_named)
{
    write_strings_then_scalars();
    ck_assert_int_eq(truncate(data_file, 5), 0);
    FAILS(H5CKPT_ERR_CHECKSUM, h5ckpt_verify(open_file("ckpt"), NULL, ERR), data_file, "9 bytes at 0",
          "4 bytes at 13");
    ck_assert_int_eq(unlink(data_file), 0);
    FAILS(H5CKPT_ERR_CHECKSUM, try_open("ckpt"), data_file, "No such file");
}
END_TEST

TEST(a_damaged_object_graph_fails_the_open)
{
    run(format("cp '%s'/ckpt.* .", data_path("tf/optimizer_slots")), NULL);
    flip_bit(data_file, find_bytes(data_file, "beta1_power", 11));
    FAILS(H5CKPT_ERR_CHECKSUM, try_open("ckpt"), "the object graph", "CRC");
}
END_TEST

TEST(any_damage_to_the_index_is_refused_or_harmless)
{
    write_strings_then_scalars();
    size_t size;
    const char *index = read_file("ckpt.index", &size);
    for (size_t at = 0; at < size; at++) {
        write_file("ckpt.index", index, at);
        ck_assert_int_eq(try_open("ckpt"), at < 4 ? H5CKPT_ERR_FORMAT : H5CKPT_ERR_CHECKSUM);
        write_file("ckpt.index", index, size);
        flip_bit("ckpt.index", at);
        /* The footer has padding, and the place of a block that is never used. */
        if (at < size - 48)
            FAILS(H5CKPT_ERR_CHECKSUM, try_open("ckpt"), "fails its CRC");
        else if (try_open("ckpt") == H5CKPT_OK)
            ck_assert_float_eq(read_scalar(open_file("ckpt"), "c"), 3);
    }
}
END_TEST

TEST(an_index_compressed_with_snappy_is_read)
{
    add_header();
    for (int i = 100; i < 400; i++) {
        const char *key = format("a_long_name_that_repeats_%d", i);
        add_row((h5ckpt_bytes){key, strlen(key)}, scalar((float)i));
    }
    write_checkpoint_as(true);
    ck_assert(read_scalar(open_file("ckpt"), "a_long_name_that_repeats_321") == 321);
}
END_TEST
