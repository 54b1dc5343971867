/* From a name to an object, and what a server says of that. */
#ifndef HC_STORAGE_S3_OBJECT_H
#define HC_STORAGE_S3_OBJECT_H

#include "storage/s3/request.h"
#include "storage/types.h"

/* The state of an open folder. */
struct hc_s3_folder {
    struct hc_settings settings;
    int claims; /* a local folder, whose locks are the claims; or -1 */
};

h5ckpt_status hc_object_at(const struct hc_storage *folder, const char *name, struct hc_s3_object *object,
                           h5ckpt_error **err);
/* Gets at most the first `size` bytes. Unlike a HEAD, this suits a presigned URL, and a failure says why. */
h5ckpt_status hc_object_peek(const struct hc_s3_object *object, size_t size, struct hc_answer *answer,
                             h5ckpt_error **err);
struct hc_facts hc_object_facts(const struct hc_s3_object *object, const struct hc_answer *answer);

#endif
