#include "foreign/torch/images.h"

#include "base/error.h"

#include <stdlib.h>
#include <string.h>

/* Makes `identity` the text by which a tensor is looked up. False if memory ran out. */
static bool identify(struct hc_text *identity, uint32_t number, const char *key)
{
    hc_text_clear(identity);
    hc_text_printf(identity, "%" PRIu32 " %s", number, key);
    return !identity->failed;
}

/* A header that is malformed is read only once, however many chunks name it. */
static h5ckpt_status read_image(struct hc_dcp_images *images, const h5ckpt_file *file, struct hc_range image,
                                struct hc_arena *arena, struct hc_text *identity, h5ckpt_error **err)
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
    for (size_t i = first; !status && i < images->tensors.count; i++) {
        if (!identify(identity, image.file, images->tensors.items[i].name) ||
            (!hc_map_find(&images->numbers, identity->data, identity->length, NULL) &&
             !hc_map_add(&images->numbers, identity->data, identity->length, i)))
            status = hc_nomem(err);
    }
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
    struct hc_text identity = {0};
    size_t position;
    h5ckpt_status status = read_image(images, file, image, arena, &identity, err);
    if (!status && !identify(&identity, image.file, entry->source_key))
        status = hc_nomem(err);
    if (!status && !hc_map_find(&images->numbers, identity.data, identity.length, &position))
        status = hc_fail(err, H5CKPT_ERR_FORMAT, "the safetensors there lack it");
    hc_text_free(&identity);
    if (status)
        return status;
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
