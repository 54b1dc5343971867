#include "transfer/copies.h"

#include "base/error.h"
#include "catalog/lookup.h"
#include "transfer/device.h"

#include <stdlib.h>

static h5ckpt_status call(const struct hc_view *view, enum hc_direction direction, int64_t offset,
                          char *buffer, size_t size, h5ckpt_error **err)
{
    const char *name = direction == HC_INTO_VIEW ? "set" : "get";
    if (direction == HC_INTO_VIEW ? !view->set : !view->get)
        return hc_fail(err, H5CKPT_ERR_INVALID, "the binding has no %s callback", name);
    h5ckpt_status status = direction == HC_INTO_VIEW ? view->set(view->user, (uint64_t)offset, buffer, size)
                                                     : view->get(view->user, (uint64_t)offset, buffer, size);
    return status ? hc_fail(err, status, "the %s callback returned %s at byte %" PRId64, name,
                            h5ckpt_status_name(status), offset)
                  : H5CKPT_OK;
}

h5ckpt_status hc_copies_start(struct hc_copies *copies, const struct hc_view *view,
                              enum hc_direction direction, int64_t offset, char *host, size_t size,
                              h5ckpt_error **err)
{
    if (!view->device)
        return call(view, direction, offset, host, size, err);
    if (!HC_RESERVE(&copies->in_flight, copies->in_flight.count + 1))
        return hc_nomem(err);
    const h5ckpt_driver *driver = &view->device->driver;
    uint64_t address = view->address + (uint64_t)offset;
    void *event = NULL;
    int code = direction == HC_INTO_VIEW
                   ? driver->upload(driver->user, view->user, address, host, size, &event)
                   : driver->download(driver->user, view->user, address, host, size, &event);
    if (!code)
        copies->in_flight.items[copies->in_flight.count++] =
            (struct hc_copy_in_flight){view->device, event, copies->subject};
    return hc_device_result(view->device, code, "start a copy", err);
}

h5ckpt_status hc_copies_wait(struct hc_copies *copies, h5ckpt_status status, h5ckpt_error **err)
{
    for (size_t i = 0; i < copies->in_flight.count; i++) {
        struct hc_copy_in_flight copy = copies->in_flight.items[i];
        int code = copy.device->driver.wait(copy.device->driver.user, copy.event);
        if (!status && (status = hc_device_result(copy.device, code, "copy", err)) && copy.subject)
            hc_error_prefix(err, "%s", hc_key_label(copy.subject).text);
    }
    free(copies->in_flight.items);
    *copies = (struct hc_copies){0};
    return status;
}
