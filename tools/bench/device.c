/* How well a device's copies overlap the disk: 1 GB on a simulated device that is as fast as the disk.
 *
 *     device      in an empty folder on that disk */
#include "measure.h"
#include "simulated_device.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { TENSORS = 100, ELEMENTS = 2500000, ROUNDS = 5 };
static const double size = sizeof(float[TENSORS][ELEMENTS]);
static const char path[] = "device.h5";

static h5ckpt_graph *graph_of(float *values, h5ckpt_device *device)
{
    h5ckpt_graph *graph = h5ckpt_graph_new();
    for (size_t i = 0; i < TENSORS; i++) {
        h5ckpt_tensor tensor = {sizeof tensor, 0, H5CKPT_F32, 1, (uint64_t[]){ELEMENTS}, .device = device};
        *(device ? &tensor.buffer : &tensor.data) = values + i * ELEMENTS;
        h5ckpt_bind_tensor(h5ckpt_at(h5ckpt_root(graph), "%zu", i), "weight", &tensor);
    }
    return graph;
}

static bool note_time(void *time, uint64_t done, uint64_t total)
{
    (void)done, (void)total;
    *(double *)time = milliseconds(CLOCK_MONOTONIC);
    return true;
}

/* The final sync comes after the last copy, so nothing can overlap it. */
static double time_save(h5ckpt_graph *graph, bool counts_sync)
{
    remove(path);
    sync();
    double start = milliseconds(CLOCK_MONOTONIC), written = start;
    h5ckpt_save_options options = {sizeof options, .progress = note_time, .user = &written};
    MUST(h5ckpt_save(graph, path, &options, &error));
    return (counts_sync ? milliseconds(CLOCK_MONOTONIC) : written) - start;
}

static double time_writes(h5ckpt_graph *graph)
{
    return time_save(graph, false);
}

static double time_durable_save(h5ckpt_graph *graph)
{
    return time_save(graph, true);
}

static double time_restore(h5ckpt_graph *graph)
{
    int fd = open(path, O_RDONLY);
    MUST(fd < 0 || posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED) || close(fd) ? H5CKPT_ERR_IO : H5CKPT_OK);
    double start = milliseconds(CLOCK_MONOTONIC);
    restore_subject(&(struct subject){graph, path});
    return milliseconds(CLOCK_MONOTONIC) - start;
}

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* A disk's rate drifts, so the device gets that of the round's own run from host memory. */
static void measure(const char *what, double (*time)(h5ckpt_graph *), float *values)
{
    struct simulation *simulation = simulation_new();
    h5ckpt_graph *on_host = graph_of(values, NULL), *on_device = graph_of(values, simulation->device);
    double alone[ROUNDS], both[ROUNDS];
    time(on_device);
    for (int i = 0; i < ROUNDS; i++) {
        alone[i] = time(on_host);
        simulation->bytes_per_second = size / alone[i] * 1000;
        both[i] = time(on_device);
    }
    qsort(alone, ROUNDS, sizeof *alone, by_value);
    qsort(both, ROUNDS, sizeof *both, by_value);
    char label[80];
    snprintf(label, sizeof label, "%s of 1 GB, the disk or the device alone", what);
    print_result(label, alone[ROUNDS / 2], 0);
    snprintf(label, sizeof label, "%s of 1 GB, both", what);
    print_result(label, both[ROUNDS / 2], (double)simulation->staging_bytes / 1e6);
    h5ckpt_graph_free(on_host);
    h5ckpt_graph_free(on_device);
    h5ckpt_device_free(simulation->device);
}

int main(void)
{
    float *values = filled((size_t)size, 0);
    measure("writes of a durable save", time_writes, values);
    measure("durable save", time_durable_save, values);
    measure("cold restore", time_restore, values);
    remove(path);
    free(values);
    return 0;
}
