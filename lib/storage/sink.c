#include "storage/sink.h"

#include "storage/backend.h"

h5ckpt_status hc_sink_create(struct hc_sink *sink, h5ckpt_error **err)
{
    h5ckpt_status status = sink->folder->backend->create(sink, err);
    if (status)
        sink->folder = NULL;
    return status;
}

h5ckpt_status hc_sink_reserve(struct hc_sink *sink, uint64_t size, h5ckpt_error **err)
{
    const struct hc_backend *backend = sink->folder->backend;
    h5ckpt_status status =
        size > sink->size && backend->reserve ? backend->reserve(sink, size, err) : H5CKPT_OK;
    if (!status)
        sink->size = hc_max(sink->size, size);
    return status;
}

h5ckpt_status hc_sink_write(const struct hc_sink *sink, uint64_t offset, const void *bytes, size_t size,
                            h5ckpt_error **err)
{
    return size ? sink->folder->backend->write(sink, offset, bytes, size, err) : H5CKPT_OK;
}

void hc_sink_begin_bulk(struct hc_sink *sink, uint64_t size, uint64_t total)
{
    const struct hc_backend *backend = sink->folder->backend;
    bool is_direct =
        backend->begin_direct && size >= HC_DIRECT_PACE.batch_bytes && backend->begin_direct(sink, total);
    sink->pace = is_direct ? HC_DIRECT_PACE : backend->write_pace;
}

h5ckpt_status hc_sink_end_bulk(struct hc_sink *sink, h5ckpt_status status, h5ckpt_error **err)
{
    h5ckpt_status ended = sink->pace.is_direct ? sink->folder->backend->end_direct(sink, err) : H5CKPT_OK;
    sink->pace = (struct hc_pace){0};
    return status ? status : ended;
}

h5ckpt_status hc_sink_finish(struct hc_sink *sink, h5ckpt_error **err)
{
    return sink->folder->backend->finish(sink, err);
}

h5ckpt_status hc_sink_commit(struct hc_sink *sink, bool may_replace, h5ckpt_error **err)
{
    return sink->folder->backend->commit(sink, may_replace, err);
}

void hc_sink_release(struct hc_sink *sink)
{
    if (sink->folder)
        sink->folder->backend->release(sink);
    sink->folder = NULL;
}

h5ckpt_status hc_sink_close(struct hc_sink *sink, h5ckpt_status status, h5ckpt_error **err)
{
    if (!status)
        status = hc_sink_finish(sink, err);
    hc_sink_release(sink);
    return status;
}

bool hc_sink_is_in_memory(const struct hc_sink *sink)
{
    return sink->folder->backend == hc_in_memory((h5ckpt_bytes){0}).backend;
}
