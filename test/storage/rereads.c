/* Each read of a storage in turn gives wrong bits, once. No call may then succeed with other values. */
#include "../foreign/torch/craft.h"

#include <stdatomic.h>

#define KERAS(options)                                                                                       \
    "import h5py\n"                                                                                          \
    "with h5py.File('h', 'w') as f: f.create_dataset('w', data=np.arange(40000, dtype='f4'), " options ")\n" \
    "Path('m').write_bytes(zipped({'model.weights.h5': Path('h').read_bytes()}))"
#define VIEWS                                                                                                \
    "s, t = Storage(range(40000)), Storage(range(9))\n"                                                      \
    "state = dict(w=view(s, 7, (30000,), (1,)), a=view(t, 0, (2, 2), (1, 2)), b=view(s, 1, (9, 9), (1, 9))," \
    "  c=view(t, 1, (2,), (7,)), whole=tensor(range(5000)), step=12345)\n"

static const struct {
    const char *path, *statements;
} checkpoints[] = {
    {"tf/dtypes/ckpt.index"},
    {"tf/sharded_slices/ckpt.index"},
    {"m", KERAS("")},
    {"m", KERAS("chunks=(9000,)")},
    {"m", VIEWS "save(state, 'm')"},
    {"m", VIEWS "save(state, 'm', method=zipfile.ZIP_DEFLATED)"},
    {"m", "np.savez(open('m', 'wb'), w=np.arange(9000.), f=np.eye(3, 4, 1).T, s=['ab', 'c'])"},
};

/* The files of one checkpoint, and the read that goes wrong. */
struct store {
    atomic_uint reads;
    unsigned wrong_read;
    size_t n_files;
    h5ckpt_bytes files[8];
};

static h5ckpt_status open_stored(void *user, const char *name, void **handle, uint64_t *size)
{
    struct store *store = user;
    ck_assert_uint_lt(store->n_files, COUNT(store->files));
    h5ckpt_bytes *file = *handle = &store->files[store->n_files++];
    file->data = read_file(name, &file->size);
    *size = file->size;
    return H5CKPT_OK;
}

static h5ckpt_status read_stored(void *user, void *handle, uint64_t offset, void *buffer, size_t size)
{
    struct store *store = user;
    const h5ckpt_bytes *file = handle;
    memcpy(buffer, (const char *)file->data + offset, size);
    if (++store->reads == store->wrong_read)
        ((char *)buffer)[size - 1 - size / 3] ^= 1;
    return H5CKPT_OK;
}

static h5ckpt_status load(h5ckpt_file *file)
{
    h5ckpt_graph *graph;
    h5ckpt_status status = h5ckpt_load(file, NULL, NULL, &graph, ERR);
    if (!status)
        OK(h5ckpt_save(graph, "out.h5", SAVE_OPTIONS(.flags = H5CKPT_SAVE_NO_SYNC), ERR));
    h5ckpt_graph_free(graph);
    return status;
}

static h5ckpt_status verify_and_convert(h5ckpt_file *file)
{
    h5ckpt_status status = h5ckpt_verify(file, NULL, ERR);
    return status ? status
                  : h5ckpt_convert(file, "out.h5",
                                   CONVERT_OPTIONS(.save = SAVE_OPTIONS(.flags = H5CKPT_SAVE_NO_SYNC)), ERR);
}

TEST_EACH(a_wrong_read_is_never_delivered, 2 * COUNT(checkpoints))
{
    const char *path = checkpoints[_i / 2].path, *statements = checkpoints[_i / 2].statements;
    if (statements)
        craft(statements);
    else
        path = data_path(path);
    h5ckpt_graph *sound;
    OK(h5ckpt_load(open_file(path), NULL, NULL, &sound, ERR));
    unsigned n_noticed = 0;
    for (unsigned wrong_read = 1;; wrong_read++) {
        struct store store = {.wrong_read = wrong_read};
        h5ckpt_storage storage = {sizeof storage, 0, open_stored, read_stored, .user = &store};
        h5ckpt_file *file;
        h5ckpt_status status = h5ckpt_open_storage(&storage, path, NULL, &file, ERR);
        if (!status)
            status = _i % 2 ? load(file) : verify_and_convert(file);
        h5ckpt_close(file);
        n_noticed += status == H5CKPT_ERR_CHECKSUM;
        if (!status)
            check_holds(open_file("out.h5"), sound);
        if (store.reads < wrong_read) {
            OK(status);
            break;
        }
    }
    h5ckpt_graph_free(sound);
    ck_assert_uint_gt(n_noticed, 0);
}
END_TEST

/* On a disk, a large read takes the blocks at its ends apart from the rest. */
TEST_EACH(a_change_after_the_check_is_found_anywhere_in_a_view, 3)
{
    enum { FIRST = 7, LENGTH = 30000 };
    craft(VIEWS "save(state, 'm')");
    h5ckpt_file *file = open_file("m");
    float *values = scratch(LENGTH * sizeof *values);
    OK(h5ckpt_read(file, "w", H5CKPT_F32, values, 1, SHAPE(LENGTH), ERR));
    for (int i = 0; i < LENGTH; i++)
        ck_assert(values[i] == (float)(FIRST + i));
    flip_bit("m", find_bytes("m", values, 16) + (uint64_t)_i * (2 * LENGTH - 1));
    FAILS(H5CKPT_ERR_CHECKSUM, h5ckpt_read(file, "w", H5CKPT_F32, values, 1, SHAPE(LENGTH), ERR), "w",
          "two reads");
}
END_TEST
