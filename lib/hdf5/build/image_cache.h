/* The images of the latest saves in this process, by a hash of all that they depend on, so that a new graph
 * of a known structure needs no libhdf5. Any thread may call these. */
#ifndef HC_HDF5_BUILD_IMAGE_CACHE_H
#define HC_HDF5_BUILD_IMAGE_CACHE_H

#include "base/hash.h"
#include "hdf5/build/image.h"

enum { HC_IMAGE_CACHE_ENTRIES = 16, HC_IMAGE_CACHE_BYTES = 64 << 20 };

struct hc_keyed_images {
    XXH128_hash_t key;
    struct hc_images *images; /* holds a reference */
};

/* A new reference, or NULL. */
struct hc_images *hc_image_cache_find(XXH128_hash_t key);
/* For images that are all made. A full cache drops its oldest entries. */
void hc_image_cache_add(struct hc_keyed_images keyed);
void hc_image_cache_clear(void);

#endif
