/* Other programs' compressed datasets, which our threads inflate where they can. */
#include "common.h"
#include "transfer/inflate.h"

enum { A = 7, B = 300, C = 401, ITEMS = A * B * C };

static const struct {
    const char *options, *after;
    bool is_ours_to_inflate;
} ways[] = {
    {"shuffle=True, compression='gzip'", "", true},
    {"compression='gzip', chunks=(3, 64, 50)", "", true},
    {"shuffle=True, compression='gzip', chunks=(8, 300, 17), maxshape=(None, 300, 401)", "", true},
    {"shuffle=True, compression='gzip', chunks=(1, 128, 512), maxshape=(None, None, None)", "", true},
    {"shuffle=True, compression='gzip', fletcher32=True", "", false},
    {"compression='gzip', chunks=(1, 300, 401)", "f['t'].id.write_direct_chunk((2, 0, 0), v[2].tobytes(), 1)",
     false},
};

static void make(size_t way, const char *libver)
{
    with_h5py("w", format("f.close(); f = h5py.File('a.h5', 'w', libver='%s', userblock_size=512)\n"
                          "v = np.arange(%d, dtype='i4').reshape(%d, %d, %d)\n"
                          "f.create_dataset('t', data=v, %s)\n%s\nf.close()",
                          libver, ITEMS, A, B, C, ways[way].options, ways[way].after));
}

static void check_counts(const int32_t *values, size_t first, size_t count)
{
    size_t i = 0;
    while (i < count && values[i] == (int32_t)(first + i))
        i++;
    ck_assert_uint_eq(i, count);
}

TEST_EACH(every_way_of_reading_gives_the_values, COUNT(ways))
{
    make((size_t)_i, _i % 2 ? "latest" : "earliest");
    h5ckpt_file *file = open_file("a.h5");
    const h5ckpt_entry *entry = entry_at(file, "t");
    OK(hc_prefer_chunks(file, &entry, UINT64_MAX, ERR));
    ck_assert(!!entry->pieces->chunk == ways[_i].is_ours_to_inflate);
    int32_t *values = scratch(ITEMS * sizeof *values), box[2][C];
    OK(h5ckpt_read(file, "t", H5CKPT_I32, values, 3, SHAPE(A, B, C), ERR));
    check_counts(values, 0, ITEMS);
    for (size_t count = 5; count < ITEMS; count *= 400) {
        OK(h5ckpt_read_range(file, "t", H5CKPT_I32, values, 1234, count, NULL, ERR));
        check_counts(values, 1234, count);
    }
    OK(h5ckpt_read_tensor(file, "t",
                          TENSOR(.dtype = H5CKPT_I32, .rank = 3, .shape = SHAPE(A, B, C),
                                 .offset = SHAPE(5, 299, 0), .extent = SHAPE(2, 1, C), .data = box),
                          NULL, ERR));
    check_counts(box[1], ITEMS - C, C);
    OK(h5ckpt_convert(open_file("a.h5"), "b.h5", NULL, ERR));
    OK(h5ckpt_read(open_file("b.h5"), "t", H5CKPT_I32, values, 3, SHAPE(A, B, C), ERR));
    check_counts(values, 0, ITEMS);
}
END_TEST

TEST(a_chunk_that_was_never_written_has_the_fill_value)
{
    with_h5py(
        "w",
        "f.create_dataset('t', (3, 1000), 'i4', chunks=(1, 1000), compression='gzip', fillvalue=9)[1] = 1");
    int32_t values[3][1000];
    OK(h5ckpt_read(open_file("a.h5"), "t", H5CKPT_I32, values, 2, SHAPE(3, 1000), ERR));
    ck_assert(values[0][999] == 9 && values[1][0] == 1 && values[2][0] == 9);
}
END_TEST

TEST_EACH(a_read_may_cross_an_unwritten_chunk_twice, 2)
{
    with_h5py("w", format("f.create_dataset('t', (2200, 2000), 'i4', chunks=(2200, 100), fillvalue=9, "
                          "compression=%s)[0, 0] = 1",
                          _i ? "'gzip'" : "None"));
    OK(h5ckpt_convert(open_file("a.h5"), "b.h5", NULL, ERR));
    int32_t *values = scratch(sizeof *values * 2200 * 2000), sum = 0;
    OK(h5ckpt_read(open_file("b.h5"), "t", H5CKPT_I32, values, 2, SHAPE(2200, 2000), ERR));
    for (int i = 0; i < 2200 * 2000; i++)
        sum += values[i] - 9;
    ck_assert(values[0] == 1 && sum == -8);
}
END_TEST

static const char *const string_layouts[] = {"chunks=(1, 2)", "chunks=(2, 2), compression='gzip'", ""};

TEST_EACH(strings_that_were_never_written_have_the_fill_value, COUNT(string_layouts))
{
    with_h5py("w", format("for name in 'some', 'none':\n"
                          "    f.create_dataset(name, (3, 3), h5py.string_dtype(), fillvalue=b'-', %s)\n"
                          "f['some'][0, :2] = ['a', '']",
                          string_layouts[_i]));
    h5ckpt_file *file = open_file("a.h5");
    for (int is_written = 0; is_written < 2; is_written++) {
        h5ckpt_bytes strings[9];
        OK(h5ckpt_read(file, is_written ? "some" : "none", H5CKPT_STRING, strings, 2, SHAPE(3, 3), ERR));
        const char *joined = "";
        for (size_t i = 0; i < COUNT(strings); i++)
            joined = format("%s%.*s,", joined, (int)strings[i].size, (const char *)strings[i].data);
        ck_assert_str_eq(joined, is_written ? "a,,-,-,-,-,-,-,-," : "-,-,-,-,-,-,-,-,-,");
    }
}
END_TEST

TEST(a_damaged_chunk_fails_its_adler_sum)
{
    with_h5py("w", "f.create_dataset('t', data=np.frombuffer(b'landmark' * 1000, 'u1'), chunks=(4000,), "
                   "compression='gzip', compression_opts=0)");
    flip_bit("a.h5", find_bytes("a.h5", "landmark", 8));
    FAILS(H5CKPT_ERR_CHECKSUM,
          h5ckpt_read(open_file("a.h5"), "t", H5CKPT_U8, scratch(8000), 1, SHAPE(8000), ERR),
          "the chunk [0:4000]");
}
END_TEST

/* The tensor is more than four slabs. A chunk is read for the first of them, and once more for the rest. */
TEST_EACH(chunks_that_are_columns_are_read_twice_at_most, 2)
{
    enum { ROWS = 16384, COLUMNS = 1100, STEP = 256 * COLUMNS };
    with_h5py("w", format("v = np.arange(%d, dtype='i4').reshape(%d, -1)\n"
                          "f.create_dataset('t', data=v, chunks=(len(v), 1), %s)",
                          ROWS * COLUMNS, ROWS, _i ? "shuffle=True, compression=1" : ""));
    size_t size;
    read_file("a.h5", &size);
    uint64_t bytes_read = 0;
    h5ckpt_file *file = open_counting_reads("a.h5", &bytes_read);
    int32_t *values = scratch(STEP * sizeof *values);
    for (size_t first = 0; first < (size_t)ROWS * COLUMNS; first += STEP) {
        OK(h5ckpt_read_range(file, "t", H5CKPT_I32, values, first, STEP, NULL, ERR));
        check_counts(values, first, STEP);
    }
    ck_assert_uint_lt(bytes_read, 3 * size);
}
END_TEST
