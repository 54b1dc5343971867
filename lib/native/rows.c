/* Which rows of a saved tensor each rank wrote. The names of the parts tell. */
#include "native/reader.h"
#include "storage/file_names.h"

#include <string.h>

/* A row counts for the rank whose part has its first element, so that the ranks' rows add up. */
static bool find_own_rows(const h5ckpt_file *file, const h5ckpt_entry *entry, uint32_t rank, uint64_t *rows)
{
    const struct hc_part_row *parts = hc_sealed_index(file)->rows[HC_TABLE_PARTS];
    uint64_t total = *rows = 0;
    for (const struct hc_piece *piece = entry->pieces; piece < entry->pieces + entry->n_pieces; piece++) {
        if (!piece->file ||
            memcmp(piece->box.offset + 1, hc_origin, (entry->rank - 1) * sizeof(uint64_t)) != 0)
            continue;
        uint32_t writer = hc_rank_in_part_name(parts[piece->file - 1].name);
        total += writer < file->stamp.n_ranks ? piece->box.extent[0] : 0;
        *rows += writer == rank ? piece->box.extent[0] : 0;
    }
    return total == entry->shape[0];
}

uint64_t h5ckpt_entry_rows_for_rank(const h5ckpt_entry *entry, uint32_t rank, uint32_t n_ranks)
{
    if (!entry || !entry->rank || rank >= n_ranks)
        return 0;
    const struct hc_catalog *catalog = entry->node->catalog;
    const h5ckpt_file *file = catalog->kind == HC_OF_FILE ? (const h5ckpt_file *)catalog : NULL;
    uint64_t rows;
    if (file && file->stamp.n_ranks == n_ranks && entry->flags & HC_SHARDED && !entry->problem &&
        find_own_rows(file, entry->same_as ? entry->same_as : entry, rank, &rows))
        return rows;
    return entry->shape[0] / n_ranks + (rank < entry->shape[0] % n_ranks);
}
