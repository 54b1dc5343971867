/* Packing a selection into TF.js groups. */
#ifndef HC_FORMAT_TFJS_WRITE_H
#define HC_FORMAT_TFJS_WRITE_H

#include "format/formats.h"

struct hc_tfjs_layout {
    const size_t *group_lengths; /* each group takes this many of the tensors, in order */
    size_t n_groups;             /* 0: all are one group */
    uint32_t flags;              /* H5CKPT_TFJS_NO_MANIFEST and H5CKPT_TFJS_BIN_SUFFIX count */
};

/* hc_tfjs_write with any layout. Appends the manifest to `manifest`. */
h5ckpt_status hc_tfjs_write_groups(const struct hc_export *job, const struct hc_tfjs_layout *layout,
                                   struct hc_text *manifest, h5ckpt_error **err);

#endif
