/* The paths of nodes and the keys of entries, as text. */
#ifndef HC_CATALOG_SPELLING_H
#define HC_CATALOG_SPELLING_H

#include "catalog/types.h"

void hc_text_add_path(struct hc_text *text, const h5ckpt_node *node);
void hc_text_add_key(struct hc_text *text, const h5ckpt_entry *entry);
void hc_text_add_short_key(struct hc_text *text, const h5ckpt_entry *entry);

/* For messages: a node's path or "the root", an entry's short key, and its "f32[2,3]". */
struct hc_label hc_node_label(const h5ckpt_node *node);
struct hc_label hc_key_label(const h5ckpt_entry *entry);
struct hc_label hc_entry_type_label(const h5ckpt_entry *entry);

#endif
