#include "base/path.h"

#include <string.h>

bool hc_segment_is(struct hc_segment segment, const char *text)
{
    return segment.length == strlen(text) && !memcmp(segment.text, text, segment.length);
}

bool hc_path_next(const char **path, struct hc_segment *segment)
{
    do {
        *path += strspn(*path, "/");
        *segment = (struct hc_segment){*path, strcspn(*path, "/")};
        *path += segment->length;
    } while (hc_segment_is(*segment, "."));
    return segment->length > 0;
}

bool hc_unescape(struct hc_segment segment, struct hc_name *name)
{
    size_t length = 0;
    for (size_t at = hc_segment_is(segment, ".E") ? segment.length : 0; at < segment.length; at++) {
        if (length == H5CKPT_MAX_NAME_BYTES)
            return false;
        char character = segment.text[at];
        if (character == '.' && at + 1 < segment.length && strchr(".S", segment.text[at + 1]))
            character = segment.text[++at] == 'S' ? '/' : '.';
        name->text[length++] = character;
    }
    name->text[length] = '\0';
    return true;
}

size_t hc_escaped_length(const char *name)
{
    size_t length = *name ? 0 : 2;
    for (; *name; name++)
        length += *name == '.' || *name == '/' ? 2 : 1;
    return length;
}

size_t hc_escape_at(const char *name, char *out, size_t capacity, size_t position)
{
    if (!*name) {
        hc_clip_put(out, capacity, position, ".E", 2);
        return position + 2;
    }
    for (;; name++, position += 2) {
        size_t plain = strcspn(name, "./");
        hc_clip_put(out, capacity, position, name, plain);
        name += plain;
        position += plain;
        if (!*name)
            return position;
        hc_clip_put(out, capacity, position, *name == '.' ? ".." : ".S", 2);
    }
}

void hc_path_add(struct hc_text *path, const char *name)
{
    if (path->length)
        hc_text_add(path, "/", 1);
    size_t length = hc_escaped_length(name);
    hc_escape_at(name, hc_text_extend(path, length), length, 0);
}

h5ckpt_status h5ckpt_key_split(const char *key, size_t *prefix_length, const char **name)
{
    struct hc_segment segment;
    for (const char *rest = key; rest && hc_path_next(&rest, &segment);) {
        if (!hc_segment_is(segment, HC_ATTRIBUTES) || *rest != '/')
            continue;
        if (prefix_length)
            *prefix_length = (size_t)(rest + 1 - key);
        if (name)
            *name = rest + 1;
        return H5CKPT_OK;
    }
    return H5CKPT_ERR_INVALID;
}

size_t hc_folder_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? (size_t)(slash + 1 - path) : 0;
}

char *hc_path_beside(const char *path, const char *name)
{
    return hc_format("%.*s%s", (int)hc_folder_length(path), path, name);
}
