#include "native/write/leftovers.h"

#include "base/error.h"
#include "catalog/lookup.h"
#include "catalog/ties.h"
#include "native/reader.h"
#include "native/write/layout.h"

#include <stdlib.h>

static bool has_room_for(const h5ckpt_entry *entry, const h5ckpt_entry *saved)
{
    bool has_room = entry && entry->dtype == saved->dtype && entry->rank == saved->rank;
    for (size_t axis = 0; has_room && axis < saved->rank; axis++)
        has_room = entry->shape[axis] >= saved->shape[axis];
    return has_room;
}

/* Flags for free(), by the base's entries: the large tensors that `catalog` lacks under any of their keys, or
 * has with another type or with fewer elements along an axis. NULL if memory ran out. */
static bool *find_lost(const struct hc_base *base, const struct hc_catalog *catalog)
{
    const struct hc_catalog *earlier = &base->file->catalog;
    bool *is_lost = hc_array(earlier->entries.count, sizeof *is_lost), failed = !is_lost;
    struct hc_text key = {0};
    for (size_t i = 0; !failed && i < earlier->entries.count; i++) {
        const h5ckpt_entry *saved = earlier->entries.items[i];
        if (!hc_is_large_tensor(saved))
            continue;
        hc_text_clear(&key);
        hc_text_add_key(&key, saved);
        failed = key.failed;
        is_lost[hc_entry_origin(saved)->index] |=
            !has_room_for(hc_follow_key(hc_catalog_root(catalog), hc_text_string(&key)), saved);
    }
    hc_text_free(&key);
    if (failed)
        free(is_lost);
    return failed ? NULL : is_lost;
}

static const struct hc_summary_row *summary_of(const struct hc_base *base)
{
    return hc_sealed_index(base->file)->rows[HC_TABLE_SUMMARY];
}

h5ckpt_status hc_leftovers_clear(const struct hc_base *base, const struct hc_catalog *whole,
                                 uint64_t *clearance, h5ckpt_error **err)
{
    *clearance = 0;
    /* Release 1.1 linked a part whatever else it held. */
    if (!base->file || !(summary_of(base)->flags & HC_ONLY_STALE_RUNS))
        return H5CKPT_OK;
    bool *is_lost = find_lost(base, whole);
    if (!is_lost)
        return hc_nomem(err);
    *clearance = memchr(is_lost, true, base->file->catalog.entries.count * sizeof *is_lost)
                     ? 0
                     : summary_of(base)->checksum;
    free(is_lost);
    return H5CKPT_OK;
}

static bool may_stay_stale(const h5ckpt_entry *saved, const bool *is_lost)
{
    return hc_is_large_tensor(saved) && !is_lost[saved->index];
}

h5ckpt_status hc_leftovers_count(struct hc_base *base, const struct hc_catalog *selection,
                                 const hc_reusable_pieces *unchanged, h5ckpt_error **err)
{
    bool *is_lost = find_lost(base, selection);
    if (!is_lost)
        return hc_nomem(err);
    for (size_t i = 0; i < base->file->catalog.entries.count; i++) {
        const h5ckpt_entry *saved = base->file->catalog.entries.items[i];
        for (size_t k = 0; !saved->same_as && !may_stay_stale(saved, is_lost) && k < saved->n_pieces; k++)
            base->parts[saved->pieces[k].file].n_forbidden++;
    }
    for (size_t i = 0; i < unchanged->count; i++) {
        struct hc_placed saved = unchanged->items[i].saved;
        base->parts[saved.piece->file].n_forbidden -= !may_stay_stale(saved.entry, is_lost);
    }
    free(is_lost);
    return H5CKPT_OK;
}

bool hc_leftovers_are_allowed(const struct hc_base *base, uint32_t number)
{
    const struct hc_base_part *part = &base->parts[number];
    return !part->n_forbidden &&
           (part->is_listed_in_full || (base->clearance && base->clearance == summary_of(base)->checksum));
}
