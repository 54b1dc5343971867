/* Finding the records that hold a tensor's bytes. */
#ifndef HC_FOREIGN_TENSORFLOW_SLICES_H
#define HC_FOREIGN_TENSORFLOW_SLICES_H

#include "foreign/tensorflow/bundle.h"

struct hc_tf_slice {
    const struct hc_tf_record *record;
    struct hc_box box;
};

struct hc_tf_slices {
    struct hc_tf_slice *items;
    size_t count;
};

/* Lists the slices of `record`, which `entry` shows, in the bundle's arena. A tensor that is not sliced is
 * its own one slice. Each has the entry's type and lies within it; they may not tile it. */
h5ckpt_status hc_tf_slices_of(struct hc_tf_bundle *bundle, const struct hc_tf_record *record,
                              const h5ckpt_entry *entry, struct hc_tf_slices *slices, h5ckpt_error **err);

#endif
