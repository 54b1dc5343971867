#include "labels.h"

#include "decimal.h"
#include "output.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

char *path_of(const h5ckpt_node *node)
{
    size_t capacity = h5ckpt_node_path(node, NULL, 0) + 1;
    char *path = allocate(capacity, 1);
    h5ckpt_node_path(node, path, capacity);
    return path;
}

static char *spell(size_t (*speller)(const h5ckpt_entry *, char *, size_t), const h5ckpt_entry *entry)
{
    size_t capacity = speller(entry, NULL, 0) + 1;
    char *key = allocate(capacity, 1);
    speller(entry, key, capacity);
    return key;
}

char *key_of(const h5ckpt_entry *entry)
{
    return spell(h5ckpt_entry_key, entry);
}

char *source_key_of(const h5ckpt_entry *entry)
{
    return spell(h5ckpt_entry_source_key, entry);
}

char *path_join(const char *path, const char *name)
{
    char *joined = allocate(strlen(path) + 2 * strlen(name) + sizeof "/.E", 1);
    char *end = stpcpy(joined, path);
    if (*path)
        *end++ = '/';
    if (!*name)
        memcpy(end, ".E", sizeof ".E");
    for (; *name; name++) {
        if (*name == '.' || *name == '/')
            end = stpcpy(end, *name == '.' ? ".." : ".S");
        else
            *end++ = *name;
    }
    return joined;
}

static struct label list_label(const char *prefix, size_t count, const uint64_t *numbers)
{
    struct label label;
    char *end = label.text + sizeof label.text;
    char *at = label.text + snprintf(label.text, sizeof label.text, "%s[", prefix);
    for (size_t i = 0; i < count; i++)
        at += snprintf(at, (size_t)(end - at), "%s%" PRIu64, i ? "," : "", numbers[i]);
    memcpy(at, "]", sizeof "]");
    return label;
}

struct label type_label(const h5ckpt_entry *entry)
{
    const char *name = h5ckpt_dtype_name(h5ckpt_entry_dtype(entry));
    return list_label(name ? name : "unknown", h5ckpt_entry_rank(entry), h5ckpt_entry_shape(entry));
}

struct label index_label(const h5ckpt_entry *entry, uint64_t element)
{
    uint64_t index[H5CKPT_MAX_RANK] = {0};
    size_t rank = h5ckpt_entry_rank(entry);
    const uint64_t *shape = h5ckpt_entry_shape(entry);
    for (size_t axis = rank; axis--; element /= shape[axis])
        index[axis] = element % shape[axis];
    return list_label("", rank, index);
}

struct label size_label(uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    struct label label;
    double size = (double)bytes;
    size_t unit = 0;
    for (; size >= 1023.95; unit++)
        size /= 1024;
    snprintf(label.text, sizeof label.text, "%.*f %s", unit > 0, size, units[unit]);
    return label;
}

struct label real_label(double value, h5ckpt_dtype dtype)
{
    struct label label;
    /* Every value of a narrower type is an f32 too. */
    spell_real(label.text, value, dtype == H5CKPT_F64 || dtype == H5CKPT_C128);
    return label;
}
