/* Tensors that are the very same values under several names. */
#ifndef HC_CATALOG_TIES_H
#define HC_CATALOG_TIES_H

#include "catalog/catalog.h"

/* The entry that holds a tied entry's values, else the entry itself. */
static inline const h5ckpt_entry *hc_entry_origin(const h5ckpt_entry *entry)
{
    return entry->same_as ? entry->same_as : entry;
}

/* Whether two of a graph's entries bind the very same memory, type, shape and strides. */
bool hc_same_memory(const h5ckpt_entry *a, const h5ckpt_entry *b);

/* In a finished selection, sets same_as to the first entry whose source is the same. */
h5ckpt_status hc_find_ties(struct hc_catalog *selection, h5ckpt_error **err);

#endif
