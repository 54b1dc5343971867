/* The difference between two tensors. */
#ifndef CLI_COMPARE_H
#define CLI_COMPARE_H

#include "output.h"

struct tensor {
    h5ckpt_file *file;
    const h5ckpt_entry *entry;
};

/* If it is given, numbers are the same where |a - b| <= absolute + relative * |b|, whatever their types. */
struct tolerance {
    bool is_given;
    double absolute, relative;
};

/* Sets *difference to a description, to be released with free(), or to NULL if none was found. The status
 * says only whether both could be read. */
h5ckpt_status compare_tensors(struct tensor a, struct tensor b, struct tolerance tolerance, char **difference,
                              h5ckpt_error **error);
bool same_shape(const h5ckpt_entry *a, const h5ckpt_entry *b);

#endif
