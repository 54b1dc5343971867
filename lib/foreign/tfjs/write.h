/* Packing a selection into TF.js groups. */
#ifndef HC_FOREIGN_TFJS_WRITE_H
#define HC_FOREIGN_TFJS_WRITE_H

#include "registry/writer.h"

/* The format's options of a save. Without them all tensors are one group, and no flag is set. */
struct hc_tfjs_export {
    const h5ckpt_tfjs_group *groups; /* each takes its number of the tensors, in order */
    size_t n_groups;
    uint32_t flags;           /* as in h5ckpt_tfjs_options */
    struct hc_text *manifest; /* receives its text */
};

extern const struct hc_writer hc_tfjs_writer;

#endif
