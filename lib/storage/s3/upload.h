/* Multipart uploads. No listing of objects shows one, so each has a marker: a small object with a name from
 * file_names.h, which says how to abort it. */
#ifndef HC_STORAGE_S3_UPLOAD_H
#define HC_STORAGE_S3_UPLOAD_H

#include "storage/s3/object.h"

enum { HC_MOST_UPLOAD_PARTS = 10000, HC_MOST_MARKER_BYTES = 8192 };

/* Starts zeroed but for the object and the marker. */
struct hc_upload {
    struct hc_s3_object object, marker;
    uint64_t token;
    char *id; /* NULL until it has begun */
    char *etags[HC_MOST_UPLOAD_PARTS];
};

/* The marker lies in the object's folder, and may have the object's own name. It may stay after a failure. */
h5ckpt_status hc_upload_begin(struct hc_upload *upload, h5ckpt_error **err);
/* Parts count from 0, and several threads may each send one. */
h5ckpt_status hc_upload_part(struct hc_upload *upload, size_t number, h5ckpt_bytes bytes,
                             const _Atomic bool *is_abandoned, h5ckpt_error **err);
/* Of the parts that were sent. Fails as the backend's `commit` does. */
h5ckpt_status hc_upload_complete(const struct hc_upload *upload, bool may_replace, h5ckpt_error **err);
void hc_upload_free(struct hc_upload *upload);

/* For a small object under a name that is unique to its save, and so needs no upload. */
h5ckpt_status hc_object_put(const struct hc_s3_object *object, h5ckpt_bytes bytes, h5ckpt_error **err);

/* Aborts the upload that `marker` stands for, if `content` is that of a marker. */
h5ckpt_status hc_abort_marked(const struct hc_s3_object *marker, const struct hc_text *content,
                              h5ckpt_error **err);

/* Makes an object appear by the request, which gives it this token. Fails as the backend's `commit` does. */
h5ckpt_status hc_object_publish(const struct hc_s3_object *object, struct hc_s3_request request,
                                uint64_t token, bool may_replace, h5ckpt_error **err);

#endif
