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

uint64_t hc_token_without_host(uint64_t token)
{
    return token ^ HOST_BITS;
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

struct hc_file_name hc_dead_temporary_name(const char *target_name, uint64_t token)
{
    return name_with(".", target_name, token, "0.dead");
}

struct hc_file_name hc_staging_name(const char *target_name, uint64_t token, size_t number,
                                    const char *ending)
{
    char suffix[40];
    snprintf(suffix, sizeof suffix, "%zu%.16s", number, ending);
    return name_with(".", target_name, token, suffix);
}

bool hc_read_token(const char *text, size_t size, uint64_t *token)
{
    if (size < HC_DOTTED_TOKEN_BYTES || text[0] != '.' || text[HC_DOTTED_TOKEN_BYTES - 1] != '.')
        return false;
    *token = strtoull(text + 1, NULL, 16);
    return strspn(text + 1, "0123456789abcdef") == TOKEN_DIGITS;
}

/* What follows the digits that `text` begins with; NULL if it has none. */
static const char *after_number(const char *text)
{
    size_t digits = strspn(text, "0123456789");
    return digits ? text + digits : NULL;
}

static bool is_part_ending(const char *ending)
{
    const char *rest = after_number(ending);
    rest = rest && *rest == '-' ? after_number(rest + 1) : NULL;
    if (rest && *rest == '.' && after_number(rest + 1))
        rest = after_number(rest + 1);
    return rest && !strcmp(rest, ".part");
}

static bool is_temporary_ending(const char *ending)
{
    const char *rest = after_number(ending);
    return rest ? !*rest || *rest == '.' : !strcmp(ending, "tmp");
}

bool hc_parse_save_file(const char *name, struct hc_save_file *file)
{
    size_t length = strlen(name), at = length;
    while (at > 0 && !hc_read_token(name + at, length - at, &file->token))
        at--;
    if (!at || at >= sizeof file->target.text)
        return false;
    const char *ending = name + at + HC_DOTTED_TOKEN_BYTES;
    file->is_part = is_part_ending(ending);
    size_t hidden = !file->is_part;
    memcpy(file->target.text, name + hidden, at - hidden);
    file->target.text[at - hidden] = '\0';
    return file->is_part || (name[0] == '.' && is_temporary_ending(ending));
}

bool hc_is_named_for(const struct hc_save_file *file, const char *target_name)
{
    size_t length = (size_t)kept_length(target_name);
    return !strncmp(file->target.text, target_name, length) && !file->target.text[length];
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
    const char *digits = name + strlen(prefix), *end = after_number(digits);
    if (!end || strncmp(end, ".h5", 3) != 0 || (digits[0] == '0' && end > digits + 1))
        return -1;
    uint64_t step = strtoull(digits, NULL, 10);
    return step <= INT64_MAX ? (int64_t)step : -1;
}

int64_t hc_step_of_name(const char *name)
{
    int64_t step = hc_leading_step(HC_CHECKPOINT_PREFIX, name);
    return step >= 0 && !strcmp(strchr(name, '.'), ".h5") ? step : -1;
}

bool hc_is_named_by_manager(const char *name)
{
    return hc_leading_step(HC_CHECKPOINT_PREFIX, name) >= 0 || hc_leading_step(HC_FAILURE_PREFIX, name) >= 0;
}
