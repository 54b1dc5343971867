#include "storage/s3/profile.h"

#include "base/error.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#define BLANKS " \t\r\n"

struct hc_profile_line {
    const char *section, *key, *value;
};

struct position {
    const char *section;
    const char *outer_key; /* the last key, if it had no value */
    size_t outer_indent;
};

static char *trimmed(char *text, const char *unwanted)
{
    size_t length = strlen(text);
    while (length && strchr(unwanted, text[length - 1]))
        text[--length] = '\0';
    return text + strspn(text, unwanted);
}

/* False if memory ran out. */
static bool add_line(struct hc_profiles *profiles, char *text, struct position *at)
{
    size_t indent = strspn(text, BLANKS);
    text += indent;
    if (*text == '[') {
        text[strcspn(text, "]")] = '\0';
        *at = (struct position){hc_arena_string(&profiles->arena, trimmed(text + 1, BLANKS "\"'"))};
        return at->section && HC_APPEND(&profiles->lines, (struct hc_profile_line){at->section, "", ""});
    }
    char *separator = strpbrk(text, "=:");
    if (!separator || *text == '#' || *text == ';')
        return true;
    *separator = '\0';
    const char *key = trimmed(text, BLANKS), *value = trimmed(separator + 1, BLANKS);
    bool is_inner = at->outer_key && indent > at->outer_indent;
    struct hc_profile_line line = {at->section,
                                   is_inner ? hc_arena_format(&profiles->arena, "%s.%s", at->outer_key, key)
                                            : hc_arena_string(&profiles->arena, key),
                                   hc_arena_string(&profiles->arena, value)};
    if (!is_inner)
        *at = (struct position){at->section, *value ? NULL : line.key, indent};
    return line.key && line.value && (!*value || HC_APPEND(&profiles->lines, line));
}

static h5ckpt_status add_file(struct hc_profiles *profiles, const char *path, h5ckpt_error **err)
{
    FILE *stream = fopen(path, "re");
    if (!stream)
        return errno == ENOENT || errno == ENOTDIR ? H5CKPT_OK
                                                   : hc_fail_errno(err, errno, "cannot read %s", path);
    static const char bom[] = "\xef\xbb\xbf";
    struct position at = {""};
    char *text = NULL;
    bool has_memory = true;
    for (size_t capacity = 0; has_memory && getline(&text, &capacity, stream) >= 0;)
        has_memory = add_line(profiles, text + (strncmp(text, bom, 3) ? 0 : 3), &at);
    h5ckpt_status status = !has_memory    ? hc_nomem(err)
                           : feof(stream) ? H5CKPT_OK
                                          : hc_fail_errno(err, errno, "cannot read %s", path);
    free(text);
    fclose(stream);
    return status;
}

h5ckpt_status hc_profiles_read(struct hc_profiles *profiles, const char *variable, const char *usual_path,
                               h5ckpt_error **err)
{
    const char *named = getenv(variable), *home = getenv("HOME"),
               *path = named && *named ? named : usual_path;
    if (!strncmp(path, "~/", 2) && home)
        path = hc_arena_format(&profiles->arena, "%s%s", home, path + 1);
    return path ? add_file(profiles, path, err) : hc_nomem(err);
}

const char *hc_profiles_find(const struct hc_profiles *profiles, const char *kind, const char *name,
                             const char *key)
{
    size_t length = strlen(kind);
    for (size_t i = profiles->lines.count; i-- > 0;) {
        const struct hc_profile_line *line = &profiles->lines.items[i];
        if (!strcasecmp(line->key, key) && !strncmp(line->section, kind, length) &&
            !strcmp(line->section + length + strspn(line->section + length, BLANKS "\"'"), name))
            return line->value;
    }
    return NULL;
}

void hc_profiles_free(struct hc_profiles *profiles)
{
    free(profiles->lines.items);
    hc_arena_free(&profiles->arena);
}
