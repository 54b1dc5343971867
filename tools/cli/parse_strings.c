/* Strings as cat prints them: a line each, with \\ for a backslash and \xNN for any byte. */
#include "keys.h"
#include "labels.h"
#include "parse.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* In place. False at a backslash that begins neither escape. */
static bool unescape(char *line, size_t *length)
{
    char *out = line;
    for (const char *at = line, *end = line + *length; at < end;) {
        int byte = escaped_byte(at);
        if (byte < 0 && at[0] == '\\' && at[1] != '\\')
            return false;
        size_t width = byte >= 0 ? 4 : *at == '\\' ? 2 : 1;
        *out++ = (char)(byte >= 0 ? byte : *at);
        at += width;
    }
    *length = (size_t)(out - line);
    return true;
}

/* A shell's $(...) drops empty lines at the end, so those may be missing where they would change nothing. */
static bool rest_is_empty(const struct value_text *text, uint64_t first)
{
    uint64_t count = h5ckpt_entry_elements(text->entry) - first;
    h5ckpt_bytes *old = allocate(count, sizeof *old);
    char *key = key_of(text->entry);
    bool is_empty = !h5ckpt_read_range(text->input->file, key, H5CKPT_STRING, old, first, count, NULL, NULL);
    for (uint64_t i = 0; is_empty && i < count; i++)
        is_empty = !old[i].size;
    free(key);
    free(old);
    return is_empty;
}

static bool check_count(const struct value_text *text, uint64_t found)
{
    uint64_t expected = h5ckpt_entry_elements(text->entry);
    if (found == expected || (found && found < expected && rest_is_empty(text, found)))
        return true;
    complain("%s: %s is %s: expected %" PRIu64 " line%s, found %" PRIu64 "%s", text->input->path, text->key,
             type_label(text->entry).text, expected, plural(expected), found,
             found > expected ? " (write a line break within a string as \\x0a)" : "");
    return false;
}

bool parse_strings(const struct value_text *text, h5ckpt_bytes *strings)
{
    uint64_t expected = h5ckpt_entry_elements(text->entry), found = 0;
    char *line = NULL;
    size_t capacity = 0;
    bool is_valid = true;
    for (ssize_t got; is_valid && (got = getline(&line, &capacity, text->stream)) > 0;) {
        /* It may be an editor's, or belong to a string that cat printed. */
        if (!found && !strncmp(line, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK))) {
            complain("%s: %s: the value begins with a byte order mark; remove it, or write \\xef\\xbb\\xbf",
                     text->input->path, text->key);
            free(line);
            return false;
        }
        size_t length = (size_t)got - (line[got - 1] == '\n');
        length -= length && line[length - 1] == '\r';
        is_valid = unescape(line, &length);
        if (found < expected)
            strings[found] = (h5ckpt_bytes){memcpy(allocate(length, 1), line, length), length};
        found += found < expected || length;
    }
    if (!is_valid)
        complain("%s: %s: line %" PRIu64 " has a lone backslash; expected \\\\ or \\xNN", text->input->path,
                 text->key, found);
    else if (!feof(text->stream))
        complain("cannot read the value: %s", strerror(errno));
    free(line);
    return is_valid && feof(text->stream) && check_count(text, found);
}
