#include "transfer/write.h"

#include "base/error.h"
#include "transfer/copy.h"
#include "transfer/read.h"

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

static h5ckpt_status run_batches(struct batch_write *writing, size_t count, struct hc_work work,
                                 struct hc_progress *progress, h5ckpt_error **err)
{
    bool planned = hc_batches_add_writes(&writing->plan, writing->source, writing->writes, count);
    work.context = writing;
    work.scratch_bytes = writing->copies
                             ? 0
                             : hc_run_room(writing->source->pace) +
                                   hc_paced_room(writing->plan.pace, writing->plan.largest + HC_MOST_PADDING);
    h5ckpt_status status = planned ? hc_run_batches(&writing->plan, work, progress, err) : hc_nomem(err);
    hc_batches_free(&writing->plan);
    return status;
}

/* A batch that is one range of memory is written from there, unless it is hashed or checked too and another
 * thread could change it in between. */
static const char *ready_batch(const struct batch_write *writing, const struct hc_task *task)
{
    const struct hc_write *write = &writing->writes[task->spans->item];
    bool is_read_twice = writing->sink && (write->checksums || writing->source->require_finite);
    return task->batch->n_spans == 1 && write->bytes && !writing->plan.pace.depth &&
                   (write->is_snapshot || !is_read_twice)
               ? write->bytes + task->spans->offset
               : NULL;
}

static char *place_of(const struct batch_write *writing, const struct hc_task *task)
{
    return hc_paced_place(writing->plan.pace, task->scratch + hc_run_room(writing->source->pace),
                          task->batch->address);
}

/* A batch that is gathered takes the padding after it along, so that it meets the next. */
static size_t padding_after(const struct batch_write *writing, const struct hc_task *task)
{
    const struct hc_batch *batch = task->batch;
    bool is_last = task->number + 1 == writing->plan.batches.count;
    uint64_t gap = is_last ? 0 : batch[1].address - batch->address - batch->size;
    return gap <= HC_MOST_PADDING ? gap : 0;
}

static h5ckpt_status gather_batch(struct hc_task *task, h5ckpt_error **err)
{
    const struct batch_write *writing = task->context;
    const struct hc_span *spans = task->spans;
    const char *ready = ready_batch(writing, task);
    if (ready)
        return hc_check_finite(writing->source, &writing->writes[spans->item], spans->offset, ready,
                               spans->size, err);
    struct hc_source source = *writing->source;
    struct hc_copies copies = {0};
    source.room = task->scratch;
    source.copies = &copies;
    char *place = place_of(writing, task);
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0, end = 0; !status && i < task->batch->n_spans;
         end = spans[i].position + spans[i].size, i++) {
        memset(place + end, 0, spans[i].position - end);
        copies.subject = writing->writes[spans[i].item].entry;
        status = hc_fetch(&source, &writing->writes[spans[i].item], spans[i].offset,
                          place + spans[i].position, spans[i].size, err);
    }
    memset(place + task->batch->size, 0, padding_after(writing, task));
    return hc_copies_wait(&copies, status, err);
}

static h5ckpt_status store_batch(struct hc_task *task, h5ckpt_error **err)
{
    const struct batch_write *writing = task->context;
    const struct hc_span *spans = task->spans;
    const char *ready = ready_batch(writing, task), *content = ready ? ready : place_of(writing, task);
    for (size_t i = 0; i < task->batch->n_spans; i++) {
        hc_hash_span(writing->source, &writing->writes[spans[i].item], spans[i], content + spans[i].position);
        task->bytes += spans[i].size;
    }
    size_t size = task->batch->size + (ready ? 0 : padding_after(writing, task));
    return writing->sink ? hc_sink_write(writing->sink, task->batch->address, content, size, err) : H5CKPT_OK;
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
    h5ckpt_status status =
        run_batches(&writing, count, (struct hc_work){.stages = {gather_batch, store_batch}}, progress, err);
    return sink ? hc_sink_end_bulk(sink, status, err) : status;
}

static h5ckpt_status copy_batch(struct hc_task *task, h5ckpt_error **err)
{
    const struct batch_write *writing = task->context;
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && i < task->batch->n_spans; i++) {
        struct hc_span span = task->spans[i];
        const struct hc_write *write = &writing->writes[span.item];
        struct hc_strided copy = {writing->copies[span.item] + span.offset, NULL, H5CKPT_U8,
                                  writing->distant};
        task->bytes += span.size;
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
        run_batches(&snapshot, count, (struct hc_work){.stages = {copy_batch}}, progress, err);
    for (size_t i = 0; i < count; i++) {
        writes[i].bytes = snapshot.copies[i];
        writes[i].is_snapshot = true;
    }
    free(snapshot.copies);
    return status;
}
