#include "json.h"

#include "labels.h"
#include "output.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Takes a character of UTF-8. 0 if it is malformed, and at the end. */
static uint32_t take_character(const char **text)
{
    static const uint32_t smallest[] = {0, 0x80, 0x800, 0x10000};
    uint32_t lead = (unsigned char)**text,
             further = (uint32_t)(lead >= 0xc0) + (lead >= 0xe0) + (lead >= 0xf0);
    if (!lead || (lead & 0xc0) == 0x80 || lead >= 0xf8)
        return 0;
    uint32_t code = lead & 0x7fU >> further;
    for (size_t i = 1; i <= further; i++) {
        if (((*text)[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | ((*text)[i] & 0x3fU);
    }
    if (code < smallest[further] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
        return 0;
    *text += 1 + further;
    return code;
}

/* In ASCII, no character of a name can steer a terminal. */
static void print_quoted(const char *text)
{
    static const char special[] = "\"\\\b\f\n\r\t", letters[] = "\"\\bfnrt";
    putchar('"');
    for (uint32_t code; (code = take_character(&text));) {
        const char *found = code < 0x80 ? strchr(special, (int)code) : NULL;
        if (found)
            printf("\\%c", letters[found - special]);
        else if (code >= 0x10000)
            printf("\\u%04" PRIX32 "\\u%04" PRIX32, 0xd800 + ((code - 0x10000) >> 10),
                   0xdc00 + (code & 0x3ff));
        else if (code < ' ' || code >= 0x7f)
            printf("\\u%04" PRIX32, code);
        else
            putchar((int)code);
    }
    putchar('"');
}

void print_json_text(const char *prefix, const char *text)
{
    printf("%s%s", prefix, text ? "" : "null");
    if (!text)
        return;
    const char *end = text;
    while (take_character(&end))
        continue;
    char *printable = *end ? text_printable(text, strlen(text)) : NULL;
    print_quoted(printable ? printable : text);
    free(printable);
}

void print_json_real(const char *prefix, double value)
{
    char digits[32];
    snprintf(digits, sizeof digits, "%.17g", value);
    if (isfinite(value))
        printf("%s%s%s", prefix, digits, strpbrk(digits, ".e") ? "" : ".0");
    else
        print_json_text(prefix, real_label(value, H5CKPT_F64).text);
}
