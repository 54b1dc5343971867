#include "storage/url.h"

#include "base/error.h"

#include <stdio.h>
#include <strings.h>

bool hc_is_bucket_url(const char *path)
{
    return !strncasecmp(path, "s3://", 5);
}

bool hc_is_web_url(const char *path)
{
    return !strncasecmp(path, "http://", 7) || !strncasecmp(path, "https://", 8);
}

bool hc_is_url(const char *path)
{
    return hc_is_bucket_url(path) || hc_is_web_url(path);
}

const char *hc_path_of_url(const char *url)
{
    const char *authority = strstr(url, "//") + 2;
    return authority + strcspn(authority, "/?#");
}

struct hc_public_name hc_public_name(const char *path)
{
    struct hc_public_name name;
    snprintf(name.text, sizeof name.text, "%s", path);
    if (!hc_is_web_url(path))
        return name;
    const char *authority = strstr(path, "//") + 2, *host = hc_path_of_url(path);
    while (host > authority && host[-1] != '@')
        host--;
    snprintf(name.text, sizeof name.text, "%.*s%.*s", (int)(authority - path), path,
             (int)hc_min(strcspn(host, "?#"), sizeof name.text), host);
    return name;
}

h5ckpt_status hc_refuse_web_url(const char *path, h5ckpt_error **err)
{
    return path && hc_is_web_url(path)
               ? hc_fail(err, H5CKPT_ERR_UNSUPPORTED,
                         "%s: an HTTP URL can only be opened; to save or list, use a path or s3://",
                         hc_public_name(path).text)
               : H5CKPT_OK;
}

void hc_text_add_encoded(struct hc_text *text, const char *raw, const char *kept)
{
    static const char unreserved[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-._~";
    for (; *raw; raw++) {
        if (strchr(unreserved, *raw) || strchr(kept, *raw))
            hc_text_add(text, raw, 1);
        else
            hc_text_printf(text, "%%%02X", (unsigned char)*raw);
    }
}

char *hc_url_continued(const char *url, size_t length, const char *name)
{
    if (!hc_is_web_url(url))
        return hc_format("%.*s%s", (int)length, url, name);
    struct hc_text text = {0};
    hc_text_add(&text, url, length);
    hc_text_add_encoded(&text, name, "/");
    if (text.failed)
        hc_text_free(&text);
    return text.data;
}
