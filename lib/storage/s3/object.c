#include "storage/s3/object.h"

#include "base/error.h"
#include "base/hash.h"
#include "storage/url.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

static const char *path_of(const char *url)
{
    const char *authority = strstr(url, "//") + 2;
    return authority + strcspn(authority, "/?#");
}

h5ckpt_status hc_object_at(const struct hc_storage *folder, const char *name, struct hc_s3_object *object,
                           h5ckpt_error **err)
{
    object->given_url = folder->given_url;
    if ((size_t)snprintf(object->url, sizeof object->url, "%s%s", folder->prefix, name) >= sizeof object->url)
        return hc_fail_errno(err, ENAMETOOLONG, "cannot use %.200s...", object->url);
    /* A name beside it, or a suffix after it, would give another host. */
    if (hc_is_web_url(object->url) && *path_of(object->url) != '/')
        return hc_fail(err, H5CKPT_ERR_INVALID, "%s names a host, but no file", object->url);
    if (!folder->state)
        return hc_settings_load(&object->settings, object->url, err);
    object->settings = ((const struct hc_s3_folder *)folder->state)->settings;
    return H5CKPT_OK;
}

/* A query signs one file, whereas a user and a password serve the files beside it too. */
static char *with_secrets(const char *url, const char *given)
{
    return !strcmp(url, hc_public_name(given).text)
               ? hc_format("%s", given)
               : hc_format("%.*s%s", (int)(path_of(given) - given), given, path_of(url));
}

h5ckpt_status hc_object_get(const struct hc_s3_object *object, struct hc_s3_request request,
                            struct hc_answer *answer, h5ckpt_error **err)
{
    char *secret_url = object->given_url ? with_secrets(object->url, object->given_url) : NULL;
    request.method = "GET";
    request.url = object->url;
    request.secret_url = secret_url;
    *answer = (struct hc_answer){0};
    h5ckpt_status status = object->given_url && !secret_url
                               ? hc_nomem(err)
                               : hc_request(&object->settings, request, answer, err);
    free(secret_url);
    return status;
}

h5ckpt_status hc_object_peek(const struct hc_s3_object *object, size_t size, struct hc_answer *answer,
                             h5ckpt_error **err)
{
    h5ckpt_error *error = NULL;
    h5ckpt_status status =
        hc_object_get(object, (struct hc_s3_request){.is_ranged = true, .size = size}, answer, &error);
    bool is_empty = answer->status == 416;
    hc_error_move(is_empty ? NULL : err, error);
    if (!is_empty)
        return status;
    hc_answer_free(answer);
    return hc_object_get(object, (struct hc_s3_request){.size = size}, answer, err);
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
