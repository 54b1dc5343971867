#include "storage/s3/address.h"

#include "base/error.h"
#include "storage/url.h"

#define HOST_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789-"

static const char *bucket_of(const char *url)
{
    return url + strlen("s3://");
}

const char *hc_key_of(const char *url)
{
    const char *end = bucket_of(url) + strcspn(bucket_of(url), "/");
    return end + (*end == '/');
}

/* libcurl would resolve it in a request's path, but not in a listing's prefix. */
static bool has_dot_segment(const char *path)
{
    return strstr(path, "/./") || strstr(path, "/../") || hc_ends_with(path, "/.") ||
           hc_ends_with(path, "/..");
}

h5ckpt_status hc_address(const struct hc_settings *settings, const char *region, const char *url,
                         const char *key, struct hc_text *address, h5ckpt_error **err)
{
    const char *bucket = bucket_of(url), *endpoint = settings->endpoint, *style = settings->addressing_style;
    size_t length = strcspn(bucket, "/");
    if (!length || *bucket == '.' || has_dot_segment(bucket) ||
        strspn(bucket, HOST_CHARACTERS "._:ABCDEFGHIJKLMNOPQRSTUVWXYZ") < length)
        return hc_fail(err, H5CKPT_ERR_INVALID,
                       "%s: expected s3://BUCKET/KEY, with no '.' or '..' between slashes", url);
    /* AWS's certificates do not cover a bucket with dots. Other servers seldom have a host for each bucket.
     */
    bool is_in_host = strspn(bucket, HOST_CHARACTERS) == length &&
                      (!strcmp(style, "virtual") || (!*endpoint && strcmp(style, "path") != 0));
    const char *host = *endpoint ? strstr(endpoint, "//") + 2 : endpoint;
    hc_text_printf(address, "%.*s%s", (int)(host - endpoint), endpoint, *endpoint ? "" : "https://");
    if (is_in_host)
        hc_text_printf(address, "%.*s.", (int)length, bucket);
    if (*endpoint)
        hc_text_add(address, host, strlen(host) - hc_ends_with(host, "/"));
    else
        hc_text_printf(address, "s3.%s.amazonaws.com%s", region, strncmp(region, "cn-", 3) ? "" : ".cn");
    if (!is_in_host)
        hc_text_printf(address, "/%.*s", (int)length, bucket);
    if (is_in_host || *key)
        hc_text_add(address, "/", 1);
    hc_text_add_encoded(address, key, "/");
    return address->failed ? hc_nomem(err) : H5CKPT_OK;
}
