/* Opens a checkpoint on a web server or in an object store, and reads it by range requests. */
#ifndef HTTP_STORAGE_H
#define HTTP_STORAGE_H

#include <h5ckpt.h>

#include <curl/curl.h>

/* Starts zeroed, and serves one checkpoint. */
struct http_storage {
    CURL *curl;                    /* one handle, so that requests share a connection */
    CURLU *url;                    /* its path changes from file to file; its query stays */
    char *folder;                  /* the path up to the checkpoint's name, still escaped */
    char problem[CURL_ERROR_SIZE]; /* why the last request failed, or "" */
};

/* Call curl_global_init() first. Whatever the result, call http_storage_free() after h5ckpt_close(). */
h5ckpt_status http_storage_open(struct http_storage *http, const char *url, h5ckpt_file **file,
                                h5ckpt_error **err);
void http_storage_free(struct http_storage *http);

#endif
