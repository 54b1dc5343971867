/* The keys to sign a request with, which a credential_process may have to renew. */
#ifndef HC_STORAGE_S3_KEYS_H
#define HC_STORAGE_S3_KEYS_H

#include "storage/s3/settings.h"

/* Any thread may call it. */
h5ckpt_status hc_current_keys(const struct hc_settings *settings, struct hc_keys *keys, h5ckpt_error **err);

#endif
