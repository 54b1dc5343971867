/* The spelling of names in paths and keys. */
#ifndef HC_BASE_PATH_H
#define HC_BASE_PATH_H

#include "base/text.h"

#define HC_ATTRIBUTES ".ATTRIBUTES"

/* One segment of a path, still escaped. */
struct hc_segment {
    const char *text;
    size_t length;
};

/* Takes the next segment from *path, passing over extra slashes and "./". False at the end. */
bool hc_path_next(const char **path, struct hc_segment *segment);
bool hc_segment_is(struct hc_segment segment, const char *text);

/* Room for any raw name within the limit. */
struct hc_name {
    char text[H5CKPT_MAX_NAME_BYTES + 1];
};

/* False if the name is past the limit. */
bool hc_unescape(struct hc_segment segment, struct hc_name *name);
size_t hc_escaped_length(const char *name);
/* Writes the escaped name at `position`, as hc_clip_put does, and returns the position after it. */
size_t hc_escape_at(const char *name, char *out, size_t capacity, size_t position);
/* Appends the escaped name, after a slash unless the path is empty. */
void hc_path_add(struct hc_text *path, const char *name);

/* The length of a file's path up to and including its last slash. */
size_t hc_folder_length(const char *path);
/* The path, for free(), of `name` in the folder of `path`. */
char *hc_path_beside(const char *path, const char *name);

#endif
