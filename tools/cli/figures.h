/* The statistics of one tensor. They are over its finite values; of complex numbers, over their magnitudes.
 */
#ifndef CLI_FIGURES_H
#define CLI_FIGURES_H

#include "values.h"

enum { BINS = 16 };

struct figures {
    /* Extremes are kept in the tensor's widened type too, so that 64-bit integers stay exact. */
    double least, greatest;
    int64_t least_signed, greatest_signed;
    uint64_t least_unsigned, greatest_unsigned;
    uint64_t finite, nans, infinities;
    /* Their range takes sums of doubles that would overflow one. */
    long double sum, squared_deviations;
    uint64_t bins[BINS]; /* of equal width, from the least to the greatest */
};

/* The bins take a second reading. */
h5ckpt_status measure(h5ckpt_file *file, const h5ckpt_entry *entry, bool with_bins, struct figures *figures,
                      h5ckpt_error **error);

#endif
