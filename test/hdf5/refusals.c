/* Files that point outside themselves, or ask for too much. */
#include "common.h"

#include <hdf5.h>
#include <sys/inotify.h>
#include <unistd.h>

static int watch(const char *path)
{
    int events = inotify_init1(IN_NONBLOCK);
    ck_assert_int_ge(inotify_add_watch(events, path, IN_OPEN), 0);
    return events;
}

static bool was_opened(int events)
{
    char buffer[4096];
    return read(events, buffer, sizeof buffer) > 0;
}

#define VIRTUAL(shape)                                                                                       \
    "layout = h5py.VirtualLayout((2,), 'f4', maxshape=" shape ")\n"                                          \
    "source = h5py.VirtualSource('secret.h5', 'g/x', (2,), maxshape=" shape ")\n"

static const struct {
    const char *statements, *object, *reason;
} outside[] = {
    {"f['model/out'] = h5py.ExternalLink('secret.h5', '/g')", "model/out", "external link"},
    {"f['out'] = h5py.ExternalLink('secret.h5', '/g/x')", "out", "external link"},
    {"f['z'] = h5py.ExternalLink('secret.h5', '/g'); f['a'] = h5py.SoftLink('/z/x')", "a", "external link"},
    {"f.create_dataset('model/out', (8,), 'u1', external=[('secret.h5', 0, 8)])", "model/out",
     "external storage"},
    {"f.create_dataset('out', (1,), 'S8', external=[('secret.h5', 0, 8)]); f['z'] = f['out']", "z",
     "external storage"},
    {VIRTUAL("(2,)") "layout[:] = source; f.create_virtual_dataset('model/out', layout)", "model/out",
     "virtual"},
    {VIRTUAL("(None,)") "layout[:h5py.h5s.UNLIMITED] = source[:h5py.h5s.UNLIMITED]\n"
                        "f.create_virtual_dataset('out', layout)",
     "out", "virtual"},
};

/* In a plain file, and in one of ours with parts. */
TEST_EACH(what_leads_outside_is_listed_and_stays_unopened, 2 * COUNT(outside))
{
    size_t i = _i / 2;
    if (_i % 2)
        save_model(true);
    with_h5py(
        "a",
        format(
            "with h5py.File('secret.h5', 'w') as s: s['g/x'] = np.ones(2, 'f4')\n%s\nf['fine'] = np.uint8(7)",
            outside[i].statements));
    int events = watch("secret.h5");
    h5ckpt_file *file = open_file("a.h5");
    h5ckpt_graph *graph;
    ck_assert_str_eq(values_of(file, "fine"), "07");
    CONTAINS(h5ckpt_entry_problem(entry_at(file, outside[i].object)), outside[i].reason);
    FAILS(H5CKPT_ERR_UNSUPPORTED, h5ckpt_load(file, outside[i].object, NULL, &graph, ERR), outside[i].reason);
    FAILS(_i % 2 ? H5CKPT_ERR_CHECKSUM : H5CKPT_ERR_UNSUPPORTED, h5ckpt_verify(file, NULL, ERR),
          outside[i].object, outside[i].reason);
    FAILS(H5CKPT_ERR_UNSUPPORTED, h5ckpt_convert(file, "b.h5", NULL, ERR), outside[i].reason);
    ck_assert(!was_opened(events));
    read_file("secret.h5", NULL);
    ck_assert(was_opened(events));
    close(events);
}
END_TEST

/* With new headers, the 13 attributes of w lie in a heap. */
TEST_EACH(a_type_of_a_newer_hdf5_is_a_problem_of_its_item_alone, 2)
{
    h5ckpt_file *file = open_file(data_path(_i ? "hdf5/newer/new_headers.h5" : "hdf5/newer/old_headers.h5"));
    const h5ckpt_node *root = node_at(file, "");
    ck_assert_str_eq(values_of(file, "w"), "07");
    ck_assert_uint_eq(h5ckpt_entry_count(root), 3);
    ck_assert_uint_eq(h5ckpt_entry_rank(entry_at(file, "spectrum")), 1);
    ck_assert_pstr_eq(h5ckpt_metadata(root, "note1"), "text");
    for (int i = 0; i < 12; i++)
        ck_assert_pstr_eq(h5ckpt_metadata(root, format("w/note%d", i)), "text");
#if H5_VERSION_GE(2, 0, 0)
    ck_assert_str_eq(values_of(file, "spectrum"), "0000803f00000040");
    ck_assert_pstr_eq(h5ckpt_metadata(root, "w/phase"), "[[1.0,2.0]]");
#else
    FAILS(H5CKPT_ERR_UNSUPPORTED, h5ckpt_verify(file, NULL, ERR), "4 faults", "spectrum was not read",
          "newer libhdf5", "of_named was not read", "attribute 'phase' of / was not read",
          "of /w was not read");
#endif
}
END_TEST

TEST(a_plugin_filter_fails_its_tensor_and_no_plugin_is_sought)
{
    with_h5py("w", "f.create_dataset('x', data=np.zeros(100, 'f4'), compression='lzf')\n"
                   "f.create_dataset('s', data=np.zeros(100, 'S4'), compression='lzf')\n"
                   "f['fine'] = np.uint8(7)");
    run("mkdir plugins", NULL);
    setenv("HDF5_PLUGIN_PATH", "plugins", 1);
    int events = watch("plugins");
    h5ckpt_file *file = open_file("a.h5");
    float values[100];
    ck_assert_int_eq(h5ckpt_entry_dtype(entry_at(file, "x")), H5CKPT_F32);
    FAILS(H5CKPT_ERR_UNSUPPORTED, h5ckpt_read(file, "x", H5CKPT_F32, values, 1, SHAPE(100), ERR),
          "filter 32000");
    CONTAINS(h5ckpt_entry_problem(entry_at(file, "s")), "plugin");
    ck_assert_str_eq(values_of(file, "fine"), "07");
    ck_assert(!was_opened(events));
    size_t size;
    const char *bytes = read_file("a.h5", &size);
    write_file("short.h5", bytes, size - 1);
    FAILS(H5CKPT_ERR_FORMAT, try_open("short.h5", ERR), "truncated");
    ck_assert(!was_opened(events));
    list_folder("plugins");
    ck_assert(was_opened(events));
    close(events);
}
END_TEST

static const char *const bombs[] = {
    "for i in range(100): f.create_dataset('x%d' % i, (2**28,), 'f4')",
    "f.create_dataset('x0', (2**50,), 'f8', chunks=(1024,))",
    "for i in range(100): f.create_dataset('x%d' % i, (2**30,), h5py.string_dtype())",
    "for i in range(100): f.create_dataset('x%d' % i, (), 'S%d' % 2**30)",
    "f.create_dataset('x0', (1,), 'u1', maxshape=(None,), chunks=(2**31,), compression='gzip')",
};

TEST_EACH(a_bomb_is_listed_but_not_loaded, COUNT(bombs))
{
    with_h5py("w", bombs[_i]);
    h5ckpt_file *file = open_file("a.h5");
    h5ckpt_graph *graph;
    ck_assert_ptr_nonnull(entry_at(file, "x0"));
    FAILS(H5CKPT_ERR_LIMIT, h5ckpt_load(file, NULL, NULL, &graph, ERR), "a.h5");
}
END_TEST

TEST(the_budget_for_strings_is_a_total)
{
    with_h5py("w", "for i in range(100): f.create_dataset('x%02d' % i, (100,), 'S%d' % 2**20)");
    h5ckpt_file *file;
    OK(h5ckpt_open("a.h5", &(h5ckpt_open_options){sizeof(h5ckpt_open_options), .max_bytes = 1 << 20}, &file,
                   ERR));
    ck_assert_ptr_null(h5ckpt_entry_problem(entry_at(file, "x00")));
    CONTAINS(h5ckpt_entry_problem(entry_at(file, "x99")), "limit");
    h5ckpt_close(file);
}
END_TEST

TEST_EACH(a_shape_that_overflows_is_damage, 2)
{
    const uint64_t marker[] = {0x123456, 0x654321},
                   shapes[][2] = {{UINT64_MAX - 7, 1}, {1ULL << 32, 1ULL << 32}};
    with_h5py("w", format("f.create_dataset('x', (0x123456, 0x654321), '%s', maxshape=(None, None))",
                          _i ? "f4" : "u1"));
    size_t size;
    char *bytes = read_file("a.h5", &size);
    memcpy(bytes + find_bytes("a.h5", marker, sizeof marker), shapes[_i], sizeof marker);
    write_file("a.h5", bytes, size);
    FAILS(H5CKPT_ERR_CHECKSUM, h5ckpt_verify(open_file("a.h5"), NULL, ERR), "a.h5", "x: ", "shape");
}
END_TEST

TEST_EACH(nesting_is_limited, 2)
{
    with_h5py("w", format("g = f\nfor i in range(%d): g = g.create_group('d')", H5CKPT_MAX_DEPTH + _i));
    if (_i)
        FAILS(H5CKPT_ERR_LIMIT, try_open("a.h5", ERR), "nested");
    else
        ck_assert_uint_eq(h5ckpt_file_node_count(open_file("a.h5")), H5CKPT_MAX_DEPTH + 1);
}
END_TEST
