/* Taking fields from one of HDF5's structures, without passing its end. */
#ifndef HC_HDF5_READ_FIELDS_H
#define HC_HDF5_READ_FIELDS_H

#include "hdf5/read/container.h"

#include <string.h>

/* Once `is_wrong` is set, later fields are empty or 0, so `is_wrong` is checked once. */
struct hc_fields {
    const char *next;
    uint64_t left;
    bool is_wrong;
};

static inline void hc_fields_require(struct hc_fields *fields, bool condition)
{
    if (!condition)
        *fields = (struct hc_fields){fields->next, 0, true};
}

static inline struct hc_fields hc_take(struct hc_fields *fields, uint64_t size)
{
    hc_fields_require(fields, size <= fields->left);
    if (fields->is_wrong)
        return *fields;
    fields->next += size;
    fields->left -= size;
    return (struct hc_fields){fields->next - size, size};
}

/* `size` is at most 8. */
static inline uint64_t hc_take_number(struct hc_fields *fields, size_t size)
{
    struct hc_fields number = hc_take(fields, size);
    return hc_number_at(number.next, number.left);
}

/* A name that ends with a NUL, and is padded to a multiple of `unit`. */
static inline void hc_take_name(struct hc_fields *fields, size_t unit)
{
    hc_take(fields, hc_round_up(strnlen(fields->next, fields->left) + 1, unit));
}

#endif
