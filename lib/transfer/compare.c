#include "transfer/compare.h"

#include "base/error.h"
#include "base/hash.h"

struct comparison {
    const struct hc_source *source;
    const struct hc_write *writes;
    _Atomic bool *differs;
    struct hc_batches plan;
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

static h5ckpt_status fetch_batch(void *context, size_t task, void *scratch, uint64_t *bytes,
                                 h5ckpt_error **err)
{
    (void)bytes;
    const struct comparison *comparison = context;
    const struct hc_batch *batch = &comparison->plan.batches.items[task];
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && i < batch->n_spans; i++) {
        struct hc_span span = comparison->plan.spans.items[batch->first_span + i];
        if (!comparison->writes[span.item].bytes && !comparison->differs[span.item])
            status = fetch_span(comparison, span, (char *)scratch + span.position, err);
    }
    return status;
}

static h5ckpt_status hash_batch(void *context, size_t task, void *scratch, uint64_t *bytes,
                                h5ckpt_error **err)
{
    const struct comparison *comparison = context;
    const struct hc_batch *batch = &comparison->plan.batches.items[task];
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && i < batch->n_spans; i++) {
        struct hc_span span = comparison->plan.spans.items[batch->first_span + i];
        const struct hc_write *write = &comparison->writes[span.item];
        const char *content = write->bytes ? write->bytes + span.offset : (char *)scratch + span.position;
        if (comparison->differs[span.item] || !agrees(comparison, span, content))
            continue;
        *bytes += span.size;
        if (write->bytes)
            status = hc_check_finite(comparison->source, write, span.offset, content, span.size, err);
    }
    return status;
}

static unsigned pins_of_batch(void *context, size_t task)
{
    return ((const struct comparison *)context)->plan.batches.items[task].pinned_stages;
}

h5ckpt_status hc_transfer_compare(const struct hc_source *source, const struct hc_write *writes, size_t count,
                                  _Atomic bool *differs, struct hc_progress *progress, h5ckpt_error **err)
{
    struct comparison comparison = {source, writes, differs};
    bool planned = hc_batches_add_writes(&comparison.plan, source, writes, count);
    struct hc_work work = {.n_tasks = comparison.plan.batches.count,
                           .stages = {fetch_batch, hash_batch},
                           .pinned_stages = comparison.plan.has_pinned_stages ? pins_of_batch : NULL,
                           .context = &comparison,
                           .scratch_bytes = comparison.plan.largest,
                           .device = comparison.plan.device};
    h5ckpt_status status = planned ? hc_run_parallel(&work, progress, err) : hc_nomem(err);
    hc_batches_free(&comparison.plan);
    return status;
}
