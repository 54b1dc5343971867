/* Paths that are URLs. */
#ifndef HC_STORAGE_URL_H
#define HC_STORAGE_URL_H

#include "base/text.h"

#include <limits.h>

/* Whether it begins with s3://; with http:// or https://; with any of these. */
bool hc_is_bucket_url(const char *path);
bool hc_is_web_url(const char *path);
bool hc_is_url(const char *path);

/* What follows a URL's host and port. */
const char *hc_path_of_url(const char *url);

struct hc_public_name {
    char text[PATH_MAX];
};

/* A web URL without its user, password, query and fragment, which may be secrets. Any other path stays as it
 * is. */
struct hc_public_name hc_public_name(const char *path);
/* Fails for a web URL, without giving its secrets away. Accepts NULL. */
h5ckpt_status hc_refuse_web_url(const char *path, h5ckpt_error **err);

/* Appends `raw` percent-encoded, but for letters, digits, "-._~" and the characters in `kept`. */
void hc_text_add_encoded(struct hc_text *text, const char *raw, const char *kept);
/* The first `length` bytes of a path or URL and then `name`, for free(). On the web the name is encoded. */
char *hc_url_continued(const char *url, size_t length, const char *name);

#endif
