/* A request that is addressed, signed, repeated while its failure may pass, and explained if it fails. */
#ifndef HC_STORAGE_S3_REQUEST_H
#define HC_STORAGE_S3_REQUEST_H

#include "storage/s3/http.h"

/* H5CKPT_ERR_NOT_FOUND if the object or the upload does not exist, and H5CKPT_ERR_DUPLICATE if a condition
 * does not hold. *answer is for hc_answer_free whatever the status; NULL does without. */
h5ckpt_status hc_request(const struct hc_s3_object *object, struct hc_s3_request request,
                         struct hc_answer *answer, h5ckpt_error **err);
void hc_answer_free(struct hc_answer *answer);

#endif
