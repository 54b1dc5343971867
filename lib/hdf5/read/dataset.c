#include "hdf5/read/dataset.h"

#include "base/dtype.h"

_Static_assert(H5S_MAX_RANK <= H5CKPT_MAX_RANK, "every dataset's shape fits");

static h5ckpt_status check_bounded(struct hc_container *h5, hid_t creation, h5ckpt_error **err)
{
    size_t count;
    if (H5Pget_virtual_count(creation, &count) < 0)
        return hc_container_fail(h5, "the mappings", err);
    for (size_t i = 0; i < count; i++) {
        hid_t space = H5Pget_virtual_vspace(creation, i);
        bool bounded = space >= 0 && H5Sget_select_npoints(space) >= 0;
        hc_hdf5_release(space);
        if (!bounded)
            return hc_refuse_virtual(err);
    }
    return H5CKPT_OK;
}

static h5ckpt_status read_layout(struct hc_container *h5, struct hc_dataset *dataset, h5ckpt_error **err)
{
    dataset->creation = H5Dget_create_plist(dataset->object.id);
    dataset->layout = dataset->creation < 0 ? H5D_LAYOUT_ERROR : H5Pget_layout(dataset->creation);
    if (dataset->layout == H5D_LAYOUT_ERROR)
        return hc_container_fail(h5, "the dataset's layout", err);
    return dataset->layout == H5D_VIRTUAL ? check_bounded(h5, dataset->creation, err) : H5CKPT_OK;
}

static h5ckpt_status read_shape(struct hc_container *h5, struct hc_dataset *dataset, h5ckpt_error **err)
{
    hsize_t shape[H5S_MAX_RANK];
    hid_t space = H5Dget_space(dataset->object.id);
    int rank = space < 0 ? -1 : H5Sget_simple_extent_dims(space, shape, dataset->most);
    h5ckpt_status status = rank < 0 ? hc_container_fail(h5, "the dataset's shape", err) : H5CKPT_OK;
    dataset->has_no_shape = !status && H5Sget_simple_extent_type(space) == H5S_NULL;
    hc_hdf5_release(space);
    if (status)
        return status;
    dataset->rank = (size_t)rank;
    for (size_t axis = 0; axis < dataset->rank; axis++) {
        dataset->shape[axis] = shape[axis];
        dataset->chunk[axis] = 1;
    }
    uint64_t size;
    if (!hc_shape_bytes(dataset->rank, dataset->shape, hc_max(dataset->element.size, 1), &size))
        return hc_fail(err, H5CKPT_ERR_FORMAT, "the size of the shape %s overflows",
                       hc_shape_label(dataset->rank, dataset->shape).text);
    return H5CKPT_OK;
}

static h5ckpt_status read_chunking(struct hc_container *h5, struct hc_dataset *dataset, h5ckpt_error **err)
{
    hsize_t chunk[H5S_MAX_RANK];
    int rank = H5Pget_chunk(dataset->creation, H5S_MAX_RANK, chunk);
    int n_filters = rank < 0 ? -1 : H5Pget_nfilters(dataset->creation);
    unsigned options;
    if (n_filters < 0 || n_filters > H5Z_MAX_NFILTERS || H5Pget_chunk_opts(dataset->creation, &options) < 0)
        return hc_container_fail(h5, "the dataset's chunks", err);
    for (int axis = 0; axis < rank; axis++)
        dataset->chunk[axis] = chunk[axis];
    if ((size_t)rank != dataset->rank ||
        !hc_shape_bytes(dataset->rank, dataset->chunk, hc_max(dataset->stored_item_size, 1),
                        &dataset->chunk_bytes) ||
        !dataset->chunk_bytes)
        return hc_fail(err, H5CKPT_ERR_FORMAT, "chunks of %s do not suit the shape %s",
                       hc_shape_label((size_t)rank, dataset->chunk).text,
                       hc_shape_label(dataset->rank, dataset->shape).text);
    dataset->skips_edges = options & H5D_CHUNK_DONT_FILTER_PARTIAL_CHUNKS;
    for (unsigned i = 0; i < (unsigned)n_filters; i++) {
        struct hc_filter *filter = &dataset->filters[dataset->n_filters++];
        filter->n_parameters = HC_COUNT(filter->parameters);
        filter->id = H5Pget_filter2(dataset->creation, i, NULL, &filter->n_parameters, filter->parameters, 0,
                                    NULL, NULL);
        if (filter->id <= 0)
            return hc_fail(err, H5CKPT_ERR_FORMAT, "the dataset's list of filters is damaged");
    }
    return H5CKPT_OK;
}

static h5ckpt_status read_place(const struct hc_container *h5, struct hc_dataset *dataset, h5ckpt_error **err)
{
    uint64_t count = dataset->has_no_shape ? 0 : hc_shape_elements(dataset->rank, dataset->shape);
    uint64_t stored = H5Dget_storage_size(dataset->object.id);
    /* With a user block, the offset of a dataset that was never written looks valid. */
    if (!count || (dataset->layout == H5D_CONTIGUOUS && !stored))
        return H5CKPT_OK;
    size_t item_size = dataset->stored_item_size;
    bool is_sized = dataset->element.dtype || dataset->element.class == H5T_OPAQUE;
    if (is_sized && stored / count != item_size)
        return hc_fail(err, H5CKPT_ERR_FORMAT,
                       "expected %" PRIu64 " elements of %zu bytes in the dataset, found %" PRIu64 " bytes",
                       count, item_size, stored);
    if (dataset->layout != H5D_CONTIGUOUS)
        return H5CKPT_OK;
    uint64_t file_size = hc_stored_size(h5->file, 0);
    dataset->offset = H5Dget_offset(dataset->object.id);
    if (dataset->offset > file_size || stored > file_size - dataset->offset)
        return hc_fail(err, H5CKPT_ERR_FORMAT,
                       "the dataset's %" PRIu64 " bytes at %" PRIu64 " lie outside the file", stored,
                       dataset->offset);
    dataset->is_plain = dataset->element.form == HC_AS_STORED || dataset->element.form == HC_FIXED_STRING;
    return H5CKPT_OK;
}

h5ckpt_status hc_dataset_describe(struct hc_container *h5, struct hc_object object,
                                  struct hc_dataset *dataset, h5ckpt_error **err)
{
    *dataset = (struct hc_dataset){object};
    if (object.kind != H5I_DATASET)
        return hc_fail(err, H5CKPT_ERR_FORMAT, "expected a dataset, found another kind of object");
    h5ckpt_status status = read_layout(h5, dataset, err);
    if (status)
        return status;
    dataset->type = H5Dget_type(object.id);
    if (dataset->type < 0)
        return hc_container_fail(h5, "the dataset's type", err);
    dataset->element = hc_element_of(h5, dataset->type);
    dataset->stored_item_size =
        dataset->element.form == HC_CONVERTED ? H5Tget_size(dataset->type) : dataset->element.size;
    status = read_shape(h5, dataset, err);
    if (status || dataset->layout == H5D_VIRTUAL)
        return status;
    return dataset->layout == H5D_CHUNKED ? read_chunking(h5, dataset, err) : read_place(h5, dataset, err);
}

h5ckpt_status hc_dataset_open(struct hc_container *h5, uint64_t address, bool allow_virtual,
                              struct hc_dataset *dataset, h5ckpt_error **err)
{
    struct hc_object object;
    h5ckpt_status status = hc_object_open(h5, address, allow_virtual, &object, err);
    *dataset = (struct hc_dataset){object};
    return status ? status : hc_dataset_describe(h5, object, dataset, err);
}

void hc_dataset_close(struct hc_dataset *dataset)
{
    hc_hdf5_release(dataset->creation);
    hc_hdf5_release(dataset->type);
    hc_hdf5_release(dataset->object.id);
}

h5ckpt_status hc_dataset_check_readable(const struct hc_container *h5, const struct hc_dataset *dataset,
                                        h5ckpt_error **err)
{
    if (dataset->layout == H5D_VIRTUAL)
        return hc_refuse_virtual(err);
    for (size_t i = dataset->n_filters; i-- > 0;) {
        H5Z_filter_t filter = dataset->filters[i].id;
        /* Not H5Zfilter_avail, which searches the plugin folder. */
        if (filter > H5Z_FILTER_SCALEOFFSET || H5Zget_filter_info(filter, &(unsigned){0}) < 0)
            return hc_fail(err, H5CKPT_ERR_UNSUPPORTED,
                           "it needs HDF5 filter %d, which is not built in, and filter plugins are refused",
                           filter);
    }
    uint64_t unit = hc_max(dataset->chunk_bytes, H5Tget_size(dataset->type));
    uint64_t limit = hc_max(hc_file_budget(h5->file), HC_SLAB_BYTES);
    if (unit > limit)
        return hc_fail(err, H5CKPT_ERR_LIMIT,
                       "it is stored in units of %" PRIu64 " bytes; the limit is %" PRIu64, unit, limit);
    return H5CKPT_OK;
}
