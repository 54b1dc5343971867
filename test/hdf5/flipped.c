/* Single bits of the structures that have no checksum in HDF5's old format. */
#include "common.h"

#define VALUES "v = np.arange(1, 769, dtype='i4').reshape(32, 24)\n"
enum { ROWS = 32, COLUMNS = 24 };

static void flip(uint64_t offset, unsigned bit)
{
    size_t size;
    char *bytes = read_file("a.h5", &size);
    bytes[offset] = (char)(bytes[offset] ^ 1 << bit);
    write_file("a.h5", bytes, size);
}

/* Whether w can be read. If so, it must be right. */
static bool reads_right(void)
{
    int32_t values[ROWS * COLUMNS];
    h5ckpt_file *file = open_file("a.h5");
    h5ckpt_status status = h5ckpt_read(file, "w", H5CKPT_I32, values, 2, SHAPE(ROWS, COLUMNS), NULL);
    ck_assert(!status || status == H5CKPT_ERR_CHECKSUM || status == H5CKPT_ERR_LIMIT);
    int right = 0;
    while (!status && right < ROWS * COLUMNS && values[right] == right + 1)
        right++;
    ck_assert_int_eq(right, status ? 0 : ROWS * COLUMNS);
    ck_assert_str_eq(values_of(file, "z"), "07");
    return !status;
}

static void flip_each_bit(uint64_t offset, size_t size)
{
    for (unsigned bit = 0; bit < 8 * size; bit++) {
        flip(offset + bit / 8, bit % 8);
        reads_right();
        flip(offset + bit / 8, bit % 8);
    }
}

static const char *const filters[] = {
    "",
    "compression='gzip'",
    "compression='gzip', shuffle=True, fletcher32=True",
    "shuffle=True",
    "fletcher32=True",
    "compression='szip'",
    "scaleoffset=0",
    "scaleoffset=0, compression='gzip'",
};

TEST_EACH(a_chunk_of_another_shape_size_or_offset_is_right_or_refused, COUNT(filters))
{
    with_h5py("w", format(VALUES "f.create_dataset('w', data=v, chunks=(16, 12), %s); f['z'] = np.uint8(7)",
                          filters[_i]));
    ck_assert(reads_right());
    flip_each_bit(find_bytes("a.h5", (const uint32_t[]){16, 12, 4}, 12), 12);
    uint64_t first_key = find_bytes("a.h5", "TREE\1", 5) + 24;
    flip_each_bit(first_key, 4);
    flip_each_bit(first_key + 8, 10);
}
END_TEST

TEST(a_chunk_that_seems_to_have_skipped_its_filter_is_refused)
{
    with_h5py("w", VALUES
              "f.create_dataset('w', data=v, chunks=(32, 24), compression='gzip'); f['z'] = np.uint8(7)");
    flip(find_bytes("a.h5", "TREE\1", 5) + 28, 0);
    ck_assert(!reads_right());
}
END_TEST

TEST(a_shape_beyond_its_maximum_is_a_problem_of_its_tensor)
{
    with_h5py("w", VALUES "f.create_dataset('w', data=v, chunks=(16, 12)); f['z'] = np.uint8(7)");
    flip(find_bytes("a.h5", SHAPE(ROWS, COLUMNS), 16) + 2, 0);
    h5ckpt_file *file = open_file("a.h5");
    FAILS(H5CKPT_ERR_CHECKSUM, h5ckpt_verify(file, NULL, ERR), "1 fault", "w: its shape is damaged");
    ck_assert_str_eq(values_of(file, "z"), "07");
}
END_TEST

TEST(a_tree_of_chunks_that_contains_itself_is_refused)
{
    with_h5py("w", VALUES "f.create_dataset('w', data=v, chunks=(2, 2)); f['z'] = np.uint8(7)");
    ck_assert(reads_right());
    size_t size;
    char *bytes = read_file("a.h5", &size);
    uint64_t root = find_bytes("a.h5", "TREE\1\1", 6);
    memcpy(bytes + root + 56, &root, sizeof root);
    write_file("a.h5", bytes, size);
    ck_assert(!reads_right());
}
END_TEST

TEST(free_space_for_names_that_runs_in_a_circle_is_refused)
{
    with_h5py("w", "f['z'] = np.uint8(7)");
    size_t size;
    char *bytes = read_file("a.h5", &size);
    uint64_t heap[3]; /* its size, its first free block and its address */
    memcpy(heap, bytes + find_bytes("a.h5", "HEAP", 4) + 8, sizeof heap);
    memcpy(bytes + heap[2] + heap[1], &heap[1], sizeof heap[1]);
    write_file("a.h5", bytes, size);
    FAILS(H5CKPT_ERR_FORMAT, try_open("a.h5", ERR), "list of links is damaged");
}
END_TEST

/* The size of the type, its precision, and the length of the array. */
TEST_EACH(a_damaged_attribute_is_named_and_the_others_are_read, 3)
{
    with_h5py("w", "f.attrs['before'] = 1; f.attrs['damaged'] = [2, 3]; f.attrs['later'] = 4");
    flip(find_bytes("a.h5", "damaged", 8) + 8 + (const size_t[]){5, 11, 24}[_i], 3);
    h5ckpt_file *file = open_file("a.h5");
    ck_assert_str_eq(contents_of(file), "\n0 before=1 later=4");
    FAILS(H5CKPT_ERR_FORMAT, h5ckpt_verify(file, NULL, ERR), "1 fault",
          "attribute 'damaged' of / is damaged");
}
END_TEST

TEST(a_large_attribute_is_checked_though_it_has_no_checksum)
{
    with_h5py("w", "g = f.create_group('g', track_order=True)\n"
                   "for i in range(9): g.attrs['large%d' % i] = np.zeros(1000)");
    OK(h5ckpt_verify(open_file("a.h5"), NULL, ERR));
    flip(find_bytes("a.h5", "large3", 7) - 4, 6);
    FAILS(H5CKPT_ERR_FORMAT, h5ckpt_verify(open_file("a.h5"), NULL, ERR), "attributes of /g is damaged");
}
END_TEST
