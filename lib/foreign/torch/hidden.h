/* Tensors that lie where no key leads: in an attribute, as in `weight.scale = s`, or in a dict's key. */
#ifndef HC_FOREIGN_TORCH_HIDDEN_H
#define HC_FOREIGN_TORCH_HIDDEN_H

#include "foreign/torch/entries.h"

/* Adds each to the file's `left_out`, for the caller to say whose it is. `holder` is a tensor or a container,
 * and `key` its own. */
h5ckpt_status hc_torch_note_hidden(struct hc_torch_tree *tree, const struct hc_py *holder, const char *key,
                                   h5ckpt_error **err);

#endif
