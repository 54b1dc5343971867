/* The header of one safetensors file. */
#ifndef HC_FOREIGN_SAFETENSORS_HEADER_H
#define HC_FOREIGN_SAFETENSORS_HEADER_H

#include "foreign/container/json.h"
#include "foreign/safetensors/types.h"

struct hc_safetensors_tensor {
    const char *name, *type_name;
    const uint64_t *shape;
    const uint64_t *offsets; /* within a larger tensor, if torch.distributed.checkpoint wrote it; else NULL */
    size_t rank;
    uint32_t file;
    uint64_t start, end; /* in the file */
};

typedef HC_VECTOR(struct hc_safetensors_tensor) hc_safetensors_tensors;

/* Reads the header at `offset` and appends its tensors, which must fill the rest of the stored file.
 * *metadata, which may be NULL, is for json_decref whatever the status. */
h5ckpt_status hc_safetensors_read_header(const h5ckpt_file *file, uint32_t number, uint64_t offset,
                                         struct hc_arena *arena, hc_safetensors_tensors *tensors,
                                         json_t **metadata, h5ckpt_error **err);
/* Also fills in the shape as h5ckpt counts it. H5CKPT_DTYPE_NONE for a type that we lack. */
h5ckpt_dtype hc_safetensors_dtype(const struct hc_safetensors_tensor *tensor, uint64_t *shape);

#endif
