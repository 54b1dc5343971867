/* Formats that have a flat list of names in place of a graph. */
#ifndef HC_FORMAT_FLAT_H
#define HC_FORMAT_FLAT_H

#include "catalog/catalog.h"

/* Splits `name` at each separator into nodes and a tensor, as hc_entry_add does, and keeps it as the source
 * key. A repeated name is H5CKPT_ERR_FORMAT. */
h5ckpt_status hc_flat_add(struct hc_catalog *catalog, const char *name, char separator, h5ckpt_dtype dtype,
                          size_t rank, const uint64_t *shape, h5ckpt_entry **out, h5ckpt_error **err);

/* Joins each selected entry's path into a flat name: *names is by entry index, in the catalog's arena. Two
 * tensors that would share a name are H5CKPT_ERR_DUPLICATE, a name that is not UTF-8 H5CKPT_ERR_UNSUPPORTED.
 */
h5ckpt_status hc_flat_names(struct hc_catalog *selection, char separator, const char ***names,
                            h5ckpt_error **err);

#endif
