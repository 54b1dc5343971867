/* One value of a pickle as a tensor of the catalog, under a dotted key, and the budget for all of them. */
#ifndef HC_FOREIGN_TORCH_ENTRIES_H
#define HC_FOREIGN_TORCH_ENTRIES_H

#include "foreign/torch/archive.h"
#include "foreign/torch/outline.h"
#include "foreign/torch/values.h"

/* Starts with `file` alone, and serves all archives of a checkpoint. */
struct hc_torch_tree {
    h5ckpt_file *file;
    uint64_t pickled_bytes, spent; /* what the budget goes by, and how much of it is gone */
    bool is_state_dict;            /* in shards: the root's outline covers all keys */
    size_t n_shared;               /* containers that have been given a number */
};

h5ckpt_status hc_torch_spend(struct hc_torch_tree *tree, uint64_t cost, h5ckpt_error **err);
/* Lists a tensor that cannot be read. Takes over `cause`. `added` may be NULL. */
h5ckpt_status hc_torch_add_problem(struct hc_torch_tree *tree, const char *key, h5ckpt_status fault,
                                   h5ckpt_error *cause, const h5ckpt_entry **added, h5ckpt_error **err);
/* For a tensor of PyTorch's, and for a value of Python's or NumPy's. Each notes in `item` what it has added.
 */
h5ckpt_status hc_torch_add_tensor(struct hc_torch_tree *tree, struct hc_torch_archive *archive,
                                  const char *key, const struct hc_py *value, struct hc_outlined_item *item,
                                  h5ckpt_error **err);
h5ckpt_status hc_torch_add_python(struct hc_torch_tree *tree, struct hc_torch_archive *archive,
                                  const char *key, const struct hc_py *value, struct hc_python_tensor *tensor,
                                  struct hc_outlined_item *item, h5ckpt_error **err);
/* Has Python read the arrays of a node that is no container's as PyTorch's. */
h5ckpt_status hc_torch_mark_arrays(h5ckpt_node *node, h5ckpt_error **err);

#endif
