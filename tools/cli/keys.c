#include "keys.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

int escaped_byte(const char *text)
{
    if (strncmp(text, "\\x", 2) != 0 || !isxdigit((unsigned char)text[2]) ||
        !isxdigit((unsigned char)text[3]))
        return -1;
    return (int)strtol((char[]){text[2], text[3], '\0'}, NULL, 16);
}

/* Turns each \xNN, as listings spell a byte that they cannot print, back into that byte. */
static char *unprintable(const char *key)
{
    char *raw = allocate(strlen(key) + 1, 1);
    for (char *end = raw; *key;) {
        int byte = escaped_byte(key);
        *end++ = (char)(byte > 0 ? byte : *key);
        key += byte > 0 ? 4 : 1;
    }
    return raw;
}

h5ckpt_status find_tensor(const h5ckpt_file *file, const char *key, const h5ckpt_entry **entry,
                          h5ckpt_error **error)
{
    if (!h5ckpt_find_tensor(file, key, entry, NULL))
        return H5CKPT_OK;
    char *raw = unprintable(key);
    h5ckpt_status status = h5ckpt_find_tensor(file, raw, entry, error);
    free(raw);
    return status;
}

const char *metadata_mark(const char *key)
{
    const char *below = strstr(key, "/@");
    return *key == '@' ? key : below ? below + 1 : NULL;
}

enum outcome find_metadata(const h5ckpt_file *file, const char *key, const h5ckpt_node **node, char **name)
{
    const char *at = metadata_mark(key);
    char *path = text_format("%.*s", (int)(at - key), key);
    h5ckpt_id id = -1;
    h5ckpt_error *error = NULL;
    enum outcome outcome = outcome_of(h5ckpt_find_node(file, path, &id, &error), &error);
    free(path);
    *node = h5ckpt_file_node(file, id);
    *name = outcome ? NULL : h5ckpt_metadata(*node, at + 1) ? text_format("%s", at + 1) : unprintable(at + 1);
    return outcome;
}

bool is_python_hint(const char *name)
{
    const char *slash = strrchr(name, '/'), *dot = strrchr(name, '.');
    return !strcmp(slash ? slash + 1 : name, "h5ckpt_python") || (dot && !strcmp(dot, ".is_bytes"));
}
