/* An HDF5 file that exists only as an hc_image, with raw data at addresses of our choosing. */
#ifndef HC_HDF5_BUILD_MEMORY_DRIVER_H
#define HC_HDF5_BUILD_MEMORY_DRIVER_H

#include "hdf5/build/image_bytes.h"
#include "hdf5/library.h"

struct hc_memory_file {
    struct hc_image *image;
    bool out_of_memory;
    /* The next raw data of this size goes to this address; the size then becomes 0. A write there is dropped,
     * and the address becomes 0. */
    uint64_t raw_address, raw_size;
    hid_t driver, id;
};

/* Inside hc_hdf5_call. hc_memory_file_close is due whatever this returns. */
bool hc_memory_file_create(struct hc_memory_file *file, struct hc_image *image);
bool hc_memory_file_close(struct hc_memory_file *file);

#endif
