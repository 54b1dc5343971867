/* Where a server is and who we are, from the environment and the AWS tools' files. */
#ifndef HC_STORAGE_S3_SETTINGS_H
#define HC_STORAGE_S3_SETTINGS_H

#include "h5ckpt.h"

#include <limits.h>

/* Without an id, requests are anonymous. */
struct hc_keys {
    char id[256], secret[256], session_token[8192];
};

/* An open file or folder has a copy, so that a later change of the environment does not move it. */
struct hc_settings {
    unsigned most_attempts, stall_seconds;
    char ca_bundle[PATH_MAX];
    /* The rest is for buckets. */
    char endpoint[1024], region[64], addressing_style[16];
    struct hc_keys keys;
    char credential_process[PATH_MAX]; /* in place of keys */
};

/* For this kind of URL. */
h5ckpt_status hc_settings_load(struct hc_settings *settings, const char *url, h5ckpt_error **err);
/* Copies a value, which may be NULL, if it fits and has no character that would end a header. */
bool hc_setting_copy(char *field, size_t capacity, const char *value);
bool hc_is_region(const char *text);

#endif
