#include "native/write/cutter.h"

#include "base/error.h"

h5ckpt_status hc_cutter_keep(struct hc_cutter *cutter, struct hc_piece piece, h5ckpt_error **err)
{
    return HC_APPEND(&cutter->pieces, piece) ? H5CKPT_OK : hc_nomem(err);
}

h5ckpt_status hc_cutter_cut(struct hc_cutter *cutter, const struct hc_piece *whole, uint64_t *done,
                            uint64_t most, struct hc_piece piece, h5ckpt_error **err)
{
    struct hc_box_buffer run;
    *done += hc_box_next_run(hc_entry_grid(cutter->entry).rank, whole->box, *done, most, &run);
    piece.bound_shard = whole->bound_shard;
    h5ckpt_status status = hc_piece_set_box(cutter->entry, &piece, hc_box_of(&run), err);
    return status ? status : hc_cutter_keep(cutter, piece, err);
}

h5ckpt_status hc_cutter_finish(struct hc_cutter *cutter, h5ckpt_error **err)
{
    h5ckpt_entry *entry = cutter->entry;
    if (!cutter->pieces.count)
        return H5CKPT_OK;
    entry->n_pieces = (uint32_t)cutter->pieces.count;
    entry->pieces = hc_arena_copy(hc_catalog_arena(entry->node->catalog), cutter->pieces.items,
                                  entry->n_pieces, sizeof *entry->pieces);
    cutter->pieces.count = 0;
    return entry->pieces ? H5CKPT_OK : hc_nomem(err);
}
