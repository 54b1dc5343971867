#include "transfer/read_plan.h"

#include "base/dtype.h"
#include "base/error.h"
#include "catalog/shards.h"
#include "storage/lazy_table.h"
#include "storage/watch.h"
#include "transfer/inflate.h"

#include <stdlib.h>

/* The cache reads ahead for smaller runs, which would each wait for the disk. */
enum { LEAST_DIRECT_RUN = 64 << 10 };

static bool add_link(struct hc_reading *reading, const struct hc_delivery *delivery, struct hc_piece *piece)
{
    struct hc_grid grid = hc_entry_grid(delivery->from);
    struct hc_read_link link = {piece, delivery, 0, piece->size, true};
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

static bool link_delivery(struct hc_reading *reading, const struct hc_delivery *delivery,
                          const h5ckpt_entry *entry)
{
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
    const struct hc_read_link *left = a, *right = b;
    int order = hc_order(left->piece->file, right->piece->file);
    order = order ? order : hc_order(left->piece->address, right->piece->address);
    order = order ? order : hc_order((uintptr_t)left->piece, (uintptr_t)right->piece);
    return order ? order : hc_order((uintptr_t)left->delivery, (uintptr_t)right->delivery);
}

size_t hc_links_of_piece(const struct hc_reading *reading, size_t first)
{
    size_t end = first + 1;
    while (end < reading->links.count && reading->links.items[end].piece == reading->links.items[first].piece)
        end++;
    return end - first;
}

struct hc_window hc_delivery_window(const struct hc_reading *reading, const struct hc_delivery *delivery)
{
    return (struct hc_window){reading->options->check_only ? NULL : delivery->view,
                              hc_entry_grid(delivery->from).rank,
                              delivery->box,
                              delivery->dtype,
                              reading->needed_bytes >= HC_DISTANT_BYTES,
                              reading->options->allow_overflow};
}

static bool kernel_copies_slowly(const char *to, uint64_t address)
{
    uint64_t ahead = ((uintptr_t)to - address) % HC_SLOW_COPY_PERIOD;
    return ahead > 0 && ahead < HC_SLOW_COPY_DISTANCE;
}

char *hc_direct_destination(const struct hc_reading *reading, size_t number)
{
    const struct hc_read_link *link = &reading->links.items[number];
    struct hc_window window = hc_delivery_window(reading, link->delivery);
    struct hc_grid grid = hc_entry_grid(link->delivery->from);
    if ((reading->plan.pace.is_direct && !link->piece->chunk) || !window.view || !window.view->contiguous ||
        window.dtype != grid.dtype || !link->unbroken || !link->is_run ||
        hc_links_of_piece(reading, number) > 1)
        return NULL;
    char *to = window.view->data + link->destination * grid.item_size;
    return !link->piece->chunk && kernel_copies_slowly(to, link->piece->address + link->first) ? NULL : to;
}

uint64_t hc_bytes_needed(const struct hc_read_link *link, uint64_t start, uint64_t end)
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

static bool plan_needed_blocks(struct hc_reading *reading, size_t first, size_t count,
                               struct hc_batching batching)
{
    const struct hc_read_link *links = &reading->links.items[first];
    uint64_t low = UINT64_MAX, high = 0;
    for (size_t i = 0; i < count; i++) {
        low = hc_min(low, links[i].first / HC_BLOCK_BYTES);
        high = hc_max(high, hc_ceil_div(links[i].end, HC_BLOCK_BYTES));
    }
    bool *needed = hc_array(high - low + 1, sizeof *needed), planned = needed != NULL;
    for (size_t i = 0; planned && i < count; i++) {
        for (uint64_t block = links[i].first / HC_BLOCK_BYTES; block * HC_BLOCK_BYTES < links[i].end; block++)
            needed[block - low] = needed[block - low] || hc_bytes_needed(&links[i], block * HC_BLOCK_BYTES,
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

static bool plan_piece(struct hc_reading *reading, size_t first, size_t count)
{
    struct hc_read_link *links = &reading->links.items[first];
    struct hc_piece *piece = links->piece;
    bool is_direct = piece->size > HC_BATCH_BYTES && hc_direct_destination(reading, first);
    struct hc_batching batching = {is_direct ? HC_DIRECT_BATCH_BYTES : HC_BATCH_BYTES,
                                   hc_piece_needs_calling_thread(reading->file, piece) << HC_FETCH};
    if (piece->decoder && piece->decoder->prefers_long_reads)
        batching.limit = HC_WIDE_BATCH_BYTES;
    bool all_needed = false;
    for (size_t i = 0; i < count; i++) {
        struct hc_window window = hc_delivery_window(reading, links[i].delivery);
        all_needed |= links[i].unbroken && links[i].end - links[i].first == piece->size;
        if (window.view && hc_window_is_transposed(window))
            batching.limit = HC_WIDE_BATCH_BYTES;
        if (window.view && window.view->device)
            batching = (struct hc_batching){hc_max(batching.limit, HC_DIRECT_BATCH_BYTES),
                                            batching.pinned_stages, window.view->device};
        else if (window.view && !window.view->data)
            batching.pinned_stages |= 1U << HC_DELIVER;
    }
    if (piece->chunk) {
        reading->inflate_room =
            hc_max(reading->inflate_room,
                   hc_paced_room(reading->plan.pace, hc_inflate_room(links->delivery->from, piece)));
        batching.limit = piece->size;
        all_needed = true;
    }
    bool unverified =
        reading->options->verify && piece->decoder && piece->decoder->verify && !piece->verified;
    struct hc_summed_piece summed = {first, reading->plan.spans.count};
    /* A callback is never handed bytes that have yet to be checked. */
    links->is_summed = unverified && all_needed && !(batching.pinned_stages >> HC_DELIVER & 1) &&
                       piece->decoder->expect_crc32 &&
                       piece->decoder->expect_crc32(reading->file, piece, &summed.crc);
    links->is_castagnoli = summed.crc.is_castagnoli;
    if (unverified && !links->is_summed && !HC_APPEND(&reading->unverified, first))
        return false;
    if (!all_needed)
        return plan_needed_blocks(reading, first, count, batching);
    bool planned = hc_batches_add(&reading->plan, first, piece, 0, piece->size, batching);
    summed.end_span = reading->plan.spans.count;
    return planned && (!links->is_summed || HC_APPEND(&reading->summed, summed));
}

static h5ckpt_status check_sources(const struct hc_reading *reading, const struct hc_delivery *deliveries,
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

/* Neighbours in the file mostly have neighbouring checksums, which one read then gets. */
static h5ckpt_status fetch_checksums(const struct hc_reading *reading, h5ckpt_error **err)
{
    const uint64_t *first = NULL, *end = NULL;
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && i < reading->plan.spans.count; i++) {
        struct hc_span span = reading->plan.spans.items[i];
        const uint64_t *checksums = reading->links.items[span.item].piece->checksums;
        if (!checksums)
            continue;
        checksums += span.offset / HC_BLOCK_BYTES;
        if (checksums != end) {
            status = hc_file_need_checksums(reading->file, first, end, err);
            first = checksums;
        }
        end = checksums + hc_ceil_div(span.size, HC_BLOCK_BYTES);
    }
    return status ? status : hc_file_need_checksums(reading->file, first, end, err);
}

/* A few columns of a piece take many short reads, of blocks that other ranks want too. The cache does that
 * better. */
static bool is_mostly_gaps(const struct hc_reading *reading)
{
    uint64_t spanned = 0;
    for (size_t first = 0, n; first < reading->links.count; first += n) {
        n = hc_links_of_piece(reading, first);
        uint64_t low = UINT64_MAX, high = 0;
        for (size_t i = first; i < first + n; i++) {
            low = hc_min(low, reading->links.items[i].first);
            high = hc_max(high, reading->links.items[i].end);
        }
        spanned += high - low;
    }
    return reading->needed_bytes < spanned - spanned / 8;
}

static struct hc_pace choose_pace(const struct hc_reading *reading)
{
    const struct hc_read_options *options = reading->options;
    if (options->pace && (!options->pace->is_direct || reading->needed_bytes >= LEAST_DIRECT_RUN))
        return *options->pace;
    bool prefers_cache = options->check_only || options->is_read_again || is_mostly_gaps(reading);
    return hc_file_pace(reading->file, prefers_cache ? 0 : reading->needed_bytes);
}

h5ckpt_status hc_reading_plan(struct hc_reading *reading, const struct hc_delivery *deliveries, size_t count,
                              h5ckpt_error **err)
{
    h5ckpt_status status = check_sources(reading, deliveries, count, err);
    if (status)
        return status;
    if (!HC_RESERVE(&reading->links, count))
        return hc_nomem(err);
    for (size_t i = 0; i < count; i++) {
        const h5ckpt_entry *entry = deliveries[i].from;
        if ((status = hc_prefer_chunks(reading->file, &entry, reading->run_bytes, err)))
            return status;
        if (!link_delivery(reading, &deliveries[i], entry))
            return hc_nomem(err);
    }
    bool sorted = true;
    for (size_t i = 1; sorted && i < reading->links.count; i++)
        sorted = by_place(&reading->links.items[i - 1], &reading->links.items[i]) < 0;
    if (!sorted)
        qsort(reading->links.items, reading->links.count, sizeof *reading->links.items, by_place);
    reading->plan.pace = choose_pace(reading);
    /* A decoder may read to learn a piece's CRC-32. */
    struct hc_watch watch;
    hc_watch_begin(&watch);
    for (size_t first = 0, n; !status && first < reading->links.count; first += n) {
        n = hc_links_of_piece(reading, first);
        status = plan_piece(reading, first, n) ? H5CKPT_OK : hc_nomem(err);
    }
    if (!status && reading->options->verify)
        status = fetch_checksums(reading, err);
    if ((status = hc_watch_end(&watch, status, err)))
        return status;
    if (reading->summed.count &&
        !(reading->span_crcs = hc_array(reading->plan.spans.count, sizeof(uint32_t))))
        return hc_nomem(err);
    return H5CKPT_OK;
}

h5ckpt_status hc_open_sources(const h5ckpt_file *file, const struct hc_delivery *deliveries, size_t count,
                              h5ckpt_error **err)
{
    struct hc_reading reading = {file};
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && hc_file_has_deferred(file) && i < count; i++) {
        reading.links.count = 0;
        status = link_delivery(&reading, &deliveries[i], deliveries[i].from) ? H5CKPT_OK : hc_nomem(err);
        for (size_t k = 0; !status && k < reading.links.count; k++)
            status = hc_file_need(file, reading.links.items[k].piece->file, err);
    }
    hc_reading_free(&reading);
    return status;
}

void hc_reading_free(struct hc_reading *reading)
{
    free(reading->summed.items);
    free(reading->span_crcs);
    free(reading->links.items);
    free(reading->unverified.items);
    hc_batches_free(&reading->plan);
}
