#include "hdf5/read/filters.h"

#include "codec/chunk.h"
#include "codec/shuffle.h"
#include "hdf5/read/szip.h"

#include <stdlib.h>
#include <string.h>

enum { FLETCHER_BYTES = 4, UNKNOWN_SIZE = 0 };

/* The positions of the parameters of libhdf5's filters. */
enum { NBIT_COUNT, NBIT_IS_IDLE, NBIT_ITEMS, NBIT_CLASS, NBIT_SIZE, NBIT_ORDER, NBIT_PRECISION, NBIT_OFFSET };
enum { SCALE_KIND, SCALE_FACTOR, SCALE_ITEMS, SCALE_CLASS, SCALE_SIZE, SCALE_COUNT = 20 };

/* A chunk between two filters. */
struct stage {
    size_t buffer, size;
};

static char *reserve(struct hc_filters *filters, size_t buffer, size_t size)
{
    if (size > filters->capacities[buffer]) {
        free(filters->buffers[buffer]);
        filters->buffers[buffer] = hc_aligned(size);
        filters->capacities[buffer] = filters->buffers[buffer] ? size : 0;
    }
    return filters->buffers[buffer];
}

static h5ckpt_status wrong_size(uint64_t expected, uint64_t found, h5ckpt_error **err)
{
    return hc_fail(err, H5CKPT_ERR_FORMAT, "expected %" PRIu64 " bytes, found %" PRIu64, expected, found);
}

static h5ckpt_status unsuited(const struct hc_filter *filter, h5ckpt_error **err)
{
    return hc_fail(err, H5CKPT_ERR_FORMAT, "it does not suit the parameters of filter %d", filter->id);
}

/* No filter makes a chunk larger than this. */
static uint64_t most_bytes(const struct hc_dataset *dataset)
{
    return dataset->chunk_bytes + dataset->chunk_bytes / 4 + 4096;
}

/* Sums big-endian words. As in libhdf5, a sum that is not 0 is never reduced to 0. */
static uint32_t fletcher32(const uint8_t *bytes, size_t size)
{
    enum { BYTES_PER_FOLD = 1 << 16, MODULUS = 65535 };
    uint64_t low = 0, high = 0;
    for (size_t at = 0; at < size;) {
        size_t end = hc_min(size, at + BYTES_PER_FOLD);
        for (; at + 1 < end; at += 2)
            high += low += (unsigned)bytes[at] << 8 | bytes[at + 1];
        if (at < end)
            high += low += (unsigned)bytes[at++] << 8;
        low = low ? (low - 1) % MODULUS + 1 : 0;
        high = high ? (high - 1) % MODULUS + 1 : 0;
    }
    return (uint32_t)(high << 16 | low);
}

static h5ckpt_status undo_fletcher(const char *bytes, struct stage *stage, h5ckpt_error **err)
{
    if (stage->size <= FLETCHER_BYTES)
        return hc_fail(err, H5CKPT_ERR_FORMAT, "it has no room for its Fletcher-32 checksum");
    stage->size -= FLETCHER_BYTES;
    uint32_t found = fletcher32((const uint8_t *)bytes, stage->size);
    uint32_t expected = (uint32_t)hc_number_at(bytes + stage->size, FLETCHER_BYTES);
    /* Before 1.6.3, libhdf5 swapped the bytes of each half. */
    if (expected == found || expected == ((found & 0x00ff00ff) << 8 | (found >> 8 & 0x00ff00ff)))
        return H5CKPT_OK;
    return hc_fail(err, H5CKPT_ERR_CHECKSUM, "it has the Fletcher-32 checksum %08x, expected %08x", found,
                   expected);
}

static h5ckpt_status undo_shuffle(struct hc_filters *filters, const struct hc_filter *filter,
                                  struct stage *stage, h5ckpt_error **err)
{
    /* For a string of variable length, libhdf5 has used the size of a pointer. */
    size_t width = filter->n_parameters == 1 ? filter->parameters[0] : 0;
    if (!width ||
        (width != filters->dataset->stored_item_size && filters->dataset->element.form != HC_HEAP_STRING))
        return unsuited(filter, err);
    const uint8_t *planes = (const uint8_t *)filters->buffers[stage->buffer];
    uint8_t *items = (uint8_t *)reserve(filters, stage->buffer ^= 1, stage->size);
    if (!items)
        return hc_nomem(err);
    size_t count = stage->size / width;
    hc_unshuffle(items, planes, count, count, width);
    memcpy(items + count * width, planes + count * width, stage->size % width);
    return H5CKPT_OK;
}

static h5ckpt_status undo_deflate(struct hc_filters *filters, uint64_t expected, struct stage *stage,
                                  h5ckpt_error **err)
{
    enum { BEST_RATIO = 1032 };
    h5ckpt_bytes stream = {filters->buffers[stage->buffer], stage->size};
    uint64_t most = hc_min(expected ? expected : most_bytes(filters->dataset), BEST_RATIO * stream.size);
    if (hc_max(most, stream.size) > UINT32_MAX)
        return hc_fail(err, H5CKPT_ERR_LIMIT, "it has 4 GiB or more");
    char *workspace = reserve(filters, stage->buffer ^= 1, hc_chunk_workspace(most));
    return workspace ? hc_chunk_inflate_up_to(stream, most, workspace, &stage->size, err) : hc_nomem(err);
}

static bool nbit_suits(const struct hc_filter *filter, uint64_t item_size, uint64_t expected, size_t size)
{
    enum { ATOMIC = 1 };
    const unsigned *values = filter->parameters;
    uint64_t bits = values[NBIT_PRECISION];
    return filter->n_parameters == NBIT_OFFSET + 1 && values[NBIT_CLASS] == ATOMIC &&
           values[NBIT_SIZE] == item_size && values[NBIT_ITEMS] * item_size == expected &&
           values[NBIT_ORDER] <= 1 && bits && bits + values[NBIT_OFFSET] <= 8 * item_size &&
           size >= hc_ceil_div(values[NBIT_ITEMS] * bits, 8);
}

static bool scale_suits(const struct hc_filter *filter, uint64_t item_size, uint64_t expected,
                        h5ckpt_bytes stream)
{
    enum { PREFIX_BYTES = 21 };
    const unsigned *values = filter->parameters;
    if (filter->n_parameters != SCALE_COUNT || values[SCALE_SIZE] != item_size ||
        values[SCALE_ITEMS] * item_size != expected || stream.size < PREFIX_BYTES)
        return false;
    uint64_t bits = stream.data ? hc_number_at(stream.data, 4) : 0;
    return bits <= 8 * item_size && stream.size - PREFIX_BYTES >= hc_ceil_div(values[SCALE_ITEMS] * bits, 8);
}

static bool szip_suits(const struct hc_filter *filter, const struct hc_dataset *dataset, uint64_t expected,
                       h5ckpt_bytes stream)
{
    enum { N_PARAMETERS = 4, PREFIX_BYTES = 4 };
    if (filter->n_parameters != N_PARAMETERS || !stream.data || stream.size <= PREFIX_BYTES)
        return false;
    uint64_t declared = hc_number_at(stream.data, PREFIX_BYTES);
    h5ckpt_bytes codes = {(const char *)stream.data + PREFIX_BYTES, stream.size - PREFIX_BYTES};
    return (expected ? declared == expected : declared <= most_bytes(dataset)) &&
           hc_szip_is_complete(filter->parameters, codes, declared);
}

/* `stream` is the input of the last filter. Of the other filters, only the parameters can be checked. */
static h5ckpt_status check_for_libhdf5(const struct hc_dataset *dataset,
                                       const struct hc_filter *const *applied, const uint64_t *sizes,
                                       size_t count, h5ckpt_bytes stream, h5ckpt_error **err)
{
    for (; count--; stream = (h5ckpt_bytes){NULL, SIZE_MAX}) {
        const struct hc_filter *filter = applied[count];
        uint64_t item_size = dataset->stored_item_size;
        if ((filter->id == H5Z_FILTER_NBIT && !nbit_suits(filter, item_size, sizes[count], stream.size)) ||
            (filter->id == H5Z_FILTER_SCALEOFFSET && !scale_suits(filter, item_size, sizes[count], stream)) ||
            (filter->id == H5Z_FILTER_SZIP && !szip_suits(filter, dataset, sizes[count], stream)))
            return unsuited(filter, err);
    }
    return H5CKPT_OK;
}

/* The scale-offset and N-bit filters leave a chunk as it is if they are to keep all bits. */
static bool is_idle(const struct hc_filter *filter)
{
    const unsigned *values = filter->parameters;
    if (filter->id == H5Z_FILTER_SCALEOFFSET)
        return values[SCALE_KIND] == H5Z_SO_INT && values[SCALE_FACTOR] == 8 * values[SCALE_SIZE];
    return filter->id == H5Z_FILTER_NBIT && values[NBIT_IS_IDLE];
}

static uint64_t size_after(const struct hc_filter *filter, uint64_t size)
{
    if (size && filter->id == H5Z_FILTER_FLETCHER32)
        return size + FLETCHER_BYTES;
    return filter->id == H5Z_FILTER_SHUFFLE ? size : UNKNOWN_SIZE;
}

h5ckpt_status hc_filters_undo(struct hc_filters *filters, struct hc_stored_chunk stored, const char **items,
                              h5ckpt_error **err)
{
    /* libhdf5 reads just the part that is asked for of an unfiltered chunk that is larger than its cache. */
    enum { LARGEST_PLAIN_READ = 1 << 20 };
    const struct hc_dataset *dataset = filters->dataset;
    const struct hc_filter *applied[H5Z_MAX_NFILTERS];
    uint64_t sizes[H5Z_MAX_NFILTERS + 1] = {dataset->chunk_bytes}; /* before each filter */
    size_t count = 0;
    for (size_t i = 0; i < dataset->n_filters; i++) {
        if (stored.skipped_filters >> i & 1 || is_idle(&dataset->filters[i]))
            continue;
        applied[count] = &dataset->filters[i];
        sizes[count + 1] = size_after(applied[count], sizes[count]);
        count++;
    }
    *items = NULL;
    if (!stored.size || (sizes[count] ? stored.size != sizes[count] : stored.size > most_bytes(dataset)))
        return wrong_size(sizes[count] ? sizes[count] : sizes[0], stored.size, err);
    if (!dataset->n_filters && stored.size > LARGEST_PLAIN_READ)
        return H5CKPT_OK;
    struct stage stage = {0, stored.size};
    if (!reserve(filters, 0, stage.size))
        return hc_nomem(err);
    h5ckpt_status status = hc_container_read(filters->h5, stored.offset - filters->h5->base,
                                             filters->buffers[0], stage.size, err);
    while (!status && count--) {
        if (applied[count]->id == H5Z_FILTER_FLETCHER32)
            status = undo_fletcher(filters->buffers[stage.buffer], &stage, err);
        else if (applied[count]->id == H5Z_FILTER_SHUFFLE)
            status = undo_shuffle(filters, applied[count], &stage, err);
        else if (applied[count]->id == H5Z_FILTER_DEFLATE)
            status = undo_deflate(filters, sizes[count], &stage, err);
        else
            return check_for_libhdf5(dataset, applied, sizes, count + 1,
                                     (h5ckpt_bytes){filters->buffers[stage.buffer], stage.size}, err);
        if (!status && (sizes[count] ? stage.size != sizes[count] : !stage.size))
            status = wrong_size(sizes[count], stage.size, err);
    }
    *items = filters->buffers[stage.buffer];
    return status;
}
