/* From the ways to name a TensorFlow checkpoint to its index file. */
#include "foreign/tensorflow/locate.h"

#include "base/error.h"
#include "base/path.h"
#include "storage/file.h"
#include "storage/url.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

/* TensorFlow writes the field that we need first; the list of older checkpoints after it may be long. */
enum { STATE_BYTES = 1 << 20 };

static const char state_name[] = "checkpoint", latest_field[] = "model_checkpoint_path";

static const char *last_segment(const char *path, const char *separators)
{
    for (const char *separator; (separator = strpbrk(path, separators));)
        path = separator + 1;
    return path;
}

/* Takes over `path`, and keeps it in *found if it is the first that names a file. */
static h5ckpt_status try_path(char *path, char **found, h5ckpt_error **err)
{
    if (!path)
        return hc_nomem(err);
    struct hc_facts facts = {0};
    h5ckpt_status status = *found ? H5CKPT_OK : hc_look_for(path, &facts, err);
    if (facts.kind == HC_REGULAR)
        *found = path;
    else
        free(path);
    return status;
}

static h5ckpt_status read_text(const char *path, struct hc_text *text, h5ckpt_error **err)
{
    h5ckpt_file *file = NULL;
    h5ckpt_status status = hc_file_open(NULL, path, &file, err);
    if (!status) {
        size_t size = hc_min(hc_stored_size(file, 0), STATE_BYTES);
        char *bytes = hc_text_extend(text, size);
        status = bytes ? hc_file_read(file, 0, 0, bytes, size, err) : hc_nomem(err);
        if (!status)
            bytes[size] = '\0';
    }
    h5ckpt_close(file);
    return status;
}

/* What follows the field's name and colon on the last line that has them, or NULL. */
static char *find_latest(char *text)
{
    char *value = NULL;
    for (char *line = text + (strncmp(text, "\xef\xbb\xbf", 3) ? 0 : 3); *line;
         line += strcspn(line, "\r\n")) {
        line += strspn(line, " \t\r\n");
        if (strncmp(line, latest_field, strlen(latest_field)) != 0)
            continue;
        char *colon = line + strlen(latest_field);
        colon += strspn(colon, " \t");
        if (*colon == ':')
            value = colon + 1 + strspn(colon + 1, " \t\r\n");
    }
    return value;
}

/* Takes what follows a backslash, in the text format of protocol buffers. 0 if it is not a path's byte. */
static char take_escape(char **text)
{
    static const char letters[] = "abfnrtv\\'\"?", meanings[] = "\a\b\f\n\r\t\v\\'\"?";
    const char *letter = **text ? strchr(letters, **text) : NULL;
    if (letter) {
        ++*text;
        return meanings[letter - letters];
    }
    bool hex = **text == 'x';
    *text += hex;
    char digits[4] = {0};
    size_t count = 0;
    while (count < (hex ? 2U : 3U) && **text && strchr(hex ? "0123456789abcdefABCDEF" : "01234567", **text))
        digits[count++] = *(*text)++;
    return (char)strtoul(digits, NULL, hex ? 16 : 8);
}

/* Replaces the quoted string that `text` begins with by its value. */
static bool unquote(char *text)
{
    char quote = *text, *to = text;
    if (quote != '"' && quote != '\'')
        return false;
    for (char *from = text + 1; *from != quote;) {
        char byte = *from++;
        if (byte == '\n' || (byte == '\\' && !(byte = take_escape(&from))) || !byte)
            return false;
        *to++ = byte;
    }
    *to = '\0';
    return true;
}

static char *index_beside(const char *state_path, const char *prefix)
{
    char *name = hc_format("%s.index", prefix),
         *path = name ? hc_url_continued(state_path, hc_folder_length(state_path), name) : NULL;
    free(name);
    return path;
}

/* TensorFlow writes the state file beside the checkpoint. So where it has an absolute path, which a move or
 * a copy of the folder leaves pointing at the old place, the folder's own file of that name comes first. */
static h5ckpt_status find_prefix(const char *state_path, const char *prefix, char **found, h5ckpt_error **err)
{
    /* A server's file may not lead elsewhere, least of all to this machine. */
    bool is_confined = hc_is_url(state_path);
    h5ckpt_status status = H5CKPT_OK;
    if (*prefix != '/' && !(is_confined && strstr(prefix, "..")))
        status = try_path(index_beside(state_path, prefix), found, err);
    static const char *const separators[] = {"/", "/\\"}; /* the second for a path from Windows */
    for (size_t i = 0; !status && i < HC_COUNT(separators); i++)
        status = try_path(index_beside(state_path, last_segment(prefix, separators[i])), found, err);
    if (!status && *prefix == '/' && !is_confined)
        status = try_path(hc_format("%s.index", prefix), found, err);
    if (!status && !*found)
        return hc_fail(err, H5CKPT_ERR_NOT_FOUND,
                       "%s names the checkpoint '%.300s', which has no .index file", state_path, prefix);
    return status;
}

/* Unless `required`, a file without the field is left to the other formats. */
static h5ckpt_status follow_state(const char *path, bool required, char **found, h5ckpt_error **err)
{
    struct hc_text text = {0};
    h5ckpt_status status = read_text(path, &text, err);
    char *latest = status ? NULL : find_latest(text.data);
    if (latest && unquote(latest))
        status = find_prefix(path, latest, found, err);
    else if (latest)
        status = hc_fail(err, H5CKPT_ERR_FORMAT, "%s: %s is not a quoted string with valid escapes", path,
                         latest_field);
    else if (!status && required)
        status = hc_fail(err, H5CKPT_ERR_FORMAT, "%s is not UTF-8 text with a %s line", path, latest_field);
    hc_text_free(&text);
    return status;
}

static h5ckpt_status search_folder(const char *folder, char **found, h5ckpt_error **err)
{
    const char *slash = hc_ends_with(folder, "/") ? "" : "/";
    char *state_path = NULL;
    h5ckpt_status status = try_path(hc_format("%s%svariables/variables.index", folder, slash), found, err);
    if (!status && !*found)
        status = try_path(hc_format("%s%s%s", folder, slash, state_name), &state_path, err);
    if (state_path)
        status = follow_state(state_path, true, found, err);
    free(state_path);
    return status;
}

h5ckpt_status hc_tensorflow_locate(const char *path, const struct hc_facts *facts, char **index_path,
                                   h5ckpt_error **err)
{
    bool exists = facts->kind != HC_ABSENT;
    h5ckpt_status status = H5CKPT_OK;
    *index_path = NULL;
    if (facts->kind == HC_FOLDER)
        status = search_folder(path, index_path, err);
    else if (exists && !strcmp(last_segment(path, "/"), state_name))
        status = follow_state(path, false, index_path, err);
    else if (exists && !fnmatch("*.data-[0-9][0-9][0-9][0-9][0-9]-of-[0-9][0-9][0-9][0-9][0-9]", path, 0))
        status = try_path(hc_format("%.*s.index", (int)(strrchr(path, '.') - path), path), index_path, err);
    if (!status && !*index_path && (!exists || facts->kind == HC_FOLDER))
        status = try_path(hc_format("%s.index", path), index_path, err);
    if (status) {
        free(*index_path);
        *index_path = NULL;
    }
    return status;
}
