/* A device: its driver, the order of its copies, and the host memory that they go through. */
#ifndef HC_TRANSFER_DEVICE_H
#define HC_TRANSFER_DEVICE_H

#include "h5ckpt.h"

#include <pthread.h>

/* A device keeps the scratch memory of one transfer, and a few stages for what cannot be copied straight to
 * its place. Together they are within 128 MB. */
enum { HC_STAGE_BYTES = 4 << 20, HC_MOST_STAGES = 8, HC_MOST_DEVICE_SCRATCH = 88 << 20 };

/* Host memory that a driver has pinned. Starts zeroed. */
struct hc_staging {
    char *bytes;
    size_t size;
    void *pages; /* as offered to the driver; never touched if it gave its own */
    void *handle;
    bool is_lent;
};

struct h5ckpt_device {
    h5ckpt_driver driver;
    _Atomic unsigned references;
    _Atomic bool owes_fence; /* the program's work does not yet wait for a background save's copies */
    pthread_mutex_t lock;    /* guards what follows */
    pthread_cond_t returned;
    struct hc_staging scratch, stages[HC_MOST_STAGES];
};

/* The status for what a driver returned when it was asked to do `what`. */
h5ckpt_status hc_device_result(const h5ckpt_device *device, int code, const char *what, h5ckpt_error **err);

/* Orders later copies after all that is queued. Does nothing for NULL, or for *last, which it sets. Only on
 * the calling thread. */
h5ckpt_status hc_device_begin(h5ckpt_device *device, h5ckpt_device **last, h5ckpt_error **err);

/* Makes it at least this large. Its contents are not kept. */
h5ckpt_status hc_staging_reserve(const h5ckpt_device *device, struct hc_staging *staging, size_t size,
                                 h5ckpt_error **err);
void hc_staging_free(const h5ckpt_device *device, struct hc_staging *staging);

/* *out is NULL if that is too much, or if another call has the memory. */
h5ckpt_status hc_device_lend_scratch(h5ckpt_device *device, size_t size, char **out, h5ckpt_error **err);
/* Waits until a stage is free. */
h5ckpt_status hc_device_lend_stage(h5ckpt_device *device, char **out, h5ckpt_error **err);
/* Accepts NULL for `lent`. */
void hc_device_take_back(h5ckpt_device *device, const char *lent);
bool hc_device_scratch_holds(h5ckpt_device *device, const char *byte);

#endif
