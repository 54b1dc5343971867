/* The bytes that libhdf5 contributes to a file. It lays them out in memory and never touches a disk, so a
 * full disk gives us an errno, and does not leave libhdf5 with a half-closed file. No libhdf5 type here. */
#ifndef HC_HDF5_BUILD_IMAGE_H
#define HC_HDF5_BUILD_IMAGE_H

#include "hdf5/build/image_bytes.h"
#include "transfer/write.h"

/* Images that are each made once, by whichever thread first needs one. */
struct hc_images;

/* With one reference; NULL if memory runs out. */
struct hc_images *hc_images_new(size_t count);
struct hc_images *hc_images_retain(struct hc_images *images);
/* Accepts NULL. */
void hc_images_release(struct hc_images *images);
/* NULL if that image is not made yet. */
const struct hc_image *hc_images_at(struct hc_images *images, size_t number);
/* Roughly the bytes of memory that the finished images take. */
uint64_t hc_images_bytes(struct hc_images *images);

/* Each gives the image from `images`, making it if need be. The index lies at `data_end`. */
h5ckpt_status hc_image_of_main(struct hc_images *images, const struct hc_catalog *catalog,
                               const struct hc_index *index, uint64_t data_end, const struct hc_image **image,
                               h5ckpt_error **err);
h5ckpt_status hc_image_of_part(struct hc_images *images, size_t number, const struct hc_placed *pieces,
                               size_t count, uint64_t data_end, const struct hc_image **image,
                               h5ckpt_error **err);

#endif
