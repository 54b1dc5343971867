#include "foreign/safetensors/header.h"

#include "base/error.h"

#include <stdlib.h>
#include <string.h>

#define SHARDING_INFO "DCP_SHARDING_INFO"

struct header {
    uint32_t number;
    uint64_t end;
    struct hc_arena *arena;
    hc_safetensors_tensors *tensors;
    json_t **metadata;
    h5ckpt_error **err;
};

static h5ckpt_status list_tensor(struct header *header, const char *name, const json_t *about)
{
    const char *type_name = json_string_value(hc_json_member(about, "dtype"));
    const json_t *offsets = hc_json_member(about, "data_offsets");
    struct hc_safetensors_tensor tensor = {.file = header->number};
    if (!type_name || strlen(type_name) != json_string_length(hc_json_member(about, "dtype")) ||
        json_array_size(offsets) != 2 || !hc_json_count(json_array_get(offsets, 0), &tensor.start) ||
        !hc_json_count(json_array_get(offsets, 1), &tensor.end) || tensor.end < tensor.start)
        return hc_fail(header->err, H5CKPT_ERR_FORMAT,
                       "tensor '%s' needs a \"dtype\" and two rising \"data_offsets\"", name);
    uint64_t shape[H5CKPT_MAX_RANK];
    h5ckpt_status status =
        hc_json_read_shape(hc_json_member(about, "shape"), name, &tensor.rank, shape, header->err);
    if (status)
        return status;
    tensor.start += header->end;
    tensor.end += header->end;
    tensor.name = hc_arena_string(header->arena, name);
    tensor.type_name = hc_arena_string(header->arena, type_name);
    tensor.shape = hc_arena_copy(header->arena, shape, tensor.rank, sizeof *shape);
    return tensor.name && tensor.type_name && tensor.shape && HC_APPEND(header->tensors, tensor)
               ? H5CKPT_OK
               : hc_nomem(header->err);
}

static int by_offset(const void *a, const void *b)
{
    const struct hc_safetensors_tensor *left = a, *right = b;
    return left->start != right->start ? hc_order(left->start, right->start)
                                       : hc_order(left->end, right->end);
}

static h5ckpt_status check_packing(struct header *header, size_t first, uint64_t file_size)
{
    size_t count = header->tensors->count - first;
    if (count)
        qsort(header->tensors->items + first, count, sizeof(struct hc_safetensors_tensor), by_offset);
    uint64_t base = header->end, end = base;
    for (size_t i = first; i < header->tensors->count; end = header->tensors->items[i++].end) {
        if (header->tensors->items[i].start != end)
            return hc_fail(header->err, H5CKPT_ERR_FORMAT,
                           "tensor '%s' overlaps another or leaves a gap: expected it at offset %" PRIu64
                           ", found %" PRIu64,
                           header->tensors->items[i].name, end - base,
                           header->tensors->items[i].start - base);
    }
    if (end != file_size)
        return hc_fail(header->err, H5CKPT_ERR_FORMAT,
                       "the file %s: expected %" PRIu64 " bytes, found %" PRIu64,
                       end > file_size ? "is truncated" : "goes on after its last tensor", end, file_size);
    return H5CKPT_OK;
}

static h5ckpt_status list_member(void *context, const char *name, json_t *value)
{
    struct header *header = context;
    if (strcmp(name, HC_SAFETENSORS_METADATA) != 0)
        return list_tensor(header, name, value);
    if (*header->metadata)
        return hc_fail(header->err, H5CKPT_ERR_FORMAT, "the name '%s' occurs twice", name);
    *header->metadata = json_incref(value);
    return H5CKPT_OK;
}

static h5ckpt_status read_offsets(struct header *header, struct hc_safetensors_tensor *tensor,
                                  const json_t *list)
{
    uint64_t offsets[H5CKPT_MAX_RANK];
    size_t rank;
    h5ckpt_status status = hc_json_read_shape(list, tensor->name, &rank, offsets, header->err);
    if (!status && rank != tensor->rank)
        status = hc_fail(header->err, H5CKPT_ERR_FORMAT, "tensor '%s': expected %zu offsets, found %zu",
                         tensor->name, tensor->rank, rank);
    if (!status && !(tensor->offsets = hc_arena_copy(header->arena, offsets, rank, sizeof *offsets)))
        status = hc_nomem(header->err);
    return status;
}

/* A conversion keeps the text but may rename tensors, so one that it does not mention is whole. */
static h5ckpt_status read_sharding(struct header *header, size_t first)
{
    const char *text = json_string_value(hc_json_member(*header->metadata, SHARDING_INFO));
    if (!text)
        return H5CKPT_OK;
    json_t *sharding;
    h5ckpt_status status = hc_json_parse(text, &sharding, header->err);
    for (size_t i = first; !status && i < header->tensors->count; i++) {
        struct hc_safetensors_tensor *tensor = &header->tensors->items[i];
        const json_t *about = hc_json_member(sharding, tensor->name);
        if (about)
            status = read_offsets(header, tensor, hc_json_member(about, "saved_offsets"));
    }
    json_decref(sharding);
    if (status)
        hc_error_prefix(header->err, SHARDING_INFO);
    return status;
}

h5ckpt_status hc_safetensors_read_header(const h5ckpt_file *file, uint32_t number, uint64_t offset,
                                         struct hc_arena *arena, hc_safetensors_tensors *tensors,
                                         json_t **metadata, h5ckpt_error **err)
{
    *metadata = NULL;
    uint64_t file_size = hc_stored_size(file, number), room = file_size - hc_min(offset, file_size), size = 0;
    h5ckpt_status status = hc_file_read(file, number, offset, &size, hc_min(sizeof size, room), err);
    if (status)
        return status;
    if (room < sizeof size || size > room - sizeof size)
        return hc_fail(err, H5CKPT_ERR_FORMAT,
                       "the header claims %" PRIu64 " bytes, but the file has %" PRIu64, size, room);
    size_t first = tensors->count;
    struct header header = {number, offset + sizeof size + size, arena, tensors, metadata, err};
    status = hc_json_read_members(file, number, offset + sizeof size, size, list_member, &header, err);
    if (!status)
        status = check_packing(&header, first, file_size);
    return status ? status : read_sharding(&header, first);
}

static h5ckpt_dtype dtype_named(const char *type_name)
{
    for (int dtype = H5CKPT_BOOL; dtype <= HC_LAST_DTYPE; dtype++) {
        const char *name = hc_safetensors_type_name((h5ckpt_dtype)dtype);
        if (name && !strcmp(name, type_name))
            return (h5ckpt_dtype)dtype;
    }
    return H5CKPT_DTYPE_NONE;
}

h5ckpt_dtype hc_safetensors_dtype(const struct hc_safetensors_tensor *tensor, uint64_t *shape)
{
    h5ckpt_dtype dtype = dtype_named(tensor->type_name);
    memcpy(shape, tensor->shape, tensor->rank * sizeof *shape);
    if (dtype != H5CKPT_F4E2M1X2)
        return dtype;
    if (!tensor->rank || shape[tensor->rank - 1] % 2)
        return H5CKPT_DTYPE_NONE;
    shape[tensor->rank - 1] /= 2;
    return dtype;
}
