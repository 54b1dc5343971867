/* train_opencl DIR STEPS: fits weights that never leave the first OpenCL device, except to be saved in the
 * background. Kill it and run it again, and it ends with the same bits as a run that never stopped. */
#define CL_TARGET_OPENCL_VERSION 120
#include <h5ckpt_opencl.h>

#include <inttypes.h>
#include <stdio.h>

enum { ROWS = 512, COLUMNS = 512, SAVE_EVERY = 20, EXIT_USAGE = 2 };

static const char *source =
    "kernel void backward(global float *w, global float *m, global float *g, uint step) {\n"
    "    uint i = get_global_id(0), noise = (i + step * 40503u) * 2654435761u;\n"
    "    g[i] = w[i] - (float)(i % 7) + (float)(noise >> 24) / 256 - 0.5f;\n"
    "}\n"
    "kernel void update(global float *w, global float *m, global float *g, uint step) {\n"
    "    uint i = get_global_id(0);\n"
    "    m[i] = 0.9f * m[i] + g[i];\n"
    "    w[i] -= 0.0001f * m[i];\n"
    "}\n";

enum { WEIGHT, MOMENTUM, GRADIENT, N_BUFFERS };

struct trainer {
    cl_command_queue queue;
    cl_kernel backward, update;
    cl_mem buffers[N_BUFFERS];
    h5ckpt_device *device;
};

static void require(cl_int code, const char *what)
{
    if (code == CL_SUCCESS)
        return;
    fprintf(stderr, "train_opencl: cannot %s: error %d\n", what, code);
    exit(EXIT_FAILURE);
}

static void set_up(struct trainer *trainer)
{
    cl_platform_id platform;
    cl_device_id id;
    cl_int code;
    require(clGetPlatformIDs(1, &platform, NULL), "find a platform");
    require(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &id, NULL), "find a device");
    cl_context context = clCreateContext(NULL, 1, &id, NULL, NULL, &code);
    require(code, "create a context");
    trainer->queue = clCreateCommandQueue(context, id, 0, &code);
    require(code, "create a queue");
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &code);
    require(code ? code : clBuildProgram(program, 1, &id, "", NULL, NULL), "build the kernels");
    trainer->backward = clCreateKernel(program, "backward", &code);
    require(code, "create a kernel");
    trainer->update = clCreateKernel(program, "update", &code);
    require(code, "create a kernel");
    for (int i = 0; i < N_BUFFERS; i++) {
        size_t size = sizeof(float[ROWS][COLUMNS]);
        trainer->buffers[i] = clCreateBuffer(context, CL_MEM_READ_WRITE, size, NULL, &code);
        require(code, "create a buffer");
        require(clEnqueueFillBuffer(trainer->queue, trainer->buffers[i], &(float){0}, sizeof(float), 0, size,
                                    0, NULL, NULL),
                "clear a buffer");
    }
    clReleaseProgram(program);
    clReleaseContext(context);
}

static void tear_down(const struct trainer *trainer)
{
    clFinish(trainer->queue);
    for (int i = 0; i < N_BUFFERS; i++)
        clReleaseMemObject(trainer->buffers[i]);
    clReleaseKernel(trainer->backward);
    clReleaseKernel(trainer->update);
    clReleaseCommandQueue(trainer->queue);
}

static void launch(const struct trainer *trainer, cl_kernel kernel, cl_uint step)
{
    for (cl_uint i = 0; i < N_BUFFERS; i++)
        require(clSetKernelArg(kernel, i, sizeof(cl_mem), &trainer->buffers[i]), "pass a buffer");
    require(clSetKernelArg(kernel, N_BUFFERS, sizeof step, &step), "pass the step");
    size_t count = (size_t)ROWS * COLUMNS;
    require(clEnqueueNDRangeKernel(trainer->queue, kernel, 1, NULL, &count, NULL, 0, NULL, NULL), "launch");
}

static h5ckpt_status train_step(void *user, int64_t step, double *metric)
{
    (void)metric;
    const struct trainer *trainer = user;
    /* This only reads the state, so it runs beside the last save's copies. The update must wait for them. */
    launch(trainer, trainer->backward, (cl_uint)step);
    h5ckpt_status status = h5ckpt_device_fence(trainer->device, NULL);
    if (!status)
        launch(trainer, trainer->update, (cl_uint)step);
    if (step % SAVE_EVERY == 0) {
        printf("step %" PRId64 "\n", step);
        fflush(stdout);
    }
    return status;
}

static h5ckpt_status train(struct trainer *trainer, const char *dir, int64_t steps, h5ckpt_error **err)
{
    h5ckpt_graph *graph = h5ckpt_graph_new();
    h5ckpt_node *root = h5ckpt_root(graph);
    const uint64_t shape[] = {ROWS, COLUMNS};
    h5ckpt_device *device = trainer->device = h5ckpt_opencl_device(trainer->queue);
    h5ckpt_opencl_bind(root, "weight", device, H5CKPT_F32, trainer->buffers[WEIGHT], 0, 2, shape);
    h5ckpt_opencl_bind(root, "momentum", device, H5CKPT_F32, trainer->buffers[MOMENTUM], 0, 2, shape);

    h5ckpt_save_options save = {.struct_size = sizeof save, .flags = H5CKPT_SAVE_NO_FENCE};
    h5ckpt_manager_options keep = {
        .struct_size = sizeof keep, .flags = H5CKPT_MANAGER_ASYNC, .keep_last = 2, .save = &save};
    h5ckpt_run_options run = {.struct_size = sizeof run,
                              .step = train_step,
                              .user = trainer,
                              .last_step = steps,
                              .every_steps = SAVE_EVERY};
    h5ckpt_manager *manager = NULL;
    h5ckpt_status status = h5ckpt_manager_open(dir, &keep, &manager, err);
    if (!status)
        status = h5ckpt_manager_run(manager, graph, &run, &steps, err);
    /* A run waits for its saves, so no error is left for closing to report. */
    h5ckpt_manager_close(manager, NULL);
    h5ckpt_graph_free(graph);
    h5ckpt_device_free(device);
    return status;
}

int main(int argc, char **argv)
{
    char *end = NULL;
    int64_t steps = argc == 3 ? strtoll(argv[2], &end, 10) : 0;
    if (steps <= 0 || *end) {
        fprintf(stderr, "usage: train_opencl DIR STEPS\n");
        return EXIT_USAGE;
    }
    struct trainer trainer;
    set_up(&trainer);
    h5ckpt_error *err = NULL;
    h5ckpt_status status = train(&trainer, argv[1], steps, &err);
    if (status)
        fprintf(stderr, "train_opencl: %s\n", h5ckpt_error_message(err));
    h5ckpt_error_free(err);
    tear_down(&trainer);
    return status ? EXIT_FAILURE : EXIT_SUCCESS;
}
