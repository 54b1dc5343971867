/* The dtype that an HDF5 type maps to, and how its elements are read. */
#ifndef HC_HDF5_READ_ELEMENT_H
#define HC_HDF5_READ_ELEMENT_H

#include "hdf5/read/container.h"

enum hc_form {
    HC_AS_STORED,    /* the dtype's own bytes */
    HC_SWAPPED,      /* big-endian; we swap, since libhdf5's conversions need not keep a NaN's bits */
    HC_CONVERTED,    /* by libhdf5: an integer of an odd width, a complex number of another layout */
    HC_FIXED_STRING, /* with padding */
    HC_HEAP_STRING   /* a reference: see heap.h */
};

struct hc_element {
    h5ckpt_dtype dtype;
    enum hc_form form;
    H5T_class_t class;
    H5T_str_t padding;
    size_t size; /* as it is read */
};

/* The dtype is H5CKPT_DTYPE_NONE for a type that has no name here. */
struct hc_element hc_element_of(const struct hc_container *h5, hid_t type);
/* Describes a type without a dtype, as "a compound type". */
const char *hc_element_kind(const struct hc_element *element);
/* Gives an opaque or u8 element the dtype that a `dtype` attribute names, if it is stored that way. */
bool hc_element_rename(struct hc_element *element, const char *dtype_name);

/* The memory type to read a `stored` type in, until hc_element_end_read. Negative on failure. */
hid_t hc_element_begin_read(const struct hc_container *h5, const struct hc_element *element, hid_t stored);
void hc_element_end_read(const struct hc_element *element, hid_t memory_type);
/* Makes elements that were read in that memory type little-endian. */
void hc_element_swap(const struct hc_element *element, char *items, size_t count);

/* The length of a string element, without its padding. */
uint64_t hc_string_length(const struct hc_element *element, const char *item);
/* Reads a range that lies within the string. */
h5ckpt_status hc_string_read(struct hc_container *h5, const struct hc_element *element, const char *item,
                             uint64_t offset, void *out, size_t size, h5ckpt_error **err);

#endif
