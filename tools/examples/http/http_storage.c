#include "http_storage.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { STALL_SECONDS = 30 };

/* One version of one file: the checkpoint, or a part of it. */
struct object {
    char *path, *etag;
    uint64_t size;
    struct curl_slist *if_match;
};

struct body {
    char *next;
    size_t room;
};

static const char *explain(void *http)
{
    return ((const struct http_storage *)http)->problem;
}

static h5ckpt_status fail(struct http_storage *http, h5ckpt_status status, const char *problem)
{
    snprintf(http->problem, sizeof http->problem, "%s", problem);
    return status;
}

static h5ckpt_status fail_with_code(struct http_storage *http, long code)
{
    snprintf(http->problem, sizeof http->problem, "the server answered with HTTP status %ld", code);
    return code == 404 ? H5CKPT_ERR_NOT_FOUND : H5CKPT_ERR_IO;
}

static char *join(const char *first, const char *second)
{
    size_t size = strlen(first) + strlen(second) + 1;
    char *text = malloc(size);
    if (text)
        snprintf(text, size, "%s%s", first, second);
    return text;
}

/* Ends the transfer if more comes than was asked for, as the whole file would. */
static size_t receive(char *bytes, size_t one, size_t count, void *user)
{
    (void)one;
    struct body *body = user;
    if (count > body->room)
        return 0;
    memcpy(body->next, bytes, count);
    body->next += count;
    body->room -= count;
    return count;
}

/* A GET of `range` into `body`, or without these a HEAD. *code is the HTTP status, or 0 if none came. */
static CURLcode request(struct http_storage *http, const struct object *object, const char *range,
                        struct body *body, long *code)
{
    CURL *curl = http->curl;
    *code = 0;
    http->problem[0] = '\0';
    curl_easy_reset(curl);
    if (curl_url_set(http->url, CURLUPART_PATH, object->path, 0) ||
        curl_easy_setopt(curl, CURLOPT_CURLU, http->url) ||
        curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https") ||
        curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)STALL_SECONDS) ||
        curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, (long)STALL_SECONDS) ||
        curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L) ||
        curl_easy_setopt(curl, CURLOPT_NOBODY, (long)!body) || curl_easy_setopt(curl, CURLOPT_RANGE, range) ||
        curl_easy_setopt(curl, CURLOPT_HTTPHEADER, object->if_match) ||
        curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive) ||
        curl_easy_setopt(curl, CURLOPT_WRITEDATA, body))
        return CURLE_FAILED_INIT;
    CURLcode result = curl_easy_perform(curl);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, code);
    return result;
}

/* Of the last answer; "" if it has none. The next call overwrites it. */
static const char *header(struct http_storage *http, const char *name)
{
    struct curl_header *found;
    return curl_easy_header(http->curl, name, 0, CURLH_HEADER, -1, &found) ? "" : found->value;
}

/* Learns the size and the ETag, to which every later request is held. */
static h5ckpt_status pin_version(struct http_storage *http, struct object *object)
{
    long code;
    curl_off_t size;
    CURLcode result = request(http, object, NULL, NULL, &code);
    if (result)
        return fail(http, H5CKPT_ERR_IO, curl_easy_strerror(result));
    if (code != 200)
        return fail_with_code(http, code);
    if (curl_easy_getinfo(http->curl, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &size) || size < 0)
        return fail(http, H5CKPT_ERR_UNSUPPORTED, "the server does not give the file's size");
    /* A weak ETag, W/"...", may stay the same when the bytes change. */
    const char *etag = header(http, "ETag");
    if (etag[0] != '"')
        return fail(http, H5CKPT_ERR_UNSUPPORTED, "the server gives no strong ETag to tell versions apart");

    char *line = join("If-Match: ", etag);
    object->if_match = line ? curl_slist_append(NULL, line) : NULL;
    object->etag = strdup(etag);
    object->size = (uint64_t)size;
    free(line);
    return object->if_match && object->etag ? H5CKPT_OK : H5CKPT_ERR_NOMEM;
}

static void close_object(void *user, void *handle)
{
    (void)user;
    struct object *object = handle;
    curl_slist_free_all(object->if_match);
    free(object->etag);
    free(object->path);
    free(object);
}

static h5ckpt_status open_object(void *user, const char *name, void **handle, uint64_t *size)
{
    struct http_storage *http = user;
    struct object *object = calloc(1, sizeof *object);
    if (!object)
        return H5CKPT_ERR_NOMEM;
    /* The names of parts come from the checkpoint, and may hold a space, a '?' or a '%'. */
    char *escaped = curl_easy_escape(http->curl, name, 0);
    object->path = escaped ? join(http->folder, escaped) : NULL;
    curl_free(escaped);
    h5ckpt_status status = object->path ? pin_version(http, object) : H5CKPT_ERR_NOMEM;
    if (status) {
        close_object(http, object);
        return status;
    }
    *handle = object;
    *size = object->size;
    return H5CKPT_OK;
}

static h5ckpt_status read_object(void *user, void *handle, uint64_t offset, void *buffer, size_t size)
{
    struct http_storage *http = user;
    const struct object *object = handle;
    char range[48], content_range[80];
    snprintf(range, sizeof range, "%" PRIu64 "-%" PRIu64, offset, offset + size - 1);
    snprintf(content_range, sizeof content_range, "bytes %s/%" PRIu64, range, object->size);

    long code;
    struct body body = {buffer, size};
    CURLcode result = request(http, object, range, &body, &code);
    /* Some servers ignore If-Match, so the answer's own ETag counts too. */
    if (code == 412 || (code == 206 && strcmp(header(http, "ETag"), object->etag) != 0))
        return fail(http, H5CKPT_ERR_IO, "the file has changed on the server since it was opened");
    if (code == 200)
        return fail(http, H5CKPT_ERR_UNSUPPORTED, "the server ignores range requests");
    if (code && code != 206)
        return fail_with_code(http, code);
    if (result)
        return fail(http, H5CKPT_ERR_IO, curl_easy_strerror(result));
    if (body.room || strcmp(header(http, "Content-Range"), content_range) != 0)
        return fail(http, H5CKPT_ERR_IO, "the server sent another range than was asked for");
    return H5CKPT_OK;
}

h5ckpt_status http_storage_open(struct http_storage *http, const char *url, h5ckpt_file **file,
                                h5ckpt_error **err)
{
    *file = NULL;
    http->curl = curl_easy_init();
    http->url = curl_url();
    if (!http->curl || !http->url)
        return H5CKPT_ERR_NOMEM;
    CURLUcode result = curl_url_set(http->url, CURLUPART_URL, url, 0);
    if (!result)
        result = curl_url_get(http->url, CURLUPART_PATH, &http->folder, 0);
    if (result)
        return fail(http, H5CKPT_ERR_INVALID, curl_url_strerror(result));

    /* h5ckpt gets the plain name and not the URL, so that open_object() can escape every name alike. */
    char *last_segment = strrchr(http->folder, '/') + 1;
    char *name = curl_easy_unescape(http->curl, last_segment, 0, NULL);
    if (!name)
        return H5CKPT_ERR_NOMEM;
    *last_segment = '\0';

    h5ckpt_storage storage = {.struct_size = sizeof storage,
                              .open = open_object,
                              .read = read_object,
                              .close = close_object,
                              .user = http,
                              .explain = explain};
    /* Keeps bytes from the network away from libhdf5's parser. Without the flag, every format opens. */
    h5ckpt_open_options options = {.struct_size = sizeof options, .flags = H5CKPT_OPEN_SEALED_ONLY};
    h5ckpt_status status = h5ckpt_open_storage(&storage, name, &options, file, err);
    curl_free(name);
    return status;
}

void http_storage_free(struct http_storage *http)
{
    curl_easy_cleanup(http->curl);
    curl_url_cleanup(http->url);
    curl_free(http->folder);
}
