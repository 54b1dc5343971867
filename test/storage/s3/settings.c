/* Settings, and the addresses that follow from them. Nothing here sends a request. */
#include "storage/s3/address.h"
#include "support.h"

extern char **environ;

static struct hc_settings settings;

/* With nothing in the environment but these assignments. */
static h5ckpt_status load(const char *const *assignments, const char *config, const char *credentials)
{
    char **saved = environ, *own[16] = {"HOME=.", "AWS_CONFIG_FILE=~/config"};
    for (size_t i = 0; assignments[i]; i++)
        own[2 + i] = (char *)assignments[i];
    run("mkdir -p .aws", NULL);
    write_file("config", config, strlen(config));
    write_file(".aws/credentials", credentials, strlen(credentials));
    environ = own;
    h5ckpt_status status = hc_settings_load(&settings, "s3://b/k", ERR);
    environ = saved;
    return status;
}

static const char config[] = "\xef\xbb\xbf[default]\r\nregion=eu-west-1\r\n# region = no\r\n"
                             "[ profile  lab ] ; mine\n  Region : ap-south-1\n  services = mine\n"
                             "  s3 =\n    addressing_style = virtual\n    region = no\n  max_attempts = 4\n"
                             "[services mine]\nsqs =\n  endpoint_url = http://no\n"
                             "s3 =\n  endpoint_url = http://localhost:9000/\n"
                             "[profile role]\nrole_arn = arn:x\naws_access_key_id = no\n",
                  credentials[] =
                      "[default]\naws_access_key_id = D\naws_secret_access_key = d=/+\n"
                      "[lab]\naws_access_key_id = L\naws_secret_access_key = l\naws_session_token = t";

static const char *summary(const char *url)
{
    struct hc_text address = {0};
    OK(hc_address(&settings, settings.region, url, hc_key_of(url), &address, ERR));
    const char *text = format("%s %s:%s:%s %u", address.data, settings.keys.id, settings.keys.secret,
                              settings.keys.session_token, settings.most_attempts);
    hc_text_free(&address);
    return text;
}

TEST(the_environment_comes_before_the_profile)
{
    OK(load(PATTERNS("AWS_PROFILE="), "", ""));
    ck_assert_str_eq(summary("s3://b/a b+%"), "https://b.s3.us-east-1.amazonaws.com/a%20b%2B%25 :: 10");
    OK(load(PATTERNS("AWS_PROFILE="), config, credentials));
    ck_assert_str_eq(summary("S3://b.c/k"), "https://s3.eu-west-1.amazonaws.com/b.c/k D:d=/+: 10");
    OK(load(PATTERNS("AWS_PROFILE=lab"), config, credentials));
    ck_assert_str_eq(summary("s3://b/k"), "http://b.localhost:9000/k L:l:t 4");
    ck_assert_str_eq(settings.region, "ap-south-1");
    OK(load(PATTERNS("AWS_ACCESS_KEY_ID=E", "AWS_SECRET_ACCESS_KEY=e\n", "AWS_ENDPOINT_URL=http://no",
                     "AWS_ENDPOINT_URL_S3=http://localhost:1/base"),
            config, credentials));
    ck_assert_str_eq(summary("s3://b"), "http://localhost:1/base/b E:e: 10");
}

TEST(a_setting_that_cannot_be_followed_is_named)
{
    static const char *const cases[][2] = {
        {"AWS_PROFILE=typo", "typo is named by AWS_PROFILE"},
        {"AWS_PROFILE=role", "credential_process"},
        {"AWS_ACCESS_KEY_ID=alone", "AWS_SECRET_ACCESS_KEY is missing"},
        {"AWS_ENDPOINT_URL=localhost:9000", "must begin with http"},
        {"AWS_REGION=a/b", "AWS_REGION"},
        {"AWS_MAX_ATTEMPTS=many", "AWS_MAX_ATTEMPTS"},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        FAILS(H5CKPT_ERR_INVALID, load(PATTERNS(cases[i][0]), config, credentials), cases[i][1]);
}
