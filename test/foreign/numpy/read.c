#include "../torch/craft.h"

#define NPY(version, header)                                                                                 \
    "Path('a').write_bytes(b'\\x93NUMPY" version "' + len(h := " header ").to_bytes(2, 'little') + h + "     \
    "np.arange(6, dtype='<i4').tobytes())"

#define TWICE(first, second) "with open('a', 'wb') as f: " first "; " second

static const char *const ways_to_save[] = {
    "np.save(open('a', 'wb'), np.arange(6, dtype='i4').reshape(2, 3))",
    "np.save(open('a', 'wb'), np.asfortranarray(np.arange(6, dtype='>i4').reshape(2, 3)))",
    "np.lib.format.write_array(open('a', 'wb'), np.arange(6, dtype='i4').reshape(2, 3), (3, 0))",
    "np.savez_compressed(open('a', 'wb'), value=np.asfortranarray(np.arange(6, dtype='i4').reshape(2, 3)))",
    TWICE("np.save(f, np.arange(6, dtype='i4').reshape(2, 3))", "f.write(bytes(360))"),
    TWICE("np.savez(f, value=np.arange(6, dtype='i4').reshape(2, 3))", "f.write(b'\\r\\n' + bytes(5000))"),
    "np.savez(open('a', 'wb'), value=np.arange(6, dtype='i4').reshape(2, 3))\n"
    "with zipfile.ZipFile('a', 'a') as z: z.comment = b'x' * 65535",
    NPY("\\1\\0", "b'{\"shape\":(2L,3L,),\\r\\n\"fortran_order\" : False, \"descr\":\"<i4\"}'"),
};

TEST_EACH(an_array_is_the_same_however_it_was_saved, COUNT(ways_to_save))
{
    craft(ways_to_save[_i]);
    h5ckpt_file *file = open_file("a");
    ck_assert_int_eq(h5ckpt_file_format(file), H5CKPT_FORMAT_NUMPY);
    CONTAINS(list_tensors(file), "value=i32[2,3]");
    ck_assert_str_eq(values_of(file, "value"), "0 1 2 3 4 5");
}
END_TEST

TEST(strings_lose_their_padding_and_become_utf8)
{
    craft(
        "np.savez('a', wide=np.asfortranarray(np.array([['a', 'é€'], ['𝄞', '']], '>U3')), "
        "narrow=np.array([b'x', b'yz']),\n"
        "         one=np.array('text'), none=np.array([], 'U1'), bad=np.array([0x110000], 'u4').view('U1'))");
    h5ckpt_file *file = open_file("a.npz");
    ck_assert_str_eq(values_of(file, "wide"), "a é€ 𝄞 ");
    ck_assert_str_eq(values_of(file, "narrow"), "x yz");
    ck_assert_str_eq(values_of(file, "one"), "text");
    ck_assert_str_eq(values_of(file, "none"), "");
    check_problem(file, "bad", H5CKPT_ERR_FORMAT, "not Unicode");
}
END_TEST

TEST(a_member_that_cannot_be_read_spoils_no_other)
{
    craft("np.savez('a', good=[1.5], damaged=np.float32([7, 8]), objects=[{}], records=np.zeros(1, [('a]', "
          "'i4', (2,))]),\n"
          "         when=np.array(['2020'], 'M8[Y]'))\n"
          "with zipfile.ZipFile('a.npz', 'a') as z: z.writestr('notes', 'text'); "
          "z.writestr('__MACOSX/._good.npy', 'x')");
    flip_bit("a.npz", find_bytes("a.npz", (float[]){7, 8}, 8));
    h5ckpt_file *file = open_file("a.npz");
    ck_assert_str_eq(values_of(file, "good"), "1.5");
    check_problem(file, "damaged", H5CKPT_ERR_CHECKSUM, "CRC-32");
    float values[2];
    FAILS(H5CKPT_ERR_CHECKSUM, h5ckpt_read(file, "damaged", H5CKPT_F32, values, 1, SHAPE(2), ERR), "CRC-32");
    check_problem(file, "objects", H5CKPT_ERR_UNSUPPORTED, "|O");
    check_problem(file, "records", H5CKPT_ERR_UNSUPPORTED, "record");
    check_problem(file, "when", H5CKPT_ERR_UNSUPPORTED, "M8[Y]");
    check_problem(file, "notes", H5CKPT_ERR_FORMAT, "does not begin as a .npy");
    ck_assert_uint_eq(h5ckpt_file_node_count(file), 1);
}
END_TEST

TEST(arrays_that_were_appended_within_a_member_are_a_problem)
{
    craft("with zipfile.ZipFile('a', 'w') as z, z.open('w.npy', 'w') as f: np.save(f, 1); np.save(f, 2)");
    check_problem(open_file("a"), "w", H5CKPT_ERR_FORMAT, "appended");
}
END_TEST

/* The first is in the member's header and the last in the directory. A final slash would make it a folder. */
static const char *const changed_names[] = {"'weight.npy', 'veight.npy', 0", "'weight.npy', 'veight.npy', 1",
                                            "'weight.npy', 'weight.npx', 1", "'weight.npy', 'weight.np/', 1"};

TEST_EACH(a_changed_name_does_not_verify, COUNT(changed_names))
{
    craft(format("old, new, is_last = %s\nnp.savez('a', weight=[1.5], bias=[2.5])\n"
                 "b = Path('a.npz').read_bytes(); at = (b.rfind if is_last else b.find)(old.encode())\n"
                 "Path('a.npz').write_bytes(b[:at] + new.encode() + b[at + len(new):])",
                 changed_names[_i]));
    if (strchr(changed_names[_i], '/')) {
        FAILS(H5CKPT_ERR_CHECKSUM, try_open("a.npz", 0, ERR), "another name", "weight.npy");
        return;
    }
    FAILS(H5CKPT_ERR_CHECKSUM, h5ckpt_verify(open_file("a.npz"), NULL, ERR), "another name", "eight.np");
    ck_assert_str_eq(values_of(open_file("a.npz"), "bias"), "2.5");
}
END_TEST

static const struct {
    const char *statements;
    h5ckpt_status status;
    const char *text;
} refusals[] = {
    {NPY("\\4\\0", "b'{}'"), H5CKPT_ERR_UNSUPPORTED, "found 4"},
    {NPY("\\1\\0", "b\"{'descr': '<i4', 'shape': (6,)}\""), H5CKPT_ERR_FORMAT, "'fortran_order'"},
    {NPY("\\1\\0", "b\"{'descr': '<i4', 'fortran_order': False, 'shape': (-6,)}\""), H5CKPT_ERR_FORMAT,
     "(-6,)"},
    {NPY("\\1\\0", "b\"{'descr': '<i4', 'fortran_order': False, 'shape': (7,)}\""), H5CKPT_ERR_FORMAT,
     "reaches past"},
    {NPY("\\1\\0", "b\"{'descr': '<i4', 'fortran_order': True, 'shape': (2, 99999999999999999999)}\""),
     H5CKPT_ERR_FORMAT, "overflows"},
    {NPY("\\2\\0", "b'{}'"), H5CKPT_ERR_LIMIT, "header"},
    {TWICE("np.save(f, [1.5])", "np.save(f, [2, 3])"), H5CKPT_ERR_FORMAT, "appended"},
    {TWICE("np.save(f, ['a'])", "np.save(f, np.zeros(9999))"), H5CKPT_ERR_FORMAT, "appended"},
    {TWICE("np.save(f, [])", "np.savez(f, b=2)"), H5CKPT_ERR_FORMAT, "appended"},
    {TWICE("np.savez(f, a=1)", "np.savez(f, b=2)"), H5CKPT_ERR_FORMAT, "appended"},
    {TWICE("np.savez_compressed(f, a=1)", "np.save(f, 2)"), H5CKPT_ERR_FORMAT, "appended"},
    {TWICE("np.savez(f, a=1)", "np.save(f, np.zeros(99999))"), H5CKPT_ERR_FORMAT, "appended"},
};

TEST_EACH(a_malformed_file_is_refused_with_its_cause, COUNT(refusals))
{
    craft(refusals[_i].statements);
    FAILS(refusals[_i].status, try_open("a", 0, ERR), refusals[_i].text);
}
END_TEST

TEST(a_source_key_finds_its_own_tensor)
{
    craft("np.savez('a', **{'p.q': 1, 'p/q': 2, 'p/.ATTRIBUTES/q': 3, 'r.s': 4})");
    static const struct {
        const char *key;
        int64_t value;
    } found[] = {{"p.q", 1}, {"p/q", 2}, {"p/.ATTRIBUTES/q", 1}, {".ATTRIBUTES/p.Sq", 2}, {"r/s", 4}};
    h5ckpt_file *file = open_file("a.npz");
    for (size_t i = 0; i < COUNT(found); i++) {
        int64_t value;
        OK(h5ckpt_read(file, found[i].key, H5CKPT_I64, &value, 0, NULL, ERR));
        ck_assert_int_eq(value, found[i].value);
    }
}
END_TEST
