/* The bytes that libhdf5 contributes to a file. It lays them out in memory and never touches a disk, so a
 * full disk gives us an errno, and does not leave libhdf5 with a half-closed file. No libhdf5 type here. */
#ifndef HC_HDF5_BUILD_IMAGE_H
#define HC_HDF5_BUILD_IMAGE_H

#include "base/hash.h"
#include "hdf5/build/image_bytes.h"

#include <stdatomic.h>

/* Images that are each made once, by whichever thread first needs one. */
struct hc_images {
    atomic_uint references;
    bool has_key;           /* they may serve other saves */
    XXH128_hash_t key;      /* a hash of all that they depend on */
    _Atomic uint64_t bytes; /* roughly the memory that the finished ones take */
    size_t count;
    struct hc_image *_Atomic made[]; /* each is NULL until it is made */
};

/* With one reference; NULL if memory runs out. */
struct hc_images *hc_images_new(size_t count);
struct hc_images *hc_images_retain(struct hc_images *images);
/* Accepts NULL. */
void hc_images_release(struct hc_images *images);

/* Each makes an image unless it is made. The main file's is number 0, and its index lies at `data_end`. */
h5ckpt_status hc_image_make_main(struct hc_images *images, const struct hc_catalog *catalog,
                                 const struct hc_index *index, uint64_t data_end, h5ckpt_error **err);
h5ckpt_status hc_image_make_part(struct hc_images *images, size_t number, const struct hc_placed *pieces,
                                 size_t count, uint64_t data_end, h5ckpt_error **err);

#endif
