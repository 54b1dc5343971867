#include "transfer/inflate.h"

#include "base/dtype.h"
#include "base/error.h"
#include "base/hash.h"
#include "catalog/lookup.h"
#include "codec/chunk.h"
#include "codec/shuffle.h"
#include "storage/trust.h"

static size_t room_for_stream(const struct hc_piece *piece)
{
    return hc_round_up(piece->chunk->stored_size, 64) + 64;
}

size_t hc_inflate_room(const h5ckpt_entry *entry, const struct hc_piece *piece)
{
    return room_for_stream(piece) + hc_chunk_workspace(hc_chunk_size(entry, piece));
}

/* A chunk at an edge of the tensor has padding, so the piece is taken from it run by run. */
static void take_items(const h5ckpt_entry *entry, const struct hc_piece *piece, const uint8_t *planes,
                       uint8_t *out)
{
    const uint64_t *shape = hc_chunk_shape(piece), *extent = piece->box.extent;
    size_t axis = entry->rank - 1U, width = h5ckpt_dtype_size(entry->dtype);
    while (axis && extent[axis] == shape[axis])
        axis--;
    uint64_t run = hc_shape_elements(entry->rank - axis, extent + axis),
             capacity = hc_shape_elements(entry->rank, shape);
    for (uint64_t done = 0; done * width < piece->size; done += run) {
        struct hc_box_buffer start;
        hc_box_next_run(entry->rank, (struct hc_box){hc_origin, extent}, done, 1, &start);
        uint64_t position = hc_box_position(entry->rank, (struct hc_box){hc_origin, shape}, start.offset);
        if (piece->chunk->is_shuffled)
            hc_unshuffle(out + done * width, planes + position, capacity, run, width);
        else
            hc_unshuffle(out + done * width, planes + position * width, 0, run * width, 1);
    }
}

/* Our hash also covers the bits that inflating passes over, and is faster than zlib's Adler-32. */
static h5ckpt_status check_hash(const struct hc_chunk *chunk, const char *stream, h5ckpt_error **err)
{
    uint64_t found = XXH3_64bits(stream, chunk->stored_size);
    if (found == chunk->stored_hash)
        return H5CKPT_OK;
    hc_trust_forget_all();
    return hc_fail(err, H5CKPT_ERR_CHECKSUM,
                   "its stored bytes have checksum %016" PRIx64 ", expected %016" PRIx64, found,
                   chunk->stored_hash);
}

h5ckpt_status hc_inflate(const h5ckpt_entry *entry, const struct hc_piece *piece, bool verify, char *room,
                         char *out, h5ckpt_error **err)
{
    const struct hc_chunk *chunk = piece->chunk;
    void *workspace = room + room_for_stream(piece) - (uintptr_t)room % 64;
    h5ckpt_status status = verify && chunk->has_hash ? check_hash(chunk, room, err) : H5CKPT_OK;
    if (!status)
        status = hc_chunk_inflate((h5ckpt_bytes){room, chunk->stored_size}, hc_chunk_size(entry, piece),
                                  !chunk->has_hash, workspace, err);
    if (status)
        hc_error_prefix(err, "changed or damaged: the chunk %s", hc_box_label(entry->rank, piece->box).text);
    else
        take_items(entry, piece, workspace, (uint8_t *)out);
    return status;
}

h5ckpt_status hc_prefer_chunks(const h5ckpt_file *file, const h5ckpt_entry **entry, uint64_t run_bytes,
                               h5ckpt_error **err)
{
    const struct hc_decoder *decoder = (*entry)->n_pieces == 1 ? (*entry)->pieces->decoder : NULL;
    if (!decoder || !decoder->list_chunks || (*entry)->problem)
        return H5CKPT_OK;
    h5ckpt_status status = decoder->list_chunks(file, *entry, run_bytes, entry, err);
    if (status)
        hc_error_prefix(err, "%s", hc_key_label(*entry).text);
    return status;
}
