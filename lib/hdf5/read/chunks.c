#include "hdf5/read/chunks.h"

#include "base/dtype.h"
#include "codec/chunk.h"
#include "hdf5/read/old_trees.h"

#include <stdlib.h>

/* Smaller chunks would take more memory to list than to read. */
enum { LEAST_CHUNK_BYTES = 2 << 10 };

static bool has_known_filters(const struct hc_dataset *dataset)
{
    const struct hc_filter *first = dataset->filters;
    bool is_shuffled = first->id == H5Z_FILTER_SHUFFLE && first->parameters[0] == dataset->element.size;
    return dataset->n_filters == 1U + is_shuffled && first[is_shuffled].id == H5Z_FILTER_DEFLATE &&
           !dataset->skips_edges;
}

uint64_t hc_chunks_band_bytes(const struct hc_dataset *dataset)
{
    if (dataset->layout != H5D_CHUNKED || !dataset->element.dtype || dataset->element.form != HC_AS_STORED ||
        dataset->chunk_bytes < LEAST_CHUNK_BYTES || dataset->chunk_bytes > HC_MAX_CHUNK_BYTES ||
        !has_known_filters(dataset))
        return 0;
    size_t axis = 0;
    while (axis + 1 < dataset->rank && hc_min(dataset->chunk[axis], dataset->shape[axis]) == 1)
        axis++;
    return hc_min(dataset->chunk[axis], dataset->shape[axis]) * dataset->element.size *
           hc_shape_elements(dataset->rank - axis - 1, dataset->shape + axis + 1);
}

/* Before 1.14, the calls that tell a chunk's address go through all chunks each time. So libhdf5 is asked to
 * read the chunk, and our driver notes the address instead of reading. */
static h5ckpt_status try_to_locate(struct hc_container *h5, const struct hc_dataset *dataset,
                                   const uint64_t *corner, struct hc_stored_chunk *stored, h5ckpt_error **err)
{
    hsize_t offset[H5S_MAX_RANK], size = 0;
    char untouched;
    for (size_t axis = 0; axis < dataset->rank; axis++)
        offset[axis] = corner[axis];
    *stored = (struct hc_stored_chunk){0};
    /* This fails alike for a chunk that was never written and for a damaged index. H5Dread tells them apart.
     */
    if (H5Dget_chunk_storage_size(dataset->object.id, offset, &size) < 0)
        return h5->read_status ? hc_container_fail(h5, "its place", err) : H5CKPT_OK;
    h5->raw_place = stored;
#if H5_VERSION_GE(2, 0, 0)
    herr_t result = H5Dread_chunk2(dataset->object.id, H5P_DEFAULT, offset, &stored->skipped_filters,
                                   &untouched, &(size_t){SIZE_MAX});
#else
    herr_t result =
        H5Dread_chunk(dataset->object.id, H5P_DEFAULT, offset, &stored->skipped_filters, &untouched);
#endif
    h5->raw_place = NULL;
    stored->is_written = result >= 0;
    return result < 0 && (size || h5->read_status) ? hc_container_fail(h5, "its place", err) : H5CKPT_OK;
}

/* A chunk that was never written has a size but no address while libhdf5 has it in its cache. The first
 * attempt then fails and evicts the chunk, so a second attempt succeeds. */
h5ckpt_status hc_chunk_locate(struct hc_container *h5, const struct hc_dataset *dataset,
                              const uint64_t *corner, struct hc_stored_chunk *stored, h5ckpt_error **err)
{
    h5ckpt_error *error = NULL;
    h5ckpt_status status = try_to_locate(h5, dataset, corner, stored, &error);
    bool again = hc_is_damage(status);
    hc_error_move(again ? NULL : err, error);
    return again ? try_to_locate(h5, dataset, corner, stored, err) : status;
}

/* Locates the chunk, and sets *suits if our threads can inflate it. */
static h5ckpt_status place(struct hc_container *h5, const struct hc_dataset *dataset, struct hc_piece *piece,
                           bool *suits, h5ckpt_error **err)
{
    struct hc_stored_chunk stored;
    h5ckpt_status status = hc_chunk_locate(h5, dataset, piece->box.offset, &stored, err);
    piece->address = stored.offset;
    piece->chunk->stored_size = stored.size;
    *suits = stored.size && stored.size <= hc_chunk_bound(dataset->chunk_bytes) && !stored.skipped_filters;
    return status;
}

static bool outline(const struct hc_dataset *dataset, struct hc_box grid, uint64_t number,
                    struct hc_arena *arena, struct hc_piece *piece)
{
    struct hc_box_buffer box;
    hc_box_next_run(dataset->rank, grid, number, 1, &box);
    for (size_t axis = 0; axis < dataset->rank; axis++) {
        box.offset[axis] *= dataset->chunk[axis];
        box.extent[axis] = hc_min(dataset->chunk[axis], dataset->shape[axis] - box.offset[axis]);
    }
    piece->box = (struct hc_box){hc_arena_copy(arena, box.offset, dataset->rank, sizeof *box.offset),
                                 hc_arena_copy(arena, box.extent, dataset->rank, sizeof *box.extent)};
    piece->size = hc_shape_elements(dataset->rank, box.extent) * dataset->element.size;
    return piece->box.offset && piece->box.extent;
}

/* The list grows as chunks are found, since a small file can declare very many. */
h5ckpt_status hc_chunks_list(struct hc_container *h5, const struct hc_dataset *dataset,
                             struct hc_arena *arena, h5ckpt_entry *entry, h5ckpt_error **err)
{
    uint64_t grid[H5CKPT_MAX_RANK];
    for (size_t axis = 0; axis < dataset->rank; axis++)
        grid[axis] = hc_ceil_div(dataset->shape[axis], dataset->chunk[axis]);
    uint64_t count = hc_shape_elements(dataset->rank, grid);
    struct hc_chunk chunk = {hc_arena_copy(arena, dataset->chunk, dataset->rank, sizeof *dataset->chunk),
                             .is_shuffled = dataset->n_filters == 2};
    HC_VECTOR(struct hc_piece) pieces = {0};
    h5ckpt_status status = chunk.shape
                               ? hc_chunk_tree_check(h5, dataset->object.outline.chunk_tree, dataset->rank,
                                                     dataset->chunk, dataset->most, err)
                               : hc_nomem(err);
    bool is_complete = count && count <= H5CKPT_MAX_COUNT;
    while (!status && is_complete && pieces.count < count) {
        struct hc_piece piece = {.chunk = hc_arena_copy(arena, &chunk, 1, sizeof chunk)};
        status =
            piece.chunk && outline(dataset, (struct hc_box){hc_origin, grid}, pieces.count, arena, &piece)
                ? place(h5, dataset, &piece, &is_complete, err)
                : hc_nomem(err);
        if (!status && !HC_APPEND(&pieces, piece))
            status = hc_nomem(err);
    }
    entry->n_pieces = !status && is_complete ? (uint32_t)count : 0;
    if (entry->n_pieces && !(entry->pieces = hc_arena_copy(arena, pieces.items, count, sizeof *pieces.items)))
        status = hc_nomem(err);
    free(pieces.items);
    return status;
}
