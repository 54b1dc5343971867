/* Formats that have a flat list of names in place of a graph. */
#ifndef HC_FOREIGN_CONTAINER_FLAT_H
#define HC_FOREIGN_CONTAINER_FLAT_H

#include "transfer/write.h"

/* What a file's only value is called, if the file gives it no name. */
#define HC_LONE_KEY "value"

/* Finds or adds the nodes that the separators in *name lead through, and leaves *name at its last segment. */
h5ckpt_status hc_flat_descend(struct hc_catalog *catalog, char **name, char separator, h5ckpt_node **node,
                              h5ckpt_error **err);
/* Splits `name` at each separator into nodes and a tensor, as hc_entry_add does, and keeps it as the source
 * key. A repeated name is H5CKPT_ERR_FORMAT, with *out set to the tensor that has it. */
h5ckpt_status hc_flat_add(struct hc_catalog *catalog, const char *name, char separator, h5ckpt_dtype dtype,
                          size_t rank, const uint64_t *shape, h5ckpt_entry **out, h5ckpt_error **err);

/* Python looks for a hint on its node, so this undoes hc_flat_name_metadata for one. Any other text is the
 * root's, and keeps its name. */
h5ckpt_status hc_flat_find_owner(h5ckpt_node *root, const char **name, h5ckpt_node **owner,
                                 h5ckpt_error **err);

/* A writer's `check_name`. */
h5ckpt_status hc_flat_check_name(const h5ckpt_node *node, const char *name, h5ckpt_error **err);

/* One way from the root to a node. */
struct hc_flat_path {
    const h5ckpt_node *node;
    const char *edge;   /* the name of its last step */
    const char *prefix; /* the names of all steps, each followed by the separator */
    size_t parent, depth;
    bool is_further; /* another path is the node's own */
};

struct hc_flat_tensor {
    const char *name;
    const h5ckpt_entry *entry;
    struct hc_piece piece; /* all of it, not yet placed */
    bool is_repeat;        /* it is listed under its own path too */
};

static inline struct hc_placed hc_flat_placed(const struct hc_flat_tensor *tensor)
{
    return (struct hc_placed){tensor->entry, (struct hc_piece *)&tensor->piece, tensor->is_repeat};
}

/* Starts zeroed. Its strings lie in the selection's arena. */
struct hc_flat {
    HC_VECTOR(struct hc_flat_path) paths; /* the root's is the first */
    HC_VECTOR(struct hc_flat_tensor) tensors;
};

/* Lists each selected tensor under every path to it that passes no node twice, breadth-first. Two tensors
 * that would share a name are H5CKPT_ERR_DUPLICATE, a name that is not UTF-8 H5CKPT_ERR_UNSUPPORTED. */
h5ckpt_status hc_flatten(struct hc_catalog *selection, char separator, struct hc_flat *flat,
                         h5ckpt_error **err);
/* The format has one list of texts, so a node's are named "<node path>/<name>". `text` is empty. */
void hc_flat_name_metadata(const struct hc_flat *flat, size_t number, const char *name, struct hc_text *text);
void hc_flat_free(struct hc_flat *flat);

#endif
