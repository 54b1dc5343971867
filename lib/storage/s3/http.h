/* One exchange with a server, over a connection that is kept for the next. Any thread may make one. */
#ifndef HC_STORAGE_S3_HTTP_H
#define HC_STORAGE_S3_HTTP_H

#include "storage/s3/settings.h"
#include "storage/s3/xml.h"

#include <curl/curl.h>

/* The header that holds a number which is unique to an upload. The server's copy of an object keeps it. */
#define HC_TOKEN_HEADER "x-amz-meta-h5ckpt-token"

/* An object in a bucket, or a file on the web. */
struct hc_s3_object {
    struct hc_settings settings;
    char url[PATH_MAX];    /* as messages give it */
    const char *given_url; /* see struct hc_storage */
};

struct hc_s3_request {
    const char *method;
    /* In the order of the names, as it is signed. A parameter whose value is NULL is left out. */
    struct {
        const char *name, *value;
    } query[5];
    bool is_for_bucket; /* and not for the object's key */
    const char *headers[2];
    h5ckpt_bytes body;
    const char *root; /* if not NULL, success is an XML document with this root */

    /* A GET of an object takes at most `size` bytes: into `buffer`, or else into the answer. */
    bool is_ranged;
    uint64_t offset, size;
    void *buffer;

    const _Atomic bool *is_abandoned; /* optional; it ends the request early */
};

#define HC_UNKNOWN_SIZE UINT64_MAX

struct hc_answer {
    CURLcode failure;
    char explanation[CURL_ERROR_SIZE];
    long status;
    char etag[256], region[64];
    uint64_t token;               /* 0 for an object of another program's */
    uint64_t modified;            /* in seconds; 0 if unknown */
    uint64_t offset, size, total; /* of the bytes that were taken, and of the object */
    uint64_t delay;               /* until its first byte, in microseconds */
    bool has_more;                /* than were wanted */
    struct hc_text body;
    struct hc_xml xml;
    /* Over all attempts. libcurl itself repeats a request whose connection turns out to be closed. */
    unsigned n_sent, n_answered;
};

/* Sends the request to `address`, signed if there are keys. Fails only for lack of memory. */
h5ckpt_status hc_exchange(const struct hc_s3_object *object, const struct hc_s3_request *request,
                          const char *address, const struct hc_keys *keys, const char *region,
                          struct hc_answer *answer);

#endif
