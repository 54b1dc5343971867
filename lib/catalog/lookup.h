/* From names, paths and keys to a catalog's nodes and entries. */
#ifndef HC_CATALOG_LOOKUP_H
#define HC_CATALOG_LOOKUP_H

#include "catalog/catalog.h"
#include "catalog/spelling.h"

/* By raw name; NULL if there is none. For `hint`, see hc_names_find. */
h5ckpt_node *hc_find_child(const h5ckpt_node *node, const char *name, size_t hint);
h5ckpt_entry *hc_find_entry(const h5ckpt_node *node, const char *name, size_t hint);
/* By the exact spelling; NULL if there is none, or an argument is NULL. */
h5ckpt_node *hc_follow_path(const h5ckpt_node *node, const char *path);
const h5ckpt_entry *hc_follow_key(const h5ckpt_node *node, const char *key);

/* Whether `ancestor` lies on the path of `node`, before its end. */
bool hc_is_above(const h5ckpt_node *ancestor, const h5ckpt_node *node);

/* The existing path or short key that is spelled most like `path`; nothing if the node is empty. */
void hc_text_add_nearest(struct hc_text *text, const h5ckpt_node *from, const char *path);

#endif
