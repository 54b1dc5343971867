#include "format/hdf5/slab.h"

#include "base/dtype.h"

#include <stdlib.h>

/* libhdf5 allocates some kilobytes for each chunk that one read touches. */
enum { CHUNKS_PER_READ = 256 };

struct filling {
    struct hc_container *h5;
    const struct hc_dataset *dataset;
    hid_t memory_type, file_space;
};

struct span {
    uint64_t first, end;
};

struct hc_values hc_values_of(const struct hc_dataset *dataset)
{
    return (struct hc_values){dataset->object.address, dataset->rank,
                              hc_shape_elements(dataset->rank, dataset->shape), dataset->element};
}

/* The shortest run of the box's elements around `position` that shares no chunk with the rest. */
static struct span band_around(const struct hc_dataset *dataset, struct hc_box box, uint64_t position)
{
    size_t axis = 0;
    while (axis < dataset->rank && (dataset->chunk[axis] == 1 || box.extent[axis] == 1))
        axis++;
    if (axis == dataset->rank)
        return (struct span){position, position + 1};
    uint64_t row_length = hc_shape_elements(dataset->rank - axis - 1, box.extent + axis + 1);
    uint64_t row = position / row_length, index = row % box.extent[axis];
    uint64_t in_chunk = (box.offset[axis] + index) % dataset->chunk[axis];
    uint64_t rows_left = hc_min(dataset->chunk[axis] - in_chunk, box.extent[axis] - index);
    return (struct span){(row - hc_min(in_chunk, index)) * row_length, (row + rows_left) * row_length};
}

static struct span choose_span(const struct hc_dataset *dataset, struct hc_box box, uint64_t first,
                               uint64_t count)
{
    uint64_t most = hc_max(hc_max(HC_SLAB_BYTES, dataset->chunk_bytes) / dataset->element.size, 1);
    struct span span = band_around(dataset, box, first);
    if (span.end - span.first > most) {
        span.first += (first - span.first) / most * most;
        span.end = hc_min(span.end, span.first + most);
        return span;
    }
    struct span last = band_around(dataset, box, hc_min(first + count, span.first + most) - 1);
    span.end = last.end - span.first <= most ? last.end : last.first;
    return span;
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

static h5ckpt_status read_box(const struct filling *filling, struct hc_box box, char *out, h5ckpt_error **err)
{
    const struct hc_dataset *dataset = filling->dataset;
    size_t rank = dataset->rank;
    struct hc_box_buffer grid, tile, part;
    hsize_t shape[H5S_MAX_RANK];
    for (size_t axis = 0; axis < rank; axis++) {
        shape[axis] = box.extent[axis];
        grid.offset[axis] = box.offset[axis] / dataset->chunk[axis];
        grid.extent[axis] =
            hc_ceil_div(box.offset[axis] + shape[axis], dataset->chunk[axis]) - grid.offset[axis];
    }
    uint64_t n_chunks = hc_shape_elements(rank, grid.extent);
    uint64_t at_once = dataset->layout == H5D_CHUNKED ? CHUNKS_PER_READ : n_chunks;
    hid_t memory_space = H5Screate_simple((int)rank, shape, NULL);
    bool read = memory_space >= 0;
    for (uint64_t done = 0; read && done < n_chunks;) {
        done += hc_box_next_run(rank, hc_box_of(&grid), done, at_once, &tile);
        for (size_t axis = 0; axis < rank; axis++) {
            tile.offset[axis] *= dataset->chunk[axis];
            tile.extent[axis] *= dataset->chunk[axis];
        }
        read = hc_box_intersect(rank, box, hc_box_of(&tile), &part) &&
               select_box(filling->file_space, rank, hc_box_of(&part), hc_origin) &&
               select_box(memory_space, rank, hc_box_of(&part), box.offset) &&
               H5Dread(dataset->object.id, filling->memory_type, memory_space, filling->file_space,
                       H5P_DEFAULT, out) >= 0;
    }
    h5ckpt_status status = read ? H5CKPT_OK : hc_container_fail(filling->h5, "the dataset", err);
    hc_hdf5_release(memory_space);
    return status;
}

static h5ckpt_status read_span(struct hc_container *h5, const struct hc_dataset *dataset, struct hc_box box,
                               struct span span, char *out, h5ckpt_error **err)
{
    const struct hc_element *element = &dataset->element;
    struct filling filling = {h5, dataset, hc_element_begin_read(h5, element, dataset->type),
                              H5Dget_space(dataset->object.id)};
    bool ready = filling.memory_type >= 0 && filling.file_space >= 0;
    h5ckpt_status status = ready ? H5CKPT_OK : hc_container_fail(h5, "the dataset", err);
    for (uint64_t at = span.first, count; !status && at < span.end; at += count) {
        struct hc_box_buffer run;
        count = hc_box_next_run(dataset->rank, box, at, span.end - at, &run);
        status = read_box(&filling, hc_box_of(&run), out + (at - span.first) * element->size, err);
    }
    hc_hdf5_release(filling.file_space);
    hc_element_end_read(element, filling.memory_type);
    hc_element_swap(element, out, span.end - span.first);
    return status;
}

/* The dataset is opened each time, so that no id but the file's outlives a call. */
static h5ckpt_status fill(struct hc_container *h5, const struct hc_values *values, struct hc_slab *slab,
                          h5ckpt_error **err)
{
    struct hc_dataset dataset;
    h5ckpt_status status = hc_dataset_open(h5, values->address, false, &dataset, err);
    if (!status)
        status = hc_dataset_check_readable(h5, &dataset, err);
    struct hc_box box = slab->box ? *slab->box : (struct hc_box){hc_origin, dataset.shape};
    if (!status && (dataset.element.size != values->element.size || dataset.rank != values->rank ||
                    hc_values_of(&dataset).count != values->count))
        status = hc_fail(err, H5CKPT_ERR_CHECKSUM, "the dataset has changed since the file was opened");
    if (!status) {
        struct span span = choose_span(&dataset, box, slab->first, slab->count);
        slab->first = span.first;
        slab->count = span.end - span.first;
        /* Zeroed, since libhdf5 leaves alone what was never written and has no fill value. */
        slab->items = hc_array(slab->count, dataset.element.size);
        status = slab->items ? read_span(h5, &dataset, box, span, slab->items, err) : hc_nomem(err);
    }
    hc_dataset_close(&dataset);
    return status;
}

static void release(struct hc_slab *slab)
{
    free(slab->items);
    slab->items = NULL;
    slab->last_use = 0;
}

static bool shows(const struct hc_slab *slab, const struct hc_values *values, const struct hc_box *box)
{
    return slab->items && slab->address == values->address && slab->box == box;
}

/* The one that shows this box, or else the one that has been unused for longest. */
static struct hc_slab *choose_slab(struct hc_reader *reader, const struct hc_values *values,
                                   const struct hc_box *box)
{
    struct hc_slab *oldest = reader->slabs;
    for (size_t i = 0; i < HC_COUNT(reader->slabs); i++) {
        if (shows(&reader->slabs[i], values, box))
            return &reader->slabs[i];
        if (reader->slabs[i].last_use < oldest->last_use)
            oldest = &reader->slabs[i];
    }
    return oldest;
}

h5ckpt_status hc_slab_get(struct hc_reader *reader, const struct hc_values *values, const struct hc_box *box,
                          uint64_t first, uint64_t count, struct hc_run *run, h5ckpt_error **err)
{
    struct hc_slab *slab = choose_slab(reader, values, box);
    if (!shows(slab, values, box) || first < slab->first || first - slab->first >= slab->count) {
        release(slab);
        slab->address = values->address;
        slab->box = box;
        slab->first = first;
        slab->count = count;
        h5ckpt_status status = fill(&reader->h5, values, slab, err);
        if (status) {
            release(slab);
            return status;
        }
    }
    slab->last_use = ++reader->uses;
    uint64_t skipped = first - slab->first;
    *run =
        (struct hc_run){slab->items + skipped * values->element.size, hc_min(count, slab->count - skipped)};
    return H5CKPT_OK;
}

void hc_slab_drop(struct hc_reader *reader, const struct hc_values *values, const struct hc_box *box)
{
    struct hc_slab *slab = choose_slab(reader, values, box);
    if (shows(slab, values, box))
        release(slab);
}
