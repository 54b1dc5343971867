#include "hdf5/read/tensor.h"

#include "base/dtype.h"
#include "hdf5/read/links.h"
#include "hdf5/types.h"

#include <string.h>

static bool names_strings(const struct hc_attribute *dtype)
{
    return dtype && dtype->text && !strcmp(dtype->text, h5ckpt_dtype_name(H5CKPT_STRING));
}

bool hc_is_string_array(const struct hc_attributes *attributes)
{
    return names_strings(hc_attribute_find(attributes, HC_DTYPE_ATTRIBUTE)) &&
           !hc_attribute_find(attributes, HC_NODE_ID_ATTRIBUTE);
}

static uint64_t size_of(const struct hc_dataset *dataset)
{
    return hc_shape_elements(dataset->rank, dataset->shape) * dataset->element.size;
}

static bool holds_bytes(const struct hc_dataset *dataset)
{
    return dataset->element.dtype == H5CKPT_U8 && dataset->rank == 1;
}

static h5ckpt_status describe_string_array(struct hc_container *h5, hid_t group, bool allow_virtual,
                                           struct hc_tree_tensor *tensor, h5ckpt_error **err)
{
    uint64_t lengths, bytes = HC_NO_ADDRESS;
    h5ckpt_status status = hc_link_find(h5, group, HC_LENGTHS_DATASET, &lengths, err);
    if (!status)
        status = hc_link_find(h5, group, HC_BYTES_DATASET, &bytes, err);
    bool complete = lengths != HC_NO_ADDRESS && bytes != HC_NO_ADDRESS;
    if (!status && complete)
        status = hc_dataset_open(h5, lengths, allow_virtual, &tensor->lengths, err);
    if (!status && complete)
        status = hc_dataset_open(h5, bytes, allow_virtual, &tensor->data, err);
    if (status)
        return status;
    if (tensor->lengths.element.dtype != H5CKPT_U64 || !tensor->lengths.rank || !holds_bytes(&tensor->data))
        return hc_fail(err, H5CKPT_ERR_FORMAT,
                       "a string array needs the datasets '%s', of u64, and '%s', of u8", HC_LENGTHS_DATASET,
                       HC_BYTES_DATASET);
    tensor->dtype = H5CKPT_STRING;
    tensor->has_lengths = true;
    tensor->rank = tensor->lengths.rank;
    tensor->shape = tensor->lengths.shape;
    tensor->size = size_of(&tensor->lengths) + size_of(&tensor->data);
    return H5CKPT_OK;
}

h5ckpt_status hc_tree_tensor_describe(struct hc_container *h5, struct hc_object object,
                                      struct hc_attributes *attributes, bool allow_virtual,
                                      struct hc_tree_tensor *tensor, h5ckpt_error **err)
{
    struct hc_attribute *dtype = hc_attribute_find(attributes, HC_DTYPE_ATTRIBUTE);
    *tensor = (struct hc_tree_tensor){.shape = tensor->data.shape};
    if (object.kind == H5I_GROUP && hc_is_string_array(attributes)) {
        h5ckpt_status status = describe_string_array(h5, object.id, allow_virtual, tensor, err);
        hc_hdf5_release(object.id);
        dtype->text = NULL;
        return status;
    }
    struct hc_dataset *data = &tensor->data;
    h5ckpt_status status = hc_dataset_describe(h5, object, data, err);
    if (status || data->has_no_shape)
        return status;
    bool is_blob = holds_bytes(data) && names_strings(dtype);
    if (is_blob || (dtype && dtype->text && hc_element_rename(&data->element, dtype->text)))
        dtype->text = NULL;
    tensor->dtype = is_blob ? H5CKPT_STRING : data->element.dtype;
    tensor->rank = is_blob ? 0 : data->rank;
    tensor->size = size_of(data);
    return H5CKPT_OK;
}

void hc_tree_tensor_close(struct hc_tree_tensor *tensor)
{
    hc_dataset_close(&tensor->data);
    hc_dataset_close(&tensor->lengths);
}

bool hc_tree_tensor_is_virtual(const struct hc_tree_tensor *tensor)
{
    return tensor->data.layout == H5D_VIRTUAL || tensor->lengths.layout == H5D_VIRTUAL;
}

bool hc_tree_tensor_matches(const struct hc_tree_tensor *tensor, const h5ckpt_entry *entry)
{
    enum hc_form form = tensor->data.element.form;
    bool as_saved = form == HC_AS_STORED || (form == HC_FIXED_STRING && !tensor->rank);
    return as_saved && tensor->lengths.element.form == HC_AS_STORED && tensor->dtype == entry->dtype &&
           tensor->size == entry->size &&
           hc_shape_equal(tensor->rank, tensor->shape, entry->rank, entry->shape);
}
