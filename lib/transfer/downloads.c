#include "transfer/downloads.h"

#include "base/dtype.h"
#include "base/error.h"
#include "catalog/lookup.h"
#include "transfer/copy.h"

#include <stdlib.h>

/* A piece whose range is longer than this, times its elements, is gathered during the pause instead. */
enum { MOST_SPARSENESS = 4, ALIGNMENT = 64 };

struct hc_download {
    struct hc_write *write;
    const struct hc_view *view;
    int64_t offset; /* of the range, in the view */
    size_t size;
    size_t snapshot, place; /* which has it, and where */
    /* How it lies in the range. The strides are NULL if the range is the write's bytes. */
    const int64_t *strides;
    h5ckpt_dtype dtype;
};

static struct hc_pinned_snapshot *snapshot_of(struct hc_downloads *downloads, h5ckpt_device *device)
{
    for (size_t i = 0; i < downloads->snapshots.count; i++) {
        if (downloads->snapshots.items[i].device == device)
            return &downloads->snapshots.items[i];
    }
    if (!HC_APPEND(&downloads->snapshots, (struct hc_pinned_snapshot){device}))
        return NULL;
    device->references++;
    return &downloads->snapshots.items[downloads->snapshots.count - 1];
}

/* False if memory ran out. */
static bool consider(struct hc_downloads *downloads, struct hc_write *write)
{
    const struct hc_piece *bound = write->bytes || !write->piece->size ? NULL : hc_bound_piece(write);
    if (!bound || !bound->view->device)
        return true;
    const struct hc_view *view = bound->view;
    const uint64_t *extent = write->piece->box.extent;
    size_t rank = write->entry->rank, item_size = h5ckpt_dtype_size(write->entry->source->dtype);
    struct hc_download download = {write, view,
                                   hc_distance(rank, view->strides, bound->box, write->piece->box), item_size,
                                   .dtype = write->entry->source->dtype};
    bool is_plain = download.dtype == write->entry->dtype;
    for (size_t axis = rank; axis-- > 0;) {
        is_plain &= extent[axis] == 1 || (size_t)view->strides[axis] == download.size;
        download.size += (extent[axis] - 1) * (size_t)view->strides[axis];
    }
    if (download.size > MOST_SPARSENESS * hc_shape_elements(rank, extent) * item_size)
        return true;
    struct hc_pinned_snapshot *snapshot = snapshot_of(downloads, view->device);
    if (!snapshot || (!is_plain && !(download.strides = hc_arena_copy(&downloads->arena, view->strides, rank,
                                                                      sizeof(int64_t)))))
        return false;
    download.snapshot = (size_t)(snapshot - downloads->snapshots.items);
    download.place = snapshot->needed;
    snapshot->needed +=
        hc_round_up(download.size, ALIGNMENT) + (is_plain ? 0 : hc_round_up(write->piece->size, ALIGNMENT));
    downloads->bytes += write->piece->size;
    return HC_APPEND(&downloads->pieces, download);
}

static char *range_of(const struct hc_downloads *downloads, const struct hc_download *download)
{
    return downloads->snapshots.items[download->snapshot].staging.bytes + download->place;
}

/* With `all` false, only those of devices that the program has freed. */
static void drop_snapshots(struct hc_downloads *downloads, bool all)
{
    size_t kept = 0;
    for (size_t i = 0; i < downloads->snapshots.count; i++) {
        struct hc_pinned_snapshot snapshot = downloads->snapshots.items[i];
        if (all || snapshot.device->references == 1) {
            hc_staging_free(snapshot.device, &snapshot.staging);
            h5ckpt_device_free(snapshot.device);
        } else {
            snapshot.needed = 0;
            downloads->snapshots.items[kept++] = snapshot;
        }
    }
    downloads->snapshots.count = kept;
}

h5ckpt_status hc_downloads_plan(struct hc_downloads *downloads, struct hc_write *writes, size_t count,
                                h5ckpt_error **err)
{
    drop_snapshots(downloads, false);
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && i < count; i++)
        status = consider(downloads, &writes[i]) ? H5CKPT_OK : hc_nomem(err);
    for (size_t i = 0; !status && i < downloads->snapshots.count; i++) {
        struct hc_pinned_snapshot *snapshot = &downloads->snapshots.items[i];
        status = hc_staging_reserve(snapshot->device, &snapshot->staging, snapshot->needed, err);
    }
    for (size_t i = 0; !status && i < downloads->pieces.count; i++) {
        const struct hc_download *download = &downloads->pieces.items[i];
        download->write->bytes =
            range_of(downloads, download) + (download->strides ? hc_round_up(download->size, ALIGNMENT) : 0);
        download->write->is_snapshot = true;
    }
    return status;
}

h5ckpt_status hc_downloads_start(struct hc_downloads *downloads, bool fences, h5ckpt_error **err)
{
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && i < downloads->pieces.count; i++) {
        const struct hc_download *download = &downloads->pieces.items[i];
        downloads->copies.subject = download->write->entry;
        status = hc_copies_start(&downloads->copies, download->view, HC_OUT_OF_VIEW, download->offset,
                                 range_of(downloads, download), download->size, err);
        if (status)
            hc_error_prefix(err, "%s", hc_key_label(download->write->entry).text);
    }
    for (size_t i = 0; !status && i < downloads->snapshots.count; i++) {
        const struct hc_pinned_snapshot *snapshot = &downloads->snapshots.items[i];
        if (!snapshot->needed)
            continue;
        snapshot->device->owes_fence = true;
        status = fences ? h5ckpt_device_fence(snapshot->device, err) : H5CKPT_OK;
    }
    return status;
}

static h5ckpt_status gather(const struct hc_downloads *downloads, const struct hc_download *download,
                            bool allow_overflow, h5ckpt_error **err)
{
    const struct hc_write *write = download->write;
    const h5ckpt_entry *entry = write->entry;
    struct hc_view range = {.data = range_of(downloads, download), .strides = download->strides};
    struct hc_window window = {&range, entry->rank, write->piece->box, download->dtype,
                               .allow_overflow = allow_overflow};
    h5ckpt_status status =
        hc_window_move(window, HC_OUT_OF_VIEW, window.box, (char *)write->bytes, entry->dtype, err);
    if (status)
        hc_error_prefix(err, "%s", hc_key_label(entry).text);
    return status;
}

h5ckpt_status hc_downloads_finish(struct hc_downloads *downloads, bool allow_overflow, h5ckpt_status status,
                                  h5ckpt_error **err)
{
    status = hc_copies_wait(&downloads->copies, status, err);
    for (size_t i = 0; !status && i < downloads->pieces.count; i++) {
        if (downloads->pieces.items[i].strides)
            status = gather(downloads, &downloads->pieces.items[i], allow_overflow, err);
    }
    free(downloads->pieces.items);
    hc_arena_free(&downloads->arena);
    *downloads = (struct hc_downloads){downloads->snapshots};
    return status;
}

void hc_downloads_free(struct hc_downloads *downloads)
{
    drop_snapshots(downloads, true);
    free(downloads->snapshots.items);
}
