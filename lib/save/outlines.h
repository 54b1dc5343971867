/* The outline of a node that several inputs of a merge have. See docs/outlines.md. */
#ifndef HC_SAVE_OUTLINES_H
#define HC_SAVE_OUTLINES_H

#include "catalog/catalog.h"

/* Sets the node's outline, or adds to it what `later` says of further items. The container's type and the
 * order of its keys stay the first input's. */
h5ckpt_status hc_merge_outline(h5ckpt_node *node, const char *later, h5ckpt_error **err);
/* For a string that replaces another, before its own metadata is set: it is bytes only if that says so. */
h5ckpt_status hc_unmark_bytes(const h5ckpt_entry *entry, h5ckpt_error **err);

#endif
