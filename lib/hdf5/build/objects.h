/* Creating the groups, attributes and datasets of a file in memory. The first failure is kept, and makes
 * every later call do nothing, so a caller checks once. */
#ifndef HC_HDF5_BUILD_OBJECTS_H
#define HC_HDF5_BUILD_OBJECTS_H

#include "base/dtype.h"
#include "catalog/catalog.h"
#include "hdf5/build/memory_driver.h"

struct hc_builder {
    struct hc_memory_file file;
    hid_t group_creation, dataset_creation, scalar;
    void *unread; /* a dummy buffer for H5Dwrite_chunk, whose write the driver drops */
    hid_t types[HC_LAST_DTYPE + 1];
    h5ckpt_status status;
    h5ckpt_error **err;
};

/* Runs `populate` on a new file inside hc_hdf5_call. */
h5ckpt_status hc_build_image(struct hc_image *image,
                             void (*populate)(struct hc_builder *builder, void *context), void *context,
                             h5ckpt_error **err);

/* Notes a negative result of libhdf5 as the failure, and passes the result on. */
hid_t hc_built(struct hc_builder *builder, hid_t result, const char *what);
void hc_build_close(struct hc_builder *builder, hid_t id);
/* The string, which may be empty if memory ran out; that is then the failure. */
const char *hc_built_text(struct hc_builder *builder, const struct hc_text *text);

/* Owned by the builder. */
hid_t hc_build_type(struct hc_builder *builder, h5ckpt_dtype dtype);
hid_t hc_build_space(struct hc_builder *builder, size_t rank, const uint64_t *shape);
hid_t hc_build_group(struct hc_builder *builder, hid_t parent, const char *name);
void hc_build_attribute(struct hc_builder *builder, hid_t object, const char *name, hid_t type,
                        const void *value);
void hc_build_text_attribute(struct hc_builder *builder, hid_t object, const char *name, const char *text);
/* A contiguous dataset whose `size` bytes we write at `address`; if there are none, a chunked one. */
hid_t hc_build_dataset(struct hc_builder *builder, hid_t parent, const char *name, hid_t type, hid_t space,
                       uint64_t address, uint64_t size);
/* A compressed dataset whose chunks we have written. The dataset begins where the first chunk does. */
hid_t hc_build_chunked(struct hc_builder *builder, hid_t parent, const char *name, hid_t type, hid_t space,
                       const struct hc_piece *chunks, size_t count);

#endif
