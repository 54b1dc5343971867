/* train_cuda DIR STEPS: opencl.c's training run, on the current CUDA device. */
#include <h5ckpt_cuda.h>

#include <inttypes.h>
#include <stdio.h>

enum { ROWS = 512, COLUMNS = 512, COUNT = ROWS * COLUMNS, SAVE_EVERY = 20, EXIT_USAGE = 2 };

struct trainer {
    cudaStream_t stream;
    float *weight, *momentum, *gradient;
    h5ckpt_device *device;
};

static __global__ void backward(const float *w, float *g, unsigned step)
{
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x, noise = (i + step * 40503U) * 2654435761U;
    g[i] = w[i] - (float)(i % 7) + (float)(noise >> 24) / 256 - 0.5F;
}

static __global__ void update(float *w, float *m, const float *g)
{
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    m[i] = 0.9F * m[i] + g[i];
    w[i] -= 0.0001F * m[i];
}

static void require(cudaError_t code, const char *what)
{
    if (code == cudaSuccess)
        return;
    fprintf(stderr, "train_cuda: cannot %s: %s\n", what, cudaGetErrorString(code));
    exit(EXIT_FAILURE);
}

static float *zeros(cudaStream_t stream)
{
    float *values;
    require(cudaMalloc(&values, COUNT * sizeof *values), "allocate a tensor");
    require(cudaMemsetAsync(values, 0, COUNT * sizeof *values, stream), "clear a tensor");
    return values;
}

static h5ckpt_status train_step(void *user, int64_t step, double *)
{
    const trainer *it = static_cast<trainer *>(user);
    /* This only reads the state, so it runs beside the last save's copies. The update must wait for them. */
    backward<<<ROWS, COLUMNS, 0, it->stream>>>(it->weight, it->gradient, (unsigned)step);
    h5ckpt_status status = h5ckpt_device_fence(it->device, NULL);
    if (!status)
        update<<<ROWS, COLUMNS, 0, it->stream>>>(it->weight, it->momentum, it->gradient);
    require(cudaGetLastError(), "launch");
    if (step % SAVE_EVERY == 0) {
        printf("step %" PRId64 "\n", step);
        fflush(stdout);
    }
    return status;
}

static h5ckpt_status train(trainer *it, const char *dir, int64_t steps, h5ckpt_error **err)
{
    h5ckpt_graph *graph = h5ckpt_graph_new();
    const uint64_t shape[] = {ROWS, COLUMNS};
    it->device = h5ckpt_cuda_device(it->stream);
    h5ckpt_cuda_bind(h5ckpt_root(graph), "weight", it->device, H5CKPT_F32, it->weight, 2, shape);
    h5ckpt_cuda_bind(h5ckpt_root(graph), "momentum", it->device, H5CKPT_F32, it->momentum, 2, shape);

    h5ckpt_save_options save = {sizeof save, H5CKPT_SAVE_NO_FENCE};
    h5ckpt_manager_options keep = {sizeof keep, H5CKPT_MANAGER_ASYNC};
    keep.keep_last = 2;
    keep.save = &save;
    h5ckpt_run_options run = {sizeof run, 0, train_step, it, steps, SAVE_EVERY};
    h5ckpt_manager *manager = NULL;
    h5ckpt_status status = h5ckpt_manager_open(dir, &keep, &manager, err);
    if (!status)
        status = h5ckpt_manager_run(manager, graph, &run, &steps, err);
    /* A run waits for its saves, so no error is left for closing to report. */
    h5ckpt_manager_close(manager, NULL);
    h5ckpt_graph_free(graph);
    h5ckpt_device_free(it->device);
    return status;
}

int main(int argc, char **argv)
{
    char *end = NULL;
    int64_t steps = argc == 3 ? strtoll(argv[2], &end, 10) : 0;
    if (steps <= 0 || *end) {
        fprintf(stderr, "usage: train_cuda DIR STEPS\n");
        return EXIT_USAGE;
    }
    cudaStream_t stream;
    require(cudaStreamCreate(&stream), "create a stream");
    trainer it = {stream, zeros(stream), zeros(stream), zeros(stream)};
    h5ckpt_error *err = NULL;
    h5ckpt_status status = train(&it, argv[1], steps, &err);
    if (status)
        fprintf(stderr, "train_cuda: %s\n", h5ckpt_error_message(err));
    h5ckpt_error_free(err);
    cudaDeviceReset();
    return status ? EXIT_FAILURE : EXIT_SUCCESS;
}
