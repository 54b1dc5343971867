/* Copies between the host and a view that it cannot address. A device's stay in flight until they are waited
 * for, and those of `get` and `set` end at once. */
#ifndef HC_TRANSFER_COPIES_H
#define HC_TRANSFER_COPIES_H

#include "catalog/catalog.h"

enum hc_direction { HC_INTO_VIEW, HC_OUT_OF_VIEW };

struct hc_copy_in_flight {
    const h5ckpt_device *device;
    void *event;
    const h5ckpt_entry *subject;
};

/* Starts zeroed. */
struct hc_copies {
    HC_VECTOR(struct hc_copy_in_flight) in_flight;
    const h5ckpt_entry *subject; /* optional: the tensor to name if the next copies fail in flight */
};

/* `offset` counts from the view's first element. For a device, `host` lies in its staging memory. */
h5ckpt_status hc_copies_start(struct hc_copies *copies, const struct hc_view *view,
                              enum hc_direction direction, int64_t offset, char *host, size_t size,
                              h5ckpt_error **err);
/* Waits for all, whatever `status` is so far, and returns the first failure. Leaves nothing to free. */
h5ckpt_status hc_copies_wait(struct hc_copies *copies, h5ckpt_status status, h5ckpt_error **err);

#endif
