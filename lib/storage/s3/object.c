#include "storage/s3/object.h"

#include "base/error.h"
#include "base/hash.h"
#include "storage/url.h"

#include <errno.h>
#include <stdio.h>

h5ckpt_status hc_object_at(const struct hc_storage *folder, const char *name, struct hc_s3_object *object,
                           h5ckpt_error **err)
{
    object->given_url = folder->given_url;
    if ((size_t)snprintf(object->url, sizeof object->url, "%s%s", folder->prefix, name) >= sizeof object->url)
        return hc_fail_errno(err, ENAMETOOLONG, "cannot use %.200s...", object->url);
    /* A name beside it, or a suffix after it, would give another host. */
    if (hc_is_web_url(object->url) && *hc_path_of_url(object->url) != '/')
        return hc_fail(err, H5CKPT_ERR_INVALID, "%s names a host, but no file", object->url);
    if (!folder->state)
        return hc_settings_load(&object->settings, object->url, err);
    object->settings = ((const struct hc_s3_folder *)folder->state)->settings;
    return H5CKPT_OK;
}

h5ckpt_status hc_object_peek(const struct hc_s3_object *object, size_t size, struct hc_answer *answer,
                             h5ckpt_error **err)
{
    h5ckpt_error *error = NULL;
    h5ckpt_status status =
        hc_request(object, (struct hc_s3_request){"GET", .is_ranged = true, .size = size}, answer, &error);
    bool is_empty = answer->status == 416;
    hc_error_move(is_empty ? NULL : err, error);
    if (!is_empty)
        return status;
    hc_answer_free(answer);
    return hc_request(object, (struct hc_s3_request){"GET", .size = size}, answer, err);
}

static uint64_t hash_on(uint64_t seed, const char *text)
{
    return XXH3_64bits_withSeed(text, strlen(text), seed);
}

/* A server's times have whole seconds, so the version supplies the fraction: any change then shows in
 * `modified`. For that reason the times are also dated back, as those of a file that has settled. */
struct hc_facts hc_object_facts(const struct hc_s3_object *object, const struct hc_answer *answer)
{
    enum { SECOND = 1000000000 };
    bool is_strong = *answer->etag && strncmp(answer->etag, "W/", 2) != 0;
    uint64_t version = hash_on(answer->token + (is_strong ? 0 : answer->modified), answer->etag);
    uint64_t changed = (hc_max(answer->modified, HC_SETTLING_SECONDS + 1) - HC_SETTLING_SECONDS) * SECOND;
    return (struct hc_facts){
        HC_REGULAR,
        answer->total,
        {hash_on(0, object->settings.endpoint), hash_on(version, object->url), changed - version % SECOND},
        changed};
}
