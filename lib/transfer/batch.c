#include "transfer/batch.h"

#include <stdlib.h>

/* How many more bytes from `address` on the last batch has room for. */
static size_t room_in_last(const struct hc_batches *plan, const struct hc_batch *next)
{
    const struct hc_batch *last = plan->batches.count ? &plan->batches.items[plan->batches.count - 1] : NULL;
    if (!last || !last->joinable || !next->joinable || last->file != next->file ||
        next->address < last->address + last->size ||
        next->address - (last->address + last->size) > hc_max(HC_MOST_PADDING, plan->pace.gap))
        return 0;
    size_t limit = hc_max(HC_BATCH_BYTES, plan->pace.batch_bytes);
    return limit - hc_min(limit, next->address - last->address);
}

bool hc_batches_add(struct hc_batches *plan, size_t item, const struct hc_piece *piece, uint64_t offset,
                    uint64_t size, struct hc_batching batching)
{
    plan->has_pinned_stages |= batching.pinned_stages != 0;
    plan->device = plan->device ? plan->device : batching.device;
    bool plain = !piece->chunk && (!piece->decoder || !piece->decoder->read);
    bool fills = plain && plan->pace.batch_bytes >= batching.limit;
    size_t limit = fills ? plan->pace.batch_bytes : batching.limit;
    for (uint64_t end = offset + size; offset < end;) {
        struct hc_batch next = {.first_span = plan->spans.count,
                                .address = piece->address + offset,
                                .file = piece->file,
                                .size = (uint32_t)hc_min(end - offset, limit),
                                .joinable = plain};
        size_t room = room_in_last(plan, &next);
        if (fills && room >= HC_BLOCK_BYTES && next.size > room)
            next.size = (uint32_t)(room / HC_BLOCK_BYTES * HC_BLOCK_BYTES);
        bool joined = next.size <= room;
        if (!joined && !HC_APPEND(&plan->batches, next))
            return false;
        struct hc_batch *batch = &plan->batches.items[plan->batches.count - 1];
        struct hc_span span = {item, offset, next.size, (uint32_t)(next.address - batch->address)};
        if (!HC_APPEND(&plan->spans, span))
            return false;
        batch->n_spans++;
        batch->pinned_stages |= (uint8_t)batching.pinned_stages;
        batch->size = span.position + span.size;
        plan->largest = hc_max(plan->largest, batch->size);
        offset += next.size;
    }
    return true;
}

void hc_batches_free(struct hc_batches *plan)
{
    free(plan->spans.items);
    free(plan->batches.items);
}
