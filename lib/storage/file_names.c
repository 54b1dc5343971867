#include "storage/file_names.h"

#include "base/system.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { KEPT_NAME_BYTES = 200, TOKEN_DIGITS = 16 };

#define HOST_BITS UINT64_C(0xffffff0000000000)

uint64_t hc_token_new(void)
{
    return (hc_host_number() & HOST_BITS) | (hc_unique_number() & ~HOST_BITS) | 1;
}

bool hc_token_is_of_this_host(uint64_t token)
{
    return ((token ^ hc_host_number()) & HOST_BITS) == 0;
}

/* Cuts between UTF-8 characters, since some file systems refuse a name that ends inside one. */
static int kept_length(const char *name)
{
    size_t length = strnlen(name, KEPT_NAME_BYTES);
    while (length && (name[length] & 0xc0) == 0x80)
        length--;
    return (int)length;
}

static struct hc_file_name name_with(const char *prefix, const char *target_name, uint64_t token,
                                     const char *suffix)
{
    struct hc_file_name name;
    snprintf(name.text, sizeof name.text, "%s%.*s.%016" PRIx64 ".%.36s", prefix, kept_length(target_name),
             target_name, token, suffix);
    return name;
}

struct hc_file_name hc_part_name(const char *target_name, uint64_t token, uint32_t rank, size_t number)
{
    char suffix[40];
    snprintf(suffix, sizeof suffix, "%" PRIu32 "-%zu.part", rank, number);
    return name_with("", target_name, token, suffix);
}

struct hc_file_name hc_linked_part_name(const char *target_name, uint64_t token, uint32_t rank, size_t number,
                                        uint32_t identity)
{
    char suffix[56];
    snprintf(suffix, sizeof suffix, "%" PRIu32 "-%zu.%" PRIu32 ".part", rank, number, identity);
    return name_with("", target_name, token, suffix);
}

bool hc_is_linked_part_name(const char *name, uint32_t *identity)
{
    if (!hc_ends_with(name, ".part"))
        return false;
    const char *end = strrchr(name, '.'), *digits = end;
    while (digits > name && digits[-1] >= '0' && digits[-1] <= '9')
        digits--;
    if (identity)
        *identity = (uint32_t)strtoull(digits, NULL, 10);
    return digits > name && digits < end && digits[-1] == '.';
}

uint32_t hc_rank_in_part_name(const char *name)
{
    const char *dash = strrchr(name, '-'), *digits = dash;
    while (dash && digits > name && digits[-1] >= '0' && digits[-1] <= '9')
        digits--;
    return dash ? (uint32_t)strtoull(digits, NULL, 10) : 0;
}

struct hc_file_name hc_temporary_name(const char *target_name, uint64_t token)
{
    return name_with(".", target_name, token, "tmp");
}

struct hc_file_name hc_staging_name(const char *target_name, uint64_t token, size_t number,
                                    const char *ending)
{
    char suffix[40];
    snprintf(suffix, sizeof suffix, "%zu%.16s", number, ending);
    return name_with(".", target_name, token, suffix);
}

/* Matches "NAME.TOKEN.", then digits and separators, then `ending`. */
static bool has_token(const char *target_name, const char *name, const char *ending, uint64_t *token)
{
    size_t length = (size_t)kept_length(target_name);
    if (strncmp(name, target_name, length) != 0 || name[length] != '.')
        return false;
    const char *digits = name + length + 1;
    if (strspn(digits, "0123456789abcdef") != TOKEN_DIGITS || digits[TOKEN_DIGITS] != '.')
        return false;
    *token = strtoull(digits, NULL, 16);
    const char *rest = digits + TOKEN_DIGITS;
    return !strcmp(rest + strspn(rest, "0123456789.-"), ending);
}

bool hc_is_part_name(const char *target_name, const char *name, uint64_t *token)
{
    return has_token(target_name, name, "part", token);
}

bool hc_is_temporary_name(const char *target_name, const char *name, uint64_t *token)
{
    return name[0] == '.' && has_token(target_name, name + 1, "tmp", token);
}

struct hc_file_name hc_numbered_name(const char *prefix, int64_t step)
{
    struct hc_file_name name;
    snprintf(name.text, sizeof name.text, "%s%" PRId64 ".h5", prefix, step);
    return name;
}

int64_t hc_leading_step(const char *prefix, const char *name)
{
    if (strncmp(name, prefix, strlen(prefix)) != 0)
        return -1;
    /* Spelling it again rules out padding, signs, spaces and overflow. */
    int64_t step = strtoll(name + strlen(prefix), NULL, 10);
    struct hc_file_name ours = hc_numbered_name(prefix, step);
    return step >= 0 && !strncmp(name, ours.text, strlen(ours.text)) ? step : -1;
}
