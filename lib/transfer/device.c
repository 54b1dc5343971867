#include "transfer/device.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/options.h"
#include "base/system.h"

#include <stdlib.h>

h5ckpt_status h5ckpt_device_new(const h5ckpt_driver *driver, h5ckpt_device **out, h5ckpt_error **err)
{
    if (!out)
        return hc_fail(err, H5CKPT_ERR_INVALID, "`out` is NULL");
    *out = NULL;
    h5ckpt_driver copy;
    h5ckpt_status status = HC_OPTIONS_COPY(h5ckpt_driver, user, &copy, driver, 0, err);
    if (status)
        return status;
    if (!copy.pin || !copy.unpin || !copy.begin || !copy.fence || !copy.download || !copy.upload ||
        !copy.wait || !copy.explain)
        return hc_fail(err, H5CKPT_ERR_INVALID, "an h5ckpt_driver needs every callback but `close`");
    if (!(*out = hc_array(1, sizeof **out)))
        return hc_nomem(err);
    **out = (h5ckpt_device){copy, 1, false, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
    return H5CKPT_OK;
}

void h5ckpt_device_free(h5ckpt_device *device)
{
    if (!device || --device->references)
        return;
    hc_staging_free(device, &device->scratch);
    for (size_t i = 0; i < HC_MOST_STAGES; i++)
        hc_staging_free(device, &device->stages[i]);
    if (device->driver.close)
        device->driver.close(device->driver.user);
    pthread_cond_destroy(&device->returned);
    pthread_mutex_destroy(&device->lock);
    free(device);
}

h5ckpt_status hc_device_result(const h5ckpt_device *device, int code, const char *what, h5ckpt_error **err)
{
    if (!code)
        return H5CKPT_OK;
    const char *text = device->driver.explain(device->driver.user, code);
    return hc_fail(err, H5CKPT_ERR_DEVICE, "the device failed to %s: %s (error %d)", what,
                   text ? text : "no reason given", code);
}

h5ckpt_status h5ckpt_device_fence(h5ckpt_device *device, h5ckpt_error **err)
{
    if (!device)
        return hc_fail(err, H5CKPT_ERR_INVALID, "the device is NULL");
    if (!device->owes_fence)
        return H5CKPT_OK;
    int code = device->driver.fence(device->driver.user);
    device->owes_fence = code != 0;
    return hc_device_result(device, code, "order the program's work after the copies", err);
}

h5ckpt_status hc_device_begin(h5ckpt_device *device, h5ckpt_device **last, h5ckpt_error **err)
{
    if (!device || device == *last)
        return H5CKPT_OK;
    *last = device;
    /* An upload must not overtake a background save's download. */
    h5ckpt_status status = h5ckpt_device_fence(device, err);
    return status ? status
                  : hc_device_result(device, device->driver.begin(device->driver.user),
                                     "order the copies after the program's work", err);
}

void hc_staging_free(const h5ckpt_device *device, struct hc_staging *staging)
{
    if (!staging->bytes)
        return;
    device->driver.unpin(device->driver.user, staging->bytes, staging->handle);
    hc_pages_free(staging->pages, staging->size);
    *staging = (struct hc_staging){0};
}

h5ckpt_status hc_staging_reserve(const h5ckpt_device *device, struct hc_staging *staging, size_t size,
                                 h5ckpt_error **err)
{
    if (staging->size >= size)
        return H5CKPT_OK;
    hc_staging_free(device, staging);
    /* Pinning is slow, so a size that creeps up should seldom need it again. */
    size = hc_round_up(size, HC_STAGE_BYTES);
    void *pages = hc_pages_new(size), *memory = pages, *handle = NULL;
    if (!pages)
        return hc_nomem(err);
    int code = device->driver.pin(device->driver.user, &memory, size, &handle);
    if (code)
        hc_pages_free(pages, size);
    else
        *staging = (struct hc_staging){memory, size, pages, handle};
    return hc_device_result(device, code, "pin staging memory", err);
}

/* The caller has the lock. */
static h5ckpt_status lend(h5ckpt_device *device, struct hc_staging *staging, size_t size, char **out,
                          h5ckpt_error **err)
{
    h5ckpt_status status = hc_staging_reserve(device, staging, size, err);
    *out = staging->bytes;
    staging->is_lent = *out != NULL;
    return status;
}

h5ckpt_status hc_device_lend_scratch(h5ckpt_device *device, size_t size, char **out, h5ckpt_error **err)
{
    *out = NULL;
    pthread_mutex_lock(&device->lock);
    h5ckpt_status status = device->scratch.is_lent || size > HC_MOST_DEVICE_SCRATCH
                               ? H5CKPT_OK
                               : lend(device, &device->scratch, size, out, err);
    pthread_mutex_unlock(&device->lock);
    return status;
}

static struct hc_staging *free_stage(h5ckpt_device *device)
{
    for (size_t i = 0; i < HC_MOST_STAGES; i++) {
        if (!device->stages[i].is_lent)
            return &device->stages[i];
    }
    return NULL;
}

h5ckpt_status hc_device_lend_stage(h5ckpt_device *device, char **out, h5ckpt_error **err)
{
    pthread_mutex_lock(&device->lock);
    struct hc_staging *stage;
    while (!(stage = free_stage(device)))
        pthread_cond_wait(&device->returned, &device->lock);
    h5ckpt_status status = lend(device, stage, HC_STAGE_BYTES, out, err);
    pthread_mutex_unlock(&device->lock);
    return status;
}

void hc_device_take_back(h5ckpt_device *device, const char *lent)
{
    pthread_mutex_lock(&device->lock);
    device->scratch.is_lent &= device->scratch.bytes != lent;
    for (size_t i = 0; i < HC_MOST_STAGES; i++)
        device->stages[i].is_lent &= device->stages[i].bytes != lent;
    pthread_cond_broadcast(&device->returned);
    pthread_mutex_unlock(&device->lock);
}

bool hc_device_scratch_holds(h5ckpt_device *device, const char *byte)
{
    pthread_mutex_lock(&device->lock);
    bool holds = (uintptr_t)byte - (uintptr_t)device->scratch.bytes < device->scratch.size;
    pthread_mutex_unlock(&device->lock);
    return holds;
}
