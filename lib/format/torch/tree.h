/* From the object that was saved to tensors in the catalog, each named by the keys that lead to it. */
#ifndef HC_FORMAT_TORCH_TREE_H
#define HC_FORMAT_TORCH_TREE_H

#include "format/torch/archive.h"

/* Starts with `file` alone, and serves all archives of a checkpoint. */
struct hc_torch_tree {
    h5ckpt_file *file;
    uint64_t pickled_bytes, spent;         /* what the budget goes by, and how much of it is gone */
    bool is_state_dict;                    /* in shards: the root's outline covers all keys */
    size_t n_shared;                       /* containers that have been given a number */
    HC_VECTOR(struct hc_problem) left_out; /* its items are for free() */
};

/* Adds the value and all that it holds, below `key`, or with NULL at the root. What cannot be read is listed
 * with a problem. */
h5ckpt_status hc_torch_add(struct hc_torch_tree *tree, struct hc_torch_archive *archive, const char *key,
                           struct hc_py *value, h5ckpt_error **err);
/* Whether it is an object of TorchScript. */
bool hc_torch_is_scripted(const struct hc_py *value);
/* Lists a tensor that cannot be read. Takes over `cause`. */
h5ckpt_status hc_torch_add_problem(struct hc_torch_tree *tree, const char *key, h5ckpt_status fault,
                                   h5ckpt_error *cause, h5ckpt_error **err);
/* Has Python read the arrays of a node that is no container's as PyTorch's. */
h5ckpt_status hc_torch_mark_arrays(h5ckpt_node *node, h5ckpt_error **err);
h5ckpt_status hc_torch_finish(struct hc_torch_tree *tree, h5ckpt_error **err);

#endif
