/* Checkpoints in memory and behind callbacks. */
#include "compare.h"
#include "sample.h"

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *const single_files[] = {"golden/single.h5", "safetensors/dtypes/model.safetensors",
                                           "hdf5/filters/data.h5"};

static void check_same_as_on_disk(h5ckpt_file *file, const char *path)
{
    ck_assert_int_eq(h5ckpt_file_format(file), h5ckpt_file_format(open_file(path)));
    const h5ckpt_convert_options *options = CONVERT_OPTIONS(.flags = H5CKPT_CONVERT_SKIP_UNSUPPORTED);
    OK(h5ckpt_convert(file, "found.h5", options, ERR));
    OK(h5ckpt_convert(open_file(path), "wanted.h5", options, ERR));
    check_same_bytes("found.h5", "wanted.h5");
}

static char *copy_at(const char *path, size_t misalignment, size_t *size)
{
    const char *bytes = read_file(path, size);
    char *room = scratch(*size + 128);
    return memcpy(room + -(uintptr_t)room % 64 + misalignment, bytes, *size);
}

TEST_EACH(any_single_file_opens_from_memory_at_any_address, COUNT(single_files) * 2)
{
    const char *path = data_path(single_files[_i / 2]);
    size_t size;
    const char *bytes = copy_at(path, _i % 2, &size);
    h5ckpt_file *file;
    OK(h5ckpt_open_memory(bytes, size, NULL, &file, ERR));
    ck_assert_uint_eq(h5ckpt_file_size(file), size);
    check_same_as_on_disk(file, path);
    h5ckpt_close(file);
}
END_TEST

enum { ELEMENTS = 1 << 20 };

static h5ckpt_graph *two_layers(void)
{
    uint64_t seed = 7;
    h5ckpt_graph *graph = new_graph();
    for (int i = 0; i < 2; i++) {
        uint32_t *values = scratch(ELEMENTS * sizeof *values);
        random_fill(&seed, values, ELEMENTS * sizeof *values);
        H5CKPT_BIND(h5ckpt_at(h5ckpt_root(graph), "l%d", i), "w", values, ELEMENTS);
    }
    return graph;
}

TEST_EACH(a_map_points_into_the_memory_only_where_that_is_aligned, 3)
{
    h5ckpt_graph *graph = two_layers();
    OK(h5ckpt_save(graph, "a.h5", NULL, ERR));
    size_t size;
    char *bytes = copy_at("a.h5", (size_t[]){0, 1, 16}[_i], &size);
    h5ckpt_file *file;
    const void *values;
    OK(h5ckpt_open_memory(bytes, size, OPEN_OPTIONS(.flags = H5CKPT_OPEN_SEALED_ONLY), &file, ERR));
    OK(h5ckpt_map(file, "l0/w", H5CKPT_U32, &values, 1, SHAPE(ELEMENTS), ERR));
    ck_assert_uint_eq((uintptr_t)values % 64, 0);
    ck_assert_int_eq((uintptr_t)values - (uintptr_t)bytes < size, _i == 0);
    ck_assert(!memcmp(values, h5ckpt_entry_data(h5ckpt_find_entry(h5ckpt_root(graph), "l0/w")),
                      ELEMENTS * sizeof(uint32_t)));
    bytes[size * 3 / 4] ^= 1;
    FAILS(H5CKPT_ERR_CHECKSUM, h5ckpt_map(file, "l1/w", H5CKPT_U32, &values, 1, SHAPE(ELEMENTS), ERR),
          "(memory)", "l1/w");
    h5ckpt_close(file);
}
END_TEST

TEST(memory_that_is_no_whole_checkpoint_is_refused)
{
    h5ckpt_file *file;
    size_t size;
    OK(sample_save(SAMPLE_PARTS, "a.h5", ERR));
    const char *bytes = read_file("a.h5", &size);
    FAILS(H5CKPT_ERR_UNSUPPORTED, h5ckpt_open_memory(bytes, size, NULL, &file, ERR), ".part",
          "memory holds only one");
    FAILS(H5CKPT_ERR_CHECKSUM, h5ckpt_open_memory(bytes, size / 2, NULL, &file, ERR), "truncated");
    FAILS(H5CKPT_ERR_FORMAT, h5ckpt_open_memory(NULL, 0, NULL, &file, ERR), "empty");
    FAILS(H5CKPT_ERR_INVALID, h5ckpt_open_memory(NULL, 1, NULL, &file, ERR), "NULL");
    ck_assert_ptr_null(file);
}
END_TEST

TEST_EACH(a_save_to_memory_gives_the_bytes_of_the_file, 4)
{
    h5ckpt_graph *graph = _i < 2 ? two_layers() : _i == 2 ? sample_graph(SAMPLE_DTYPES) : new_graph();
    const h5ckpt_save_options *options =
        SAVE_OPTIONS(.format = _i == 1 ? H5CKPT_FORMAT_SAFETENSORS : H5CKPT_FORMAT_AUTO);
    for (int repeat = 0; repeat < 2; repeat++) {
        void *data;
        size_t size;
        OK(h5ckpt_save_memory(graph, options, &data, &size, ERR));
        ck_assert_uint_eq((uintptr_t)data % 64, 0);
        write_file("from_memory", data, size);
        free(data);
        OK(h5ckpt_save(graph, "on_disk", options, ERR));
        check_same_bytes("from_memory", "on_disk");
    }
    h5ckpt_graph_free(_i == 2 ? graph : NULL);
}
END_TEST

TEST_EACH(what_needs_several_files_cannot_go_to_memory, 4)
{
    const h5ckpt_save_options *options[] = {
        NULL, SAVE_OPTIONS(.max_part_bytes = 100), SAVE_OPTIONS(.format = H5CKPT_FORMAT_TFJS),
        SAVE_OPTIONS(.format = H5CKPT_FORMAT_SAFETENSORS, .max_part_bytes = 100)};
    void *data = &data;
    size_t size;
    h5ckpt_graph *graph = sample_graph(_i ? SAMPLE_SINGLE : SAMPLE_SHARDED);
    FAILS(H5CKPT_ERR_UNSUPPORTED, h5ckpt_save_memory(graph, options[_i], &data, &size, ERR), "several files",
          "memory");
    h5ckpt_graph_free(graph);
    ck_assert_ptr_null(data);
    ck_assert_str_eq(list_folder("."), "");
}
END_TEST

/* Serves the files on disk, and keeps count. */
struct store {
    pthread_t caller;
    int n_open;
    _Atomic uint64_t bytes_read, reads_elsewhere;
    bool forks;
    uint64_t bad_offset; /* a read that covers it fails */
};

static h5ckpt_status open_stored(void *user, const char *name, void **handle, uint64_t *size)
{
    if (access(name, F_OK) != 0)
        return H5CKPT_ERR_NOT_FOUND;
    ((struct store *)user)->n_open++;
    *size = size_of_file(name);
    *handle = read_file(name, NULL);
    return H5CKPT_OK;
}

static h5ckpt_status read_stored(void *user, void *handle, uint64_t offset, void *buffer, size_t size)
{
    struct store *store = user;
    store->bytes_read += size;
    pid_t child = store->forks ? fork() : -1;
    if (child == 0)
        _exit(execlp("true", "true", NULL));
    ck_assert(!store->forks || waitpid(child, NULL, 0) == child);
    store->reads_elsewhere += !pthread_equal(pthread_self(), store->caller);
    memcpy(buffer, (char *)handle + offset, size);
    return store->bad_offset - offset < size ? H5CKPT_ERR_IO : H5CKPT_OK;
}

static void close_stored(void *user, void *handle)
{
    (void)handle;
    ((struct store *)user)->n_open--;
}

static const char *explain(void *user)
{
    (void)user;
    return "the store is \033down";
}

static h5ckpt_status open_in_store(struct store *store, const char *name, uint32_t flags, h5ckpt_file **file,
                                   h5ckpt_error **err)
{
    *store = (struct store){pthread_self(), .bad_offset = UINT64_MAX};
    h5ckpt_storage storage = {sizeof storage, flags, open_stored, read_stored, close_stored, store, explain};
    return h5ckpt_open_storage(&storage, name, NULL, file, err);
}

TEST_EACH(every_format_opens_behind_callbacks_with_its_parts, 10)
{
    OK(h5ckpt_save(two_layers(), "a.h5", SAVE_OPTIONS(.max_part_bytes = 3 << 20), ERR));
    OK(h5ckpt_save(two_layers(), "a.safetensors", SAVE_OPTIONS(.max_part_bytes = 100), ERR));
    const char *path = (const char *[]){"a.h5", "a.safetensors.index.json", data_path(single_files[2]),
                                        find_files(data_path("tf/sharded_slices/*.index"), NULL)[0],
                                        data_path("tfjs/dtypes/weights_manifest.json")}[_i / 2];
    struct store store;
    h5ckpt_file *file;
    OK(open_in_store(&store, path, _i % 2 ? H5CKPT_STORAGE_CONCURRENT : 0, &file, ERR));
    check_same_as_on_disk(file, path);
    OK(h5ckpt_verify(file, RESTORE_OPTIONS(.threads = 4), ERR));
    h5ckpt_close(file);
    ck_assert_int_eq(store.n_open, 0);
    ck_assert(_i % 2 || !store.reads_elsewhere);
}
END_TEST

TEST(one_node_costs_its_bytes_and_the_catalog)
{
    h5ckpt_graph *graph = two_layers();
    OK(h5ckpt_save(graph, "a.h5", NULL, ERR));
    struct store store;
    h5ckpt_file *file;
    OK(open_in_store(&store, "a.h5", 0, &file, ERR));
    uint64_t tensor_bytes = ELEMENTS * sizeof(uint32_t), for_catalog = store.bytes_read;
    ck_assert_uint_le(for_catalog, size_of_file("a.h5") - 2 * tensor_bytes);
    h5ckpt_target target = {2, h5ckpt_child(h5ckpt_root(graph), "l1"), "l1"};
    OK(h5ckpt_restore_nodes(file, &target, 1, NULL, ERR));
    ck_assert_uint_eq(store.bytes_read, for_catalog + tensor_bytes);

    store.bad_offset = find_bytes("a.h5", h5ckpt_entry_data(h5ckpt_entry_at(target.node, 0)), 64);
    FAILS(H5CKPT_ERR_IO, h5ckpt_restore_nodes(file, &target, 1, NULL, ERR), "l1/w",
          "read callback returned H5CKPT_ERR_IO", "the store is \\x1bdown",
          format("offset %llu of a.h5", (unsigned long long)store.bad_offset));
    h5ckpt_close(file);
}
END_TEST

TEST(a_callback_may_run_another_program_while_libhdf5_reads)
{
    struct store store;
    h5ckpt_file *file;
    OK(sample_save(SAMPLE_SINGLE, "a.h5", ERR));
    OK(open_in_store(&store, "a.h5", 0, &file, ERR));
    store.forks = true;
    OK(h5ckpt_verify(file, NULL, ERR));
    h5ckpt_close(file);
}
END_TEST

TEST(a_failed_open_closes_what_it_opened)
{
    struct store store;
    h5ckpt_file *file;
    FAILS(H5CKPT_ERR_NOT_FOUND, open_in_store(&store, "a.h5", 0, &file, ERR), "open callback",
          "a.h5: the store is");
    OK(sample_save(SAMPLE_PARTS, "a.h5", ERR));
    const char *part = find_files("*0-1.part", NULL)[0];
    ck_assert_int_eq(unlink(part), 0);
    FAILS(H5CKPT_ERR_CHECKSUM, open_in_store(&store, "a.h5", 0, &file, ERR), "missing", part);
    ck_assert(!file && !store.n_open);
    FAILS(H5CKPT_ERR_INVALID, h5ckpt_open_storage(NULL, "a.h5", NULL, &file, ERR), "callbacks");
}
END_TEST

/* Its user block begins as a safetensors file might: with a small number and a brace. */
TEST(a_magic_number_wins_over_a_guess)
{
    h5ckpt_graph *graph = two_layers();
    OK(h5ckpt_save(graph, "a.h5", NULL, ERR));
    size_t size;
    char *bytes = read_file("a.h5", &size);
    memset(bytes, 0, 512);
    memcpy(bytes, "1234\0\0\0\0{", 10);
    write_file("a.h5", bytes, size);
    OK(h5ckpt_restore(open_file("a.h5"), graph, NULL, ERR));
    ck_assert_int_eq(h5ckpt_file_format(open_file("a.h5")), H5CKPT_FORMAT_H5CKPT);
}
END_TEST
