/* Saying how an edited checkpoint differs from its index. */
#ifndef HC_HDF5_READ_CHANGES_H
#define HC_HDF5_READ_CHANGES_H

#include "catalog/catalog.h"

/* Whether `saved` is not NULL and agrees in dtype, shape and size, so that its checksums apply. */
bool hc_entries_agree(const h5ckpt_entry *entry, const h5ckpt_entry *saved);

/* Appends a clause for each of the first differences. `originals` gives, by the index of each of the
 * catalog's entries, the entry of `saved` that it was saved as, or NULL. True if there are differences,
 * and each is a new metadata text. */
bool hc_changes_list(const struct hc_catalog *catalog, const struct hc_catalog *saved,
                     const h5ckpt_entry *const *originals, struct hc_text *text);

#endif
