/* Tensors in OpenCL's buffers. All of the adapter is in this header, and the program links OpenCL 1.2 or
 * later.
 *
 *     h5ckpt_device *gpu = h5ckpt_opencl_device(queue);
 *     h5ckpt_opencl_bind(node, "weight", gpu, H5CKPT_F32, buffer, 0, 2, shape);
 *
 * In an h5ckpt_tensor, `buffer` is the cl_mem and `address` the offset in it. For a sub-buffer give its
 * parent, as h5ckpt_opencl_bind() does, so that shared memory is recognised. */
#ifndef H5CKPT_OPENCL_H
#define H5CKPT_OPENCL_H

#include "h5ckpt.h"

#include <stdlib.h>
#ifdef __APPLE__
#include <OpenCL/cl.h>
#else
#include <CL/cl.h>
#endif

struct h5ckpt_opencl_ {
    cl_context context;
    cl_command_queue work, copies;
    cl_int broken; /* a failure to set up, which the first save or restore reports */
};

/* A queue may only wait for another's event once that queue is flushed. */
static inline int h5ckpt_opencl_order_(cl_command_queue first, cl_command_queue then)
{
    cl_event marker;
    cl_int code = clEnqueueMarkerWithWaitList(first, 0, NULL, &marker);
    if (code)
        return code;
    if (!(code = clFlush(first)))
        code = clEnqueueBarrierWithWaitList(then, 1, &marker, NULL);
    clReleaseEvent(marker);
    return code;
}

static inline int h5ckpt_opencl_begin_(void *user)
{
    const struct h5ckpt_opencl_ *it = (const struct h5ckpt_opencl_ *)user;
    return it->broken ? it->broken : h5ckpt_opencl_order_(it->work, it->copies);
}

static inline int h5ckpt_opencl_fence_(void *user)
{
    const struct h5ckpt_opencl_ *it = (const struct h5ckpt_opencl_ *)user;
    return h5ckpt_opencl_order_(it->copies, it->work);
}

/* OpenCL cannot be asked to pin given pages, but drivers pin a buffer like this. */
static inline int h5ckpt_opencl_pin_(void *user, void **memory, size_t size, void **handle)
{
    const struct h5ckpt_opencl_ *it = (const struct h5ckpt_opencl_ *)user;
    cl_int code;
    cl_mem pinned = clCreateBuffer(it->context, CL_MEM_ALLOC_HOST_PTR, size, NULL, &code);
    if (code)
        return code;
    *handle = pinned;
    *memory = clEnqueueMapBuffer(it->copies, pinned, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, size, 0, NULL,
                                 NULL, &code);
    if (code)
        clReleaseMemObject(pinned);
    return code;
}

static inline void h5ckpt_opencl_unpin_(void *user, void *memory, void *handle)
{
    const struct h5ckpt_opencl_ *it = (const struct h5ckpt_opencl_ *)user;
    clEnqueueUnmapMemObject(it->copies, (cl_mem)handle, memory, 0, NULL, NULL);
    clFinish(it->copies);
    clReleaseMemObject((cl_mem)handle);
}

static inline int h5ckpt_opencl_wait_(void *user, void *event)
{
    (void)user;
    cl_event done = (cl_event)event;
    cl_int code = clWaitForEvents(1, &done);
    if (code == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST)
        clGetEventInfo(done, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof code, &code, NULL);
    clReleaseEvent(done);
    return code;
}

/* A copy need not start until its queue is flushed. */
static inline int h5ckpt_opencl_issue_(cl_command_queue queue, cl_int code, cl_event done, void **event)
{
    *event = done;
    if (!code && (code = clFlush(queue)))
        h5ckpt_opencl_wait_(NULL, done);
    return code;
}

static inline int h5ckpt_opencl_download_(void *user, void *buffer, uint64_t address, void *to, size_t size,
                                          void **event)
{
    cl_command_queue queue = ((const struct h5ckpt_opencl_ *)user)->copies;
    cl_event done = NULL;
    cl_int code = clEnqueueReadBuffer(queue, (cl_mem)buffer, CL_FALSE, address, size, to, 0, NULL, &done);
    return h5ckpt_opencl_issue_(queue, code, done, event);
}

static inline int h5ckpt_opencl_upload_(void *user, void *buffer, uint64_t address, const void *from,
                                        size_t size, void **event)
{
    cl_command_queue queue = ((const struct h5ckpt_opencl_ *)user)->copies;
    cl_event done = NULL;
    cl_int code = clEnqueueWriteBuffer(queue, (cl_mem)buffer, CL_FALSE, address, size, from, 0, NULL, &done);
    return h5ckpt_opencl_issue_(queue, code, done, event);
}

/* OpenCL has no texts, so these are the names of what the calls above can return. */
static inline const char *h5ckpt_opencl_explain_(void *user, int code)
{
    (void)user;
#define H5CKPT_NAME_(name)                                                                                   \
    case name:                                                                                               \
        return #name
    switch (code) {
        H5CKPT_NAME_(CL_MEM_OBJECT_ALLOCATION_FAILURE);
        H5CKPT_NAME_(CL_OUT_OF_RESOURCES);
        H5CKPT_NAME_(CL_OUT_OF_HOST_MEMORY);
        H5CKPT_NAME_(CL_MAP_FAILURE);
        H5CKPT_NAME_(CL_MISALIGNED_SUB_BUFFER_OFFSET);
        H5CKPT_NAME_(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
        H5CKPT_NAME_(CL_INVALID_VALUE);
        H5CKPT_NAME_(CL_INVALID_CONTEXT);
        H5CKPT_NAME_(CL_INVALID_COMMAND_QUEUE);
        H5CKPT_NAME_(CL_INVALID_MEM_OBJECT);
        H5CKPT_NAME_(CL_INVALID_OPERATION);
        H5CKPT_NAME_(CL_INVALID_BUFFER_SIZE);
    default:
        return "an OpenCL error";
    }
#undef H5CKPT_NAME_
}

static inline void h5ckpt_opencl_close_(void *user)
{
    struct h5ckpt_opencl_ *it = (struct h5ckpt_opencl_ *)user;
    if (it->copies)
        clReleaseCommandQueue(it->copies);
    free(it);
}

/** The device on which the program works through `queue`. Copies run on a queue of their own. Release it with
 *  h5ckpt_device_free(). NULL if memory runs out. */
static inline h5ckpt_device *h5ckpt_opencl_device(cl_command_queue queue)
{
    struct h5ckpt_opencl_ *it = (struct h5ckpt_opencl_ *)calloc(1, sizeof *it);
    if (!it)
        return NULL;
    it->work = queue;
    cl_device_id id;
    it->broken = clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE, sizeof(cl_device_id), &id, NULL);
    if (!it->broken)
        it->broken = clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof(cl_context), &it->context, NULL);
        /* Platforms of version 1.2 lack the call that replaced this one. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    if (!it->broken)
        it->copies = clCreateCommandQueue(it->context, id, 0, &it->broken);
#pragma GCC diagnostic pop
    h5ckpt_driver driver = {sizeof driver,           0,
                            h5ckpt_opencl_pin_,      h5ckpt_opencl_unpin_,
                            h5ckpt_opencl_begin_,    h5ckpt_opencl_fence_,
                            h5ckpt_opencl_download_, h5ckpt_opencl_upload_,
                            h5ckpt_opencl_wait_,     h5ckpt_opencl_explain_,
                            h5ckpt_opencl_close_,    it};
    h5ckpt_device *device;
    if (h5ckpt_device_new(&driver, &device, NULL))
        h5ckpt_opencl_close_(it);
    return device;
}

/** As h5ckpt_bind(), for an array that begins `offset` bytes into `buffer`. */
static inline h5ckpt_status h5ckpt_opencl_bind(h5ckpt_node *node, const char *name, h5ckpt_device *device,
                                               h5ckpt_dtype dtype, cl_mem buffer, size_t offset,
                                               uint32_t rank, const uint64_t *shape)
{
    cl_mem parent = NULL;
    size_t origin = 0;
    if (!clGetMemObjectInfo(buffer, CL_MEM_ASSOCIATED_MEMOBJECT, sizeof(cl_mem), &parent, NULL) && parent &&
        !clGetMemObjectInfo(buffer, CL_MEM_OFFSET, sizeof origin, &origin, NULL))
        buffer = parent;
    h5ckpt_tensor tensor = {sizeof tensor, 0,    dtype, rank, shape,  NULL,   NULL,           NULL,
                            NULL,          NULL, NULL,  NULL, device, buffer, origin + offset};
    return h5ckpt_bind_tensor(node, name, &tensor);
}

#endif
