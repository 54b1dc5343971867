/* Callbacks with which a conversion can still leave out an item that the rules have selected. */
#ifndef HC_RULES_ITEM_FILTER_H
#define HC_RULES_ITEM_FILTER_H

#include "catalog/catalog.h"

/* An item may be offered more than once. *passes starts true, and the item is left out if it ends false. */
struct hc_item_filter {
    void *context;
    h5ckpt_status (*tensor)(void *context, const h5ckpt_entry *source, h5ckpt_dtype stored, bool *passes,
                            h5ckpt_error **err);
    /* Optional. A text that `collides` with another, under one name, is left out whatever *passes says. */
    h5ckpt_status (*metadata)(void *context, const h5ckpt_node *source, struct hc_item item, bool collides,
                              bool *passes, h5ckpt_error **err);
    /* Optional: a file's `left_out`, and a call for each of them whose node or tensor is selected. */
    hc_problems unlisted;
    void (*note_unlisted)(void *context, const struct hc_problem *problem);
    /* Optional. For each name in a node of the selection; `source` is NULL if it is a child's. */
    h5ckpt_status (*name)(void *context, const h5ckpt_node *node, const char *name,
                          const h5ckpt_entry *source, bool *passes, h5ckpt_error **err);
};

#endif
