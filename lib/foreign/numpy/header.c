#include "foreign/numpy/header.h"

#include "base/error.h"
#include "codec/crc32.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* NumPy itself refuses more than 10,000 bytes unasked. */
enum { MAX_HEADER_BYTES = 1 << 20, LONGEST_PREFIX = 12 };

/* The header is a Python dict literal. Each of these moves *text past what it accepts. */

static bool accept(const char **text, const char *token)
{
    *text += strspn(*text, " \t\r\n");
    bool is_next = !strncmp(*text, token, strlen(token));
    *text += is_next ? strlen(token) : 0;
    return is_next;
}

/* Copies as much of the string as fits into `out`. */
static bool accept_string(const char **text, char *out, size_t capacity)
{
    if (!accept(text, "'") && !accept(text, "\""))
        return false;
    const char *start = *text, *end = start;
    while (*end && *end != start[-1])
        end += 1 + (*end == '\\' && end[1]);
    snprintf(out, capacity, "%.*s", (int)(end - start), start);
    *text = end + (*end != '\0');
    return *end != '\0';
}

/* The fields of a record: a list, with tuples and lists in it. */
static bool accept_fields(const char **text)
{
    char name[1];
    for (size_t depth = accept(text, "["); depth;) {
        if (accept_string(text, name, sizeof name))
            continue;
        if (!**text)
            return false;
        char next = *(*text)++;
        if (next == ']' && depth == 1)
            return true;
        depth += (size_t)((next == '[') - (next == ']'));
    }
    return false;
}

static bool accept_shape(const char **text, struct hc_numpy_array *array)
{
    if (!accept(text, "("))
        return false;
    for (array->rank = 0; !accept(text, ")"); array->rank++) {
        if (**text < '0' || **text > '9' || array->rank == H5CKPT_MAX_RANK)
            return false;
        char *end;
        array->shape[array->rank] = strtoull(*text, &end, 10);
        *text = end + (*end == 'L'); /* Python 2 */
        if (!accept(text, ",") && **text != ')')
            return false;
    }
    return true;
}

/* Returns a bit for the key, or 0. */
static unsigned accept_item(const char **text, struct hc_numpy_array *array)
{
    char key[16];
    if (!accept_string(text, key, sizeof key) || !accept(text, ":"))
        return 0;
    if (!strcmp(key, "shape"))
        return accept_shape(text, array) ? 1 : 0;
    if (!strcmp(key, "fortran_order")) {
        array->is_fortran = accept(text, "True");
        return array->is_fortran || accept(text, "False") ? 2 : 0;
    }
    strcpy(array->type, "record");
    return !strcmp(key, "descr") &&
                   (accept_string(text, array->type, sizeof array->type) || accept_fields(text))
               ? 4
               : 0;
}

static bool parse(const char *text, struct hc_numpy_array *array)
{
    unsigned keys = 0;
    if (!accept(&text, "{"))
        return false;
    while (!accept(&text, "}")) {
        unsigned key = accept_item(&text, array);
        if (!key || keys & key || (!accept(&text, ",") && *text != '}'))
            return false;
        keys |= key;
    }
    return keys == 7;
}

static h5ckpt_status read_start(const h5ckpt_file *file, const struct hc_member *member, void *buffer,
                                size_t size, h5ckpt_error **err)
{
    h5ckpt_status status = hc_member_guard(file, member, size, err);
    return status ? status : hc_member_read_start(file, member, buffer, size, err);
}

h5ckpt_status hc_npy_read_header(const h5ckpt_file *file, struct hc_numpy_array *array, h5ckpt_error **err)
{
    unsigned char prefix[LONGEST_PREFIX] = {0};
    size_t magic = strlen(HC_NPY_MAGIC);
    h5ckpt_status status =
        read_start(file, array->member, prefix, hc_min(sizeof prefix, array->member->size), err);
    if (status)
        return status;
    if (memcmp(prefix, HC_NPY_MAGIC, magic) != 0)
        return hc_fail(err, H5CKPT_ERR_FORMAT, "it does not begin as a .npy file does");
    if (prefix[magic] < 1 || prefix[magic] > 3)
        return hc_fail(err, H5CKPT_ERR_UNSUPPORTED, "expected .npy version 1, 2 or 3, found %u",
                       prefix[magic]);
    size_t width = prefix[magic] == 1 ? sizeof(uint16_t) : sizeof(uint32_t), start = magic + 2 + width;
    uint64_t length = hc_number_at(prefix + magic + 2, width);
    if (length > MAX_HEADER_BYTES)
        return hc_fail(err, H5CKPT_ERR_LIMIT, "its header has %" PRIu64 " bytes; the limit is %d", length,
                       MAX_HEADER_BYTES);
    size_t size = start + length;
    char *header = hc_array(size + 1, 1);
    status = header ? read_start(file, array->member, header, size, err) : hc_nomem(err);
    if (!status && !parse(header + start, array))
        status = hc_fail(
            err, H5CKPT_ERR_FORMAT,
            "expected a header with 'descr', 'fortran_order' and a 'shape' of rank %d at most, found %.200s",
            H5CKPT_MAX_RANK, header + start);
    if (!status)
        hc_member_skip(array->member, size, hc_crc32(0, header, size));
    free(header);
    return status;
}
