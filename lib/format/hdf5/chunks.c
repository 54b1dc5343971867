#include "format/hdf5/chunks.h"

#include "base/dtype.h"
#include "codec/chunk.h"

#include <stdlib.h>

/* Smaller chunks would take more memory to list than to read. */
enum { LEAST_CHUNK_BYTES = 2 << 10 };

static H5Z_filter_t filter_at(const struct hc_dataset *dataset, unsigned position, unsigned *parameter)
{
    size_t count = 1;
    return H5Pget_filter2(dataset->creation, position, NULL, &count, parameter, 0, NULL, NULL);
}

static bool has_known_filters(const struct hc_dataset *dataset)
{
    int count = H5Pget_nfilters(dataset->creation);
    unsigned options, parameter = 0;
    if (count < 1 || count > 2 || filter_at(dataset, (unsigned)count - 1, &parameter) != H5Z_FILTER_DEFLATE ||
        H5Pget_chunk_opts(dataset->creation, &options) < 0 || options)
        return false;
    return count == 1 ||
           (filter_at(dataset, 0, &parameter) == H5Z_FILTER_SHUFFLE && parameter == dataset->element.size);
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
 * read it, and our driver notes the address instead. */
static bool locate(struct hc_container *h5, const struct hc_dataset *dataset, struct hc_piece *piece,
                   void *unused)
{
    hsize_t offset[H5S_MAX_RANK], size = 0;
    uint32_t skipped_filters = 0;
    for (size_t axis = 0; axis < dataset->rank; axis++)
        offset[axis] = piece->box.offset[axis];
    if (H5Dget_chunk_storage_size(dataset->object.id, offset, &size) < 0 || !size ||
        size > hc_chunk_bound(dataset->chunk_bytes))
        return false;
    piece->chunk->stored_size = size;
    h5->raw_offset = &piece->address;
#if H5_VERSION_GE(2, 0, 0)
    herr_t result =
        H5Dread_chunk2(dataset->object.id, H5P_DEFAULT, offset, &skipped_filters, unused, &(size_t){size});
#else
    herr_t result = H5Dread_chunk(dataset->object.id, H5P_DEFAULT, offset, &skipped_filters, unused);
#endif
    h5->raw_offset = NULL;
    return result >= 0 && !skipped_filters && piece->address;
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
                             .is_shuffled = H5Pget_nfilters(dataset->creation) == 2};
    HC_VECTOR(struct hc_piece) pieces = {0};
    void *unused = hc_aligned(hc_chunk_bound(dataset->chunk_bytes));
    bool has_memory = unused && chunk.shape, is_complete = count && count <= H5CKPT_MAX_COUNT;
    while (has_memory && is_complete && pieces.count < count) {
        struct hc_piece piece = {.chunk = hc_arena_copy(arena, &chunk, 1, sizeof chunk)};
        has_memory =
            piece.chunk && outline(dataset, (struct hc_box){hc_origin, grid}, pieces.count, arena, &piece);
        is_complete = has_memory && locate(h5, dataset, &piece, unused);
        has_memory = has_memory && HC_APPEND(&pieces, piece);
    }
    entry->n_pieces = has_memory && is_complete ? (uint32_t)count : 0;
    if (entry->n_pieces)
        has_memory =
            (entry->pieces = hc_arena_copy(arena, pieces.items, count, sizeof *pieces.items)) != NULL;
    free(pieces.items);
    free(unused);
    if (h5->read_status)
        return hc_container_fail(h5, "the dataset's chunks", err);
    return has_memory ? H5CKPT_OK : hc_nomem(err);
}
