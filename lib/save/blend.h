/* A tensor of a merge, whose values are read from the inputs as the save asks for them. */
#ifndef HC_SAVE_BLEND_H
#define HC_SAVE_BLEND_H

#include "storage/file.h"

struct hc_inputs {
    h5ckpt_file *const *files;
    size_t count;
    bool averages;
};

struct hc_input_tensor {
    const h5ckpt_file *file;
    const h5ckpt_entry *entry;
};

/* Starts with a source for each input, whose entry is NULL where that input lacks the tensor. */
struct hc_blend {
    size_t count;
    struct hc_input_tensor sources[];
};

/* Gives the entry the type, shape and values of its sources, or a problem if they disagree or cannot be read.
 * Then the blend lists only the sources that are read, and equal blends have equal values. */
h5ckpt_status hc_blend_settle(struct hc_blend *blend, const struct hc_inputs *inputs, h5ckpt_entry *entry,
                              h5ckpt_error **err);

/* Gives `merged` a problem unless `copy`, of the same input, has the very bytes that `first` has. */
h5ckpt_status hc_blend_check_copy(h5ckpt_entry *merged, struct hc_input_tensor first,
                                  const h5ckpt_entry *copy, h5ckpt_error **err);

#endif
