/* NumPy's arrays, as they lie in .npy files and in pickles. */
#ifndef HC_FOREIGN_NUMPY_TYPES_H
#define HC_FOREIGN_NUMPY_TYPES_H

#include "foreign/container/member.h"

struct hc_numpy_array {
    char type[24]; /* as "<f4", with the size of a 'U' in characters */
    bool is_fortran;
    size_t rank;
    uint64_t shape[H5CKPT_MAX_RANK];
    struct hc_member *member; /* of the elements alone; it lasts as long as the catalog */
};

/* H5CKPT_DTYPE_NONE for a type that we lack. */
h5ckpt_dtype hc_numpy_dtype(const char *type);
/* The stored bytes of its elements. False for a type that we lack, or on overflow. */
bool hc_numpy_size(const struct hc_numpy_array *array, uint64_t *size);
/* Gives an entry of that dtype its values, or a problem. Strings are read at once, since their padding hides
 * their size. */
h5ckpt_status hc_numpy_place(const h5ckpt_file *file, h5ckpt_entry *entry, const struct hc_numpy_array *array,
                             h5ckpt_error **err);

#endif
