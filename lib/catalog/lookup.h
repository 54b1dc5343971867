/* From names, paths and keys to a catalog's nodes and entries, and back. */
#ifndef HC_CATALOG_LOOKUP_H
#define HC_CATALOG_LOOKUP_H

#include "catalog/catalog.h"
#include "catalog/variable.h"

/* By raw name; NULL if there is none. For `hint`, see hc_names_find. */
h5ckpt_node *hc_find_child(const h5ckpt_node *node, const char *name, size_t hint);
h5ckpt_entry *hc_find_entry(const h5ckpt_node *node, const char *name, size_t hint);

/* Whether `ancestor` lies on the path of `node`, before its end. */
bool hc_is_above(const h5ckpt_node *ancestor, const h5ckpt_node *node);

void hc_text_add_path(struct hc_text *text, const h5ckpt_node *node);
void hc_text_add_key(struct hc_text *text, const h5ckpt_entry *entry);
void hc_text_add_short_key(struct hc_text *text, const h5ckpt_entry *entry);
/* The existing path or short key that is spelled most like `path`; nothing if the node is empty. */
void hc_text_add_nearest(struct hc_text *text, const h5ckpt_node *from, const char *path);

/* For messages: a node's path or "the root", an entry's short key, and its "f32[2,3]". */
struct hc_label hc_node_label(const h5ckpt_node *node);
struct hc_label hc_key_label(const h5ckpt_entry *entry);
struct hc_label hc_entry_type_label(const h5ckpt_entry *entry);

#endif
