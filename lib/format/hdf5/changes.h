/* Saying how a scanned catalog differs from the index. */
#ifndef HC_FORMAT_HDF5_CHANGES_H
#define HC_FORMAT_HDF5_CHANGES_H

#include "catalog/catalog.h"

/* What is known of a scanned node. */
struct hc_match {
    h5ckpt_node *node;
    const h5ckpt_node *saved; /* the index's node at the same path, or else with the same id; or NULL */
    int64_t claim;            /* its node_id attribute, or -1 */
};

/* The saved tensor of the same key, or NULL. */
const h5ckpt_entry *hc_saved_entry(const struct hc_match *match, size_t position);
/* Whether dtype, shape and size agree, so that the saved checksums apply. */
bool hc_entries_agree(const h5ckpt_entry *entry, const h5ckpt_entry *saved);

/* For a finished catalog. `saved` is NULL without an index. */
void hc_changes_list(const struct hc_match *matches, size_t count, const struct hc_catalog *saved,
                     struct hc_text *text);

#endif
