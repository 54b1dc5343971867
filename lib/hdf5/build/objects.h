/* Creating the groups, attributes and datasets of a file in memory. The first failure is kept, and makes
 * every later call do nothing, so a caller checks once. */
#ifndef HC_HDF5_BUILD_OBJECTS_H
#define HC_HDF5_BUILD_OBJECTS_H

#include "base/dtype.h"
#include "catalog/catalog.h"
#include "hdf5/build/memory_driver.h"

struct hc_builder {
    struct hc_memory_file file;
    hid_t group_creation, scalar, text_type;
    hid_t dataset_creation, placed_creation; /* the second is for the raw data that we write */
    void *unread;                   /* a dummy buffer for H5Dwrite_chunk, whose write the driver drops */
    hid_t types[HC_LAST_DTYPE + 1]; /* 0 until first used */
    struct hc_text name, target;    /* scratch for the names of links */
    h5ckpt_status status;
    h5ckpt_error **err;
};

typedef void (*hc_populate)(struct hc_builder *builder, const void *context);

/* Runs `populate` on a new file inside hc_hdf5_call. */
h5ckpt_status hc_build_image(struct hc_image *image, hc_populate populate, const void *context,
                             h5ckpt_error **err);

/* Notes a negative result of libhdf5 as the failure, and passes the result on. */
hid_t hc_built(struct hc_builder *builder, hid_t result, const char *what);
void hc_build_close(struct hc_builder *builder, hid_t id);
/* The string, which may be empty if memory ran out; that is then the failure. */
const char *hc_built_text(struct hc_builder *builder, const struct hc_text *text);

/* Owned by the builder. */
hid_t hc_build_type(struct hc_builder *builder, h5ckpt_dtype dtype);
hid_t hc_build_group(struct hc_builder *builder, hid_t parent, const char *name);
void hc_build_attribute(struct hc_builder *builder, hid_t object, const char *name, hid_t type,
                        const void *value);
void hc_build_text_attribute(struct hc_builder *builder, hid_t object, const char *name, const char *text);
/* Both paths count from the root, whose own is empty. */
void hc_build_link(struct hc_builder *builder, const char *path, const char *target);

struct hc_new_dataset {
    hid_t parent;
    const char *name;
    hid_t type;
    size_t rank;
    const uint64_t *shape;
};

/* A contiguous dataset whose `size` bytes we write at `address`; if there are none, a chunked one. */
hid_t hc_build_dataset(struct hc_builder *builder, struct hc_new_dataset new, uint64_t address,
                       uint64_t size);
/* A compressed dataset whose chunks we have written. The dataset begins where the first chunk does. */
hid_t hc_build_chunked(struct hc_builder *builder, struct hc_new_dataset new, const struct hc_piece *chunks,
                       size_t count);
/* A dataset with one mapping, of all to all, from the dataset "/" of `source`. `fill` may be NULL. */
hid_t hc_build_virtual(struct hc_builder *builder, struct hc_new_dataset new, const char *source,
                       const void *fill);
/* A dataset whose elements libhdf5 itself puts among the metadata. */
void hc_build_written(struct hc_builder *builder, struct hc_new_dataset new, const void *elements);

#endif
