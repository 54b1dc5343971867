#include "transfer/compare.h"

#include "base/error.h"
#include "base/hash.h"

struct comparison {
    const struct hc_source *source;
    const struct hc_write *writes;
    _Atomic bool *differs;
};

static bool agrees(const struct comparison *comparison, struct hc_span span, const char *bytes)
{
    const struct hc_write *write = &comparison->writes[span.item];
    const uint64_t *expected = write->piece->checksums + span.offset / HC_BLOCK_BYTES;
    for (size_t at = 0; at < span.size; at += HC_BLOCK_BYTES) {
        size_t size = hc_min(span.size - at, HC_BLOCK_BYTES);
        if (XXH3_64bits(bytes + at, size) != *expected++) {
            comparison->differs[span.item] = true;
            return false;
        }
        hc_look_for_nan(comparison->source, write, bytes + at, size);
    }
    return true;
}

/* What has changed has mostly changed throughout, so its first block spares fetching it twice. */
static h5ckpt_status fetch_span(const struct comparison *comparison, struct hc_span span, char *out,
                                h5ckpt_error **err)
{
    const struct hc_write *write = &comparison->writes[span.item];
    struct hc_span first = {span.item, span.offset, (uint32_t)hc_min(span.size, HC_BLOCK_BYTES)};
    h5ckpt_status status = hc_fetch(comparison->source, write, span.offset, out, first.size, err);
    if (status || first.size == span.size || !agrees(comparison, first, out))
        return status;
    return hc_fetch(comparison->source, write, span.offset + first.size, out + first.size,
                    span.size - first.size, err);
}

static h5ckpt_status fetch_batch(struct hc_task *task, h5ckpt_error **err)
{
    const struct comparison *comparison = task->context;
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && i < task->batch->n_spans; i++) {
        struct hc_span span = task->spans[i];
        if (!comparison->writes[span.item].bytes && !comparison->differs[span.item])
            status = fetch_span(comparison, span, task->scratch + span.position, err);
    }
    return status;
}

static h5ckpt_status hash_batch(struct hc_task *task, h5ckpt_error **err)
{
    const struct comparison *comparison = task->context;
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && i < task->batch->n_spans; i++) {
        struct hc_span span = task->spans[i];
        const struct hc_write *write = &comparison->writes[span.item];
        const char *content = write->bytes ? write->bytes + span.offset : task->scratch + span.position;
        if (comparison->differs[span.item] || !agrees(comparison, span, content))
            continue;
        task->bytes += span.size;
        if (write->bytes)
            status = hc_check_finite(comparison->source, write, span.offset, content, span.size, err);
    }
    return status;
}

h5ckpt_status hc_transfer_compare(const struct hc_source *source, const struct hc_write *writes, size_t count,
                                  _Atomic bool *differs, struct hc_progress *progress, h5ckpt_error **err)
{
    struct comparison comparison = {source, writes, differs};
    struct hc_batches plan = {0};
    bool planned = hc_batches_add_writes(&plan, source, writes, count);
    struct hc_work work = {
        .stages = {fetch_batch, hash_batch}, .context = &comparison, .scratch_bytes = plan.largest};
    h5ckpt_status status = planned ? hc_run_batches(&plan, work, progress, err) : hc_nomem(err);
    hc_batches_free(&plan);
    return status;
}
