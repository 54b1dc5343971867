/* What a metadata text is about. Only nodes hold metadata, so a text about a tensor has the tensor's name in
 * its own: "<tensor>/<attribute>" from HDF5, "<tensor>.quantization" from GGUF. A flat format has only the
 * root, and puts "<node path>/" before the name. */
#ifndef HC_CATALOG_SUBJECT_H
#define HC_CATALOG_SUBJECT_H

#include "catalog/catalog.h"

#define HC_QUANTIZATION_SUFFIX ".quantization"
/* What lets Python rebuild its values: see docs/outlines.md. */
#define HC_OUTLINE "h5ckpt_python"
#define HC_BYTES_SUFFIX ".is_bytes"

struct hc_subject {
    const h5ckpt_node *node;
    const h5ckpt_entry *entry; /* of that node; NULL for the node itself */
};

/* Whether the name is that of an outline or a mark of bytes, also after a node's path. */
bool hc_is_python_hint(const char *name);
/* The node's own tensor that the metadata's name begins with, or NULL. */
const h5ckpt_entry *hc_tensor_of_metadata(const h5ckpt_node *node, const char *name);
/* Follows the path in the name of a root's metadata as far as it leads. False if memory ran out. */
bool hc_find_subject(const h5ckpt_node *root, const char *name, struct hc_subject *subject);

#endif
