/* The logical bytes of a dataset of HDF5's own string types. */
#ifndef HC_HDF5_READ_STRING_VALUES_H
#define HC_HDF5_READ_STRING_VALUES_H

#include "hdf5/read/slab.h"

struct hc_string_sizes {
    uint64_t total;        /* of the strings alone */
    const uint64_t *marks; /* the total before every so many strings */
};

/* Reads every length, within the budget. The marks go in `arena`. */
h5ckpt_status hc_strings_measure(struct hc_reader *reader, const struct hc_values *values,
                                 struct hc_arena *arena, struct hc_string_sizes *sizes, h5ckpt_error **err);
/* A range of the table of lengths, and a range of the strings end to end. */
h5ckpt_status hc_strings_read_lengths(struct hc_reader *reader, const struct hc_values *values,
                                      uint64_t offset, char *out, size_t size, h5ckpt_error **err);
h5ckpt_status hc_strings_read_bytes(struct hc_reader *reader, const struct hc_values *values,
                                    const struct hc_string_sizes *sizes, uint64_t offset, char *out,
                                    size_t size, h5ckpt_error **err);

#endif
