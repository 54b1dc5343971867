/* From the object that was saved to tensors in the catalog, each named by the keys that lead to it. */
#ifndef HC_FOREIGN_TORCH_TREE_H
#define HC_FOREIGN_TORCH_TREE_H

#include "foreign/torch/entries.h"

/* Adds the value and all that it holds, below `key`, or with NULL at the root. What cannot be read is listed
 * with a problem. */
h5ckpt_status hc_torch_add(struct hc_torch_tree *tree, struct hc_torch_archive *archive, const char *key,
                           struct hc_py *value, h5ckpt_error **err);
/* Whether it is an object of TorchScript. */
bool hc_torch_is_scripted(const struct hc_py *value);
h5ckpt_status hc_torch_finish(struct hc_torch_tree *tree, h5ckpt_error **err);

#endif
