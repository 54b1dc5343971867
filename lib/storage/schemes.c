/* Which backend a path belongs to. */
#include "storage/backend.h"
#include "storage/storage.h"
#include "storage/url.h"

const struct hc_storage *hc_storage_of(const char *path)
{
    static const struct hc_storage disk = {&hc_posix_backend, ""}, bucket = {&hc_s3_backend, ""},
                                   web = {&hc_web_backend, ""};
    return hc_is_bucket_url(path) ? &bucket : hc_is_web_url(path) ? &web : &disk;
}
