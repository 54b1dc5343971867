/* HDF5's global heap, which holds variable-length strings and the mappings of virtual datasets. It has no
 * checksum, and one changed bit in it can crash or hang libhdf5, so it is read here. */
#ifndef HC_HDF5_READ_HEAP_H
#define HC_HDF5_READ_HEAP_H

#include "hdf5/read/container.h"

/* `id` is as the file has it: a collection's address, then a u32 index. Checks the whole collection. */
h5ckpt_status hc_heap_find(struct hc_container *h5, const char *id, struct hc_heap_object *object,
                           h5ckpt_error **err);

/* A stored variable-length string is a reference: a u32 length, then an id. */
size_t hc_heap_reference_size(const struct hc_container *h5);
uint64_t hc_heap_string_length(const char *reference);
/* Checks that libhdf5 can safely read the string. */
h5ckpt_status hc_heap_check_string(struct hc_container *h5, const char *reference, h5ckpt_error **err);
/* Reads a range that lies within the string. */
h5ckpt_status hc_heap_read_string(struct hc_container *h5, const char *reference, uint64_t offset, void *out,
                                  size_t size, h5ckpt_error **err);

/* A memory type in which H5Dread and H5Aread give such references as they are. Negative on failure. */
hid_t hc_heap_begin_references(const struct hc_container *h5);
void hc_heap_end_references(hid_t type);

#endif
