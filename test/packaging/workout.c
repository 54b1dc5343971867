#include "workout.h"

#include "support.h"

enum { LAYERS = 20, WIDTH = 16 };

bool round_trip(const char *path, int seed)
{
    int values[LAYERS][WIDTH], saved[LAYERS][WIDTH];
    uint64_t state = (uint64_t)seed;
    random_fill(&state, values, sizeof values);
    memcpy(saved, values, sizeof saved);
    h5ckpt_graph *graph = h5ckpt_graph_new();
    for (int i = 0; i < LAYERS; i++)
        H5CKPT_BIND(h5ckpt_at(h5ckpt_root(graph), "model%d/%d", seed, i), "weight", values[i], WIDTH);
    h5ckpt_file *file = NULL;
    bool good = !h5ckpt_save(graph, path, SAVE_OPTIONS(.flags = H5CKPT_SAVE_NO_SYNC), NULL);
    memset(values, 0, sizeof values);
    good = good && !h5ckpt_open(path, NULL, &file, NULL) && !h5ckpt_verify(file, NULL, NULL) &&
           !h5ckpt_restore(file, graph, NULL, NULL);
    h5ckpt_close(file);
    h5ckpt_graph_free(graph);
    return good && memcmp(values, saved, sizeof saved) == 0;
}

static void save_in_each_way(void)
{
    enum { ELEMENTS = 1 << 20 };
    h5ckpt_graph *graph = new_graph();
    H5CKPT_BIND(h5ckpt_root(graph), "weight", (float *)scratch(ELEMENTS * sizeof(float)), ELEMENTS);
    OK(h5ckpt_save(graph, "parts.h5", SAVE_OPTIONS(.threads = 4, .max_part_bytes = 3 << 20), ERR));
    OK(h5ckpt_save(graph, "model.safetensors", NULL, ERR));
    h5ckpt_manager *manager;
    h5ckpt_manager_options options = {.struct_size = sizeof options, .flags = H5CKPT_MANAGER_ASYNC};
    OK(h5ckpt_manager_open("run", &options, &manager, ERR));
    OK(h5ckpt_manager_save(manager, graph, 1, NULL, ERR));
    OK(h5ckpt_manager_restore_latest(manager, graph, NULL, NULL, ERR));
    OK(h5ckpt_manager_close(manager, ERR));
}

static void verify(const char *path)
{
    h5ckpt_file *file;
    OK(h5ckpt_open(path, NULL, &file, ERR));
    OK(h5ckpt_verify(file, NULL, ERR));
    h5ckpt_close(file);
}

static void fail_inside_libhdf5(void)
{
    h5ckpt_file *file;
    write_file("cut.h5", read_file(data_path("hdf5/dtypes/data.h5"), NULL), 200);
    ck_assert_int_ne(h5ckpt_open("cut.h5", NULL, &file, NULL), H5CKPT_OK);
}

void work_out(void)
{
    ck_assert(round_trip("model.h5", 0));
    save_in_each_way();
    verify("parts.h5");
    verify("model.safetensors");
    verify(data_path("hdf5/filters/data.h5"));
    verify(data_path("hdf5/strings/data.h5"));
    verify(data_path("tf/modules"));
    verify(data_path("tfjs/quantised"));
    fail_inside_libhdf5();
}
