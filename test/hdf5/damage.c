/* Changed bytes and truncation. */
#include "common.h"

#include <fcntl.h>
#include <hdf5.h>
#include <unistd.h>

static void save_small(bool in_parts)
{
    static float values[2] = {1, 2};
    h5ckpt_graph *graph = new_graph();
    h5ckpt_node *root = h5ckpt_root(graph);
    h5ckpt_set_metadata(root, "note", "text");
    for (uint64_t i = 0; in_parts && i < 2; i++)
        h5ckpt_bind_tensor(root, "w",
                           TENSOR(.dtype = H5CKPT_F32, .rank = 1, .shape = SHAPE(2), .offset = SHAPE(i),
                                  .extent = SHAPE(1), .data = &values[i]));
    if (!in_parts)
        H5CKPT_BIND(root, "w", values, 2);
    OK(h5ckpt_save(graph, "a.h5", SAVE_OPTIONS(.flags = H5CKPT_SAVE_NO_SYNC), ERR));
}

/* The damage must show, and what is handed out with a checksum must be right. */
static void check_noticed(size_t offset)
{
    h5ckpt_file *file;
    h5ckpt_status status = h5ckpt_open("a.h5", NULL, &file, NULL);
    if (status) {
        if (status != H5CKPT_ERR_CHECKSUM && status != H5CKPT_ERR_FORMAT && status != H5CKPT_ERR_TOO_NEW)
            ck_abort_msg("%s at byte %zu", h5ckpt_status_name(status), offset);
        return;
    }
    float values[2];
    const char *changes = h5ckpt_file_changes(file);
    status = h5ckpt_read(file, "w", H5CKPT_F32, values, 1, SHAPE(2), NULL);
    if (!status && (values[0] != 1 || values[1] != 2))
        ck_abort_msg("wrong values at byte %zu", offset);
    if (!changes && !h5ckpt_verify(file, NULL, NULL))
        ck_abort_msg("byte %zu went unnoticed", offset);
    h5ckpt_close(file);
}

static void change_each_byte(size_t from, size_t to, void (*check)(size_t offset))
{
    size_t size;
    const char *bytes = read_file("a.h5", &size);
    int fd = open("a.h5", O_WRONLY);
    uint64_t seed = 5;
    for (size_t offset = from; offset < size && offset < to; offset++) {
        char changed = (char)(bytes[offset] ^
                              (offset % 2 ? 1U << random_below(&seed, 8) : 1 + random_below(&seed, 255)));
        ck_assert_int_eq(pwrite(fd, &changed, 1, (off_t)offset), 1);
        check(offset);
        ck_assert_int_eq(pwrite(fd, &bytes[offset], 1, (off_t)offset), 1);
    }
    close(fd);
    ck_assert_int_eq(H5Fget_obj_count(H5F_OBJ_ALL, H5F_OBJ_ALL), 0);
}

TEST(every_changed_byte_is_noticed)
{
    save_small(false);
    change_each_byte(0, SIZE_MAX, check_noticed);
}
END_TEST

/* What a main file with parts has besides: the heap of mappings, up to its free space. */
TEST(every_changed_byte_of_the_mappings_is_noticed)
{
    save_small(true);
    size_t heap = find_bytes("a.h5", "GCOL", 4);
    ck_assert_uint_lt(find_bytes("a.h5", "/1024", 5) - heap, 200);
    change_each_byte(heap, heap + 400, check_noticed);
}
END_TEST

TEST_EACH(every_truncation_is_refused, 2)
{
    save_small(_i);
    size_t size;
    read_file("a.h5", &size);
    while (size--) {
        ck_assert_int_eq(truncate("a.h5", (off_t)size), 0);
        h5ckpt_status status = try_open("a.h5", NULL);
        if (status != H5CKPT_ERR_CHECKSUM && (size >= 512 || status != H5CKPT_ERR_FORMAT))
            ck_abort_msg("%s at %zu bytes", h5ckpt_status_name(status), size);
    }
}
END_TEST

static size_t refusals;

static void read_whatever_is_left(size_t offset)
{
    h5ckpt_file *file;
    h5ckpt_status status = h5ckpt_open("a.h5", NULL, &file, NULL);
    if (!status)
        status = h5ckpt_verify(file, NULL, NULL);
    h5ckpt_close(file);
    refusals += status != H5CKPT_OK;
    if (status && status != H5CKPT_ERR_CHECKSUM && status != H5CKPT_ERR_FORMAT)
        ck_abort_msg("%s at byte %zu", h5ckpt_status_name(status), offset);
}

TEST(a_damaged_heap_of_strings_is_an_error)
{
    with_h5py("w", "f.attrs['a'] = ['one', 'two']; f['s'] = ['three', 'four']");
    size_t heap = find_bytes("a.h5", "GCOL", 4), references = find_bytes("a.h5", "\5\0\0\0", 4);
    change_each_byte(heap, heap + 160, read_whatever_is_left);
    change_each_byte(references, references + 32, read_whatever_is_left);
    ck_assert_uint_gt(refusals, 50);
}
END_TEST

TEST(a_damaged_chunk_fails_its_tensor_alone)
{
    with_h5py("w", "f.create_dataset('x', data=np.frombuffer(b'some values', 'u1'), fletcher32=True); f['y'] "
                   "= np.uint8(1)");
    flip_bit("a.h5", find_bytes("a.h5", "some values", 11));
    h5ckpt_file *file = open_file("a.h5");
    char values[11];
    FAILS(H5CKPT_ERR_CHECKSUM, h5ckpt_read(file, "x", H5CKPT_U8, values, 1, SHAPE(11), ERR), "a.h5", "x");
    ck_assert_str_eq(values_of(file, "y"), "01");
}
END_TEST

static const struct {
    const char *statements, *message;
    h5ckpt_status status;
} unread[] = {
    {"f.create_dataset('packed', data=np.zeros(1000, 'f4'), compression='lzf', fletcher32=True)",
     "packed was not read: it needs HDF5 filter 32000", H5CKPT_ERR_UNSUPPORTED},
    {"f['pairs'] = np.zeros(2, 'i4,i2')", "pairs was not read", H5CKPT_ERR_UNSUPPORTED},
    {"f.create_dataset('vast', (2**40,), 'u1', chunks=(8,))", "vast was not read", H5CKPT_ERR_LIMIT},
    {"f.attrs['nul'] = np.bytes_(b'a\\0b')", "attribute 'nul' of / was not read", H5CKPT_ERR_UNSUPPORTED},
    {"f.create_group('g').attrs['pairs'] = np.zeros(2, 'i4,i2')", "attribute 'pairs' of /g was not read",
     H5CKPT_ERR_UNSUPPORTED},
};

TEST_EACH(verify_names_what_it_did_not_read_and_damage_comes_first, COUNT(unread))
{
    with_h5py("w",
              format("%s\nf.create_dataset('z', data=np.frombuffer(b'some values', 'u1'), fletcher32=True)",
                     unread[_i].statements));
    FAILS(unread[_i].status, h5ckpt_verify(open_file("a.h5"), NULL, ERR), "1 fault", unread[_i].message);
    flip_bit("a.h5", find_bytes("a.h5", "some values", 11));
    FAILS(H5CKPT_ERR_CHECKSUM, h5ckpt_verify(open_file("a.h5"), NULL, ERR), "2 faults", unread[_i].message);
}
END_TEST

TEST(verify_names_a_damaged_attribute)
{
    with_h5py("w", "f.attrs['note'] = 'text'; f.attrs['nothing'] = h5py.Empty('f4')");
    OK(h5ckpt_verify(open_file("a.h5"), NULL, ERR));
    flip_bit("a.h5", find_bytes("a.h5", "GCOL", 4));
    FAILS(H5CKPT_ERR_FORMAT, h5ckpt_verify(open_file("a.h5"), NULL, ERR), "attribute 'note' of / is damaged");
}
END_TEST
