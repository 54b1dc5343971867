#include "native/write/cutter.h"

#include "base/error.h"

#include <stdlib.h>

h5ckpt_status hc_cutter_keep(struct hc_cutter *cutter, struct hc_piece piece)
{
    return HC_APPEND(&cutter->pieces, piece) ? H5CKPT_OK : hc_nomem(cutter->err);
}

h5ckpt_status hc_cutter_cut(struct hc_cutter *cutter, const struct hc_piece *whole, uint64_t *done,
                            uint64_t most, struct hc_piece piece)
{
    struct hc_box_buffer run;
    *done += hc_box_next_run(hc_entry_grid(cutter->entry).rank, whole->box, *done, most, &run);
    piece.bound_shard = whole->bound_shard;
    h5ckpt_status status = hc_piece_set_box(cutter->entry, &piece, hc_box_of(&run), cutter->err);
    return status ? status : hc_cutter_keep(cutter, piece);
}

static h5ckpt_status replace_pieces(const struct hc_cutter *cutter)
{
    h5ckpt_entry *entry = cutter->entry;
    size_t count = cutter->pieces.count;
    if (count != entry->n_pieces && !(entry->pieces = hc_arena_array(hc_catalog_arena(entry->node->catalog),
                                                                     count, sizeof *entry->pieces)))
        return hc_nomem(cutter->err);
    memcpy(entry->pieces, cutter->pieces.items, count * sizeof *entry->pieces);
    entry->n_pieces = (uint32_t)count;
    if (count > 1)
        entry->flags &= (uint16_t)~HC_TEXT;
    return H5CKPT_OK;
}

h5ckpt_status hc_recut(const struct hc_catalog *selection, hc_piece_cutter cut, void *context,
                       h5ckpt_error **err)
{
    struct hc_cutter cutter = {.err = err};
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && i < selection->entries.count; i++) {
        h5ckpt_entry *entry = cutter.entry = selection->entries.items[i];
        cutter.pieces.count = 0;
        for (size_t k = 0; !status && !entry->same_as && k < entry->n_pieces; k++)
            status = cut(context, &cutter, &entry->pieces[k]);
        if (entry->same_as)
            entry->flags = entry->same_as->flags;
        else if (!status && cutter.pieces.count)
            status = replace_pieces(&cutter);
    }
    free(cutter.pieces.items);
    return status;
}
