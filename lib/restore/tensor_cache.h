/* Tensors that a file keeps in memory until it is closed: its own pages, or a copy. */
#ifndef HC_RESTORE_TENSOR_CACHE_H
#define HC_RESTORE_TENSOR_CACHE_H

#include "restore/deliver.h"

/* A request to read one tensor. */
struct hc_request {
    h5ckpt_file *file;
    const h5ckpt_entry *saved;
    uint32_t flags;
    struct hc_progress progress;
};

/* Gives the values as `dtype`, which the saved type can be cast to. Values that were read without
 * verification are cached separately.
 */
h5ckpt_status hc_tensor_cache_get(struct hc_request *request, h5ckpt_dtype dtype, const void **values,
                                  h5ckpt_error **err);

#endif
