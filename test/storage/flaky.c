/* Each call to a storage's callbacks fails in turn, once, with each kind of status. */
#include "compare.h"
#include "sample.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <unistd.h>

static const char *const paths[] = {
    "parts.h5",
    "annotated.h5",
    "annotated_compressed.h5",
    "hdf5/filters/data.h5",
    "hdf5/links/data.h5",
    "hdf5/strings/data.h5",
    "keras/mlp/mlp.keras",
    "safetensors/sharded/model.safetensors.index.json",
    "tf/modules/*.index",
    "tfjs/quantised/weights_manifest.json",
    "gguf/split/tiny-00001-of-00003.gguf",
    "numpy/compressed/weights.npz",
    "numpy/orders_and_text/mixed.npz",
    "torch/legacy/legacy.pth",
    "torch/views/views.pt",
    "torch/sharded/pytorch_model.bin.index.json",
    "dcp/two_ranks/step_2000/.metadata",
};

struct store {
    atomic_uint calls;
    unsigned failing_call;
    h5ckpt_status failure;
};

static h5ckpt_status open_stored(void *user, const char *name, void **handle, uint64_t *size)
{
    struct store *store = user;
    if (store->failure != H5CKPT_ERR_NOT_FOUND && ++store->calls == store->failing_call)
        return store->failure;
    int fd = open(name, O_RDONLY);
    if (fd < 0)
        return H5CKPT_ERR_NOT_FOUND;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): never dereferenced */
    *handle = (void *)(intptr_t)fd;
    *size = (uint64_t)lseek(fd, 0, SEEK_END);
    return H5CKPT_OK;
}

static h5ckpt_status read_stored(void *user, void *handle, uint64_t offset, void *buffer, size_t size)
{
    struct store *store = user;
    if (++store->calls == store->failing_call)
        return store->failure;
    return pread((int)(intptr_t)handle, buffer, size, (off_t)offset) == (ssize_t)size ? H5CKPT_OK
                                                                                      : H5CKPT_ERR_IO;
}

static void close_stored(void *user, void *handle)
{
    (void)user;
    close((int)(intptr_t)handle);
}

static const char *prepare(const char *path)
{
    if (strchr(path, '/'))
        return find_files(data_path(path), NULL)[0];
    OK(sample_save(strstr(path, "compressed") ? SAMPLE_COMPRESSED : SAMPLE_PARTS, path, ERR));
    if (strstr(path, "annotated"))
        run(format(TEST_PYTHON " -c \"import h5py; h5py.File('%s', 'r+').attrs['remark'] = 'good'\"", path),
            NULL);
    return path;
}

static h5ckpt_status load(h5ckpt_file *file)
{
    h5ckpt_graph *graph;
    h5ckpt_status status = h5ckpt_load(file, NULL, NULL, &graph, ERR);
    h5ckpt_graph_free(graph);
    return status;
}

static h5ckpt_status verify(h5ckpt_file *file)
{
    return h5ckpt_verify(file, NULL, ERR);
}

static h5ckpt_status convert(h5ckpt_file *file)
{
    return h5ckpt_convert(file, "converted.h5",
                          CONVERT_OPTIONS(.flags = H5CKPT_CONVERT_SKIP_UNSUPPORTED,
                                          .save = SAVE_OPTIONS(.flags = H5CKPT_SAVE_NO_SYNC)),
                          ERR);
}

/* Returns whether a callback failed. */
static bool try_calls(const char *path, struct store *store, uint32_t flags)
{
    static h5ckpt_status (*const calls[])(h5ckpt_file * file) = {load, verify, convert};
    h5ckpt_storage storage = {sizeof storage, flags, open_stored, read_stored, close_stored, store};
    h5ckpt_file *file;
    h5ckpt_status status = h5ckpt_open_storage(&storage, path, NULL, &file, ERR);
    size_t done = 0;
    while (file && done < COUNT(calls) && store->calls < store->failing_call)
        status = calls[done++](file);
    h5ckpt_close(file);
    bool has_failed = store->calls >= store->failing_call;
    ck_assert_msg(has_failed ? status && strstr(h5ckpt_error_message(last_error), "callback returned") : done,
                  "%s: callback %u gave %s, and call %zu returned %s: %s", path, store->failing_call,
                  h5ckpt_status_name(store->failure), done, h5ckpt_status_name(status),
                  h5ckpt_error_message(last_error));
    return has_failed;
}

TEST_EACH(a_failed_callback_fails_the_call_in_hand, COUNT(paths))
{
    static const h5ckpt_status failures[] = {H5CKPT_ERR_IO, H5CKPT_ERR_CHECKSUM, H5CKPT_ERR_FORMAT,
                                             H5CKPT_ERR_UNSUPPORTED, H5CKPT_ERR_NOT_FOUND};
    const char *path = prepare(paths[_i]);
    for (size_t i = 0; i < COUNT(failures); i++) {
        for (unsigned call = 1;
             try_calls(path, &(struct store){0, call, failures[i]}, i % 2 ? H5CKPT_STORAGE_CONCURRENT : 0);)
            call++;
    }
}
END_TEST
