#include "output_options.h"

#include "input.h"
#include "values.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MOST_ATTACHED_BYTES = 64 << 20 };

static bool parse_format(const char *text, h5ckpt_format *format)
{
    if (!text)
        return true;
    const char *name = strcmp(text, "h5") ? text : h5ckpt_format_about(H5CKPT_FORMAT_H5CKPT)->name;
    char *others = text_format("%s", "");
    for (const h5ckpt_format_info *about; (about = h5ckpt_format_about(++*format));) {
        if (about->is_writable && !strcmp(name, about->name)) {
            free(others);
            return true;
        }
        if (about->is_writable && *format != H5CKPT_FORMAT_H5CKPT) {
            char *longer = text_format("%s, %s", others, about->name);
            free(others);
            others = longer;
        }
    }
    complain("--to takes one of h5%s, not '%s'", others, text);
    free(others);
    return false;
}

static bool parse_casts(const struct words *casts, h5ckpt_save_options *save)
{
    for (size_t i = 0; i < casts->count; i++) {
        h5ckpt_dtype dtype = h5ckpt_dtype_from_name(casts->items[i]);
        if (!is_integer(dtype) && (widened(dtype) != H5CKPT_F64 || dtype == H5CKPT_F8E8M0)) {
            complain("--cast takes f64, f32, f16, bf16, f8e4m3[fnuz], f8e5m2[fnuz], i8 to i64 or u8 to u64, "
                     "not '%s'",
                     casts->items[i]);
            return false;
        }
        h5ckpt_dtype *cast = is_integer(dtype) ? &save->cast_integers : &save->cast_floats;
        if (*cast) {
            complain("--cast may be given once for floats and once for integers, but got both %s and %s",
                     h5ckpt_dtype_name(*cast), casts->items[i]);
            return false;
        }
        *cast = dtype;
    }
    return true;
}

/* As in coreutils, K and KiB are 1,024 and KB is 1,000. 0 for an unknown suffix. */
static uint64_t unit_of(const char *suffix)
{
    static const char prefixes[] = "KMGT";
    if (!*suffix || !strcasecmp(suffix, "B"))
        return 1;
    const char *prefix = strchr(prefixes, toupper((unsigned char)*suffix));
    bool decimal = !strcasecmp(suffix + 1, "B");
    if (!prefix || (suffix[1] && !decimal && strcasecmp(suffix + 1, "iB") != 0))
        return 0;
    uint64_t unit = 1;
    for (const char *at = prefixes; at <= prefix; at++)
        unit *= decimal ? 1000 : 1024;
    return unit;
}

static bool parse_size(const char *text, uint64_t *size)
{
    if (!text)
        return true;
    char *suffix;
    errno = 0;
    uint64_t count = strtoumax(text, &suffix, 10);
    if (isdigit((unsigned char)*text) && !errno &&
        !__builtin_mul_overflow(count, unit_of(suffix + strspn(suffix, " ")), size) && *size)
        return true;
    complain("--max-part-bytes takes a whole number from 1 to 2^64 - 1, such as 4096, 4M or 2GiB, not '%s'",
             text);
    return false;
}

/* Both prefixes lie in one allocation, at rename->program. "\=" is an equals sign within a name. */
static bool parse_rename(const char *text, h5ckpt_rename *rename)
{
    char *end = allocate(strlen(text) + 1, 1);
    size_t separators = 0;
    rename->program = end;
    for (const char *at = text; *at; at++, end++) {
        if (*at == '=') {
            rename->file = end + 1;
            separators++;
        } else {
            at += at[0] == '\\' && at[1] == '=';
            *end = *at;
        }
    }
    if (separators != 1)
        complain("--rename takes OLD=NEW, with \\= for an equals sign in a name, not '%s'", text);
    return separators == 1;
}

/* The file's very bytes, or NULL after a complaint. */
static char *read_text(const char *path)
{
    FILE *stream = fopen(path, "rb");
    char *text = allocate(MOST_ATTACHED_BYTES + 2, 1);
    size_t size = stream ? fread(text, 1, MOST_ATTACHED_BYTES + 1, stream) : 0;
    bool was_read = stream && !ferror(stream);
    if (!was_read)
        complain("cannot read %s: %s", path, strerror(errno));
    else if (size > MOST_ATTACHED_BYTES)
        complain("cannot attach %s: the limit is %d bytes", path, MOST_ATTACHED_BYTES);
    else if (strlen(text) != size)
        complain("cannot attach %s: it has a NUL at byte %zu, so it is binary or UTF-16", path, strlen(text));
    char *kept =
        was_read && size <= MOST_ATTACHED_BYTES && strlen(text) == size ? text_format("%s", text) : NULL;
    if (stream)
        fclose(stream);
    free(text);
    return kept;
}

static bool is_named_twice(char *const *metadata, char *const *last)
{
    for (; metadata < last; metadata += 2) {
        if (!strcmp(*metadata, *last)) {
            complain("the metadata '%s' is given twice", *last);
            return true;
        }
    }
    return false;
}

static bool parse_metadata(const struct words *options, char **metadata)
{
    char **next = metadata;
    for (const char **path = options[OPTION_ATTACH].items; *path; path++, next += 2) {
        next[0] = text_format("%s", strrchr(*path, '/') ? strrchr(*path, '/') + 1 : *path);
        if (!(next[1] = read_text(*path)) || is_named_twice(metadata, next))
            return false;
    }
    for (const char **item = options[OPTION_META].items; *item; item++, next += 2) {
        const char *equals = strchr(*item, '=');
        if (!equals || equals == *item) {
            complain("--meta takes NAME=VALUE, not '%s'", *item);
            return false;
        }
        next[0] = text_format("%.*s", (int)(equals - *item), *item);
        next[1] = text_format("%s", equals + 1);
        if (is_named_twice(metadata, next))
            return false;
    }
    return true;
}

bool output_options_parse(const struct words *options, struct output_options *parsed)
{
    h5ckpt_rename *renames = allocate(options[OPTION_RENAME].count, sizeof *renames);
    const char *base = options[OPTION_BASE].items[0];
    h5ckpt_save_options *save = &parsed->save;
    *save =
        (h5ckpt_save_options){.struct_size = sizeof *save,
                              .flags = (base ? H5CKPT_SAVE_INCREMENTAL : 0) |
                                       (options[OPTION_COMPRESS].count ? H5CKPT_SAVE_COMPRESS : 0),
                              .renames = renames,
                              .n_renames = options[OPTION_RENAME].count,
                              .include = options[OPTION_INCLUDE].count ? options[OPTION_INCLUDE].items : NULL,
                              .exclude = options[OPTION_EXCLUDE].count ? options[OPTION_EXCLUDE].items : NULL,
                              .base = base ? input_path(base) : NULL};
    parsed->metadata =
        allocate(2 * (options[OPTION_ATTACH].count + options[OPTION_META].count) + 1, sizeof(char *));
    for (size_t i = 0; i < save->n_renames; i++) {
        if (!parse_rename(options[OPTION_RENAME].items[i], &renames[i]))
            return false;
    }
    return parse_format(options[OPTION_TO].items[0], &save->format) &&
           parse_casts(&options[OPTION_CAST], save) &&
           parse_size(options[OPTION_MAX_PART_BYTES].items[0], &save->max_part_bytes) &&
           parse_metadata(options, parsed->metadata);
}

void output_options_free(struct output_options *parsed)
{
    for (size_t i = 0; i < parsed->save.n_renames; i++)
        free((void *)parsed->save.renames[i].program);
    for (char **text = parsed->metadata; *text; text++)
        free(*text);
    free((void *)parsed->save.renames);
    free((void *)parsed->save.base);
    free(parsed->metadata);
}
