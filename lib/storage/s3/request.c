#include "storage/s3/request.h"

#include "base/error.h"
#include "base/system.h"
#include "storage/s3/address.h"
#include "storage/s3/keys.h"
#include "storage/url.h"

#include <errno.h>
#include <stdlib.h>
#include <time.h>

enum { FIRST_WAIT_MS = 25, MOST_DOUBLINGS = 9 };

void hc_answer_free(struct hc_answer *answer)
{
    hc_text_free(&answer->body);
    hc_xml_free(&answer->xml);
}

/* A query signs one file, whereas a user and a password serve the files beside it too. */
static h5ckpt_status add_web_address(const struct hc_s3_object *object, struct hc_text *address,
                                     h5ckpt_error **err)
{
    const char *given = object->given_url ? object->given_url : object->url;
    const char *path = hc_path_of_url(strcmp(object->url, hc_public_name(given).text) ? object->url : given);
    char *url = hc_format("%.*s%s", (int)(hc_path_of_url(given) - given), given, path);
    if (!url)
        return hc_nomem(err);
    hc_text_add_encoded(address, url, "%:/?#[]@!$&'()*+,;=");
    free(url);
    return H5CKPT_OK;
}

static void add_query(const struct hc_s3_request *request, struct hc_text *address)
{
    for (size_t i = 0, n_added = 0; i < HC_COUNT(request->query); i++) {
        if (!request->query[i].value)
            continue;
        hc_text_printf(address, "%s%s=", n_added++ ? "&" : "?", request->query[i].name);
        hc_text_add_encoded(address, request->query[i].value, "");
    }
}

static h5ckpt_status attempt(const struct hc_s3_object *object, const struct hc_s3_request *request,
                             const char *region, struct hc_keys *keys, struct hc_answer *answer,
                             h5ckpt_error **err)
{
    hc_answer_free(answer);
    *answer = (struct hc_answer){.n_sent = answer->n_sent, .n_answered = answer->n_answered};
    struct hc_text address = {0};
    h5ckpt_status status = hc_current_keys(&object->settings, keys, err);
    if (!status && hc_is_web_url(object->url))
        status = add_web_address(object, &address, err);
    else if (!status)
        status = hc_address(&object->settings, region, object->url,
                            request->is_for_bucket ? "" : hc_key_of(object->url), &address, err);
    add_query(request, &address);
    if (!status && (address.failed || hc_exchange(object, request, address.data, keys, region, answer)))
        status = hc_nomem(err);
    hc_text_free(&address);
    bool is_object = request->size && answer->status / 100 == 2;
    return status || is_object || !answer->body.length || hc_xml_parse(&answer->xml, &answer->body)
               ? status
               : hc_nomem(err);
}

static const char *code_of(const struct hc_answer *answer)
{
    return hc_xml_text(&answer->xml, "Code");
}

/* A server that has begun to answer with 200 can only tell of a failure in the body. */
static bool has_succeeded(const struct hc_s3_object *object, const struct hc_s3_request *request,
                          const struct hc_answer *answer)
{
    if (answer->failure || answer->status / 100 != 2 || *code_of(answer))
        return false;
    if (request->root)
        return answer->xml.root && !strcmp(answer->xml.root, request->root);
    return *answer->etag || hc_is_web_url(object->url) || !strcmp(request->method, "DELETE");
}

static bool may_pass(const struct hc_answer *answer)
{
    switch (answer->failure) {
    case CURLE_OK:
        break;
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_URL_MALFORMAT:
    case CURLE_TOO_MANY_REDIRECTS:
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
        return false;
    default:
        return true;
    }
    long status = answer->status;
    return status / 100 == 2 || status == 408 || status == 429 || (status >= 500 && status != 501) ||
           !strcmp(code_of(answer), "RequestTimeout");
}

static void wait_after(unsigned n_failures)
{
    uint64_t most = (uint64_t)FIRST_WAIT_MS << hc_min(n_failures - 1, MOST_DOUBLINGS),
             ms = most / 2 + hc_unique_number() % (most / 2);
    nanosleep(&(struct timespec){(time_t)(ms / 1000), (long)(ms % 1000) * 1000000}, NULL);
}

/* Whether the text holds the secret, or a good stretch of it. */
static bool quotes(const char *text, const char *secret)
{
    enum { STRETCH = 16 };
    size_t length = strlen(secret), size = hc_min(length, STRETCH);
    for (size_t at = 0; length && at + size <= length; at++) {
        char stretch[STRETCH + 1] = "";
        if (strstr(text, memcpy(stretch, secret + at, size)))
            return true;
    }
    return false;
}

/* A server may quote the request. */
static void add_words(struct hc_text *text, const char *words, const struct hc_s3_object *object,
                      const struct hc_keys *keys)
{
    const char *query = object->given_url ? strchr(object->given_url, '?') : NULL;
    if (*words && !quotes(words, query ? query + 1 : "") && !quotes(words, keys->session_token))
        hc_text_printf(text, ": %.400s", words);
}

static h5ckpt_status explain(const struct hc_s3_object *object, const struct hc_s3_request *request,
                             const struct hc_keys *keys, const struct hc_answer *answer, unsigned n_attempts,
                             h5ckpt_error **err)
{
    long status = answer->failure ? 0 : answer->status;
    bool is_web = hc_is_web_url(object->url), is_denied = status == 401 || status == 403,
         is_stalled = answer->failure == CURLE_ABORTED_BY_CALLBACK;
    /* A missing bucket, or a gateway's own 404, must not pass for an empty folder. */
    bool is_missing = is_web
                          ? status == 404 || status == 410
                          : !strcmp(code_of(answer), "NoSuchKey") || !strcmp(code_of(answer), "NoSuchUpload");
    struct hc_text text = {0};
    if (status) {
        hc_text_printf(&text, ": HTTP status %ld", status);
        add_words(&text, code_of(answer), object, keys);
        add_words(&text, hc_xml_text(&answer->xml, "Message"), object, keys);
    } else if (is_stalled) {
        hc_text_printf(&text, ": nothing moved for %u s", object->settings.stall_seconds);
    } else {
        add_words(&text, *answer->explanation ? answer->explanation : curl_easy_strerror(answer->failure),
                  object, keys);
    }
    if (status / 100 == 2 && !*code_of(answer))
        hc_text_printf(&text, ", but not with the answer of an S3 server");
    if (is_denied && !is_web && !*keys->id)
        hc_text_printf(&text, " (no credentials were found, so the request was anonymous)");
    if (n_attempts > 1)
        hc_text_printf(&text, " (tried %u times)", n_attempts);
    int cause = is_missing ? ENOENT : is_denied ? EACCES : is_stalled ? ETIMEDOUT : 0;
    hc_error_set(err, cause, "%s %s%s", request->method, object->url, hc_text_string(&text));
    hc_text_free(&text);
    return is_missing ? H5CKPT_ERR_NOT_FOUND : status == 412 ? H5CKPT_ERR_DUPLICATE : H5CKPT_ERR_IO;
}

static h5ckpt_status persist(const struct hc_s3_object *object, const struct hc_s3_request *request,
                             struct hc_answer *answer, h5ckpt_error **err)
{
    const struct hc_settings *settings = &object->settings;
    char region[sizeof settings->region];
    memcpy(region, settings->region, sizeof region);
    for (unsigned n_failures = 0;;) {
        struct hc_keys keys;
        h5ckpt_status status = attempt(object, request, region, &keys, answer, err);
        if (status || has_succeeded(object, request, answer))
            return status;
        /* A bucket in another region says which. */
        const char *right = *answer->region ? answer->region : hc_xml_text(&answer->xml, "Region");
        if (!strcmp(region, settings->region) && strcmp(right, region) != 0 && hc_is_region(right) &&
            hc_setting_copy(region, sizeof region, right))
            continue;
        if (++n_failures >= settings->most_attempts || !may_pass(answer) ||
            (request->is_abandoned && *request->is_abandoned))
            return explain(object, request, &keys, answer, n_failures, err);
        wait_after(n_failures);
    }
}

h5ckpt_status hc_request(const struct hc_s3_object *object, struct hc_s3_request request,
                         struct hc_answer *answer, h5ckpt_error **err)
{
    struct hc_answer own = {0};
    if (answer)
        *answer = own;
    h5ckpt_status status = persist(object, &request, answer ? answer : &own, err);
    hc_answer_free(&own);
    return status;
}
