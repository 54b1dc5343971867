#include "base/text.h"

#include "base/memory.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

char *hc_text_extend(struct hc_text *text, size_t size)
{
    size_t needed = text->length + size + 1;
    text->failed |= needed <= text->length;
    if (!text->failed && needed > text->capacity)
        text->failed = !hc_grow(&text->data, &text->capacity, hc_max(needed, 64), 1);
    if (text->failed)
        return NULL;
    text->length += size;
    text->data[text->length] = '\0';
    return text->data + text->length - size;
}

void hc_text_add(struct hc_text *text, const void *bytes, size_t size)
{
    char *room = hc_text_extend(text, size);
    if (room && size)
        memcpy(room, bytes, size);
}

void hc_text_vprintf(struct hc_text *text, const char *format, va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(NULL, 0, format, again);
    va_end(again);
    text->failed |= length < 0;
    char *room = hc_text_extend(text, (size_t)length);
    if (room)
        vsnprintf(room, (size_t)length + 1, format, arguments);
}

void hc_text_printf(struct hc_text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    hc_text_vprintf(text, format, arguments);
    va_end(arguments);
}

void hc_text_vprintable(struct hc_text *text, const char *format, va_list arguments)
{
    struct hc_text raw = {0};
    hc_text_vprintf(&raw, format, arguments);
    text->failed |= raw.failed;
    size_t length = h5ckpt_printable(raw.data, raw.length, NULL, 0);
    char *room = hc_text_extend(text, length);
    if (room)
        h5ckpt_printable(raw.data, raw.length, room, length + 1);
    hc_text_free(&raw);
}

void hc_text_printable(struct hc_text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    hc_text_vprintable(text, format, arguments);
    va_end(arguments);
}

const char *hc_text_string(const struct hc_text *text)
{
    return text->data ? text->data : "";
}

void hc_text_clear(struct hc_text *text)
{
    text->length = 0;
    if (text->data)
        text->data[0] = '\0';
}

void hc_text_free(struct hc_text *text)
{
    free(text->data);
    *text = (struct hc_text){0};
}

char *hc_format(const char *format, ...)
{
    struct hc_text text = {0};
    va_list arguments;
    va_start(arguments, format);
    hc_text_vprintf(&text, format, arguments);
    va_end(arguments);
    if (text.failed)
        hc_text_free(&text);
    return text.data;
}

/* Frees the text. */
static char *move_to_arena(struct hc_arena *arena, struct hc_text *text)
{
    char *copy = text->failed ? NULL : hc_arena_text(arena, text->data, text->length);
    hc_text_free(text);
    return copy;
}

char *hc_arena_vprintable(struct hc_arena *arena, const char *format, va_list arguments)
{
    struct hc_text text = {0};
    hc_text_vprintable(&text, format, arguments);
    return move_to_arena(arena, &text);
}

char *hc_arena_format(struct hc_arena *arena, const char *format, ...)
{
    struct hc_text text = {0};
    va_list arguments;
    va_start(arguments, format);
    hc_text_vprintf(&text, format, arguments);
    va_end(arguments);
    return move_to_arena(arena, &text);
}

/* The length of the UTF-8 character at `bytes`, or 0 if it is malformed. libc's decoder would depend on the
 * host's locale. */
static size_t decode_utf8(const unsigned char *bytes, size_t size, uint32_t *code)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    *code = bytes[0];
    if (*code < 0x80)
        return 1;
    size_t length = 2 + (size_t)(*code >= 0xe0) + (size_t)(*code >= 0xf0);
    if (*code < 0xc0 || *code >= 0xf8 || length > size)
        return 0;
    *code &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (bytes[i] & 0x3fU);
    }
    bool surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code < smallest[length] || *code > 0x10ffff || surrogate ? 0 : length;
}

bool hc_is_text(const void *bytes, size_t size)
{
    for (size_t at = 0, length; at < size; at += length) {
        uint32_t code;
        length = decode_utf8((const unsigned char *)bytes + at, size - at, &code);
        if (!length || !code)
            return false;
    }
    return true;
}

static bool steers_terminal(uint32_t code)
{
    bool control = code < 0x20 || (code >= 0x7f && code < 0xa0);
    bool reorders = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return control || reorders;
}

size_t h5ckpt_printable(const void *text, size_t size, char *out, size_t capacity)
{
    const unsigned char *bytes = text;
    size_t written = 0;
    for (size_t at = 0; at < size;) {
        uint32_t code;
        size_t length = decode_utf8(bytes + at, size - at, &code);
        if (length && !steers_terminal(code)) {
            hc_clip_put(out, capacity, written, (const char *)bytes + at, length);
            written += length;
            at += length;
        } else {
            char escape[5];
            snprintf(escape, sizeof escape, "\\x%02x", bytes[at++]);
            hc_clip_put(out, capacity, written, escape, 4);
            written += 4;
        }
    }
    return hc_clip_end(out, capacity, written);
}

bool hc_matches_any(const char *text, const char *const *patterns)
{
    while (*patterns && fnmatch(*patterns, text, 0) != 0)
        patterns++;
    return *patterns;
}

bool hc_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && !strcmp(text + length - suffix_length, suffix);
}

void hc_clip_put(char *out, size_t capacity, size_t position, const char *bytes, size_t size)
{
    if (out && position < capacity)
        memcpy(out + position, bytes, hc_min(size, capacity - position));
}

size_t hc_clip_end(char *out, size_t capacity, size_t length)
{
    if (out && capacity)
        out[hc_min(length, capacity - 1)] = '\0';
    return length;
}
