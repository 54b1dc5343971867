#include "storage/s3/http.h"

#include "base/system.h"
#include "storage/url.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <strings.h>
#include <time.h>
#include <unistd.h>

enum { MOST_IDLE = 32, MOST_DOCUMENT_BYTES = 16 << 20, SOCKET_BYTES = 256 << 10, MOST_REDIRECTS = 10 };

/* Handles with their connections. There is no lock for a fork to leave held. */
static CURL *_Atomic idle[MOST_IDLE];
static bool has_started;

/* The connections are the parent's, and closing one would end its TLS session. */
static void forget_after_fork(void)
{
    for (size_t i = 0; i < MOST_IDLE; i++)
        idle[i] = NULL;
}

#ifdef __ELF__
int OPENSSL_init_crypto(uint64_t flags, const void *settings) __attribute__((weak));
#endif

static void start(void)
{
#ifdef __ELF__
    /* OpenSSL, if libcurl uses it, would shut down in an exit handler, while a save may still be running. */
    enum { NO_ATEXIT = 0x80000 };
    if (OPENSSL_init_crypto)
        OPENSSL_init_crypto(NO_ATEXIT, NULL);
#endif
    has_started = !curl_global_init(CURL_GLOBAL_DEFAULT) && !pthread_atfork(NULL, NULL, forget_after_fork);
}

static CURL *take_handle(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (pthread_once(&once, start) != 0 || !has_started)
        return NULL;
    CURL *curl = NULL;
    for (size_t i = 0; !curl && i < MOST_IDLE; i++)
        curl = atomic_exchange(&idle[i], NULL);
    return curl ? curl : curl_easy_init();
}

static void keep_handle(CURL *curl)
{
    curl_easy_reset(curl);
    for (size_t i = 0; curl && i < MOST_IDLE; i++)
        curl = atomic_exchange(&idle[i], curl);
    curl_easy_cleanup(curl);
}

struct exchange {
    CURL *curl;
    const struct hc_s3_request *request;
    struct hc_answer *answer;
    size_t sent;
    curl_off_t moved;
    time_t last_move, stall_seconds;
};

static size_t give_bytes(char *buffer, size_t unit, size_t count, void *context)
{
    struct exchange *exchange = context;
    h5ckpt_bytes body = exchange->request->body;
    size_t size = hc_min(unit * count, body.size - exchange->sent);
    if (size)
        memcpy(buffer, (const char *)body.data + exchange->sent, size);
    exchange->sent += size;
    return size;
}

static int seek(void *context, curl_off_t offset, int origin)
{
    (void)origin;
    ((struct exchange *)context)->sent = (size_t)offset;
    return CURL_SEEKFUNC_OK;
}

static size_t take_bytes(char *bytes, size_t unit, size_t count, void *context)
{
    const struct exchange *exchange = context;
    const struct hc_s3_request *request = exchange->request;
    struct hc_answer *answer = exchange->answer;
    curl_easy_getinfo(exchange->curl, CURLINFO_RESPONSE_CODE, &answer->status);
    bool is_object = request->size && answer->status / 100 == 2;
    size_t size = hc_min(unit * count, (is_object ? request->size : MOST_DOCUMENT_BYTES) - answer->size);
    if (is_object && request->buffer)
        memcpy((char *)request->buffer + answer->size, bytes, size);
    else
        hc_text_add(&answer->body, bytes, size);
    answer->size += size;
    answer->has_more = size < unit * count;
    return answer->body.failed ? 0 : size;
}

/* libcurl's own limit is on the mean speed, and the blanks that keep a slow request alive are below any. */
static int check_progress(void *context, curl_off_t to_get, curl_off_t got, curl_off_t to_put, curl_off_t put)
{
    (void)to_get, (void)to_put;
    struct exchange *exchange = context;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    if (got + put != exchange->moved)
        exchange->last_move = now.tv_sec;
    exchange->moved = got + put;
    return now.tv_sec - exchange->last_move > exchange->stall_seconds ||
           (exchange->request->is_abandoned && *exchange->request->is_abandoned);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): libcurl's type */
static int count_sending(void *answer, char *server, char *client, int server_port, int client_port)
{
    (void)server, (void)client, (void)server_port, (void)client_port;
    ((struct hc_answer *)answer)->n_sent++;
    return CURL_PREREQFUNC_OK;
}

static int close_on_exec(void *context, curl_socket_t socket, curlsocktype purpose)
{
    (void)context, (void)purpose;
    return hc_close_on_exec(socket) ? CURL_SOCKOPT_ERROR : CURL_SOCKOPT_OK;
}

/* NULL for libcurl's own. The one in a wheel knows only the place on the system that built it. */
static const char *find_ca_bundle(CURL *curl, const struct hc_settings *settings)
{
    static const char *const usual[] = {"/etc/ssl/certs/ca-certificates.crt",
                                        "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem",
                                        "/etc/ssl/cert.pem"};
    if (*settings->ca_bundle)
        return settings->ca_bundle;
    char *own = NULL;
    bool is_missing = !curl_easy_getinfo(curl, CURLINFO_CAINFO, &own) && own && access(own, R_OK) != 0;
    for (size_t i = 0; is_missing && i < HC_COUNT(usual); i++) {
        if (access(usual[i], R_OK) == 0)
            return usual[i];
    }
    return NULL;
}

/* Each of these gives false if memory ran out. */
#define SET(option, value) (curl_easy_setopt(curl, CURLOPT_##option, value) == CURLE_OK)

static bool set_connection(CURL *curl, const struct hc_settings *settings, const char *address, bool follows)
{
    const char *bundle = find_ca_bundle(curl, settings);
    if (bundle)
        (void)SET(CAPATH, NULL); /* not every TLS library has one */
    return (!bundle || SET(CAINFO, bundle)) && SET(URL, address) && SET(NOSIGNAL, 1L) &&
           SET(PROTOCOLS_STR, strncasecmp(address, "https", 5) ? "http,https" : "https") &&
           SET(FOLLOWLOCATION, (long)follows) && SET(MAXREDIRS, (long)MOST_REDIRECTS) &&
           SET(HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1) && SET(USERAGENT, "h5ckpt/" HC_VERSION) &&
           SET(SOCKOPTFUNCTION, close_on_exec) && SET(BUFFERSIZE, (long)SOCKET_BYTES) &&
           SET(UPLOAD_BUFFERSIZE, (long)SOCKET_BYTES) && SET(EXPECT_100_TIMEOUT_MS, 0L) && SET(FILETIME, 1L);
}

static bool set_request(CURL *curl, struct exchange *exchange)
{
    const struct hc_s3_request *request = exchange->request;
    char range[48];
    snprintf(range, sizeof range, "%" PRIu64 "-%" PRIu64, request->offset,
             request->offset + request->size - 1);
    return SET(CUSTOMREQUEST, request->method) && SET(RANGE, request->is_ranged ? range : NULL) &&
           SET(UPLOAD, (long)(!strcmp(request->method, "PUT") || !strcmp(request->method, "POST"))) &&
           SET(INFILESIZE_LARGE, (curl_off_t)request->body.size) && SET(READFUNCTION, give_bytes) &&
           SET(READDATA, exchange) && SET(SEEKFUNCTION, seek) && SET(SEEKDATA, exchange) &&
           SET(WRITEFUNCTION, take_bytes) && SET(WRITEDATA, exchange) && SET(NOPROGRESS, 0L) &&
           SET(XFERINFOFUNCTION, check_progress) && SET(XFERINFODATA, exchange) &&
           SET(PREREQFUNCTION, count_sending) && SET(PREREQDATA, exchange->answer) &&
           SET(ERRORBUFFER, exchange->answer->explanation);
}

static bool add_header(struct curl_slist **headers, const char *line)
{
    struct curl_slist *longer = line ? curl_slist_append(*headers, line) : NULL;
    if (longer)
        *headers = longer;
    return longer || !line;
}

static bool set_signature(CURL *curl, const struct hc_keys *keys, const char *region,
                          struct curl_slist **headers)
{
    char scope[96], token[sizeof keys->session_token + 32];
    snprintf(scope, sizeof scope, "aws:amz:%s:s3", region);
    snprintf(token, sizeof token, "x-amz-security-token: %s", keys->session_token);
    return SET(AWS_SIGV4, scope) && SET(USERNAME, keys->id) && SET(PASSWORD, keys->secret) &&
           add_header(headers, "x-amz-content-sha256: UNSIGNED-PAYLOAD") &&
           add_header(headers, *keys->session_token ? token : NULL);
}

/* Of the last answer, after any redirects. */
static const char *header(CURL *curl, const char *name)
{
    struct curl_header *found;
    return curl_easy_header(curl, name, 0, CURLH_HEADER, -1, &found) ? "" : found->value;
}

static void read_headers(CURL *curl, struct hc_answer *answer)
{
    curl_off_t modified = -1, length = -1, delay = 0;
    curl_easy_getinfo(curl, CURLINFO_STARTTRANSFER_TIME_T, &delay);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &answer->status);
    curl_easy_getinfo(curl, CURLINFO_FILETIME_T, &modified);
    curl_easy_getinfo(curl, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &length);
    answer->delay = (uint64_t)delay;
    answer->modified = modified > 0 ? (uint64_t)modified : 0;
    hc_setting_copy(answer->etag, sizeof answer->etag, header(curl, "ETag"));
    answer->token = strtoull(header(curl, HC_TOKEN_HEADER), NULL, 10);
    hc_setting_copy(answer->region, sizeof answer->region, header(curl, "x-amz-bucket-region"));
    answer->total = !answer->has_more ? answer->size : length >= 0 ? (uint64_t)length : HC_UNKNOWN_SIZE;
    if (answer->status != 206)
        return;
    char first[19] = "", total[19] = "";
    int n_found = sscanf(header(curl, "Content-Range"), "bytes %18[0-9]-%*[0-9]/%18[0-9]", first, total);
    answer->offset = n_found >= 1 ? strtoull(first, NULL, 10) : HC_UNKNOWN_SIZE;
    answer->total = n_found == 2 ? strtoull(total, NULL, 10) : HC_UNKNOWN_SIZE;
}

h5ckpt_status hc_exchange(const struct hc_s3_object *object, const struct hc_s3_request *request,
                          const char *address, const struct hc_keys *keys, const char *region,
                          struct hc_answer *answer)
{
    CURL *curl = take_handle();
    if (!curl)
        return H5CKPT_ERR_NOMEM;
    struct exchange exchange = {curl, request, answer, .moved = -1,
                                .stall_seconds = object->settings.stall_seconds};
    struct curl_slist *headers = NULL;
    /* A signed request never follows a redirect. libcurl keeps a web URL's password from other hosts. */
    bool is_web = hc_is_web_url(object->url);
    bool is_ready = set_connection(curl, &object->settings, address, is_web) &&
                    set_request(curl, &exchange) &&
                    add_header(&headers, is_web ? "Accept-Encoding: identity" : NULL) &&
                    add_header(&headers, request->headers[0]) && add_header(&headers, request->headers[1]) &&
                    (!*keys->id || set_signature(curl, keys, region, &headers)) && SET(HTTPHEADER, headers);
    answer->failure = is_ready ? curl_easy_perform(curl) : CURLE_OUT_OF_MEMORY;
    if (answer->has_more)
        answer->failure = CURLE_OK;
    if (!answer->failure) {
        answer->n_answered++;
        read_headers(curl, answer);
    }
    keep_handle(curl);
    curl_slist_free_all(headers);
    return answer->failure == CURLE_OUT_OF_MEMORY || answer->body.failed ? H5CKPT_ERR_NOMEM : H5CKPT_OK;
}
