/* In safetensors mode, a data file of a distributed checkpoint ends with one safetensors image. The metadata
 * gives each chunk only the image's start, and the chunk is found there by its tensor's key. */
#ifndef HC_FOREIGN_TORCH_IMAGES_H
#define HC_FOREIGN_TORCH_IMAGES_H

#include "foreign/container/array.h"
#include "foreign/safetensors/header.h"

/* The images that have been read. Starts zeroed. */
struct hc_dcp_images {
    struct hc_map starts;  /* by stored file */
    struct hc_map numbers; /* stored file and key -> position in `tensors` */
    hc_safetensors_tensors tensors;
};

/* The chunk of `entry` that begins at `offsets`. The array has passed hc_array_check, and lasts as long as
 * `arena`, which must be the same for all calls. */
h5ckpt_status hc_dcp_image_find(struct hc_dcp_images *images, const h5ckpt_file *file, struct hc_range image,
                                const h5ckpt_entry *entry, const uint64_t *offsets, struct hc_arena *arena,
                                struct hc_stored_array *array, h5ckpt_error **err);
void hc_dcp_images_free(struct hc_dcp_images *images);

#endif
