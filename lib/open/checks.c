#include "open/checks.h"

#include "base/error.h"
#include "catalog/lookup.h"
#include "catalog/shards.h"

static h5ckpt_status check_places(const h5ckpt_file *file, const h5ckpt_entry *entry, h5ckpt_error **err)
{
    for (size_t i = 0; i < entry->n_pieces; i++) {
        const struct hc_piece *piece = &entry->pieces[i];
        if (!piece->size || (piece->decoder && piece->decoder->read))
            continue;
        uint64_t size = hc_stored_size(file, piece->file);
        if (piece->address > size || hc_piece_stored_size(piece) > size - piece->address)
            return hc_fail(err, H5CKPT_ERR_FORMAT,
                           "%s has %" PRIu64 " bytes at %" PRIu64 ", but %s has only %" PRIu64 " in all",
                           hc_key_label(entry).text, hc_piece_stored_size(piece), piece->address,
                           hc_stored_name(file, piece->file), size);
    }
    return H5CKPT_OK;
}

static h5ckpt_status check_pieces(h5ckpt_entry *entry, h5ckpt_error **err)
{
    if (entry->n_pieces == 1 && entry->pieces->size == entry->size)
        return H5CKPT_OK;
    struct hc_grid grid = hc_entry_grid(entry);
    entry->tree =
        hc_box_tree_new(hc_catalog_arena(entry->node->catalog), grid.rank, entry->pieces, entry->n_pieces);
    if (!entry->tree)
        return hc_nomem(err);
    h5ckpt_error *fault = NULL;
    h5ckpt_status status = hc_check_tiling(entry, grid.rank, grid.shape, HC_DISJOINT_AND_COMPLETE, &fault);
    if (status)
        status = hc_entry_set_problem(entry, status, err, "%s", h5ckpt_error_message(fault));
    h5ckpt_error_free(fault);
    return status;
}

/* Those within an equal share stay readable, and together they fit. */
static h5ckpt_status enforce_budget(const struct hc_catalog *catalog, uint64_t budget, h5ckpt_error **err)
{
    uint64_t total = 0;
    for (size_t i = 0; i < catalog->entries.count; i++)
        total = hc_min(total + hc_entry_memory(catalog->entries.items[i]), UINT64_MAX / 2);
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && total > budget && i < catalog->entries.count; i++) {
        if (hc_entry_memory(catalog->entries.items[i]) > budget / catalog->entries.count)
            status = hc_entry_set_problem(catalog->entries.items[i], H5CKPT_ERR_LIMIT, err,
                                          "the tensors declare %" PRIu64
                                          " bytes in total; the limit for this file is %" PRIu64
                                          " (max_bytes raises it)",
                                          total, budget);
    }
    return status;
}

h5ckpt_status hc_check_catalog(h5ckpt_file *file, h5ckpt_error **err)
{
    const struct hc_catalog *catalog = &file->catalog;
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && i < catalog->entries.count; i++) {
        h5ckpt_entry *entry = catalog->entries.items[i];
        if (entry->same_as || entry->problem)
            continue;
        status = check_places(file, entry, err);
        if (!status)
            status = check_pieces(entry, err);
    }
    if (!status)
        status = enforce_budget(catalog, hc_file_budget(file), err);
    for (size_t i = 0; i < catalog->entries.count; i++) {
        h5ckpt_entry *entry = catalog->entries.items[i];
        if (entry->same_as) {
            entry->tree = entry->same_as->tree;
            entry->problem = entry->same_as->problem;
        }
    }
    return status;
}
