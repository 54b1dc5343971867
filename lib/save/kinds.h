/* What a cast and a choice of a subtree must know of the kinds in outlines. See docs/outlines.md. */
#ifndef HC_SAVE_KINDS_H
#define HC_SAVE_KINDS_H

#include "base/map.h"
#include "catalog/catalog.h"

/* Adds the address of each entry that Python reads as a number or a list of them, and not as an array. */
h5ckpt_status hc_find_python_numbers(const struct hc_catalog *catalog, struct hc_map *numbers,
                                     h5ckpt_error **err);
/* If `top` lies within dotted keys, gives its copy the kinds that the outlines above it have for those. */
h5ckpt_status hc_inherit_kinds(h5ckpt_node *copy, const h5ckpt_node *top, h5ckpt_error **err);

#endif
