#include "native/write/chunking.h"

#include "base/dtype.h"
#include "base/error.h"
#include "native/write/cutter.h"
#include "native/write/layout.h"
#include "transfer/deflate.h"

#include <stdlib.h>

/* The new pieces that replace one of the plan's placed pieces. */
struct replacement {
    size_t first, count; /* among its entry's new pieces */
};

struct chunking {
    struct hc_save *save;
    struct hc_arena *arena;
    bool *shrinks;                    /* by write */
    struct replacement *replacements; /* likewise */
    size_t *next;                     /* by file: its next write */
    hc_placed_list placed;
    HC_VECTOR(struct hc_write) writes;
    h5ckpt_error **err;
};

/* Chunks are runs of whole rows of one axis. They are as even as can be, since HDF5 pads the last to the size
 * of the others. Returns the items in a chunk, and sets *turn to the items in all rows of that axis. */
static uint64_t chunk_items(const h5ckpt_entry *entry, const uint64_t *extent, uint64_t *turn)
{
    uint64_t most = HC_CHUNK_BYTES / h5ckpt_dtype_size(entry->dtype),
             row = hc_shape_elements(entry->rank, extent);
    size_t axis = 0;
    do {
        *turn = row;
        row /= extent[axis++];
    } while (row > most);
    uint64_t rows = *turn / row;
    return hc_ceil_div(rows, hc_ceil_div(rows, most / row)) * row;
}

static h5ckpt_status add_chunks(struct chunking *chunking, struct hc_cutter *cutter,
                                const struct hc_piece *whole)
{
    const h5ckpt_entry *entry = cutter->entry;
    uint64_t turn, most = chunk_items(entry, whole->box.extent, &turn);
    struct hc_chunk chunk = {.is_shuffled = true, .has_hash = true};
    h5ckpt_status status = H5CKPT_OK;
    for (uint64_t done = 0; !status && done * h5ckpt_dtype_size(entry->dtype) < whole->size;) {
        struct hc_piece piece = {.file = whole->file,
                                 .chunk = hc_arena_copy(chunking->arena, &chunk, 1, sizeof chunk)};
        status = piece.chunk ? hc_cutter_cut(cutter, whole, &done, hc_min(most, turn - done % turn), piece)
                             : hc_nomem(cutter->err);
        /* In the main file, all chunks of a tensor have the shape of the first. */
        if (!status && !chunk.shape && !whole->file)
            piece.chunk->shape = chunk.shape = cutter->pieces.items[cutter->pieces.count - 1].box.extent;
    }
    return status;
}

static h5ckpt_status recut_piece(void *context, struct hc_cutter *cutter, const struct hc_piece *piece)
{
    struct chunking *chunking = context;
    const hc_placed_list *placed = &chunking->save->plan->placed;
    size_t write = chunking->next[piece->file], first = cutter->pieces.count;
    if (write >= placed->count || placed->items[write].piece != piece)
        return hc_cutter_keep(cutter, *piece);
    h5ckpt_status status =
        chunking->shrinks[write] ? add_chunks(chunking, cutter, piece) : hc_cutter_keep(cutter, *piece);
    chunking->replacements[write] = (struct replacement){first, cutter->pieces.count - first};
    chunking->next[piece->file]++;
    return status;
}

static h5ckpt_status add_writes(struct chunking *chunking, size_t old, struct hc_output *output)
{
    struct hc_write write = chunking->save->writes[old];
    struct replacement new = chunking->replacements[old];
    for (size_t i = new.first; i < new.first + new.count; i++) {
        struct hc_placed placed = {write.entry, &write.entry->pieces[i]};
        write.piece = placed.piece;
        write.checksums =
            hc_arena_array(chunking->arena, hc_ceil_div(write.piece->size, HC_BLOCK_BYTES), sizeof(uint64_t));
        if (!write.checksums || !HC_APPEND(&chunking->placed, placed) || !HC_APPEND(&chunking->writes, write))
            return hc_nomem(chunking->err);
        write.bytes = write.bytes ? write.bytes + write.piece->size : NULL;
    }
    if (!chunking->shrinks[old])
        return hc_layout_append(output, chunking->placed.items[chunking->placed.count - 1], chunking->err);
    output->count += new.count;
    output->n_chunks += new.count;
    return H5CKPT_OK;
}

static h5ckpt_status refill(struct chunking *chunking, struct hc_output *output)
{
    struct hc_output old = *output;
    *output = (struct hc_output){
        .first = chunking->placed.count, .data_end = HC_DATA_START, .saved_rank = old.saved_rank};
    h5ckpt_status status = H5CKPT_OK;
    for (int shrinks = 0; shrinks <= 1; shrinks++) {
        for (size_t i = old.first; !status && i < old.first + old.count; i++)
            status = chunking->shrinks[i] == shrinks ? add_writes(chunking, i, output) : H5CKPT_OK;
    }
    output->data_end = hc_round_up(output->data_end, HC_ALIGNMENT);
    return status;
}

h5ckpt_status hc_cut_into_chunks(struct hc_save *save, h5ckpt_error **err)
{
    struct hc_plan *plan = save->plan;
    struct hc_layout *layout = plan->layout;
    size_t count = plan->placed.count;
    struct chunking chunking = {save,
                                hc_catalog_arena(&plan->selection),
                                hc_array(count, sizeof(bool)),
                                hc_array(count, sizeof(struct replacement)),
                                hc_array(1 + layout->linked.count + layout->parts.count, sizeof(size_t)),
                                .err = err};
    h5ckpt_status status =
        chunking.shrinks && chunking.replacements && chunking.next && HC_RESERVE(&chunking.writes, count + 1)
            ? hc_transfer_sample(&save->source, save->writes, count, save->progress.threads, chunking.shrinks,
                                 err)
            : hc_nomem(err);
    for (size_t i = count; !status && i-- > 0;)
        chunking.next[plan->placed.items[i].piece->file] = i;
    if (!status)
        status = hc_recut(&plan->selection, recut_piece, &chunking, err);
    if (!status)
        status = refill(&chunking, &layout->main);
    for (size_t i = 0; !status && i < layout->parts.count; i++)
        status = refill(&chunking, &layout->parts.items[i]);
    free(plan->placed.items);
    free(save->writes);
    plan->placed = chunking.placed;
    save->writes = chunking.writes.items;
    free(chunking.shrinks);
    free(chunking.replacements);
    free(chunking.next);
    return status;
}
