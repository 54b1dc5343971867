/* Bringing a range of a stored file into memory, through its decompressor. */
#ifndef HC_FOREIGN_CONTAINER_UNPACK_H
#define HC_FOREIGN_CONTAINER_UNPACK_H

#include "storage/file.h"

enum hc_packing { HC_STORED, HC_DEFLATED, HC_ZSTD };

/* What is brought into memory as a whole, where it is compressed or is needed out of order. */
struct hc_range {
    uint32_t file;
    enum hc_packing packing;
    uint64_t address, stored_size;
    uint64_t size; /* unpacked; a zstd stream tells it only at its end */
};

/* *bytes is for free(), and NULL on failure. More than hc_file_budget is H5CKPT_ERR_LIMIT. */
h5ckpt_status hc_unpack(const h5ckpt_file *file, struct hc_range range, char **bytes, uint64_t *size,
                        h5ckpt_error **err);
/* The first `size` bytes of a deflated range. */
h5ckpt_status hc_inflate_start(const h5ckpt_file *file, struct hc_range range, void *buffer, size_t size,
                               h5ckpt_error **err);

#endif
