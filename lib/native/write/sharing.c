#include "native/write/sharing.h"

#include "base/error.h"
#include "native/write/cutter.h"
#include "native/write/leftovers.h"
#include "native/write/linking.h"

#include <stdlib.h>

/* A run is the unit in which changes are written. Each is a dataset, and libhdf5 is slow with very many. */
enum { LEAST_RUN_BYTES = 1 << 20, MOST_RUNS = 4096 };

struct recutting {
    const struct hc_reusable_piece *next, *end; /* of those that are unchanged */
    const uint32_t *numbers;                    /* see hc_link_parts */
    struct hc_cutter cutter;
    h5ckpt_error **err;
};

static h5ckpt_status add_runs(struct recutting *recutting, const struct hc_piece *whole, uint64_t first,
                              uint64_t end, bool is_settled)
{
    const h5ckpt_entry *entry = recutting->cutter.entry;
    struct hc_grid grid = hc_entry_grid(entry);
    uint64_t most = entry->flags & HC_TEXT
                        ? entry->size
                        : hc_max(LEAST_RUN_BYTES, entry->size / MOST_RUNS) / grid.item_size;
    h5ckpt_status status = H5CKPT_OK;
    while (!status && first < end) {
        uint64_t count = hc_min(end - first, hc_max(most, first ? 0 : hc_entry_lengths_size(entry)));
        status = hc_cutter_cut(&recutting->cutter, whole, &first, count,
                               (struct hc_piece){.is_settled = is_settled}, recutting->err);
    }
    return status;
}

static h5ckpt_status add_shared(struct recutting *recutting, const struct hc_reusable_piece *candidate)
{
    const struct hc_piece *saved = candidate->saved.piece;
    struct hc_piece piece = {.bound_shard = candidate->whole->bound_shard};
    const h5ckpt_entry *entry = recutting->cutter.entry;
    h5ckpt_status status = hc_piece_set_place(entry, &piece, saved, recutting->err);
    if (!status)
        status = hc_piece_set_box(entry, &piece, saved->box, recutting->err);
    if (status)
        return status;
    piece.file = recutting->numbers[saved->file];
    piece.checksums = hc_arena_copy(hc_catalog_arena(entry->node->catalog), saved->checksums,
                                    hc_ceil_div(saved->size, HC_BLOCK_BYTES), sizeof *saved->checksums);
    return piece.checksums ? hc_cutter_keep(&recutting->cutter, piece, recutting->err)
                           : hc_nomem(recutting->err);
}

static bool is_next_in(const struct recutting *recutting, const struct hc_piece *whole)
{
    return recutting->next != recutting->end && recutting->next->whole == whole;
}

static bool is_next_shared(const struct recutting *recutting)
{
    return recutting->numbers[recutting->next->saved.piece->file] != 0;
}

/* Neighbours that must be written are joined before they are cut, so that runs do not splinter over time. */
static h5ckpt_status recut_piece(struct recutting *recutting, const struct hc_piece *whole)
{
    size_t item_size = hc_entry_grid(recutting->cutter.entry).item_size;
    uint64_t done = 0;
    h5ckpt_status status = H5CKPT_OK;
    while (!status && is_next_in(recutting, whole)) {
        const struct hc_reusable_piece *start = recutting->next;
        bool is_shared = is_next_shared(recutting);
        status = add_runs(recutting, whole, done, start->first, false);
        done = start->first;
        do
            done += recutting->next++->saved.piece->size / item_size;
        while (!is_shared && is_next_in(recutting, whole) && !is_next_shared(recutting) &&
               recutting->next->first == done);
        if (!status)
            status = is_shared ? add_shared(recutting, start)
                               : add_runs(recutting, whole, start->first, done, true);
    }
    return status ? status : add_runs(recutting, whole, done, whole->size / item_size, false);
}

static h5ckpt_status recut(struct hc_catalog *selection, const hc_reusable_pieces *unchanged,
                           const uint32_t *numbers, h5ckpt_error **err)
{
    struct recutting recutting = {.next = unchanged->items,
                                  .end = unchanged->count ? unchanged->items + unchanged->count
                                                          : unchanged->items,
                                  .numbers = numbers,
                                  .err = err};
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && i < selection->entries.count; i++) {
        h5ckpt_entry *entry = recutting.cutter.entry = selection->entries.items[i];
        for (size_t k = 0; !status && !entry->same_as && k < entry->n_pieces; k++)
            status = recut_piece(&recutting, &entry->pieces[k]);
        if (!status)
            status = hc_cutter_finish(&recutting.cutter, err);
    }
    free(recutting.cutter.pieces.items);
    return status;
}

static uint64_t outlined_bytes(const struct hc_catalog *selection)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < selection->entries.count; i++) {
        const h5ckpt_entry *entry = selection->entries.items[i];
        for (size_t k = 0; !entry->same_as && k < entry->n_pieces; k++)
            bytes += entry->pieces[k].size;
    }
    return bytes;
}

h5ckpt_status hc_share_with_base(struct hc_save *save, struct hc_base *base, h5ckpt_error **err)
{
    struct hc_catalog *selection = &save->plan->selection;
    hc_reusable_pieces unchanged = {0};
    save->progress.total = outlined_bytes(selection);
    uint32_t *numbers = hc_array(base->n_files, sizeof *numbers);
    h5ckpt_status status = numbers ? H5CKPT_OK : hc_nomem(err);
    if (!status && base->file)
        status = hc_find_unchanged(save, base, &unchanged, err);
    if (!status && unchanged.count)
        status = hc_leftovers_count(base, selection, &unchanged, err);
    if (!status && unchanged.count)
        status = hc_link_parts(save, base, &unchanged, numbers, err);
    if (!status)
        status = recut(selection, &unchanged, numbers, err);
    free(numbers);
    free(unchanged.items);
    return status;
}
