#include "base/dtype.h"
#include "base/error.h"
#include "catalog/subject.h"
#include "foreign/container/flat.h"
#include "foreign/container/json.h"
#include "foreign/readers.h"
#include "foreign/tfjs/decode.h"
#include "foreign/tfjs/types.h"

#include <stdlib.h>

struct reader {
    h5ckpt_file *file;
    uint64_t n_strings; /* each takes memory while the file is open */
    /* Of the group that is being read: */
    struct hc_tfjs_group *group;
    uint64_t position;
    bool position_is_least; /* a string's length was missing or too large */
};

static const char *text_at(const json_t *object, const char *field)
{
    return json_string_value(hc_json_member(object, field));
}

static h5ckpt_status open_shards(struct reader *reader, const json_t *paths, h5ckpt_error **err)
{
    h5ckpt_file *file = reader->file;
    size_t count = json_array_size(paths);
    uint64_t *starts = hc_arena_array(hc_catalog_arena(&file->catalog), count + 1, sizeof *starts);
    struct hc_tfjs_group group = {hc_stored_count(file), count, starts};
    reader->group = hc_arena_copy(hc_catalog_arena(&file->catalog), &group, 1, sizeof group);
    if (!starts || !reader->group)
        return hc_nomem(err);
    for (size_t i = 0; i < count; i++) {
        const char *path = json_string_value(json_array_get(paths, i));
        if (!path)
            return hc_fail(err, H5CKPT_ERR_FORMAT, "path %zu is not a string", i + 1);
        uint32_t number;
        h5ckpt_status status = hc_file_add_sibling(file, path, &number, err);
        if (status)
            return status;
        if (hc_stored_size(file, number) > HC_MAX_TENSOR_BYTES - starts[i])
            return hc_fail(err, H5CKPT_ERR_FORMAT, "the size of its shards overflows");
        starts[i + 1] = starts[i] + hc_stored_size(file, number);
    }
    return H5CKPT_OK;
}

static h5ckpt_status read_quantisation(const json_t *quantisation, const char *name,
                                       struct hc_tfjs_weight *stored, h5ckpt_error **err)
{
    h5ckpt_dtype dtype = stored->entry->dtype;
    const char *code_name = text_at(quantisation, "dtype");
    if (!code_name)
        return hc_fail(err, H5CKPT_ERR_FORMAT, "the quantization of '%s' has no \"dtype\"", name);
    stored->code = hc_tfjs_dtype(code_name);
    if (stored->code == H5CKPT_F16 && dtype == H5CKPT_F32)
        return H5CKPT_OK;
    if ((stored->code != H5CKPT_U8 && stored->code != H5CKPT_U16) ||
        (dtype != H5CKPT_F32 && dtype != H5CKPT_I32))
        return hc_fail(err, H5CKPT_ERR_UNSUPPORTED,
                       "'%s' is %s quantised as '%s', which TF.js does not decode", name,
                       h5ckpt_dtype_name(dtype), code_name);
    const json_t *min = hc_json_member(quantisation, "min"), *scale = hc_json_member(quantisation, "scale");
    if (!json_is_number(min) || !json_is_number(scale))
        return hc_fail(err, H5CKPT_ERR_FORMAT,
                       "the quantization of '%s' needs numbers as \"min\" and \"scale\"", name);
    stored->min = json_number_value(min);
    stored->scale = json_number_value(scale);
    return H5CKPT_OK;
}

static h5ckpt_status add_entry(struct reader *reader, const json_t *weight, const char *name,
                               h5ckpt_entry **entry, h5ckpt_error **err)
{
    const char *dtype_name = text_at(weight, "dtype");
    if (!dtype_name)
        return hc_fail(err, H5CKPT_ERR_FORMAT, "'%s' has no \"dtype\"", name);
    /* Without its size, the places of the weights after it are unknown too. */
    h5ckpt_dtype dtype = hc_tfjs_dtype(dtype_name);
    if (!dtype)
        return hc_fail(err, H5CKPT_ERR_UNSUPPORTED, "'%s' has the dtype '%s', which TF.js lacks", name,
                       dtype_name);
    size_t rank;
    uint64_t shape[H5CKPT_MAX_RANK];
    h5ckpt_status status = hc_json_read_shape(hc_json_member(weight, "shape"), name, &rank, shape, err);
    if (!status)
        status = hc_flat_add(&reader->file->catalog, name, '/', dtype, rank, shape, entry, err);
    if (!status && dtype == H5CKPT_STRING &&
        (reader->n_strings += h5ckpt_entry_elements(*entry)) > H5CKPT_MAX_COUNT)
        return hc_fail(err, H5CKPT_ERR_LIMIT, "with '%s' there are more than %d strings", name,
                       H5CKPT_MAX_COUNT);
    return status;
}

static h5ckpt_status read_weight(struct reader *reader, const json_t *weight, size_t number,
                                 h5ckpt_error **err)
{
    const char *name = text_at(weight, "name");
    if (!name)
        return hc_fail(err, H5CKPT_ERR_FORMAT, "weight %zu has no \"name\"", number);
    h5ckpt_entry *entry = NULL;
    h5ckpt_status status = add_entry(reader, weight, name, &entry, err);
    if (status)
        return status;
    struct hc_tfjs_weight stored = {entry, reader->group, reader->position, entry->dtype};
    const json_t *quantisation = hc_json_member(weight, "quantization");
    if (quantisation && !json_is_null(quantisation))
        status = read_quantisation(quantisation, name, &stored, err);
    if (!status)
        status = hc_tfjs_place(reader->file, &stored, &reader->position, err);
    if (!status && reader->position > HC_MAX_TENSOR_BYTES)
        return hc_fail(err, H5CKPT_ERR_FORMAT, "its size overflows at '%s'", name);
    reader->position_is_least |=
        entry->dtype == H5CKPT_STRING && reader->position > hc_tfjs_group_size(reader->group);
    return status;
}

/* The format has no checksums, so the size is all that can tell a wrong shard. TF.js ignores extra bytes. */
static h5ckpt_status check_size(const struct reader *reader, const json_t *paths, h5ckpt_error **err)
{
    uint64_t found = hc_tfjs_group_size(reader->group);
    size_t count = reader->group->n_shards;
    if (reader->position == found)
        return H5CKPT_OK;
    hc_error_set(err, 0, "expected %s%" PRIu64 " bytes, found %" PRIu64,
                 reader->position_is_least ? "at least " : "", reader->position, found);
    if (count)
        hc_error_append(err, " in %s", json_string_value(json_array_get(paths, 0)));
    if (count > 1)
        hc_error_append(err, " to %s", json_string_value(json_array_get(paths, count - 1)));
    return reader->position > found ? H5CKPT_ERR_CHECKSUM : H5CKPT_ERR_FORMAT;
}

static h5ckpt_status read_group(struct reader *reader, const json_t *group, h5ckpt_error **err)
{
    const json_t *paths = hc_json_member(group, "paths"), *weights = hc_json_member(group, "weights");
    if (!json_is_array(paths) || !json_is_array(weights))
        return hc_fail(err, H5CKPT_ERR_FORMAT, "a TF.js group needs lists as \"paths\" and \"weights\"");
    reader->position = 0;
    h5ckpt_status status = open_shards(reader, paths, err);
    for (size_t i = 0; !status && i < json_array_size(weights); i++)
        status = read_weight(reader, json_array_get(weights, i), i + 1, err);
    return status ? status : check_size(reader, paths, err);
}

static h5ckpt_status read_hints(h5ckpt_node *root, const json_t *group, h5ckpt_error **err)
{
    struct hc_item *hints;
    size_t count;
    h5ckpt_status status = hc_json_list_members(hc_json_member(group, HC_OUTLINE), &hints, &count, err);
    for (size_t i = 0; !status && i < count; i++) {
        const char *name = hints[i].name, *text = json_string_value(hints[i].value);
        h5ckpt_node *owner;
        status = hc_flat_find_owner(root, &name, &owner, err);
        if (!status && text && hc_is_python_hint(name) && !h5ckpt_metadata(owner, name))
            status = hc_node_add_metadata(owner, name, text, err);
    }
    free(hints);
    return status;
}

h5ckpt_status hc_read_tfjs(const struct hc_probe *probe, h5ckpt_error **err)
{
    h5ckpt_file *file = probe->file;
    const json_t *groups = hc_tfjs_groups(probe->json);
    struct reader reader = {file};
    for (size_t i = 0; i < json_array_size(groups); i++) {
        h5ckpt_status status = read_group(&reader, json_array_get(groups, i), err);
        if (status) {
            hc_error_prefix(err, "group %zu", i + 1);
            return status;
        }
    }
    h5ckpt_status status = read_hints(hc_catalog_root(&file->catalog), json_array_get(groups, 0), err);
    return status ? status : hc_catalog_finish(&file->catalog, HC_BREADTH_FIRST_IDS, err);
}
