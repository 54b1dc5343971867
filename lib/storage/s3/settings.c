#include "storage/s3/settings.h"

#include "base/error.h"
#include "storage/s3/profile.h"
#include "storage/url.h"

#include <stdlib.h>

enum { USUAL_ATTEMPTS = 10, USUAL_STALL_SECONDS = 30 };

struct setting_sources {
    struct hc_profiles credentials, config;
    const char *profile;
    h5ckpt_status status;
    h5ckpt_error **err;
};

static const char *either(const char *first, const char *second)
{
    return first && *first ? first : second && *second ? second : NULL;
}

static const char *in_profile(const struct setting_sources *loading, const char *key)
{
    const char *value = hc_profiles_find(&loading->credentials, "", loading->profile, key);
    if (!value)
        value = hc_profiles_find(&loading->config, "profile", loading->profile, key);
    return value || strcmp(loading->profile, "default") != 0
               ? value
               : hc_profiles_find(&loading->config, "", "default", key);
}

static void refuse_unless(bool holds, struct setting_sources *loading, const char *setting,
                          const char *problem)
{
    if (!holds && !loading->status)
        loading->status = hc_fail(loading->err, H5CKPT_ERR_INVALID, "%s %s", setting, problem);
}

bool hc_setting_copy(char *field, size_t capacity, const char *value)
{
    value = value ? value : "";
    size_t length = strcspn(value, "\r\n");
    /* A secret that was read from a file may have kept its line's end. */
    if (length >= capacity || value[length + strspn(value + length, "\r\n")])
        return false;
    memcpy(field, value, length);
    field[length] = '\0';
    return true;
}

#define TAKE(loading, field, setting, value)                                                                 \
    refuse_unless(hc_setting_copy(field, sizeof(field), value), loading, setting,                            \
                  "is too long, or has several lines")

static unsigned number_of(struct setting_sources *loading, const char *setting, const char *value,
                          unsigned usual)
{
    char *end = NULL;
    long number = value && *value ? strtol(value, &end, 10) : usual;
    refuse_unless(number > 0 && number <= 100000 && !(end && *end), loading, setting,
                  "must be a number from 1 to 100000");
    return (unsigned)number;
}

bool hc_is_region(const char *text)
{
    return *text && !text[strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_")];
}

static void load_place(struct setting_sources *loading, struct hc_settings *settings)
{
    const char *services = in_profile(loading, "services");
    const char *of_service =
        services ? hc_profiles_find(&loading->config, "services", services, "s3.endpoint_url") : NULL;
    TAKE(loading, settings->endpoint, "AWS_ENDPOINT_URL",
         either(either(getenv("AWS_ENDPOINT_URL_S3"), getenv("AWS_ENDPOINT_URL")),
                either(of_service, in_profile(loading, "endpoint_url"))));
    refuse_unless(!*settings->endpoint || hc_is_web_url(settings->endpoint), loading, "AWS_ENDPOINT_URL",
                  "must begin with http:// or https://");
    TAKE(loading, settings->region, "AWS_REGION",
         either(either(getenv("AWS_REGION"), getenv("AWS_DEFAULT_REGION")),
                either(in_profile(loading, "region"), "us-east-1")));
    refuse_unless(hc_is_region(settings->region), loading, "AWS_REGION", "is no name of a region");
    TAKE(loading, settings->addressing_style, "addressing_style", in_profile(loading, "s3.addressing_style"));
}

static void load_keys(struct setting_sources *loading, struct hc_settings *settings)
{
    const char *id = either(getenv("AWS_ACCESS_KEY_ID"), NULL), *secret = getenv("AWS_SECRET_ACCESS_KEY"),
               *token = getenv("AWS_SESSION_TOKEN");
    if (!id) {
        /* Keys beside a role are those that assume it, and would act as someone else. */
        const char *role = either(in_profile(loading, "role_arn"), in_profile(loading, "sso_role_name"));
        id = role ? NULL : in_profile(loading, "aws_access_key_id");
        secret = either(in_profile(loading, "aws_secret_access_key"), secret);
        token = in_profile(loading, "aws_session_token");
        TAKE(loading, settings->credential_process, "credential_process",
             id ? NULL : in_profile(loading, "credential_process"));
        refuse_unless(!role || *settings->credential_process, loading, loading->profile,
                      "is a profile with a role or single sign-on; use one with `credential_process = aws "
                      "configure export-credentials --profile NAME`");
        if (role || *settings->credential_process)
            return;
    }
    refuse_unless(!id == !either(secret, NULL), loading, id ? "AWS_SECRET_ACCESS_KEY" : "AWS_ACCESS_KEY_ID",
                  "is missing, though the other half of the key is set");
    TAKE(loading, settings->keys.id, "AWS_ACCESS_KEY_ID", id);
    TAKE(loading, settings->keys.secret, "AWS_SECRET_ACCESS_KEY", secret);
    TAKE(loading, settings->keys.session_token, "AWS_SESSION_TOKEN", token);
}

static void load_for_buckets(struct setting_sources *loading, struct hc_settings *settings)
{
    loading->profile = either(either(getenv("AWS_PROFILE"), getenv("AWS_DEFAULT_PROFILE")), "default");
    loading->status = hc_profiles_read(&loading->config, "AWS_CONFIG_FILE", "~/.aws/config", loading->err);
    if (!loading->status)
        loading->status = hc_profiles_read(&loading->credentials, "AWS_SHARED_CREDENTIALS_FILE",
                                           "~/.aws/credentials", loading->err);
    refuse_unless(!strcmp(loading->profile, "default") || in_profile(loading, ""), loading, loading->profile,
                  "is named by AWS_PROFILE, but there is no such profile");
    load_place(loading, settings);
    load_keys(loading, settings);
}

h5ckpt_status hc_settings_load(struct hc_settings *settings, const char *url, h5ckpt_error **err)
{
    h5ckpt_error *error = NULL;
    struct setting_sources loading = {.profile = "", .err = &error};
    memset(settings, 0, sizeof *settings);
    if (hc_is_bucket_url(url))
        load_for_buckets(&loading, settings);
    TAKE(&loading, settings->ca_bundle, "AWS_CA_BUNDLE",
         either(either(getenv("AWS_CA_BUNDLE"), in_profile(&loading, "ca_bundle")), getenv("SSL_CERT_FILE")));
    settings->most_attempts =
        number_of(&loading, "AWS_MAX_ATTEMPTS",
                  either(getenv("AWS_MAX_ATTEMPTS"), in_profile(&loading, "max_attempts")), USUAL_ATTEMPTS);
    settings->stall_seconds =
        number_of(&loading, "H5CKPT_STALL_SECONDS", getenv("H5CKPT_STALL_SECONDS"), USUAL_STALL_SECONDS);
    hc_profiles_free(&loading.config);
    hc_profiles_free(&loading.credentials);
    hc_error_prefix(&error, "%s", url);
    hc_error_move(err, error);
    return loading.status;
}
