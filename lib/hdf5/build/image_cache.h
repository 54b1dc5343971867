/* The images of the latest saves in this process, by a hash of all that they depend on, so that a new graph
 * of a known structure needs no libhdf5. Any thread may call these. */
#ifndef HC_HDF5_BUILD_IMAGE_CACHE_H
#define HC_HDF5_BUILD_IMAGE_CACHE_H

#include "hdf5/build/image.h"

enum { HC_IMAGE_CACHE_ENTRIES = 16, HC_IMAGE_CACHE_BYTES = 64 << 20 };

/* A new reference to the images with that key: `earlier` (which may be NULL), the cache's, or else `count`
 * that are yet to be made. NULL if memory runs out. */
struct hc_images *hc_image_cache_find(XXH128_hash_t key, struct hc_images *earlier, size_t count);
/* For images that are all made. It passes over those without a key. A full cache drops its oldest entries. */
void hc_image_cache_add(struct hc_images *images);
void hc_image_cache_clear(void);

#endif
