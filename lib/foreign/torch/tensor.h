/* The calls by which a pickle would rebuild a tensor, as a view of stored bytes. */
#ifndef HC_FOREIGN_TORCH_TENSOR_H
#define HC_FOREIGN_TORCH_TENSOR_H

#include "foreign/container/array.h"
#include "foreign/torch/archive.h"

bool hc_torch_is_tensor(const struct hc_py *value);
/* What was assigned to a tensor or another object, as a rule a dict; or NULL. */
struct hc_py *hc_torch_state_of(const struct hc_py *value);
/* The array has passed hc_array_check, and lasts as long as archive->lasting. A kind of tensor that we cannot
 * read is H5CKPT_ERR_UNSUPPORTED. */
h5ckpt_status hc_torch_array_of(struct hc_torch_archive *archive, const struct hc_py *value,
                                struct hc_stored_array *array, h5ckpt_error **err);

#endif
