#include "hdf5/read/slab.h"

#include "base/dtype.h"
#include "hdf5/read/boxes.h"

#include <stdlib.h>

/* A band that is larger than this is kept in eighths, so that no chunk is decoded much more often. */
enum { WHOLE_BAND_BYTES = 1 << 30, SLABS_PER_BAND = 8 };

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

/* `previous` is what the slab held of this box before. */
static struct span choose_span(const struct hc_dataset *dataset, struct hc_box box, struct span previous,
                               uint64_t first, uint64_t count)
{
    uint64_t most =
        hc_max(HC_SLAB_BYTES / dataset->element.size, hc_shape_elements(dataset->rank, dataset->chunk));
    struct span span = band_around(dataset, box, first);
    if (previous.first < span.end && previous.end > span.first) {
        most = hc_max(most, hc_max(WHOLE_BAND_BYTES / dataset->element.size,
                                   hc_ceil_div(span.end - span.first, SLABS_PER_BAND)));
        most = hc_min(most, span.end - span.first);
    }
    if (span.end - span.first > most) {
        span.first += (first - span.first) / most * most;
        span.end = hc_min(span.end, span.first + most);
        return span;
    }
    struct span last = band_around(dataset, box, hc_min(first + count, span.first + most) - 1);
    span.end = last.end - span.first <= most ? last.end : last.first;
    return span;
}

/* The dataset is opened each time, so that no id but the file's outlives a call. */
static h5ckpt_status fill(struct hc_container *h5, const struct hc_values *values, struct hc_slab *slab,
                          struct span previous, h5ckpt_error **err)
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
        struct span span = choose_span(&dataset, box, previous, slab->first, slab->count);
        slab->first = span.first;
        slab->count = span.end - span.first;
        slab->items = hc_array(slab->count, dataset.element.size);
        status = slab->items ? hc_box_read(h5, &dataset, box, slab->first, slab->count, slab->items, err)
                             : hc_nomem(err);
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

/* The slab that holds this box, or else the slab that has been unused for longest. */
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
        struct span previous = {slab->first, shows(slab, values, box) ? slab->first + slab->count : 0};
        release(slab);
        slab->address = values->address;
        slab->box = box;
        slab->first = first;
        slab->count = count;
        h5ckpt_status status = fill(&reader->h5, values, slab, previous, err);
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
