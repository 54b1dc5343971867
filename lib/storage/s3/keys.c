#include "storage/s3/keys.h"

#include "base/error.h"

#include <curl/curl.h>
#include <jansson.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>

enum { RENEWED_SECONDS_AHEAD = 600, MOST_OUTPUT = 1 << 15 };

struct grant {
    char command[PATH_MAX];
    struct hc_keys keys;
    int64_t renewal, expiry;
};

static struct grant last;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* Another thread of the parent may have been running the command. */
static void forget_after_fork(void)
{
    pthread_mutex_init(&lock, NULL);
    *last.command = '\0';
}

static bool is_fork_watched;

static void watch_forks(void)
{
    is_fork_watched = pthread_atfork(NULL, NULL, forget_after_fork) == 0;
}

/* Of a time such as 2030-01-31T23:59:59.5+01:00; -1 for anything else. */
static int64_t seconds_of(const char *text)
{
    char year[5], month[3], day[3], time_of_day[9], zone[7] = "+", spelled[40];
    int end = 0;
    if (sscanf(text, "%4[0-9]-%2[0-9]-%2[0-9]%*1[Tt ]%8[0-9:]%n", year, month, day, time_of_day, &end) != 4)
        return -1;
    text += end + strspn(text + end, ".0123456789");
    if (sscanf(text, "%3[-+0-9]%*[:]%2[0-9]", zone, zone + 3) < 1)
        strcpy(zone, "+00");
    snprintf(spelled, sizeof spelled, "%s%s%s %s %s%s", year, month, day, time_of_day, zone,
             zone[3] ? "" : "00");
    return curl_getdate(spelled, NULL);
}

static bool parse(const char *output, size_t size, struct grant *grant)
{
    json_t *json = json_loadb(output, size, 0, NULL);
    const char *id, *secret, *token = json_string_value(json_object_get(json, "SessionToken")),
                             *expiry = json_string_value(json_object_get(json, "Expiration"));
    int version;
    struct hc_keys *keys = &grant->keys;
    bool is_valid = !json_unpack(json, "{s:i, s:s, s:s}", "Version", &version, "AccessKeyId", &id,
                                 "SecretAccessKey", &secret) &&
                    version == 1 && *id && hc_setting_copy(keys->id, sizeof keys->id, id) &&
                    hc_setting_copy(keys->secret, sizeof keys->secret, secret) &&
                    hc_setting_copy(keys->session_token, sizeof keys->session_token, token) &&
                    (grant->expiry = expiry ? seconds_of(expiry) : INT64_MAX) >= 0;
    json_decref(json);
    return is_valid;
}

/* Its command line and its output may hold secrets, so neither is quoted. */
static h5ckpt_status renew(const char *command, h5ckpt_error **err)
{
    FILE *stream = popen(command, "r"); /* NOLINT(cert-env33-c): the user's own command */
    if (!stream)
        return hc_fail(err, H5CKPT_ERR_IO, "cannot start the profile's credential_process");
    char output[MOST_OUTPUT];
    size_t size = fread(output, 1, sizeof output, stream);
    /* A program that ignores SIGCHLD gets -1. */
    int ending = pclose(stream);
    if (ending > 0)
        return hc_fail(err, H5CKPT_ERR_IO, "the profile's credential_process failed with status %d",
                       WIFEXITED(ending) ? WEXITSTATUS(ending) : 128 + WTERMSIG(ending));
    struct grant grant;
    if (!parse(output, size, &grant))
        return hc_fail(err, H5CKPT_ERR_IO,
                       "the profile's credential_process must print JSON with Version 1, AccessKeyId, "
                       "SecretAccessKey, and any Expiration in ISO 8601");
    int64_t left = grant.expiry - time(NULL);
    grant.renewal = grant.expiry - (left / 2 < RENEWED_SECONDS_AHEAD ? left / 2 : RENEWED_SECONDS_AHEAD);
    snprintf(grant.command, sizeof grant.command, "%s", command);
    last = grant;
    return H5CKPT_OK;
}

h5ckpt_status hc_current_keys(const struct hc_settings *settings, struct hc_keys *keys, h5ckpt_error **err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const char *command = settings->credential_process;
    *keys = settings->keys;
    if (!*command)
        return H5CKPT_OK;
    if (pthread_once(&once, watch_forks) != 0 || !is_fork_watched)
        return hc_nomem(err);
    pthread_mutex_lock(&lock);
    bool is_known = !strcmp(last.command, command);
    h5ckpt_error *error = NULL;
    h5ckpt_status status = is_known && time(NULL) < last.renewal ? H5CKPT_OK : renew(command, &error);
    status = hc_error_unless(is_known && time(NULL) < last.expiry, status, error, err);
    *keys = last.keys;
    pthread_mutex_unlock(&lock);
    return status;
}
