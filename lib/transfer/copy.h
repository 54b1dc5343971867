/* Copying a box between two strided arrays, casting on the way. */
#ifndef HC_TRANSFER_COPY_H
#define HC_TRANSFER_COPY_H

#include "base/box.h"

struct hc_strided {
    char *data;             /* the box's first element */
    const int64_t *strides; /* in bytes */
    h5ckpt_dtype dtype;
    bool distant; /* as a destination: part of something too large for the cache, so stores should pass it by
                   */
    bool allow_overflow; /* as a destination: see hc_cast */
};

/* A transfer of this size or more has distant destinations. */
enum { HC_DISTANT_BYTES = 16 << 20 };

void hc_dense_strides(size_t rank, const uint64_t *extent, size_t item_size, int64_t *strides);
/* The bytes from the first element of `whole` to that of `inner`. */
int64_t hc_distance(size_t rank, const int64_t *strides, struct hc_box whole, struct hc_box inner);
/* Lists the axes that are longer than 1, by rising size of stride, and returns how many there are. */
size_t hc_axes_by_stride(size_t rank, const uint64_t *extent, const int64_t *strides, size_t *axes);

/* With a NULL to.data, only checks that every value fits. */
h5ckpt_status hc_copy(size_t rank, const uint64_t *extent, struct hc_strided to, struct hc_strided from,
                      h5ckpt_error **err);
/* The same for two dense runs of `count` elements, whose strides are not looked at. */
h5ckpt_status hc_copy_run(size_t count, struct hc_strided to, struct hc_strided from, h5ckpt_error **err);

/* Makes this thread's copies to distant destinations visible to others. Too slow to do for each small tensor.
 */
void hc_copy_flush(void);

#endif
