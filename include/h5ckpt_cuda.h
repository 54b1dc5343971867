/* Tensors in CUDA's memory. All of the adapter is in this header, and the program links the CUDA runtime.
 *
 *     h5ckpt_device *gpu = h5ckpt_cuda_device(stream);
 *     h5ckpt_cuda_bind(node, "weight", gpu, H5CKPT_BF16, weight, 2, shape);
 *
 * In an h5ckpt_tensor, `address` is the device pointer and `buffer` is NULL. */
#ifndef H5CKPT_CUDA_H
#define H5CKPT_CUDA_H

#include "h5ckpt.h"

#include <cuda_runtime_api.h>
#include <stdlib.h>

struct h5ckpt_cuda_ {
    cudaStream_t work, copies;
    int ordinal;
    cudaError_t broken; /* a failure to set up, which the first save or restore reports */
};

/* Each thread has a current device. The program's threads get theirs back after a call. The library's do not,
 * since selecting device 0, as they began with, would create a context there. */
static __thread bool h5ckpt_cuda_is_programs_thread_;

static inline cudaError_t h5ckpt_cuda_enter_(const struct h5ckpt_cuda_ *it, int *previous)
{
    *previous = it->ordinal;
    cudaError_t code = h5ckpt_cuda_is_programs_thread_ ? cudaGetDevice(previous) : cudaSuccess;
    return code ? code : cudaSetDevice(it->ordinal);
}

static inline int h5ckpt_cuda_leave_(const struct h5ckpt_cuda_ *it, int previous, cudaError_t code)
{
    /* The result must say whether a copy is in flight, so a failure here does not replace it. */
    if (previous != it->ordinal)
        cudaSetDevice(previous);
    return (int)code;
}

/* A thread that waits for the event sleeps, and so leaves its processor to hashing. */
static inline cudaError_t h5ckpt_cuda_record_(cudaStream_t stream, cudaEvent_t *event)
{
    cudaError_t code = cudaEventCreateWithFlags(event, cudaEventDisableTiming | cudaEventBlockingSync);
    if (!code && (code = cudaEventRecord(*event, stream)))
        cudaEventDestroy(*event);
    return code;
}

static inline int h5ckpt_cuda_order_(const struct h5ckpt_cuda_ *it, cudaStream_t first, cudaStream_t then)
{
    h5ckpt_cuda_is_programs_thread_ = true;
    int previous = it->ordinal;
    cudaEvent_t event;
    cudaError_t code = it->broken ? it->broken : h5ckpt_cuda_enter_(it, &previous);
    if (!code && !(code = h5ckpt_cuda_record_(first, &event))) {
        code = cudaStreamWaitEvent(then, event, 0);
        cudaEventDestroy(event);
    }
    return h5ckpt_cuda_leave_(it, previous, code);
}

static inline int h5ckpt_cuda_begin_(void *user)
{
    const struct h5ckpt_cuda_ *it = (const struct h5ckpt_cuda_ *)user;
    return h5ckpt_cuda_order_(it, it->work, it->copies);
}

static inline int h5ckpt_cuda_fence_(void *user)
{
    const struct h5ckpt_cuda_ *it = (const struct h5ckpt_cuda_ *)user;
    return h5ckpt_cuda_order_(it, it->copies, it->work);
}

/* The library's pages are huge ones, which direct I/O moves much faster than ordinary ones. */
static inline int h5ckpt_cuda_pin_(void *user, void **memory, size_t size, void **handle)
{
    (void)handle;
    const struct h5ckpt_cuda_ *it = (const struct h5ckpt_cuda_ *)user;
    int previous;
    cudaError_t code = h5ckpt_cuda_enter_(it, &previous);
    return h5ckpt_cuda_leave_(it, previous,
                              code ? code : cudaHostRegister(*memory, size, cudaHostRegisterDefault));
}

static inline void h5ckpt_cuda_unpin_(void *user, void *memory, void *handle)
{
    (void)handle;
    const struct h5ckpt_cuda_ *it = (const struct h5ckpt_cuda_ *)user;
    int previous;
    cudaError_t code = h5ckpt_cuda_enter_(it, &previous);
    h5ckpt_cuda_leave_(it, previous, code ? code : cudaHostUnregister(memory));
}

static inline int h5ckpt_cuda_copy_(void *user, void *to, const void *from, size_t size,
                                    enum cudaMemcpyKind kind, void **event)
{
    const struct h5ckpt_cuda_ *it = (const struct h5ckpt_cuda_ *)user;
    int previous;
    cudaEvent_t done = NULL;
    cudaError_t code = h5ckpt_cuda_enter_(it, &previous);
    if (!code)
        code = cudaMemcpyAsync(to, from, size, kind, it->copies);
    if (!code && (code = h5ckpt_cuda_record_(it->copies, &done)))
        cudaStreamSynchronize(it->copies);
    *event = done;
    return h5ckpt_cuda_leave_(it, previous, code);
}

/* NOLINTBEGIN(performance-no-int-to-ptr): the host never reads through a device's address */
static inline int h5ckpt_cuda_download_(void *user, void *buffer, uint64_t address, void *to, size_t size,
                                        void **event)
{
    (void)buffer;
    return h5ckpt_cuda_copy_(user, to, (void *)(uintptr_t)address, size, cudaMemcpyDeviceToHost, event);
}

static inline int h5ckpt_cuda_upload_(void *user, void *buffer, uint64_t address, const void *from,
                                      size_t size, void **event)
{
    (void)buffer;
    return h5ckpt_cuda_copy_(user, (void *)(uintptr_t)address, from, size, cudaMemcpyHostToDevice, event);
}
/* NOLINTEND(performance-no-int-to-ptr) */

static inline int h5ckpt_cuda_wait_(void *user, void *event)
{
    const struct h5ckpt_cuda_ *it = (const struct h5ckpt_cuda_ *)user;
    int previous;
    cudaError_t entered = h5ckpt_cuda_enter_(it, &previous), code = cudaEventSynchronize((cudaEvent_t)event);
    cudaEventDestroy((cudaEvent_t)event);
    return h5ckpt_cuda_leave_(it, previous, code ? code : entered);
}

static inline const char *h5ckpt_cuda_explain_(void *user, int code)
{
    (void)user;
    return cudaGetErrorString((cudaError_t)code);
}

static inline void h5ckpt_cuda_close_(void *user)
{
    struct h5ckpt_cuda_ *it = (struct h5ckpt_cuda_ *)user;
    if (!it->broken)
        cudaStreamDestroy(it->copies);
    free(it);
}

/** The calling thread's current device, on which the program works through `stream`; 0 is the default stream.
 *  Copies run on a stream of their own. Release it with h5ckpt_device_free(). NULL if memory runs out. */
static inline h5ckpt_device *h5ckpt_cuda_device(cudaStream_t stream)
{
    struct h5ckpt_cuda_ *it = (struct h5ckpt_cuda_ *)calloc(1, sizeof *it);
    if (!it)
        return NULL;
    it->work = stream;
    if (!(it->broken = cudaGetDevice(&it->ordinal)))
        it->broken = cudaStreamCreateWithFlags(&it->copies, cudaStreamNonBlocking);
    h5ckpt_driver driver = {sizeof driver,         0,
                            h5ckpt_cuda_pin_,      h5ckpt_cuda_unpin_,
                            h5ckpt_cuda_begin_,    h5ckpt_cuda_fence_,
                            h5ckpt_cuda_download_, h5ckpt_cuda_upload_,
                            h5ckpt_cuda_wait_,     h5ckpt_cuda_explain_,
                            h5ckpt_cuda_close_,    it};
    h5ckpt_device *device;
    if (h5ckpt_device_new(&driver, &device, NULL))
        h5ckpt_cuda_close_(it);
    return device;
}

/** As h5ckpt_bind(), for a device pointer. */
static inline h5ckpt_status h5ckpt_cuda_bind(h5ckpt_node *node, const char *name, h5ckpt_device *device,
                                             h5ckpt_dtype dtype, void *pointer, uint32_t rank,
                                             const uint64_t *shape)
{
    h5ckpt_tensor tensor = {sizeof tensor, 0,    dtype,  rank, shape,
                            NULL,          NULL, NULL,   NULL, NULL,
                            NULL,          NULL, device, NULL, (uintptr_t)pointer};
    return h5ckpt_bind_tensor(node, name, &tensor);
}

#endif
