#include "foreign/torch/images.h"

#include "base/error.h"

#include <stdlib.h>
#include <string.h>

/* For free(), or NULL. */
static char *identity_of(uint32_t number, const char *key)
{
    return hc_format("%" PRIu32 " %s", number, key);
}

static h5ckpt_status note_tensor(struct hc_dcp_images *images, size_t position, h5ckpt_error **err)
{
    const struct hc_safetensors_tensor *tensor = &images->tensors.items[position];
    char *identity = identity_of(tensor->file, tensor->name);
    h5ckpt_status status = identity ? H5CKPT_OK : hc_nomem(err);
    size_t known = position;
    if (!status && !hc_map_find(&images->numbers, identity, strlen(identity), &known) &&
        !hc_map_add(&images->numbers, identity, strlen(identity), position))
        status = hc_nomem(err);
    free(identity);
    return status;
}

/* A header that is malformed is read only once, however many chunks name it. */
static h5ckpt_status read_image(struct hc_dcp_images *images, const h5ckpt_file *file, struct hc_range image,
                                struct hc_arena *arena, h5ckpt_error **err)
{
    size_t first = images->tensors.count, start;
    if (hc_map_find(&images->starts, &image.file, sizeof image.file, &start))
        return start == image.address
                   ? H5CKPT_OK
                   : hc_fail(err, H5CKPT_ERR_FORMAT, "the safetensors there are malformed");
    json_t *metadata;
    h5ckpt_status status =
        hc_safetensors_read_header(file, image.file, image.address, arena, &images->tensors, &metadata, err);
    json_decref(metadata);
    for (size_t i = first; !status && i < images->tensors.count; i++)
        status = note_tensor(images, i, err);
    if (status && status != H5CKPT_ERR_FORMAT)
        return status;
    return hc_map_add(&images->starts, &image.file, sizeof image.file, status ? SIZE_MAX : image.address)
               ? status
               : hc_nomem(err);
}

h5ckpt_status hc_dcp_image_find(struct hc_dcp_images *images, const h5ckpt_file *file, struct hc_range image,
                                const h5ckpt_entry *entry, const uint64_t *offsets, struct hc_arena *arena,
                                struct hc_stored_array *array, h5ckpt_error **err)
{
    h5ckpt_status status = read_image(images, file, image, arena, err);
    if (status)
        return status;
    char *identity = identity_of(image.file, entry->source_key);
    if (!identity)
        return hc_nomem(err);
    size_t position;
    bool is_there = hc_map_find(&images->numbers, identity, strlen(identity), &position);
    free(identity);
    if (!is_there)
        return hc_fail(err, H5CKPT_ERR_FORMAT, "the safetensors there lack it");
    /* Of several chunks that one rank has of a tensor, PyTorch writes only the last. */
    const struct hc_safetensors_tensor *tensor = &images->tensors.items[position];
    if (tensor->offsets && !hc_shape_equal(tensor->rank, tensor->offsets, entry->rank, offsets))
        return hc_fail(err, H5CKPT_ERR_FORMAT, "expected the piece from %s, found that from %s",
                       hc_shape_label(entry->rank, offsets).text,
                       hc_shape_label(tensor->rank, tensor->offsets).text);
    struct hc_member whole = hc_whole_file(file, image.file);
    struct hc_member bytes = hc_member_within(&whole, tensor->start, tensor->end - tensor->start);
    uint64_t *shape = hc_arena_array(arena, tensor->rank, sizeof *shape);
    *array = (struct hc_stored_array){hc_arena_copy(arena, &bytes, 1, sizeof bytes), .rank = tensor->rank,
                                      .shape = shape};
    if (!array->member || !shape)
        return hc_nomem(err);
    array->dtype = hc_safetensors_dtype(tensor, shape);
    return array->dtype ? hc_array_check(array, err)
                        : hc_fail(err, H5CKPT_ERR_FORMAT, "expected %s, found %.40s",
                                  h5ckpt_dtype_name(entry->dtype), tensor->type_name);
}

void hc_dcp_images_free(struct hc_dcp_images *images)
{
    hc_map_free(&images->starts);
    hc_map_free(&images->numbers);
    free(images->tensors.items);
}
