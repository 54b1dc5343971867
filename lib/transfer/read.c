#include "transfer/read.h"

#include "base/dtype.h"
#include "base/error.h"
#include "base/hash.h"
#include "catalog/lookup.h"
#include "catalog/shards.h"
#include "codec/crc32.h"
#include "storage/trust.h"
#include "transfer/batch.h"
#include "transfer/view.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* A saved piece and a delivery that needs some of it. The links of one piece lie together. */
struct link {
    struct hc_piece *piece;
    const struct hc_delivery *delivery;
    uint64_t first, end; /* the piece's bytes from the first needed to the last */
    bool unbroken;       /* all between are needed */
    bool is_run;         /* they also follow each other in the delivery's box, from this item on: */
    uint64_t destination;
    bool is_summed; /* on a piece's first link: it is among the `summed` */
};

/* A piece whose CRC-32 is taken span by span as it is read, and checked at the end. */
struct summed {
    size_t link, first_span, end_span;
    struct hc_expected_crc32 crc;
};

struct reading {
    const h5ckpt_file *file;
    const struct hc_read_options *options;
    HC_VECTOR(struct link) links;
    HC_VECTOR(size_t) unverified; /* the first link of each piece that awaits its format's own check */
    HC_VECTOR(struct summed) summed;
    uint32_t *span_crcs;
    struct hc_batches plan;
    uint64_t needed_bytes;
};

enum { FETCH, CHECK, DELIVER };

bool hc_piece_needs_calling_thread(const h5ckpt_file *file, const struct hc_piece *piece)
{
    return (piece->decoder && piece->decoder->calling_thread_only) || hc_file_needs_calling_thread(file);
}

static bool add_link(struct reading *reading, const struct hc_delivery *delivery, struct hc_piece *piece)
{
    struct hc_grid grid = hc_entry_grid(delivery->from);
    struct link link = {piece, delivery, 0, piece->size, true};
    struct hc_box_buffer common;
    if (!hc_box_intersect(grid.rank, piece->box, delivery->box, &common))
        return true;
    uint64_t needed = hc_shape_elements(grid.rank, common.extent) * grid.item_size;
    link.is_run = hc_box_is_run(grid.rank, delivery->box, hc_box_of(&common), &link.destination);
    if (needed != piece->size) {
        link.first = hc_box_position(grid.rank, piece->box, common.offset) * grid.item_size;
        for (size_t axis = 0; axis < grid.rank; axis++)
            common.offset[axis] += common.extent[axis] - 1;
        link.end = (hc_box_position(grid.rank, piece->box, common.offset) + 1) * grid.item_size;
        link.unbroken = link.end - link.first == needed;
    }
    reading->needed_bytes += needed;
    return HC_APPEND(&reading->links, link);
}

static bool link_delivery(struct reading *reading, const struct hc_delivery *delivery)
{
    const h5ckpt_entry *entry = delivery->from;
    if (!entry->tree)
        return !entry->n_pieces || add_link(reading, delivery, entry->pieces);
    struct hc_box_search search = {entry->tree, delivery->box, 0};
    for (const struct hc_piece *piece; (piece = hc_box_search_next(&search));) {
        if (!add_link(reading, delivery, &entry->pieces[piece - entry->pieces]))
            return false;
    }
    return true;
}

static int by_place(const void *a, const void *b)
{
    const struct link *left = a, *right = b;
    int order = hc_order(left->piece->file, right->piece->file);
    order = order ? order : hc_order(left->piece->address, right->piece->address);
    order = order ? order : hc_order((uintptr_t)left->piece, (uintptr_t)right->piece);
    return order ? order : hc_order((uintptr_t)left->delivery, (uintptr_t)right->delivery);
}

static size_t links_of_piece(const struct reading *reading, size_t first)
{
    size_t end = first + 1;
    while (end < reading->links.count && reading->links.items[end].piece == reading->links.items[first].piece)
        end++;
    return end - first;
}

static struct hc_window window_of(const struct reading *reading, const struct hc_delivery *delivery)
{
    return (struct hc_window){reading->options->rehearse ? NULL : delivery->view,
                              hc_entry_grid(delivery->from).rank, delivery->box, delivery->dtype,
                              reading->needed_bytes >= HC_DISTANT_BYTES};
}

static bool kernel_copies_slowly(const char *to, uint64_t address)
{
    uint64_t ahead = ((uintptr_t)to - address) % HC_SLOW_COPY_PERIOD;
    return ahead > 0 && ahead < HC_SLOW_COPY_DISTANCE;
}

/* Where a piece's bytes from `first` on can be read straight into its only destination; else NULL. */
static char *direct_destination(const struct reading *reading, size_t number)
{
    const struct link *link = &reading->links.items[number];
    struct hc_window window = window_of(reading, link->delivery);
    struct hc_grid grid = hc_entry_grid(link->delivery->from);
    if (!window.view || !window.view->contiguous || window.dtype != grid.dtype || !link->unbroken ||
        !link->is_run || links_of_piece(reading, number) > 1)
        return NULL;
    char *to = window.view->data + link->destination * grid.item_size;
    return kernel_copies_slowly(to, link->piece->address + link->first) ? NULL : to;
}

/* The bytes that the link needs of its piece's range [start, end). */
static uint64_t bytes_needed(const struct link *link, uint64_t start, uint64_t end)
{
    start = hc_max(start, link->first);
    end = hc_min(end, link->end);
    if (start >= end || link->unbroken)
        return start < end ? end - start : 0;
    struct hc_grid grid = hc_entry_grid(link->delivery->from);
    struct hc_box_buffer common;
    hc_box_intersect(grid.rank, link->piece->box, link->delivery->box, &common);
    return (hc_box_count_before(grid.rank, link->piece->box, hc_box_of(&common), end / grid.item_size) -
            hc_box_count_before(grid.rank, link->piece->box, hc_box_of(&common), start / grid.item_size)) *
           grid.item_size;
}

static bool plan_needed_blocks(struct reading *reading, size_t first, size_t count,
                               struct hc_batching batching)
{
    const struct link *links = &reading->links.items[first];
    uint64_t low = UINT64_MAX, high = 0;
    for (size_t i = 0; i < count; i++) {
        low = hc_min(low, links[i].first / HC_BLOCK_BYTES);
        high = hc_max(high, hc_ceil_div(links[i].end, HC_BLOCK_BYTES));
    }
    bool *needed = hc_array(high - low + 1, sizeof *needed), planned = needed != NULL;
    for (size_t i = 0; planned && i < count; i++) {
        for (uint64_t block = links[i].first / HC_BLOCK_BYTES; block * HC_BLOCK_BYTES < links[i].end; block++)
            needed[block - low] = needed[block - low] || bytes_needed(&links[i], block * HC_BLOCK_BYTES,
                                                                      (block + 1) * HC_BLOCK_BYTES);
    }
    for (uint64_t block = low; planned && block < high; block++) {
        uint64_t start = block * HC_BLOCK_BYTES;
        while (needed[block - low])
            block++;
        uint64_t end = hc_min(block * HC_BLOCK_BYTES, links->piece->size);
        planned = hc_batches_add(&reading->plan, first, links->piece, start, end - start, batching);
    }
    free(needed);
    return planned;
}

static bool plan_piece(struct reading *reading, size_t first, size_t count)
{
    struct link *links = &reading->links.items[first];
    struct hc_piece *piece = links->piece;
    bool is_direct = piece->size > HC_BATCH_BYTES && direct_destination(reading, first);
    struct hc_batching batching = {is_direct ? HC_DIRECT_BATCH_BYTES : HC_BATCH_BYTES,
                                   hc_piece_needs_calling_thread(reading->file, piece) << FETCH};
    bool all_needed = false;
    for (size_t i = 0; i < count; i++) {
        struct hc_window window = window_of(reading, links[i].delivery);
        all_needed |= links[i].unbroken && links[i].end - links[i].first == piece->size;
        if (window.view && hc_window_is_transposed(window))
            batching.limit = HC_WIDE_BATCH_BYTES;
        if (window.view && !window.view->data)
            batching.pinned_stages |= 1U << DELIVER;
    }
    bool unverified =
        reading->options->verify && piece->decoder && piece->decoder->verify && !piece->verified;
    struct summed summed = {first, reading->plan.spans.count};
    /* A callback is never handed bytes that have yet to be checked. */
    links->is_summed = unverified && all_needed && !(batching.pinned_stages >> DELIVER & 1) &&
                       piece->decoder->expect_crc32 &&
                       piece->decoder->expect_crc32(reading->file, piece, &summed.crc);
    if (unverified && !links->is_summed && !HC_APPEND(&reading->unverified, first))
        return false;
    if (!all_needed)
        return plan_needed_blocks(reading, first, count, batching);
    bool planned = hc_batches_add(&reading->plan, first, piece, 0, piece->size, batching);
    summed.end_span = reading->plan.spans.count;
    return planned && (!links->is_summed || HC_APPEND(&reading->summed, summed));
}

static h5ckpt_status check_sources(const struct reading *reading, const struct hc_delivery *deliveries,
                                   size_t count, h5ckpt_error **err)
{
    bool verify = reading->options->verify;
    h5ckpt_status status = verify ? hc_catalog_check_verifiable(&reading->file->catalog, err) : H5CKPT_OK;
    for (size_t i = 0; !status && i < count; i++) {
        status = hc_entry_check_readable(deliveries[i].from, err);
        if (!status && verify)
            status = hc_entry_check_verifiable(deliveries[i].from, err);
    }
    return status;
}

static h5ckpt_status plan(struct reading *reading, const struct hc_delivery *deliveries, size_t count,
                          h5ckpt_error **err)
{
    h5ckpt_status status = check_sources(reading, deliveries, count, err);
    if (status)
        return status;
    if (!HC_RESERVE(&reading->links, count))
        return hc_nomem(err);
    for (size_t i = 0; i < count; i++) {
        if (!link_delivery(reading, &deliveries[i]))
            return hc_nomem(err);
    }
    bool sorted = true;
    for (size_t i = 1; sorted && i < reading->links.count; i++)
        sorted = by_place(&reading->links.items[i - 1], &reading->links.items[i]) < 0;
    if (!sorted)
        qsort(reading->links.items, reading->links.count, sizeof *reading->links.items, by_place);
    for (size_t first = 0, n; first < reading->links.count; first += n) {
        n = links_of_piece(reading, first);
        if (!plan_piece(reading, first, n))
            return hc_nomem(err);
    }
    if (reading->summed.count &&
        !(reading->span_crcs = hc_array(reading->plan.spans.count, sizeof(uint32_t))))
        return hc_nomem(err);
    return H5CKPT_OK;
}

/* Names the tensor in a failure and, where the caller collects damage, sets that aside. */
static h5ckpt_status blame(const struct reading *reading, const struct link *link, h5ckpt_status status,
                           h5ckpt_error **err)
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

static unsigned pins_of_piece(void *context, size_t task)
{
    const struct reading *reading = context;
    return hc_piece_needs_calling_thread(reading->file,
                                         reading->links.items[reading->unverified.items[task]].piece);
}

static h5ckpt_status verify_piece(void *context, size_t task, void *scratch, uint64_t *bytes,
                                  h5ckpt_error **err)
{
    (void)scratch, (void)bytes;
    const struct reading *reading = context;
    const struct link *link = &reading->links.items[reading->unverified.items[task]];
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

static h5ckpt_status deliver(const struct reading *reading, const struct link *link, struct hc_span span,
                             char *bytes, h5ckpt_error **err)
{
    struct hc_window window = window_of(reading, link->delivery);
    struct hc_grid grid = hc_entry_grid(link->delivery->from);
    uint64_t first = span.offset / grid.item_size, count = span.size / grid.item_size;
    if (window.view && window.view->contiguous && hc_box_equal(grid.rank, window.box, link->piece->box))
        return hc_copy_run(count,
                           (struct hc_strided){window.view->data + first * h5ckpt_dtype_size(window.dtype),
                                               NULL, window.dtype, window.distant},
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

/* A batch, and where its bytes are between the stages. */
struct load {
    const struct hc_batch *batch;
    const struct hc_span *spans;
    char *bytes;
    bool in_place; /* that is their destination */
};

static struct load load_of(const struct reading *reading, size_t task, char *scratch)
{
    const struct hc_batch *batch = &reading->plan.batches.items[task];
    const struct hc_span *spans = &reading->plan.spans.items[batch->first_span];
    const struct link *link = &reading->links.items[spans->item];
    bool is_all_needed =
        batch->n_spans == 1 && spans->offset >= link->first && spans->offset + spans->size <= link->end;
    char *direct = is_all_needed ? direct_destination(reading, spans->item) : NULL;
    return (struct load){batch, spans, direct ? direct + (spans->offset - link->first) : scratch,
                         direct != NULL};
}

static unsigned pins_of_batch(void *context, size_t task)
{
    return ((const struct reading *)context)->plan.batches.items[task].pinned_stages;
}

static h5ckpt_status fetch_batch(void *context, size_t task, void *scratch, uint64_t *bytes,
                                 h5ckpt_error **err)
{
    (void)bytes;
    const struct reading *reading = context;
    struct load load = load_of(reading, task, scratch);
    const struct link *link = &reading->links.items[load.spans->item];
    h5ckpt_status status = load.batch->joinable
                               ? hc_file_read(reading->file, load.batch->file, load.batch->address,
                                              load.bytes, load.batch->size, err)
                               : link->piece->decoder->read(reading->file, link->piece, load.spans->offset,
                                                            load.bytes, load.batch->size, err);
    /* Where damage is only collected, the later stages still run. */
    if (status && reading->options->damage)
        memset(load.bytes, 0, load.batch->size);
    return blame(reading, link, status, err);
}

static h5ckpt_status check_batch(void *context, size_t task, void *scratch, uint64_t *bytes,
                                 h5ckpt_error **err)
{
    (void)bytes;
    const struct reading *reading = context;
    struct load load = load_of(reading, task, scratch);
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && reading->options->verify && i < load.batch->n_spans; i++) {
        const struct link *link = &reading->links.items[load.spans[i].item];
        if (link->is_summed)
            reading->span_crcs[load.batch->first_span + i] =
                hc_crc32(0, load.bytes + load.spans[i].position, load.spans[i].size);
        status =
            blame(reading, link,
                  verify_blocks(link->piece, load.spans[i], load.bytes + load.spans[i].position, err), err);
    }
    return status;
}

static h5ckpt_status deliver_batch(void *context, size_t task, void *scratch, uint64_t *bytes,
                                   h5ckpt_error **err)
{
    const struct reading *reading = context;
    struct load load = load_of(reading, task, scratch);
    h5ckpt_status status = H5CKPT_OK;
    for (const struct hc_span *span = load.spans; !status && span < load.spans + load.batch->n_spans;
         span++) {
        const struct link *link = &reading->links.items[span->item],
                          *end = link + links_of_piece(reading, span->item);
        for (; !status && link < end; link++) {
            uint64_t needed = bytes_needed(link, span->offset, span->offset + span->size);
            if (needed && !load.in_place)
                status = blame(reading, link, deliver(reading, link, *span, load.bytes + span->position, err),
                               err);
            *bytes += needed;
        }
    }
    hc_copy_flush();
    return status;
}

static h5ckpt_status check_sum(const struct reading *reading, struct summed summed, h5ckpt_error **err)
{
    const struct link *link = &reading->links.items[summed.link];
    uint32_t crc = summed.crc.before;
    for (size_t i = summed.first_span; i < summed.end_span; i++)
        crc = hc_crc32_join(crc, reading->span_crcs[i], reading->plan.spans.items[i].size);
    h5ckpt_error *error = NULL;
    h5ckpt_status status = hc_crc32_compare(summed.crc.after, crc, &error);
    if (!status)
        link->piece->verified = true;
    status = blame(reading, link, status, &error);
    hc_error_move(err, error);
    return status;
}

h5ckpt_status hc_transfer_read(const h5ckpt_file *file, const struct hc_delivery *deliveries, size_t count,
                               const struct hc_read_options *options, h5ckpt_error **err)
{
    struct reading reading = {.file = file, .options = options};
    h5ckpt_status status = plan(&reading, deliveries, count, err);
    struct hc_work pieces = {reading.unverified.count, {verify_piece}, pins_of_piece, &reading, 0,
                             options->single_thread};
    if (!status && pieces.n_tasks)
        status = hc_run_parallel(&pieces, options->meter, err);
    struct hc_work batches = {
        .n_tasks = reading.plan.batches.count,
        .stages = {[FETCH] = fetch_batch, [CHECK] = check_batch, [DELIVER] = deliver_batch},
        .pinned_stages = reading.plan.has_pinned_stages ? pins_of_batch : NULL,
        .context = &reading,
        .scratch_bytes = reading.plan.largest,
        .single_thread = options->single_thread};
    if (!status)
        status = hc_run_parallel(&batches, options->meter, err);
    for (size_t i = 0; !status && i < reading.summed.count; i++)
        status = check_sum(&reading, reading.summed.items[i], err);
    free(reading.summed.items);
    free(reading.span_crcs);
    free(reading.links.items);
    free(reading.unverified.items);
    hc_batches_free(&reading.plan);
    return status;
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
    h5ckpt_status status = hc_transfer_read(file, deliveries, n, options, err);
    free(runs);
    return status;
}
