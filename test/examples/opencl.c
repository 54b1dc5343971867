/* The OpenCL adapter and its example, whose path comes in the environment, on the machine's first device. */
#define CL_TARGET_OPENCL_VERSION 120
#include "h5ckpt_opencl.h"
#include "support.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

/* Starts a run that would not end by itself, kills it after three lines, and returns the last step that it
 * told. */
static int64_t kill_training(void)
{
    /* The shell becomes the trainer, so the id that it prints is the trainer's. */
    FILE *output = popen("echo $$; exec \"$TRAIN\" killed 1000000000", "r");
    char line[80];
    ck_assert(output && fgets(line, sizeof line, output));
    pid_t trainer = (pid_t)strtol(line, NULL, 10);
    ck_assert_int_gt(trainer, 1);
    int64_t step = 0;
    for (int lines = 1; fgets(line, sizeof line, output); lines++) {
        step = strtoll(line + strlen("step "), NULL, 10);
        if (lines == 3)
            kill(trainer, SIGKILL);
    }
    int ending = pclose(output);
    ck_assert(WIFSIGNALED(ending) && WTERMSIG(ending) == SIGKILL);
    return step;
}

TEST(training_in_device_buffers_resumes_bit_for_bit)
{
    kill_training();
    int64_t last = kill_training() + 30;
    const char *resumed = run(format("\"$TRAIN\" killed %" PRId64, last), NULL);
    ck_assert(!strstr(resumed, "step 20\n"));
    CONTAINS(run(format("\"$TRAIN\" straight %" PRId64, last), NULL), resumed);
    run(format("cmp killed/ckpt-%" PRId64 ".h5 straight/ckpt-%" PRId64 ".h5", last, last), NULL);
    /* Each weight is on its way from 0 to its number modulo 7. */
    float weights[7];
    OK(h5ckpt_read_range(open_file("killed"), "weight", H5CKPT_F32, weights, 0, 7, NULL, ERR));
    ck_assert(weights[3] > 0.1 && weights[6] > 1.5 * weights[3] && weights[6] < 6.5);
}
END_TEST

enum { N = 1024 };

static float first_saved(const char *key)
{
    float value;
    OK(h5ckpt_read_range(open_file("a.h5"), key, H5CKPT_F32, &value, 0, 1, NULL, ERR));
    return value;
}

TEST(copies_keep_their_place_among_the_programs_work)
{
    cl_platform_id platform;
    cl_device_id id;
    ck_assert(!clGetPlatformIDs(1, &platform, NULL) &&
              !clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &id, NULL));
    cl_context context = clCreateContext(NULL, 1, &id, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, id, 0, NULL);
    cl_mem buffer = clCreateBuffer(context, 0, sizeof(float[2 * N]), NULL, NULL);
    cl_buffer_region region = {sizeof(float[N]), sizeof(float[N])};
    cl_mem half = clCreateSubBuffer(buffer, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, NULL);
    h5ckpt_device *device = h5ckpt_opencl_device(queue);
    h5ckpt_graph *graph = new_graph();
    OK(h5ckpt_opencl_bind(h5ckpt_root(graph), "a", device, H5CKPT_F32, buffer, region.origin, 1, SHAPE(N)));
    OK(h5ckpt_opencl_bind(h5ckpt_root(graph), "b", device, H5CKPT_F32, half, 0, 1, SHAPE(N)));
    h5ckpt_saver *saver = h5ckpt_saver_new();
    OK(h5ckpt_saver_save(saver, graph, "a.h5", NULL, ERR));
    OK(h5ckpt_saver_wait(saver, ERR));

    /* The queue is held up until the save has returned and the next update is queued. */
    cl_event gate = clCreateUserEvent(context, NULL);
    ck_assert(!clEnqueueFillBuffer(queue, buffer, &(float){1}, 4, 0, sizeof(float[2 * N]), 1, &gate, NULL));
    OK(h5ckpt_saver_save(saver, graph, "a.h5", NULL, ERR));
    ck_assert(!clEnqueueFillBuffer(queue, buffer, &(float){2}, 4, 0, sizeof(float[2 * N]), 0, NULL, NULL));
    ck_assert(!clSetUserEventStatus(gate, CL_COMPLETE));
    OK(h5ckpt_saver_close(saver, ERR));
    ck_assert(first_saved("a") == 1 && first_saved("b") == 1);
    const h5ckpt_entry *b;
    OK(h5ckpt_find_tensor(open_file("a.h5"), "b", &b, ERR));
    ck_assert_ptr_nonnull(h5ckpt_entry_tied_to(b));

    OK(h5ckpt_restore(open_file("a.h5"), graph, NULL, ERR));
    float values[2 * N];
    ck_assert(!clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof values, values, 0, NULL, NULL));
    ck_assert(values[N - 1] == 2 && values[N] == 1 && values[2 * N - 1] == 1);

    OK(h5ckpt_opencl_bind(h5ckpt_root(graph), "past", device, H5CKPT_F32, buffer, 4, 1, SHAPE(2 * N)));
    FAILS(H5CKPT_ERR_DEVICE, h5ckpt_save(graph, "a.h5", NULL, ERR), "past", "CL_INVALID_VALUE (error -30)");
    h5ckpt_device_free(device);
    clReleaseEvent(gate);
    clReleaseMemObject(half);
    clReleaseMemObject(buffer);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
}
END_TEST
