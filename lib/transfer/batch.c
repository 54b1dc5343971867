#include "transfer/batch.h"

#include <stdlib.h>

/* No more than the padding between two pieces. */
enum { LARGEST_GAP = 63 };

static bool joins(const struct hc_batch *last, const struct hc_batch *next)
{
    uint64_t end = last->address + last->size;
    return last->joinable && next->joinable && last->file == next->file && next->address >= end &&
           next->address - end <= LARGEST_GAP && next->address + next->size - last->address <= HC_BATCH_BYTES;
}

bool hc_batches_add(struct hc_batches *plan, size_t item, const struct hc_piece *piece, uint64_t offset,
                    uint64_t size, struct hc_batching batching)
{
    size_t limit = batching.limit;
    plan->has_pinned_stages |= batching.pinned_stages != 0;
    bool plain = !piece->chunk && (!piece->decoder || !piece->decoder->read);
    for (uint64_t end = offset + size; offset < end; offset += limit) {
        struct hc_batch next = {.first_span = plan->spans.count,
                                .address = piece->address + offset,
                                .file = piece->file,
                                .size = (uint32_t)hc_min(end - offset, limit),
                                .joinable = plain};
        bool joined = plan->batches.count && joins(&plan->batches.items[plan->batches.count - 1], &next);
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
    }
    return true;
}

void hc_batches_free(struct hc_batches *plan)
{
    free(plan->spans.items);
    free(plan->batches.items);
}
