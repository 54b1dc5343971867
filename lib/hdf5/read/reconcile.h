/* Giving the scanned catalog of an edited checkpoint the order, ids and checksums that its index still has.
 */
#ifndef HC_HDF5_READ_RECONCILE_H
#define HC_HDF5_READ_RECONCILE_H

#include "catalog/catalog.h"

/* Finishes the catalog. `saved` is the index's catalog, or NULL; `stored_ids` is from hc_hdf5_walk. Appends
 * to `changes` a clause for each of the first differences. */
h5ckpt_status hc_reconcile(struct hc_catalog *catalog, const struct hc_catalog *saved,
                           const int64_t *stored_ids, bool tree_has_checksums, struct hc_text *changes,
                           h5ckpt_error **err);

#endif
