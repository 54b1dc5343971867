#include "storage/sink.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/system.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Aligned as a mapping is, so that h5ckpt_map can point into it. */
static h5ckpt_status grow(struct hc_sink *sink, uint64_t size, h5ckpt_error **err)
{
    if (size > sink->capacity) {
        uint64_t capacity = hc_max(size, 2 * sink->capacity);
        char *bytes = hc_aligned(capacity);
        if (!bytes)
            return hc_nomem(err);
        hc_prefer_huge_pages(bytes, capacity);
        if (sink->bytes)
            memcpy(bytes, sink->bytes, sink->size);
        free(sink->bytes);
        sink->bytes = bytes;
        sink->capacity = capacity;
    }
    memset(sink->bytes + sink->size, 0, size - sink->size);
    return H5CKPT_OK;
}

h5ckpt_status hc_sink_reserve(struct hc_sink *sink, uint64_t size, h5ckpt_error **err)
{
    if (size <= sink->size)
        return H5CKPT_OK;
    int failure = sink->fd < 0 ? 0 : hc_reserve_space(sink->fd, size);
    if (failure)
        return hc_fail_errno(err, failure, "cannot reserve %" PRIu64 " bytes", size);
    h5ckpt_status status = sink->fd < 0 ? grow(sink, size, err) : H5CKPT_OK;
    if (!status)
        sink->size = size;
    return status;
}

h5ckpt_status hc_sink_write(const struct hc_sink *sink, uint64_t offset, const void *bytes, size_t size,
                            h5ckpt_error **err)
{
    if (sink->fd < 0) {
        memcpy(sink->bytes + offset, bytes, size);
        return H5CKPT_OK;
    }
    int failure = hc_write_at(sink->fd, offset, bytes, size);
    if (!failure)
        return H5CKPT_OK;
    hc_error_set(err, failure, "cannot write");
    if (hc_is_unsupported(failure) || failure == ESPIPE || failure == EPERM)
        hc_error_append(err, "; this file system seems to allow only sequential writes, as mounts of object "
                             "stores do: save to a local disk, then copy the checkpoint");
    return H5CKPT_ERR_IO;
}

void hc_sink_push(const struct hc_sink *sink, uint64_t offset, size_t size)
{
    if (sink->is_durable)
        hc_start_writeback(sink->fd, offset, size);
}
