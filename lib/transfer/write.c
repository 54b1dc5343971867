#include "transfer/write.h"

#include "base/error.h"
#include "transfer/copy.h"

#include <stdlib.h>
#include <string.h>

struct batch_write {
    const struct hc_source *source;
    const struct hc_write *writes;
    struct hc_batches plan;
    const struct hc_sink *sink;
    char **copies; /* for a snapshot, by write */
    bool distant;
};

enum { GATHER, STORE };

static unsigned pins_of_batch(void *context, size_t task)
{
    return ((const struct batch_write *)context)->plan.batches.items[task].pinned_stages;
}

static h5ckpt_status run_batches(struct batch_write *writing, size_t count, struct hc_work work,
                                 struct hc_progress *progress, h5ckpt_error **err)
{
    bool planned = hc_batches_add_writes(&writing->plan, writing->source, writing->writes, count);
    work.n_tasks = writing->plan.batches.count;
    work.pinned_stages = writing->plan.has_pinned_stages ? pins_of_batch : NULL;
    work.context = writing;
    work.pace = writing->plan.pace;
    work.device = writing->plan.device;
    work.scratch_bytes = writing->copies
                             ? 0
                             : hc_fetch_room(writing->source) +
                                   hc_paced_room(work.pace, writing->plan.largest + HC_MOST_PADDING);
    h5ckpt_status status = planned ? hc_run_parallel(&work, progress, err) : hc_nomem(err);
    hc_batches_free(&writing->plan);
    return status;
}

/* A batch that is one range of memory is written from there, unless it is hashed or checked too and another
 * thread could change it in between. */
static const char *ready_batch(const struct batch_write *writing, const struct hc_batch *batch)
{
    const struct hc_span *span = &writing->plan.spans.items[batch->first_span];
    const struct hc_write *write = &writing->writes[span->item];
    bool is_read_twice = writing->sink && (write->checksums || writing->source->require_finite);
    return batch->n_spans == 1 && write->bytes && !writing->plan.pace.depth &&
                   (write->is_snapshot || !is_read_twice)
               ? write->bytes + span->offset
               : NULL;
}

static char *place_of(const struct batch_write *writing, const struct hc_batch *batch, char *scratch)
{
    return hc_paced_place(writing->plan.pace, scratch + hc_fetch_room(writing->source), batch->address);
}

/* A batch that is gathered takes the padding after it along, so that it meets the next. */
static size_t padding_after(const struct batch_write *writing, size_t task)
{
    const struct hc_batch *batch = &writing->plan.batches.items[task];
    uint64_t gap =
        task + 1 < writing->plan.batches.count ? batch[1].address - batch->address - batch->size : 0;
    return gap <= HC_MOST_PADDING ? gap : 0;
}

static h5ckpt_status gather_batch(void *context, size_t task, void *scratch, uint64_t *bytes,
                                  h5ckpt_error **err)
{
    (void)bytes;
    const struct batch_write *writing = context;
    const struct hc_batch *batch = &writing->plan.batches.items[task];
    const struct hc_span *spans = &writing->plan.spans.items[batch->first_span];
    const char *ready = ready_batch(writing, batch);
    if (ready)
        return hc_check_finite(writing->source, &writing->writes[spans->item], spans->offset, ready,
                               spans->size, err);
    struct hc_source source = hc_source_with_room(writing->source, scratch);
    struct hc_copies copies = {0};
    source.copies = &copies;
    char *place = place_of(writing, batch, scratch);
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0, end = 0; !status && i < batch->n_spans; end = spans[i].position + spans[i].size, i++) {
        memset(place + end, 0, spans[i].position - end);
        copies.subject = writing->writes[spans[i].item].entry;
        status = hc_fetch(&source, &writing->writes[spans[i].item], spans[i].offset,
                          place + spans[i].position, spans[i].size, err);
    }
    memset(place + batch->size, 0, padding_after(writing, task));
    return hc_copies_wait(&copies, status, err);
}

static h5ckpt_status store_batch(void *context, size_t task, void *scratch, uint64_t *bytes,
                                 h5ckpt_error **err)
{
    const struct batch_write *writing = context;
    const struct hc_batch *batch = &writing->plan.batches.items[task];
    const struct hc_span *spans = &writing->plan.spans.items[batch->first_span];
    const char *ready = ready_batch(writing, batch),
               *content = ready ? ready : place_of(writing, batch, scratch);
    for (size_t i = 0; i < batch->n_spans; i++) {
        hc_hash_span(writing->source, &writing->writes[spans[i].item], spans[i], content + spans[i].position);
        *bytes += spans[i].size;
    }
    size_t size = batch->size + (ready ? 0 : padding_after(writing, task));
    return writing->sink ? hc_sink_write(writing->sink, batch->address, content, size, err) : H5CKPT_OK;
}

h5ckpt_status hc_transfer_write(const struct hc_source *source, const struct hc_write *writes, size_t count,
                                struct hc_sink *sink, struct hc_progress *progress, h5ckpt_error **err)
{
    if (sink && count)
        hc_sink_begin_bulk(
            sink, writes[count - 1].piece->address + writes[count - 1].piece->size - writes->piece->address,
            progress->total);
    struct batch_write writing = {
        source, writes, {hc_joint_pace(source, sink ? sink->pace : (struct hc_pace){0})}, sink};
    h5ckpt_status status = run_batches(
        &writing, count, (struct hc_work){.stages = {[GATHER] = gather_batch, [STORE] = store_batch}},
        progress, err);
    return sink ? hc_sink_end_bulk(sink, status, err) : status;
}

static h5ckpt_status copy_batch(void *context, size_t task, void *scratch, uint64_t *bytes,
                                h5ckpt_error **err)
{
    (void)scratch;
    const struct batch_write *writing = context;
    const struct hc_batch *batch = &writing->plan.batches.items[task];
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && i < batch->n_spans; i++) {
        struct hc_span span = writing->plan.spans.items[batch->first_span + i];
        const struct hc_write *write = &writing->writes[span.item];
        struct hc_strided copy = {writing->copies[span.item] + span.offset, NULL, H5CKPT_U8,
                                  writing->distant};
        *bytes += span.size;
        if (write->is_snapshot)
            continue;
        status =
            write->bytes
                ? hc_copy_run(span.size, copy,
                              (struct hc_strided){(char *)write->bytes + span.offset, NULL, H5CKPT_U8}, err)
                : hc_fetch(writing->source, write, span.offset, copy.data, span.size, err);
    }
    hc_copy_flush();
    return status;
}

enum { PAGE = 4096, LEAST_PADDED_BYTES = 256 * PAGE };

/* A load waits for any earlier store to the same place in another page. A copy that lies just ahead of its
 * source in that sense, as ours would of malloc's large blocks, takes a quarter longer. */
static size_t padding_before(const struct hc_write *write, const char *copy)
{
    return write->piece->size < LEAST_PADDED_BYTES
               ? 0
               : ((uintptr_t)write->bytes - (uintptr_t)copy) % PAGE / 64 * 64;
}

uint64_t hc_snapshot_size(uint64_t bytes, size_t count)
{
    return bytes + count * 64 + bytes / LEAST_PADDED_BYTES * PAGE;
}

h5ckpt_status hc_transfer_snapshot(const struct hc_source *source, struct hc_write *writes, size_t count,
                                   char *buffer, struct hc_progress *progress, h5ckpt_error **err)
{
    struct batch_write snapshot = {
        .source = &(struct hc_source){.allow_overflow = source->allow_overflow, .panel = source->panel},
        .writes = writes,
        .copies = hc_array(count, sizeof(char *))};
    if (!snapshot.copies)
        return hc_nomem(err);
    char *end = buffer;
    for (size_t i = 0; i < count; i++) {
        snapshot.copies[i] =
            writes[i].is_snapshot ? (char *)writes[i].bytes : end + padding_before(&writes[i], end);
        end = writes[i].is_snapshot ? end : snapshot.copies[i] + hc_round_up(writes[i].piece->size, 64);
    }
    snapshot.distant = end - buffer >= HC_DISTANT_BYTES;
    h5ckpt_status status =
        run_batches(&snapshot, count, (struct hc_work){.stages = {[GATHER] = copy_batch}}, progress, err);
    for (size_t i = 0; i < count; i++) {
        writes[i].bytes = snapshot.copies[i];
        writes[i].is_snapshot = true;
    }
    free(snapshot.copies);
    return status;
}
