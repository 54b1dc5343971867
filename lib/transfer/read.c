#include "transfer/read.h"

#include "base/error.h"
#include "base/hash.h"
#include "catalog/lookup.h"
#include "codec/crc32.h"
#include "storage/trust.h"
#include "transfer/inflate.h"
#include "transfer/read_plan.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* Names the tensor in a failure and, where the caller collects damage, sets that aside. */
static h5ckpt_status blame(const struct hc_reading *reading, const struct hc_read_link *link,
                           h5ckpt_status status, h5ckpt_error **err)
{
    if (!status)
        return H5CKPT_OK;
    hc_error_prefix(err, "%s", hc_key_label(link->delivery->from).text);
    if (status != H5CKPT_ERR_CHECKSUM || !reading->options->damage)
        return status;
    h5ckpt_error *none = NULL;
    if (!atomic_compare_exchange_strong(&reading->options->damage[link->delivery->from->index], &none, *err))
        h5ckpt_error_free(*err);
    *err = NULL;
    return H5CKPT_OK;
}

static unsigned pins_of_piece(const struct hc_work *work, size_t task)
{
    const struct hc_reading *reading = work->context;
    return hc_piece_needs_calling_thread(reading->file,
                                         reading->links.items[reading->unverified.items[task]].piece);
}

static h5ckpt_status verify_piece(struct hc_task *task, h5ckpt_error **err)
{
    const struct hc_reading *reading = task->context;
    const struct hc_read_link *link = &reading->links.items[reading->unverified.items[task->number]];
    h5ckpt_status status = link->piece->decoder->verify(reading->file, link->piece, err);
    if (!status)
        link->piece->verified = true;
    return blame(reading, link, status, err);
}

static h5ckpt_status verify_blocks(const struct hc_piece *piece, struct hc_span span, const char *bytes,
                                   h5ckpt_error **err)
{
    for (size_t at = 0; piece->checksums && at < span.size; at += HC_BLOCK_BYTES) {
        size_t size = hc_min(span.size - at, HC_BLOCK_BYTES);
        uint64_t start = span.offset + at, expected = piece->checksums[start / HC_BLOCK_BYTES];
        uint64_t found = XXH3_64bits(bytes + at, size);
        if (found == expected)
            continue;
        hc_trust_forget_all();
        return hc_fail(err, H5CKPT_ERR_CHECKSUM,
                       "changed or damaged: bytes %" PRIu64 " to %" PRIu64 " have checksum %016" PRIx64
                       ", expected %016" PRIx64
                       " (`h5ckpt convert --no-verify` accepts an edit and seals it anew)",
                       start, start + size, found, expected);
    }
    return H5CKPT_OK;
}

static h5ckpt_status deliver(const struct hc_reading *reading, const struct hc_read_link *link,
                             struct hc_span span, char *bytes, struct hc_copies *copies, h5ckpt_error **err)
{
    struct hc_window window = hc_delivery_window(reading, link->delivery);
    window.copies = copies;
    copies->subject = link->delivery->from;
    struct hc_grid grid = hc_entry_grid(link->delivery->from);
    uint64_t first = span.offset / grid.item_size, count = span.size / grid.item_size;
    if (window.view && window.view->contiguous && hc_box_equal(grid.rank, window.box, link->piece->box))
        return hc_copy_run(count,
                           (struct hc_strided){window.view->data + first * h5ckpt_dtype_size(window.dtype),
                                               NULL, window.dtype, window.distant, window.allow_overflow},
                           (struct hc_strided){bytes, NULL, grid.dtype}, err);
    h5ckpt_status status = H5CKPT_OK;
    for (uint64_t done = 0; !status && done < count;) {
        struct hc_box_buffer run;
        char *dense = bytes + done * grid.item_size;
        done += hc_box_next_run(grid.rank, link->piece->box, first + done, count - done, &run);
        status = hc_window_move(window, HC_INTO_VIEW, hc_box_of(&run), dense, grid.dtype, err);
    }
    return status;
}

/* Where a batch's bytes are between the stages. */
struct load {
    const struct hc_read_link *link; /* of its first span */
    char *bytes;
    bool in_place;           /* that is their destination */
    char *room;              /* for inflating */
    struct hc_copies copies; /* that a stage has started */
};

static struct load load_of(const struct hc_reading *reading, const struct hc_task *task)
{
    const struct hc_span *span = task->spans;
    const struct hc_read_link *link = &reading->links.items[span->item];
    bool is_all_needed =
        task->batch->n_spans == 1 && span->offset >= link->first && span->offset + span->size <= link->end;
    char *direct = is_all_needed ? hc_direct_destination(reading, span->item) : NULL;
    struct hc_pace pace = reading->plan.pace;
    uint64_t address = task->batch->address;
    return (struct load){link,
                         direct ? direct + (span->offset - link->first)
                                : hc_paced_place(pace, task->scratch + reading->inflate_room, address),
                         direct != NULL, hc_paced_place(pace, task->scratch, address)};
}

static h5ckpt_status fetch_batch(struct hc_task *task, h5ckpt_error **err)
{
    const struct hc_reading *reading = task->context;
    struct load load = load_of(reading, task);
    const struct hc_piece *piece = load.link->piece;
    char *place = piece->chunk ? load.room : load.bytes;
    size_t size = piece->chunk ? piece->chunk->stored_size : task->batch->size;
    h5ckpt_status status =
        piece->chunk || task->batch->joinable
            ? hc_file_read_paced(reading->file, reading->plan.pace, piece->file, task->batch->address, place,
                                 size, err)
            : piece->decoder->read(reading->file, piece, task->spans->offset, place, size, err);
    /* Where damage is only collected, the later stages still run. */
    if (status && reading->options->damage)
        memset(place, 0, size);
    return blame(reading, load.link, status, err);
}

static h5ckpt_status inflate_load(const struct hc_reading *reading, struct load load, h5ckpt_error **err)
{
    const struct hc_read_link *link = load.link;
    h5ckpt_status status =
        hc_inflate(link->delivery->from, link->piece, reading->options->verify, load.room, load.bytes, err);
    if (status && reading->options->damage)
        memset(load.bytes, 0, link->piece->size);
    return blame(reading, link, status, err);
}

static h5ckpt_status check_span(const struct hc_reading *reading, const struct load *load,
                                const struct hc_span *span, h5ckpt_error **err)
{
    if (!reading->options->verify)
        return H5CKPT_OK;
    const struct hc_read_link *link = &reading->links.items[span->item];
    const char *bytes = load->bytes + span->position;
    if (link->is_summed)
        reading->span_crcs[span - reading->plan.spans.items] =
            (link->is_castagnoli ? hc_crc32c : hc_crc32)(0, bytes, span->size);
    return blame(reading, link, verify_blocks(link->piece, *span, bytes, err), err);
}

static h5ckpt_status deliver_span(const struct hc_reading *reading, struct load *load,
                                  const struct hc_span *span, uint64_t *bytes, h5ckpt_error **err)
{
    const struct hc_read_link *link = &reading->links.items[span->item],
                              *end = link + hc_links_of_piece(reading, span->item);
    h5ckpt_status status = H5CKPT_OK;
    for (; !status && link < end; link++) {
        uint64_t needed = hc_bytes_needed(link, span->offset, span->offset + span->size);
        if (needed && !load->in_place)
            status =
                blame(reading, link,
                      deliver(reading, link, *span, load->bytes + span->position, &load->copies, err), err);
        *bytes += needed;
    }
    return status;
}

static bool delivers_by_callback(const struct hc_batch *batch)
{
    return batch->pinned_stages >> HC_DELIVER & 1;
}

/* Also delivers, unless that is left to the calling thread. Doing both span by span lets the stores of one
 * drain while the next is hashed. */
static h5ckpt_status check_batch(struct hc_task *task, h5ckpt_error **err)
{
    const struct hc_reading *reading = task->context;
    struct load load = load_of(reading, task);
    h5ckpt_status status = load.link->piece->chunk ? inflate_load(reading, load, err) : H5CKPT_OK;
    for (size_t i = 0; !status && i < task->batch->n_spans; i++) {
        status = check_span(reading, &load, &task->spans[i], err);
        if (!status && !delivers_by_callback(task->batch))
            status = deliver_span(reading, &load, &task->spans[i], &task->bytes, err);
    }
    hc_copy_flush();
    return hc_copies_wait(&load.copies, status, err);
}

static h5ckpt_status deliver_pinned_batch(struct hc_task *task, h5ckpt_error **err)
{
    const struct hc_reading *reading = task->context;
    struct load load = load_of(reading, task);
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && delivers_by_callback(task->batch) && i < task->batch->n_spans; i++)
        status = deliver_span(reading, &load, &task->spans[i], &task->bytes, err);
    hc_copy_flush();
    return hc_copies_wait(&load.copies, status, err);
}

/* A success is not remembered, since it says nothing of the bytes that a later read will get. */
static h5ckpt_status check_sum(const struct hc_reading *reading, struct hc_summed_piece summed,
                               h5ckpt_error **err)
{
    const struct hc_read_link *link = &reading->links.items[summed.link];
    uint32_t crc = summed.crc.before;
    for (size_t i = summed.first_span; i < summed.end_span; i++)
        crc = (link->is_castagnoli ? hc_crc32c_join : hc_crc32_join)(crc, reading->span_crcs[i],
                                                                     reading->plan.spans.items[i].size);
    h5ckpt_error *error = NULL;
    h5ckpt_status status = hc_crc32_compare(summed.crc.after, crc, &error);
    if (status && link->piece->file)
        hc_error_prefix(&error, "%s", hc_stored_name(reading->file, link->piece->file));
    status = blame(reading, link, status, &error);
    hc_error_move(err, error);
    return status;
}

static h5ckpt_status transfer(struct hc_reading reading, const struct hc_delivery *deliveries, size_t count,
                              h5ckpt_error **err)
{
    const struct hc_read_options *options = reading.options;
    h5ckpt_status status = hc_reading_plan(&reading, deliveries, count, err);
    struct hc_work pieces = {reading.unverified.count, {verify_piece}, pins_of_piece, &reading, 0,
                             options->single_thread};
    if (!status && pieces.n_tasks)
        status = hc_run_parallel(&pieces, options->progress, err);
    struct hc_work batches = {
        .stages = {[HC_FETCH] = fetch_batch, [HC_CHECK] = check_batch, [HC_DELIVER] = deliver_pinned_batch},
        .context = &reading,
        .scratch_bytes = reading.inflate_room + hc_paced_room(reading.plan.pace, reading.plan.largest),
        .single_thread = options->single_thread,
        .is_heavy = reading.inflate_room > 0};
    if (options->room && batches.scratch_bytes <= hc_run_room(*options->pace))
        batches.lent_scratch = options->room;
    if (!status)
        status = hc_run_batches(&reading.plan, batches, options->progress, err);
    for (size_t i = 0; !status && i < reading.summed.count; i++)
        status = check_sum(&reading, reading.summed.items[i], err);
    hc_reading_free(&reading);
    return status;
}

h5ckpt_status hc_transfer_read(const h5ckpt_file *file, const struct hc_delivery *deliveries, size_t count,
                               const struct hc_read_options *options, h5ckpt_error **err)
{
    return transfer((struct hc_reading){file, options, .run_bytes = UINT64_MAX}, deliveries, count, err);
}

h5ckpt_status hc_transfer_read_run(const h5ckpt_file *file, const h5ckpt_entry *entry, struct hc_box box,
                                   uint64_t first, uint64_t count, h5ckpt_dtype dtype, void *out,
                                   const struct hc_read_options *options, h5ckpt_error **err)
{
    struct run {
        struct hc_box_buffer box;
        int64_t strides[H5CKPT_MAX_RANK];
        struct hc_view view;
    };
    /* A run is at most one box on the way up to each axis, and one on the way down. */
    size_t rank = hc_entry_grid(entry).rank, item_size = h5ckpt_dtype_size(dtype), n = 0;
    struct hc_delivery deliveries[2 * H5CKPT_MAX_RANK + 1];
    struct run *runs = hc_array(2 * rank + 1, sizeof *runs);
    if (!runs)
        return hc_nomem(err);
    for (uint64_t done = 0; done < count; n++) {
        struct run *run = &runs[n];
        run->view = (struct hc_view){
            .data = (char *)out + done * item_size, .strides = run->strides, .contiguous = true};
        done += hc_box_next_run(rank, box, first + done, count - done, &run->box);
        hc_dense_strides(rank, run->box.extent, item_size, run->strides);
        deliveries[n] = (struct hc_delivery){entry, hc_box_of(&run->box), &run->view, dtype};
    }
    h5ckpt_status status =
        transfer((struct hc_reading){file, options, .run_bytes = count * hc_entry_grid(entry).item_size},
                 deliveries, n, err);
    free(runs);
    return status;
}
