#include "restore/deliver.h"

#include "base/dtype.h"
#include "base/error.h"
#include "codec/cast.h"

#include <stdlib.h>

static bool needs_precheck(const struct hc_delivery *delivery, uint32_t flags)
{
    return flags & H5CKPT_VERIFY_FIRST ||
           (flags & H5CKPT_ALLOW_CAST &&
            hc_cast_can_fail(delivery->from->dtype, delivery->dtype, flags & H5CKPT_ALLOW_OVERFLOW));
}

uint64_t hc_bytes_to_read(const struct hc_delivery *deliveries, size_t count, uint32_t flags)
{
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++) {
        struct hc_grid grid = hc_entry_grid(deliveries[i].from);
        total += hc_shape_elements(grid.rank, deliveries[i].box.extent) * grid.item_size
                 << needs_precheck(&deliveries[i], flags);
    }
    return total;
}

h5ckpt_status hc_precheck(const h5ckpt_file *file, const struct hc_delivery *deliveries, size_t count,
                          uint32_t flags, struct hc_progress *progress, h5ckpt_error **err)
{
    HC_VECTOR(struct hc_delivery) doubtful = {0};
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && i < count; i++) {
        if (needs_precheck(&deliveries[i], flags) && !HC_APPEND(&doubtful, deliveries[i]))
            status = hc_nomem(err);
    }
    struct hc_read_options options = hc_read_options_of(flags, progress);
    options.check_only = true;
    if (!status && doubtful.count)
        status = hc_transfer_read(file, doubtful.items, doubtful.count, &options, err);
    free(doubtful.items);
    return status;
}
