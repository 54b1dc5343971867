/* From s3://bucket/key to the URL that a server takes. */
#ifndef HC_STORAGE_S3_ADDRESS_H
#define HC_STORAGE_S3_ADDRESS_H

#include "base/text.h"
#include "storage/s3/settings.h"

/* What follows the bucket and its slash. */
const char *hc_key_of(const char *url);
/* Appends the URL of `key` in the bucket of `url`. */
h5ckpt_status hc_address(const struct hc_settings *settings, const char *region, const char *url,
                         const char *key, struct hc_text *address, h5ckpt_error **err);

#endif
