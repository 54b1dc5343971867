#include "storage/watch.h"

#include "base/error.h"

#include <string.h>

static _Thread_local struct hc_watch *innermost;

void hc_watch_begin(struct hc_watch *watch)
{
    *watch = (struct hc_watch){innermost};
    innermost = watch;
}

h5ckpt_status hc_watch_end(struct hc_watch *watch, h5ckpt_status status, h5ckpt_error **err)
{
    innermost = watch->outer;
    if (!watch->status)
        return status;
    if (err && !strstr(h5ckpt_error_message(*err), h5ckpt_error_message(watch->error))) {
        h5ckpt_error_free(*err);
        *err = NULL;
    }
    hc_error_move(err, watch->error);
    return watch->status;
}

void hc_watch_note(h5ckpt_status status, const h5ckpt_error *error)
{
    for (struct hc_watch *watch = innermost; watch && !watch->status; watch = watch->outer) {
        watch->status = status;
        hc_error_set_verbatim(&watch->error, 0, h5ckpt_error_message(error));
    }
}
