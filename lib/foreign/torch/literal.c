#include "foreign/torch/literal.h"

#include "foreign/torch/contents.h"
#include "foreign/torch/values.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { COST_OF_LITERAL = 64, COST_OF_BYTE = 8 };

/* Python's JSON parser recurses, three levels for each dict, and one literal that it refuses would spoil the
 * whole outline. This also ends a container that holds itself. */
enum { MOST_LEVELS = 128 };

/* A container that is being written. */
struct level {
    struct hc_py *value;
    struct hc_contents contents;
    size_t step; /* a mapping has one for each key and one for each value, and then one for `_metadata` */
};

static void add(struct hc_text *text, const char *string)
{
    hc_text_add(text, string, strlen(string));
}

void hc_add_json_string(struct hc_text *text, const char *bytes, size_t size)
{
    add(text, "\"");
    size_t start = 0;
    for (size_t i = 0; i < size; i++) {
        unsigned char byte = (unsigned char)bytes[i];
        if (byte >= ' ' && byte != '"' && byte != '\\')
            continue;
        hc_text_add(text, bytes + start, i - start);
        hc_text_printf(text, byte < ' ' ? "\\u%04x" : "\\%c", byte);
        start = i + 1;
    }
    hc_text_add(text, bytes + start, size - start);
    add(text, "\"");
}

bool hc_has_surrogates(const struct hc_py *str)
{
    const unsigned char *bytes = (const unsigned char *)str->text;
    for (size_t i = 0; i + 2 < str->length; i++) {
        if (bytes[i] == 0xed && bytes[i + 1] >> 5 == 5 && bytes[i + 2] >> 6 == 2)
            return true;
    }
    return false;
}

static void add_hexadecimal(struct hc_text *text, const struct hc_python_tensor *scalar)
{
    static const char digits[] = "0123456789abcdef";
    char *bytes = hc_array(scalar->cost, 1);
    size_t size = bytes ? hc_python_tensor_pack(scalar, bytes) : 0;
    text->failed |= !bytes;
    add(text, "\"");
    char *out = hc_text_extend(text, 2 * size);
    for (size_t i = 0; out && i < size; i++) {
        *out++ = digits[(unsigned char)bytes[i] >> 4];
        *out++ = digits[bytes[i] & 15];
    }
    add(text, "\"");
    free(bytes);
}

/* The member that holds a scalar's bytes. */
static const char *member_for(const struct hc_python_tensor *scalar)
{
    if (scalar->dtype == H5CKPT_STRING)
        return scalar->is_bytes ? "bytes" : "str";
    return scalar->dtype == H5CKPT_F64 ? "float" : "complex";
}

static bool charge(uint64_t *allowance, uint64_t bytes)
{
    *allowance -= hc_min(*allowance, COST_OF_LITERAL + COST_OF_BYTE * bytes);
    return *allowance;
}

static bool add_scalar(struct hc_text *text, struct hc_py *value, uint64_t *allowance)
{
    struct hc_python_tensor scalar;
    if (value->kind == HC_PY_NONE) {
        add(text, "null");
    } else if (!hc_python_tensor_of(value, &scalar) || !scalar.dtype || scalar.is_numpy_array ||
               !charge(allowance, scalar.cost)) {
        return false;
    } else if (value->kind == HC_PY_BOOL) {
        add(text, value->integer ? "true" : "false");
    } else if (value->kind == HC_PY_INT) {
        hc_text_printf(text, "%" PRId64, value->integer);
    } else if (value->kind == HC_PY_UINT) {
        hc_text_printf(text, "{\"int\":\"0x%" PRIx64 "\"}", (uint64_t)value->integer);
    } else if (value->kind == HC_PY_BIG_INT) {
        hc_text_printf(text, "{\"int\":\"%s\"}", value->text);
    } else if (value->kind == HC_PY_STR && !hc_has_surrogates(value)) {
        hc_add_json_string(text, value->text, value->length);
    } else if (scalar.items) {
        hc_text_printf(text, "{\"%s\":", member_for(&scalar));
        add_hexadecimal(text, &scalar);
        add(text, "}");
    } else {
        add(text, "{\"scalar\":[");
        hc_add_json_string(text, scalar.array.type, strlen(scalar.array.type));
        add(text, ",");
        add_hexadecimal(text, &scalar);
        add(text, "]}");
    }
    return true;
}

static bool is_list(const struct level *level)
{
    return level->value->kind == HC_PY_LIST;
}

static void open_level(struct hc_text *text, const struct level *level)
{
    const char *type = level->contents.type;
    if (!is_list(level))
        hc_text_printf(text, "{\"%s\":", strcmp(type, "defaultdict") != 0 ? type : "dict");
    add(text, "[");
}

/* Writes what precedes the container's next value and returns that, or ends the container with NULL. */
static struct hc_py *advance(struct hc_text *text, struct level *level)
{
    static struct hc_py none = {HC_PY_NONE};
    bool is_mapping = level->contents.is_mapping;
    size_t step = level->step++, end = level->contents.count << is_mapping;
    if (step < end) {
        struct hc_py_item item = hc_contents_at(&level->contents, step >> is_mapping);
        bool is_key = is_mapping && step % 2 == 0;
        add(text, is_key ? step ? "],[" : "[" : step ? "," : "");
        return !is_key ? item.value : item.key ? item.key : &none;
    }
    struct hc_py *metadata = step == end ? hc_py_attribute(level->value, "_metadata") : NULL;
    if (step == end)
        add(text, is_mapping && end ? "]]" : "]");
    if (metadata && !strcmp(level->contents.type, "OrderedDict")) {
        add(text, ",\"_metadata\":");
        return metadata;
    }
    add(text, is_list(level) ? "" : "}");
    return NULL;
}

bool hc_add_literal(struct hc_text *text, struct hc_py *value, uint64_t *allowance)
{
    struct level levels[MOST_LEVELS];
    size_t depth = 0, start = text->length;
    bool fine = true;
    while (fine && value) {
        struct hc_contents contents;
        if (!charge(allowance, 0)) {
            fine = false;
        } else if (!hc_contents_of(value, &contents)) {
            fine = add_scalar(text, value, allowance);
        } else if ((fine = depth < MOST_LEVELS)) {
            levels[depth] = (struct level){value, contents};
            open_level(text, &levels[depth++]);
        }
        for (value = NULL; fine && depth && !value; depth -= !value)
            value = advance(text, &levels[depth - 1]);
    }
    text->length = fine ? text->length : start;
    return fine;
}
