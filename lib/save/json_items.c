#include "save/json_items.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_DEPTH = 2048 };

static const char *skip_space(const char *at)
{
    return at + strspn(at, " \t\r\n");
}

/* This and the next three return where the value ends, or NULL if it is malformed. */
static const char *skip_string(const char *at)
{
    if (*at++ != '"')
        return NULL;
    for (; *at != '"'; at++) {
        if ((unsigned char)*at < ' ')
            return NULL;
        if (*at != '\\')
            continue;
        if (!*++at || !strchr("\"\\/bfnrtu", *at))
            return NULL;
        for (int digits = *at == 'u' ? 4 : 0; digits; digits--) {
            if (!*++at || !strchr("0123456789abcdefABCDEF", *at))
                return NULL;
        }
    }
    return at + 1;
}

static const char *skip_digits(const char *at)
{
    size_t count = strspn(at, "0123456789");
    return count ? at + count : NULL;
}

static const char *skip_scalar(const char *at)
{
    if (*at == '"')
        return skip_string(at);
    if (!strncmp(at, "null", 4) || !strncmp(at, "true", 4) || !strncmp(at, "false", 5))
        return at + 4 + (*at == 'f');
    at += *at == '-';
    at = *at == '0' ? at + 1 : skip_digits(at);
    if (at && *at == '.')
        at = skip_digits(at + 1);
    return at && (*at == 'e' || *at == 'E') ? skip_digits(at + 1 + (at[1] == '+' || at[1] == '-')) : at;
}

static const char *skip_value(const char *at)
{
    char closers[MAX_DEPTH];
    for (size_t depth = 0;;) {
        if (depth && closers[depth - 1] == '}') {
            if (!(at = skip_string(at)) || *(at = skip_space(at)) != ':')
                return NULL;
            at = skip_space(at + 1);
        }
        if ((*at == '{' || *at == '[') && depth < MAX_DEPTH) {
            closers[depth++] = *at == '{' ? '}' : ']';
            if (*(at = skip_space(at + 1)) != closers[depth - 1])
                continue;
        } else if (!(at = skip_scalar(at))) {
            return NULL;
        }
        for (; depth && *(at = skip_space(at)) == closers[depth - 1]; depth--)
            at++;
        if (!depth)
            return at;
        if (*at != ',')
            return NULL;
        at = skip_space(at + 1);
    }
}

const char *hc_json_as_object(const char *text)
{
    const char *start = skip_space(text), *end = *start == '{' ? skip_value(start) : NULL;
    return end && !*skip_space(end) ? start : NULL;
}

bool hc_json_next(const char *container, struct hc_json_item *item)
{
    const char *at = item->value.end ? item->value.end : container + 1;
    at += strspn(at, ", \t\r\n");
    const char *name_end = *container == '{' ? skip_string(at) : at;
    if (!name_end || *at == ']')
        return false;
    item->name = (struct hc_json_span){at, name_end};
    at = item->name.end + strspn(item->name.end, ": \t\r\n");
    item->value = (struct hc_json_span){at, skip_value(at)};
    return true;
}

/* Outlines escape ASCII alone, but not all in one way. */
bool hc_json_spell_name(struct hc_json_span key, struct hc_text *name)
{
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    bool is_string = *key.start == '"';
    hc_text_clear(name);
    for (const char *at = key.start + is_string; is_string && at < key.end - 1; at++) {
        char byte = *at;
        if (!strncmp(at, "\\u00", 4) && at[4] < '8') {
            byte = (char)strtol((char[]){at[4], at[5], '\0'}, NULL, 16);
            at += 5;
        } else if (byte == '\\' && at[1] != 'u') {
            byte = meanings[strchr(letters, *++at) - letters];
        }
        hc_text_add(name, &byte, 1);
    }
    if (!is_string)
        hc_text_add(name, key.start, (size_t)(key.end - key.start));
    return is_string || key.start + strspn(key.start, "-0123456789") == key.end;
}
