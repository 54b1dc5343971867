/* A file of ours whose checksums cannot be had is no easier to read than one whose checksums are wrong. */
#include "common.h"

#include "index/header.h"

enum { LENGTH = 1000 };
static float weights[LENGTH];

static h5ckpt_graph *save_weights(const char *path, float value)
{
    for (size_t i = 0; i < LENGTH; i++)
        weights[i] = value;
    h5ckpt_graph *graph = new_graph();
    H5CKPT_BIND(h5ckpt_root(graph), "weights", weights, LENGTH);
    OK(h5ckpt_save(graph, path, NULL, ERR));
    return graph;
}

static void overwrite(uint64_t start, size_t length, int byte)
{
    size_t size;
    char *bytes = read_file("a.h5", &size);
    memset(bytes + start, byte, length);
    write_file("a.h5", bytes, size);
}

static uint64_t table_address(enum hc_table table)
{
    const struct hc_header *header = (const struct hc_header *)read_file("a.h5", NULL);
    return header->data_end + hc_table_offset(header->counts, table);
}

static void lose_a_sector(void)
{
    overwrite(table_address(0) - 256, 512, 0);
}

static void lose_a_sector_and_the_header(void)
{
    lose_a_sector();
    overwrite(0, HC_HEADER_BYTES, 0);
}

static void spoil_the_summary(void)
{
    overwrite(table_address(HC_TABLE_SUMMARY), sizeof(struct hc_summary_row), 0xff);
}

static void spoil_the_summary_and_the_header(void)
{
    spoil_the_summary();
    overwrite(0, HC_HEADER_BYTES, 0xff);
}

static void remove_the_index(void)
{
    with_h5py("r+", "del f['.CHECKPOINT']");
}

static void remove_the_summary_and_the_header(void)
{
    with_h5py("r+", "del f['.CHECKPOINT/summary']");
    overwrite(0, HC_HEADER_BYTES, 0);
}

static void remove_every_table_and_the_header(void)
{
    with_h5py("r+", "f['.CHECKPOINT'].clear()");
    overwrite(0, HC_HEADER_BYTES, 0);
}

static void give_a_table_a_plugin_filter(void)
{
    with_h5py(
        "r+",
        "t = f['.CHECKPOINT']; t.create_dataset('checksums', data=t.pop('checksums'), compression='lzf')");
}

static void grow_a_table_past_the_limit(void)
{
    with_h5py("r+",
              "t = f['.CHECKPOINT']; del t['dims']; t.create_dataset('dims', (2**40,), 'u8', chunks=(8,))");
}

static void begin_to_copy_another_checkpoint_over_it(void)
{
    size_t size;
    char *bytes = read_file("a.h5", &size);
    save_weights("b.h5", 2);
    memcpy(bytes, read_file("b.h5", NULL), HC_DATA_START);
    write_file("a.h5", bytes, size);
}

static const struct {
    void (*strike)(void);
    const char *reason;
} losses[] = {
    {lose_a_sector, "its index is damaged"},
    {lose_a_sector_and_the_header, "its index is damaged"},
    {spoil_the_summary, "its index is damaged"},
    {spoil_the_summary_and_the_header, "its index is damaged"},
    {remove_the_index, "its index is gone"},
    {remove_the_summary_and_the_header, "incomplete"},
    {remove_every_table_and_the_header, "incomplete"},
    {give_a_table_a_plugin_filter, "filter 32000"},
    {grow_a_table_past_the_limit, "its index cannot be read"},
    {begin_to_copy_another_checkpoint_over_it, "its index is damaged"},
};

#define REFUSED(call, reason) FAILS(H5CKPT_ERR_CHECKSUM, call, "a.h5", reason, "H5CKPT_NO_VERIFY")

TEST_EACH(without_its_index_a_file_is_listed_but_read_only_unverified, COUNT(losses))
{
    h5ckpt_graph *graph = save_weights("a.h5", 1), *loaded;
    losses[_i].strike();
    const char *reason = losses[_i].reason;
    h5ckpt_file *file = open_file("a.h5");
    CONTAINS(h5ckpt_file_changes(file), reason);
    ck_assert_uint_eq(h5ckpt_entry_elements(entry_at(file, "weights")), LENGTH);
    weights[0] = 0;
    REFUSED(h5ckpt_restore(file, graph, NULL, ERR), reason);
    REFUSED(h5ckpt_restore_nodes(file, &(h5ckpt_target){0, h5ckpt_root(graph)}, 1, NULL, ERR), reason);
    REFUSED(h5ckpt_read(file, "weights", H5CKPT_F32, weights, 1, SHAPE(LENGTH), ERR), reason);
    REFUSED(h5ckpt_read_range(file, "weights", H5CKPT_F32, weights, 0, 1, NULL, ERR), reason);
    REFUSED(h5ckpt_map(file, "weights", H5CKPT_F32, &(const void *){0}, 1, SHAPE(LENGTH), ERR), reason);
    REFUSED(h5ckpt_load(file, NULL, NULL, &loaded, ERR), reason);
    REFUSED(h5ckpt_convert(file, "c.h5", NULL, ERR), reason);
    REFUSED(h5ckpt_convert(file, "c.safetensors", NULL, ERR), reason);
    FAILS(H5CKPT_ERR_CHECKSUM, h5ckpt_verify(file, NULL, ERR), reason, "weights: it has lost its checksums");
    ck_assert(weights[0] == 0);

    OK(h5ckpt_restore(file, graph, RESTORE_OPTIONS(.flags = H5CKPT_NO_VERIFY), ERR));
    ck_assert(weights[0] == 1);
    OK(h5ckpt_load(file, NULL, RESTORE_OPTIONS(.flags = H5CKPT_NO_VERIFY), &loaded, ERR));
    h5ckpt_graph_free(loaded);
    h5ckpt_convert_options accept = {sizeof accept, H5CKPT_CONVERT_NO_VERIFY};
    OK(h5ckpt_convert(file, "c.h5", &accept, ERR));
    OK(h5ckpt_verify(open_file("c.h5"), NULL, ERR));
}
END_TEST

static const char *const half_copies[] = {
    "f.attrs['node_id'] = 0\n"
    "for t in 'checksums', 'dims', 'edges', 'nodes': b.copy('.CHECKPOINT/' + t, "
    "f.require_group('.CHECKPOINT'))",
    "b.copy('.CHECKPOINT/checksums', f.require_group('.CHECKPOINT'))",
    "f.attrs['node_id'] = 0; f.create_group('.CHECKPOINT')",
};

TEST_EACH(a_half_written_copy_is_damaged_and_not_empty, COUNT(half_copies))
{
    h5ckpt_graph *graph = save_weights("b.h5", 1);
    with_h5py("w", format("b = h5py.File('b.h5')\n%s", half_copies[_i]));
    h5ckpt_file *file = open_file("a.h5");
    FAILS(H5CKPT_ERR_CHECKSUM, h5ckpt_verify(file, NULL, ERR), "its index is damaged or incomplete");
    REFUSED(h5ckpt_load(file, NULL, NULL, &(h5ckpt_graph *){0}, ERR), "incomplete");
    REFUSED(h5ckpt_restore(file, graph, NULL, ERR), "incomplete");
    REFUSED(h5ckpt_convert(file, "c.h5", NULL, ERR), "incomplete");
    REFUSED(h5ckpt_read(file, "weights", H5CKPT_F32, weights, 1, SHAPE(LENGTH), ERR), "incomplete");
}
END_TEST

TEST(another_programs_group_with_the_name_of_our_index_is_a_node)
{
    with_h5py("w", "f['.CHECKPOINT/w'] = np.uint8(7)");
    h5ckpt_file *file = open_file("a.h5");
    ck_assert_int_eq(h5ckpt_file_format(file), H5CKPT_FORMAT_HDF5);
    ck_assert_str_eq(values_of(file, "..CHECKPOINT/w"), "07");
}
END_TEST

static void save_and_repack(void)
{
    save_weights("b.h5", 1);
    run("h5repack -f GZIP=1 b.h5 a.h5", NULL);
}

/* Changes to the tensor's name in its group's heap, and to the length in its dataspace. */
static const struct {
    const char *bytes, *changed;
    size_t size;
    const char *key;
} disguises[] = {
    {"\0\0\0\0\0\0\0\0weights\0\1", "\0\0\0\0\0\0\0\0heights\0\1", 17, "heights"},
    {"\2\1\1\1\xe8\3", "\2\1\1\1\0\3", 6, "weights"},
    {"\2\1\1\1\xe8\3", "\2\1\1\1\0\0", 6, "weights"},
};

TEST_EACH(damage_to_a_repacked_tree_does_not_pass_for_an_edit, COUNT(disguises))
{
    save_and_repack();
    size_t size;
    char *bytes = read_file("a.h5", &size);
    memcpy(bytes + find_bytes("a.h5", disguises[_i].bytes, disguises[_i].size), disguises[_i].changed,
           disguises[_i].size);
    write_file("a.h5", bytes, size);
    h5ckpt_file *file = open_file("a.h5");
    const char *key = disguises[_i].key;
    uint64_t count = h5ckpt_entry_elements(entry_at(file, key));
    h5ckpt_graph *graph = new_graph();
    H5CKPT_BIND(h5ckpt_root(graph), key, weights, count);
    /* A program that itself binds the tensor as empty is given no value. */
    ck_assert_int_eq(h5ckpt_restore(file, graph, NULL, NULL), count ? H5CKPT_ERR_CHECKSUM : H5CKPT_OK);
    REFUSED(h5ckpt_map(file, key, H5CKPT_F32, &(const void *){0}, 1, &count, ERR), key);
    REFUSED(h5ckpt_load(file, NULL, NULL, &(h5ckpt_graph *){0}, ERR), key);
    REFUSED(h5ckpt_convert(file, "c.h5", NULL, ERR), key);
    OK(h5ckpt_restore(file, graph, RESTORE_OPTIONS(.flags = H5CKPT_NO_VERIFY), ERR));
}
END_TEST

TEST(a_tensor_added_to_a_repacked_file_is_read)
{
    save_and_repack();
    with_h5py("r+", "f['added'] = np.uint8(7)");
    ck_assert_str_eq(values_of(open_file("a.h5"), "added"), "07");
}
END_TEST
