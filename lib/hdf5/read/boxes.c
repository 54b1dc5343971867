#include "hdf5/read/boxes.h"

#include "base/dtype.h"
#include "hdf5/read/filters.h"
#include "hdf5/read/old_trees.h"
#include "transfer/copy.h"

#include <stdlib.h>

/* A tile is the chunks that are read together. libhdf5 allocates some kilobytes for each chunk of a read. */
enum { CHUNKS_PER_TILE = 256, TILE_BYTES = 1 << 20, CACHE_LINE_BYTES = 64 };

struct box_read {
    struct hc_container *h5;
    const struct hc_dataset *dataset;
    hid_t memory_type;
    bool converts; /* libhdf5 changes the elements on their way */
    struct hc_filters filters;
    char *tile; /* where narrow chunks are put side by side within the processor's cache; else NULL */
};

/* Elements in C order. With the box {0}, `items` is one element that is repeated. */
struct array {
    struct hc_box box;
    char *items;
};

static h5ckpt_status copy_box(const struct hc_dataset *dataset, struct hc_box box, struct array to,
                              struct array from, h5ckpt_error **err)
{
    static const h5ckpt_dtype words[] = {H5CKPT_U8, H5CKPT_U16, H5CKPT_U32, H5CKPT_U64};
    size_t item_size = dataset->element.size, log2_word = 0, rank = 0;
    while (log2_word + 1 < HC_COUNT(words) && item_size % ((size_t)2 << log2_word) == 0)
        log2_word++;
    int64_t to_strides[H5CKPT_MAX_RANK + 1], from_strides[H5CKPT_MAX_RANK + 1] = {0};
    uint64_t extent[H5CKPT_MAX_RANK + 1];
    hc_dense_strides(dataset->rank, to.box.extent, item_size, to_strides);
    to.items += hc_distance(dataset->rank, to_strides, to.box, box);
    if (from.box.extent) {
        hc_dense_strides(dataset->rank, from.box.extent, item_size, from_strides);
        from.items += hc_distance(dataset->rank, from_strides, from.box, box);
    }
    /* A tile has fewer than 2^32 elements, so leaving out the axes of length 1 makes room for one more. */
    for (size_t axis = 0; axis < dataset->rank; axis++) {
        extent[rank] = box.extent[axis];
        to_strides[rank] = to_strides[axis];
        from_strides[rank] = from_strides[axis];
        rank += box.extent[axis] > 1;
    }
    extent[rank] = item_size >> log2_word;
    to_strides[rank] = from_strides[rank] = 1 << log2_word;
    return hc_copy(rank + 1, extent, (struct hc_strided){to.items, to_strides, words[log2_word]},
                   (struct hc_strided){from.items, from_strides, words[log2_word]}, err);
}

static bool select_box(hid_t space, size_t rank, struct hc_box box, const uint64_t *origin)
{
    hsize_t start[H5S_MAX_RANK], extent[H5S_MAX_RANK];
    for (size_t axis = 0; axis < rank; axis++) {
        start[axis] = box.offset[axis] - origin[axis];
        extent[axis] = box.extent[axis];
    }
    return !rank || H5Sselect_hyperslab(space, H5S_SELECT_SET, start, NULL, extent, NULL) >= 0;
}

static h5ckpt_status read_by_libhdf5(const struct box_read *reading, struct hc_box box, struct array out,
                                     h5ckpt_error **err)
{
    size_t rank = reading->dataset->rank;
    hsize_t shape[H5S_MAX_RANK];
    for (size_t axis = 0; axis < rank; axis++)
        shape[axis] = out.box.extent[axis];
    hid_t id = reading->dataset->object.id, file_space = H5Dget_space(id);
    hid_t memory_space = file_space < 0 ? H5I_INVALID_HID : H5Screate_simple((int)rank, shape, NULL);
    bool read = memory_space >= 0 && select_box(file_space, rank, box, hc_origin) &&
                select_box(memory_space, rank, box, out.box.offset) &&
                H5Dread(id, reading->memory_type, memory_space, file_space, H5P_DEFAULT, out.items) >= 0;
    h5ckpt_status status = read ? H5CKPT_OK : hc_container_fail(reading->h5, "the dataset", err);
    hc_hdf5_release(memory_space);
    hc_hdf5_release(file_space);
    return status;
}

static bool has_hidden_fill(const struct box_read *reading)
{
    const struct hc_dataset *dataset = reading->dataset;
    return dataset->object.outline.has_fill && dataset->element.form == HC_HEAP_STRING && !reading->converts;
}

/* For a box that was never written, where libhdf5 has put empty strings. */
static h5ckpt_status put_fill(const struct hc_dataset *dataset, struct hc_box box, struct array out,
                              h5ckpt_error **err)
{
    struct hc_box_buffer common;
    struct array fill = {.items = (char *)dataset->object.outline.fill};
    return hc_box_intersect(dataset->rank, box, out.box, &common)
               ? copy_box(dataset, hc_box_of(&common), out, fill, err)
               : H5CKPT_OK;
}

/* Sets *is_left if the chunk is sound or absent but was not copied, so that H5Dread must read it. */
static h5ckpt_status read_chunk(struct box_read *reading, struct hc_box chunk, struct array out,
                                bool *is_left, h5ckpt_error **err)
{
    const struct hc_dataset *dataset = reading->dataset;
    struct hc_stored_chunk stored;
    const char *items = NULL;
    h5ckpt_status status = hc_chunk_locate(reading->h5, dataset, chunk.offset, &stored, err);
    if (dataset->skips_edges && !hc_box_fits(dataset->rank, chunk, dataset->shape))
        stored.skipped_filters = UINT32_MAX;
    if (!status && stored.is_written)
        status = hc_filters_undo(&reading->filters, stored, &items, err);
    if (status) {
        hc_error_prefix(err, "the chunk %s", hc_box_label(dataset->rank, chunk).text);
        return status;
    }
    struct hc_box_buffer common;
    *is_left |= !items || reading->converts;
    if (*is_left || !hc_box_intersect(dataset->rank, chunk, out.box, &common))
        return H5CKPT_OK;
    return copy_box(dataset, hc_box_of(&common), out, (struct array){chunk, (char *)items}, err);
}

static void scale(const struct hc_dataset *dataset, struct hc_box_buffer *box)
{
    for (size_t axis = 0; axis < dataset->rank; axis++) {
        box->offset[axis] *= dataset->chunk[axis];
        box->extent[axis] *= dataset->chunk[axis];
    }
}

static h5ckpt_status fill_unwritten_chunks(const struct box_read *reading, const struct hc_box_buffer *tile,
                                           struct array out, h5ckpt_error **err)
{
    const struct hc_dataset *dataset = reading->dataset;
    h5ckpt_status status = H5CKPT_OK;
    for (uint64_t i = 0, count = hc_shape_elements(dataset->rank, tile->extent); !status && i < count; i++) {
        struct hc_box_buffer chunk;
        struct hc_stored_chunk stored;
        hc_box_next_run(dataset->rank, hc_box_of(tile), i, 1, &chunk);
        scale(dataset, &chunk);
        status = hc_chunk_locate(reading->h5, dataset, chunk.offset, &stored, err);
        if (!status && !stored.is_written)
            status = put_fill(dataset, hc_box_of(&chunk), out, err);
    }
    return status;
}

/* `tile` is a box of the grid of chunks. */
static h5ckpt_status read_tile(struct box_read *reading, const struct hc_box_buffer *tile, struct array out,
                               h5ckpt_error **err)
{
    const struct hc_dataset *dataset = reading->dataset;
    struct hc_box_buffer covered = *tile, part, chunk;
    scale(dataset, &covered);
    hc_box_intersect(dataset->rank, out.box, hc_box_of(&covered), &part);
    struct array gathered = reading->tile ? (struct array){hc_box_of(&part), reading->tile} : out;
    bool is_left = false;
    h5ckpt_status status = H5CKPT_OK;
    for (uint64_t i = 0, count = hc_shape_elements(dataset->rank, tile->extent); !status && i < count; i++) {
        hc_box_next_run(dataset->rank, hc_box_of(tile), i, 1, &chunk);
        scale(dataset, &chunk);
        status = read_chunk(reading, hc_box_of(&chunk), gathered, &is_left, err);
    }
    if (status || !is_left)
        return status || !reading->tile ? status : copy_box(dataset, gathered.box, out, gathered, err);
    status = read_by_libhdf5(reading, hc_box_of(&part), out, err);
    return status || !has_hidden_fill(reading) ? status : fill_unwritten_chunks(reading, tile, out, err);
}

static uint64_t chunks_per_tile(const struct hc_dataset *dataset)
{
    return hc_min(hc_max(TILE_BYTES / dataset->chunk_bytes, 1), CHUNKS_PER_TILE);
}

static h5ckpt_status read_array(struct box_read *reading, struct array out, h5ckpt_error **err)
{
    const struct hc_dataset *dataset = reading->dataset;
    if (dataset->layout != H5D_CHUNKED)
        return has_hidden_fill(reading) && !H5Dget_storage_size(dataset->object.id)
                   ? put_fill(dataset, out.box, out, err)
                   : read_by_libhdf5(reading, out.box, out, err);
    struct hc_box_buffer grid, tile;
    for (size_t axis = 0; axis < dataset->rank; axis++) {
        grid.offset[axis] = out.box.offset[axis] / dataset->chunk[axis];
        grid.extent[axis] = hc_ceil_div(out.box.offset[axis] + out.box.extent[axis], dataset->chunk[axis]) -
                            grid.offset[axis];
    }
    h5ckpt_status status = H5CKPT_OK;
    for (uint64_t done = 0, count = hc_shape_elements(dataset->rank, grid.extent); !status && done < count;) {
        done += hc_box_next_run(dataset->rank, hc_box_of(&grid), done, chunks_per_tile(dataset), &tile);
        status = read_tile(reading, &tile, out, err);
    }
    return status;
}

static h5ckpt_status prepare_chunks(struct box_read *reading, h5ckpt_error **err)
{
    const struct hc_dataset *dataset = reading->dataset;
    h5ckpt_status status = hc_chunk_tree_check(reading->h5, dataset->object.outline.chunk_tree, dataset->rank,
                                               dataset->chunk, dataset->most, err);
    reading->filters = (struct hc_filters){reading->h5, dataset};
    size_t last = dataset->rank - 1;
    if (status || reading->converts || chunks_per_tile(dataset) == 1 ||
        dataset->chunk[last] >= dataset->shape[last] ||
        dataset->chunk[last] * dataset->element.size >= CACHE_LINE_BYTES)
        return status;
    reading->tile = hc_aligned(chunks_per_tile(dataset) * dataset->chunk_bytes);
    return reading->tile ? H5CKPT_OK : hc_nomem(err);
}

static h5ckpt_status read_run(struct box_read *reading, struct hc_box box, uint64_t first, uint64_t count,
                              char *out, h5ckpt_error **err)
{
    const struct hc_dataset *dataset = reading->dataset;
    size_t item_size = H5Tget_size(reading->memory_type);
    h5ckpt_status status = dataset->layout == H5D_CHUNKED ? prepare_chunks(reading, err) : H5CKPT_OK;
    for (uint64_t done = 0; !status && done < count;) {
        struct hc_box_buffer run;
        char *items = out + done * item_size;
        done += hc_box_next_run(dataset->rank, box, first + done, count - done, &run);
        status = read_array(reading, (struct array){hc_box_of(&run), items}, err);
    }
    free(reading->filters.buffers[0]);
    free(reading->filters.buffers[1]);
    free(reading->tile);
    return status;
}

h5ckpt_status hc_box_read(struct hc_container *h5, const struct hc_dataset *dataset, struct hc_box box,
                          uint64_t first, uint64_t count, char *out, h5ckpt_error **err)
{
    const struct hc_element *element = &dataset->element;
    struct box_read reading = {h5, dataset, hc_element_begin_read(h5, element, dataset->type),
                               element->form == HC_CONVERTED};
    h5ckpt_status status = reading.memory_type < 0 ? hc_container_fail(h5, "the dataset", err)
                                                   : read_run(&reading, box, first, count, out, err);
    hc_element_end_read(element, reading.memory_type);
    hc_element_swap(element, out, count);
    return status;
}

h5ckpt_status hc_dataset_read_as(struct hc_container *h5, const struct hc_dataset *dataset, hid_t memory_type,
                                 void *out, h5ckpt_error **err)
{
    struct box_read reading = {h5, dataset, memory_type, true};
    return read_run(&reading, (struct hc_box){hc_origin, dataset->shape}, 0,
                    hc_shape_elements(dataset->rank, dataset->shape), out, err);
}
