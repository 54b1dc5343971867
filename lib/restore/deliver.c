#include "restore/deliver.h"

#include "base/dtype.h"
#include "base/error.h"
#include "codec/cast.h"

#include <stdlib.h>

/* In every type a whole number of checksum blocks, so that none is read twice. */
enum { COMPARED_ELEMENTS = 1 << 18 };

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

h5ckpt_status hc_check_tensors(const h5ckpt_file *file, const struct hc_read_options *options,
                               h5ckpt_error **err)
{
    size_t count = 0;
    struct hc_delivery *deliveries = hc_array(file->catalog.entries.count, sizeof *deliveries);
    if (!deliveries)
        return hc_nomem(err);
    for (size_t i = 0; i < file->catalog.entries.count; i++) {
        const h5ckpt_entry *entry = file->catalog.entries.items[i];
        if (!entry->problem && !entry->same_as && !hc_entry_check_verifiable(entry, NULL))
            deliveries[count++] = hc_check_of(entry);
    }
    options->progress->total = hc_bytes_to_read(deliveries, count, 0);
    h5ckpt_status status = count ? hc_transfer_read(file, deliveries, count, options, err) : H5CKPT_OK;
    free(deliveries);
    return status;
}

h5ckpt_status hc_compare_deliveries(const h5ckpt_file *file, struct hc_delivery a, struct hc_delivery b,
                                    const struct hc_read_options *options, bool *are_equal,
                                    h5ckpt_error **err)
{
    uint64_t total = hc_shape_elements(hc_entry_grid(a.from).rank, a.box.extent);
    size_t item_size = h5ckpt_dtype_size(a.dtype), room = hc_min(total, COMPARED_ELEMENTS) * item_size;
    char *bytes = hc_aligned(2 * room);
    h5ckpt_status status = bytes ? H5CKPT_OK : hc_nomem(err);
    for (uint64_t done = 0; !status && *are_equal && done < total; done += COMPARED_ELEMENTS) {
        uint64_t count = hc_min(total - done, COMPARED_ELEMENTS);
        status = hc_transfer_read_run(file, a.from, a.box, done, count, a.dtype, bytes, options, err);
        if (!status)
            status =
                hc_transfer_read_run(file, b.from, b.box, done, count, b.dtype, bytes + room, options, err);
        *are_equal = status || !memcmp(bytes, bytes + room, count * item_size);
    }
    free(bytes);
    return status;
}
