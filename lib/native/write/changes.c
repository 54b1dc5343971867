#include "native/write/changes.h"

#include "base/dtype.h"
#include "base/error.h"
#include "catalog/lookup.h"
#include "catalog/shards.h"
#include "catalog/ties.h"
#include "transfer/compare.h"

#include <stdlib.h>

/* A part's datasets are what h5py reads, so they must have the type and rank that this save would give them.
 * A tensor that has grown keeps its old rows. */
static bool is_stored_alike(const h5ckpt_entry *entry, const h5ckpt_entry *saved)
{
    if (entry->dtype != saved->dtype || entry->rank != saved->rank || (entry->flags ^ saved->flags) & HC_TEXT)
        return false;
    return entry->dtype != H5CKPT_STRING ||
           (hc_shape_equal(entry->rank, entry->shape, saved->rank, saved->shape) &&
            (entry->size == saved->size || !(entry->flags & HC_TEXT)));
}

static bool consider(hc_reusable_pieces *found, struct hc_reusable_piece candidate,
                     const struct hc_piece *piece)
{
    size_t rank = hc_entry_grid(candidate.entry).rank;
    candidate.saved.piece = (struct hc_piece *)piece;
    if (!piece->file || !piece->size ||
        !hc_box_is_run(rank, candidate.whole->box, piece->box, &candidate.first))
        return true;
    /* A string array's lengths are never cut. */
    uint64_t cut = candidate.first ? candidate.first : piece->size;
    return cut < hc_entry_lengths_size(candidate.entry) || HC_APPEND(found, candidate);
}

static int by_first(const void *a, const void *b)
{
    return hc_order(((const struct hc_reusable_piece *)a)->first,
                    ((const struct hc_reusable_piece *)b)->first);
}

/* Only a malformed base has pieces that overlap. */
static void sort_and_drop_overlaps(hc_reusable_pieces *found, size_t start)
{
    if (found->count - start < 2)
        return;
    qsort(found->items + start, found->count - start, sizeof *found->items, by_first);
    size_t kept = start, item_size = hc_entry_grid(found->items[start].entry).item_size;
    for (uint64_t i = start, end = 0; i < found->count; i++) {
        if (found->items[i].first < end)
            continue;
        end = found->items[i].first + found->items[i].saved.piece->size / item_size;
        found->items[kept++] = found->items[i];
    }
    found->count = kept;
}

static bool list_for_entry(hc_reusable_pieces *found, const h5ckpt_entry *entry, const h5ckpt_entry *saved)
{
    bool listed = true;
    for (size_t i = 0; listed && i < entry->n_pieces; i++) {
        struct hc_reusable_piece candidate = {entry, &entry->pieces[i], .saved.entry = saved};
        struct hc_box_search search = {saved->tree, entry->pieces[i].box};
        size_t start = found->count;
        if (saved->n_pieces == 1)
            listed = consider(found, candidate, saved->pieces);
        for (const struct hc_piece *piece; listed && saved->tree && (piece = hc_box_search_next(&search));)
            listed = consider(found, candidate, piece);
        sort_and_drop_overlaps(found, start);
    }
    return listed;
}

static h5ckpt_status list_candidates(const struct hc_catalog *selection, const struct hc_catalog *base,
                                     hc_reusable_pieces *found, h5ckpt_error **err)
{
    /* Tensors that were tied and no longer are cannot both lie in one place. */
    bool *is_taken = hc_array(base->entries.count, sizeof *is_taken), listed = is_taken != NULL;
    struct hc_text key = {0};
    for (size_t i = 0; listed && i < selection->entries.count; i++) {
        const h5ckpt_entry *entry = selection->entries.items[i];
        if (entry->same_as || !entry->n_pieces || !entry->size)
            continue;
        hc_text_clear(&key);
        hc_text_add_key(&key, entry);
        const h5ckpt_entry *saved = hc_follow_key(hc_catalog_root(base), hc_text_string(&key));
        saved = saved ? hc_entry_origin(saved) : NULL;
        listed = !key.failed;
        if (listed && saved && !is_taken[saved->index] && is_stored_alike(entry, saved))
            listed = is_taken[saved->index] = list_for_entry(found, entry, saved);
    }
    hc_text_free(&key);
    free(is_taken);
    return listed ? H5CKPT_OK : hc_nomem(err);
}

static h5ckpt_status drop_changed(struct hc_save *save, const struct hc_base *base,
                                  hc_reusable_pieces *candidates, h5ckpt_error **err)
{
    /* A save without H5CKPT_SAVE_COMPRESS shares no compressed piece. */
    size_t count = 0;
    for (size_t i = 0; i < candidates->count; i++) {
        if (!candidates->items[i].saved.piece->chunk || save->flags & H5CKPT_SAVE_COMPRESS)
            candidates->items[count++] = candidates->items[i];
    }
    struct hc_piece *pieces = hc_array(count, sizeof *pieces);
    struct hc_write *writes = hc_array(count, sizeof *writes);
    _Atomic bool *differs = hc_array(count, sizeof *differs);
    h5ckpt_status status = pieces && writes && differs ? H5CKPT_OK : hc_nomem(err);
    for (size_t i = 0; !status && i < count; i++) {
        const struct hc_reusable_piece *candidate = &candidates->items[i];
        pieces[i] = *candidate->saved.piece;
        pieces[i].bound_shard = candidate->whole->bound_shard;
        writes[i] = hc_write_of((struct hc_placed){candidate->entry, &pieces[i]}, NULL);
    }
    /* Values that equal those of a base without a NaN have none either. */
    struct hc_source source = save->source;
    if (base->file->stamp.nans == HC_NANS_NONE)
        source.found_nan = NULL;
    if (!status)
        status = hc_transfer_compare(&source, writes, count, differs, &save->progress, err);
    candidates->count = 0;
    for (size_t i = 0; !status && i < count; i++) {
        if (!differs[i])
            candidates->items[candidates->count++] = candidates->items[i];
    }
    free(pieces);
    free(writes);
    free(differs);
    return status;
}

h5ckpt_status hc_find_unchanged(struct hc_save *save, const struct hc_base *base,
                                hc_reusable_pieces *unchanged, h5ckpt_error **err)
{
    h5ckpt_status status = list_candidates(&save->plan->selection, &base->file->catalog, unchanged, err);
    return status ? status : drop_changed(save, base, unchanged, err);
}
