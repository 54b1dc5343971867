/* Look-ups in which a dot may stand for an edge, and an edge for a dot. A path and a name are alike if they
 * are the same once all names on the way are joined by dots. */
#ifndef HC_CATALOG_DOTTED_H
#define HC_CATALOG_DOTTED_H

#include "catalog/catalog.h"

/* Starts zeroed but for the first. */
struct hc_alike {
    bool wants_nodes;     /* else tensors */
    const void *found[2]; /* the first two */
};

static inline const void *hc_only_alike(const struct hc_alike *alike)
{
    return alike->found[1] ? NULL : alike->found[0];
}

/* These add what they find below `from`, and are false if memory ran out. `dotted` is raw names, joined by
 * dots. */
bool hc_find_dotted(const h5ckpt_node *from, const char *dotted, struct hc_alike *alike);
/* For a path or key as the user has typed it. */
bool hc_find_typed(const h5ckpt_node *from, const char *path, struct hc_alike *alike);

/* Appends the raw names of an escaped path, each followed by a dot. */
void hc_text_add_dotted(struct hc_text *text, const char *path);
/* "both a/b and a..b", for two that were found. */
struct hc_label hc_alike_label(const struct hc_alike *alike);

#endif
