#include "native/write/sharing.h"

#include "base/error.h"
#include "native/write/cutter.h"
#include "native/write/leftovers.h"
#include "native/write/linking.h"

#include <stdlib.h>

/* A run is the unit in which changes are written. Each is a dataset, and libhdf5 is slow with very many. */
enum { LEAST_RUN_BYTES = 1 << 20, MOST_RUNS = 4096 };

struct recutting {
    hc_reusable_pieces unchanged;
    size_t next;       /* of those */
    uint32_t *numbers; /* see hc_link_parts */
};

static h5ckpt_status add_runs(struct hc_cutter *cutter, const struct hc_piece *whole, uint64_t first,
                              uint64_t end, bool is_settled)
{
    const h5ckpt_entry *entry = cutter->entry;
    struct hc_grid grid = hc_entry_grid(entry);
    uint64_t most = entry->flags & HC_TEXT
                        ? entry->size
                        : hc_max(LEAST_RUN_BYTES, entry->size / MOST_RUNS) / grid.item_size;
    h5ckpt_status status = H5CKPT_OK;
    while (!status && first < end) {
        uint64_t count = hc_min(end - first, hc_max(most, first ? 0 : hc_entry_lengths_size(entry)));
        status = hc_cutter_cut(cutter, whole, &first, count, (struct hc_piece){.is_settled = is_settled});
    }
    return status;
}

static h5ckpt_status add_shared(struct hc_cutter *cutter, const struct hc_reusable_piece *candidate,
                                uint32_t file)
{
    const struct hc_piece *saved = candidate->saved.piece;
    struct hc_piece piece = {.bound_shard = candidate->whole->bound_shard};
    h5ckpt_status status = hc_piece_set_place(cutter->entry, &piece, saved, cutter->err);
    if (!status)
        status = hc_piece_set_box(cutter->entry, &piece, saved->box, cutter->err);
    if (status)
        return status;
    piece.file = file;
    piece.checksums = hc_arena_copy(hc_catalog_arena(cutter->entry->node->catalog), saved->checksums,
                                    hc_ceil_div(saved->size, HC_BLOCK_BYTES), sizeof *saved->checksums);
    return piece.checksums ? hc_cutter_keep(cutter, piece) : hc_nomem(cutter->err);
}

/* The next unchanged piece, or NULL unless it lies in `whole`. */
static const struct hc_reusable_piece *next_in(const struct recutting *recutting,
                                               const struct hc_piece *whole)
{
    const hc_reusable_pieces *unchanged = &recutting->unchanged;
    bool is_in = recutting->next < unchanged->count && unchanged->items[recutting->next].whole == whole;
    return is_in ? &unchanged->items[recutting->next] : NULL;
}

/* Neighbours that must be written are joined before they are cut, so that runs do not splinter over time. */
static h5ckpt_status recut_piece(void *context, struct hc_cutter *cutter, const struct hc_piece *whole)
{
    struct recutting *recutting = context;
    size_t item_size = hc_entry_grid(cutter->entry).item_size;
    uint64_t done = 0;
    h5ckpt_status status = H5CKPT_OK;
    for (const struct hc_reusable_piece *next = next_in(recutting, whole); !status && next;) {
        const struct hc_reusable_piece *start = next;
        uint32_t file = recutting->numbers[start->saved.piece->file];
        status = add_runs(cutter, whole, done, start->first, false);
        do {
            done = next->first + next->saved.piece->size / item_size;
            recutting->next++;
            next = next_in(recutting, whole);
        } while (!file && next && !recutting->numbers[next->saved.piece->file] && next->first == done);
        if (!status)
            status =
                file ? add_shared(cutter, start, file) : add_runs(cutter, whole, start->first, done, true);
    }
    return status ? status : add_runs(cutter, whole, done, whole->size / item_size, false);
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
    struct recutting recutting = {.numbers = hc_array(base->n_files, sizeof *recutting.numbers)};
    hc_reusable_pieces *unchanged = &recutting.unchanged;
    save->progress.total = outlined_bytes(selection);
    h5ckpt_status status = recutting.numbers ? H5CKPT_OK : hc_nomem(err);
    if (!status && base->file)
        status = hc_find_unchanged(save, base, unchanged, err);
    if (!status && unchanged->count)
        status = hc_leftovers_count(base, selection, unchanged, err);
    if (!status && unchanged->count)
        status = hc_link_parts(save, base, unchanged, recutting.numbers, err);
    if (!status)
        status = hc_recut(selection, recut_piece, &recutting, err);
    free(recutting.numbers);
    free(unchanged->items);
    return status;
}
