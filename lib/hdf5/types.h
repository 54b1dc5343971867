/* How dtypes, index rows and metadata names are spelled in HDF5. Types are new ids, negative on failure. */
#ifndef HC_HDF5_TYPES_H
#define HC_HDF5_TYPES_H

#include "hdf5/library.h"
#include "index/index.h"

#define HC_DTYPE_ATTRIBUTE "dtype"
#define HC_LENGTHS_DATASET "lengths"
#define HC_BYTES_DATASET "bytes"

/* u8 for the floats that HDF5 lacks and for the bytes of strings; such objects carry HC_DTYPE_ATTRIBUTE. */
hid_t hc_hdf5_type(h5ckpt_dtype dtype);
bool hc_hdf5_lacks_float(h5ckpt_dtype dtype);
/* Fixed-length UTF-8 of `size` (1 or more) bytes. */
hid_t hc_hdf5_text_type(size_t size);
/* In a file whose summary has these `features`. */
hid_t hc_hdf5_row_type(enum hc_table table, uint64_t features);

/* A metadata name as an attribute's name, which may be neither empty nor "node_id"; and back. */
void hc_attribute_name(const char *metadata_name, struct hc_text *attribute_name);
const char *hc_metadata_name(const char *attribute_name);

#endif
