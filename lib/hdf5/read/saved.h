/* The index of a file whose seal is broken, read from its datasets wherever they now lie. */
#ifndef HC_HDF5_READ_SAVED_H
#define HC_HDF5_READ_SAVED_H

#include "hdf5/read/virtual.h"
#include "index/index.h"

/* Starts zeroed. */
struct hc_saved {
    bool present;      /* the root has a group that is, or was, our index */
    bool intact;       /* only then is there a catalog */
    const char *fault; /* else, why not; in the file's arena */
    struct hc_index index;
    struct hc_catalog catalog;
    bool parts_open;
    struct hc_part_datasets part_datasets;
};

/* An index that is absent or damaged is no error, but an index of a later version is. The rows go in `file`'s
 * arena. `expected` is the summary in the file's header, or NULL if that is not intact. */
h5ckpt_status hc_saved_read(struct hc_saved *saved, struct hc_container *h5, h5ckpt_file *file,
                            const struct hc_summary_row *expected, h5ckpt_error **err);
void hc_saved_free(struct hc_saved *saved);

/* As hc_virtual_identify. The first call opens the parts, which a copy without virtual datasets does not
 * need.
 */
h5ckpt_status hc_saved_identify(struct hc_saved *saved, h5ckpt_file *file,
                                const struct hc_tree_tensor *tensor, const h5ckpt_entry **entry,
                                h5ckpt_error **err);

#endif
