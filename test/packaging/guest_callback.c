/* h5ckpt called from a callback of libhdf5's, under libhdf5's lock, while another thread is in h5ckpt. */
#include "support.h"

#include <hdf5.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

static h5ckpt_file *sealed, *compressed;

static bool save_with(uint32_t flags, bool in_background, const char *path)
{
    static int values[1 << 16];
    h5ckpt_graph *graph = h5ckpt_graph_new();
    h5ckpt_saver *saver = h5ckpt_saver_new();
    const h5ckpt_save_options *options = SAVE_OPTIONS(.flags = flags);
    H5CKPT_BIND(h5ckpt_root(graph), "w", values, COUNT(values));
    bool is_started = !(in_background ? h5ckpt_saver_save(saver, graph, path, options, NULL)
                                      : h5ckpt_save(graph, path, options, NULL));
    h5ckpt_graph_free(graph);
    return !h5ckpt_saver_close(saver, NULL) && is_started;
}

static bool save(const char *path)
{
    return save_with(0, false, path);
}

static bool save_in_background(const char *path)
{
    return save_with(0, true, path);
}

static bool compress_in_background(const char *path)
{
    return save_with(H5CKPT_SAVE_COMPRESS, true, path);
}

static bool verify(const char *path)
{
    (void)path;
    return !h5ckpt_verify(sealed, NULL, NULL);
}

static bool open_unsealed(const char *path)
{
    (void)path;
    h5ckpt_file *file;
    bool is_open = !h5ckpt_open("plain.h5", NULL, &file, NULL);
    h5ckpt_close(file);
    return is_open;
}

static bool map_from_a_shared_file(const char *path)
{
    (void)path;
    const void *values;
    return !h5ckpt_map(compressed, "w", H5CKPT_I32, &values, 1, SHAPE(100), NULL) &&
           ((int *)values)[99] == 99;
}

static bool run_a_child(const char *path)
{
    (void)path;
    pid_t child = fork();
    if (child == 0)
        _exit(execlp("true", "true", NULL));
    int ending;
    return waitpid(child, &ending, 0) == child && !ending;
}

static const struct pair {
    bool (*outside)(const char *path), (*inside)(const char *path);
} pairs[] = {
    {save, save},
    {verify, verify},
    {open_unsealed, open_unsealed},
    {map_from_a_shared_file, map_from_a_shared_file},
    {save_in_background, compress_in_background},
    {compress_in_background, save_in_background},
    {save, run_a_child},
    {run_a_child, save},
};

static pthread_t other;

static void *act_outside(void *pair)
{
    return ((struct pair *)pair)->outside("outside.h5") ? pair : NULL;
}

/* The nap lets the other thread reach libhdf5's lock. Without it, the test would pass but prove less. */
static int act_inside(hid_t list, const char *property, void *pair)
{
    (void)list, (void)property;
    ck_assert_int_eq(pthread_create(&other, NULL, act_outside, pair), 0);
    nanosleep(&(struct timespec){.tv_nsec = 200000000}, NULL);
    return ((struct pair *)pair)->inside("inside.h5") ? 1 : -1;
}

TEST_EACH(a_callback_of_libhdf5_may_call_us_while_another_thread_does, COUNT(pairs))
{
    run(TEST_PYTHON " -c \"import h5py; h5py.File('plain.h5', 'w').create_dataset('w', data=range(100), "
                    "dtype='i4', fletcher32=True)\"",
        NULL);
    ck_assert(save("sealed.h5"));
    sealed = open_file("sealed.h5");
    compressed = open_file("plain.h5");
    struct pair pair = pairs[_i];
    void *result;
    ck_assert_int_eq(H5Piterate(H5P_GROUP_CREATE, NULL, act_inside, &pair), 1);
    ck_assert_int_eq(pthread_join(other, &result), 0);
    ck_assert_ptr_nonnull(result);
}
END_TEST
