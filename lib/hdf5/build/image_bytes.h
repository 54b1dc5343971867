/* What libhdf5 has laid out for one file. */
#ifndef HC_HDF5_BUILD_IMAGE_BYTES_H
#define HC_HDF5_BUILD_IMAGE_BYTES_H

#include "index/header.h"

/* Where the mappings of a virtual dataset go: see mappings.h. */
struct hc_blank {
    uint32_t entry;
    bool is_lengths;
    size_t size, offset; /* within the metadata */
};

struct hc_image {
    char superblock[HC_DATA_START - HC_HEADER_BYTES];
    char *metadata;      /* for free() */
    size_t capacity;     /* of `metadata` */
    uint64_t start, end; /* where the metadata lies in the file; `end` is the file's size */
    bool has_no_header;  /* the superblock begins the file */
    HC_VECTOR(struct hc_blank) blanks;
};

#endif
