#include "foreign/container/integer.h"

#include "base/memory.h"

#include <string.h>

void hc_py_int_from_bytes(const unsigned char *bytes, size_t size, struct hc_py *value)
{
    bool is_negative = size && bytes[size - 1] >> 7, fits = true;
    unsigned char sign = is_negative ? 0xff : 0;
    memset(&value->integer, sign, sizeof value->integer);
    memcpy(&value->integer, bytes, hc_min(size, sizeof value->integer));
    for (size_t i = sizeof value->integer; i < size; i++)
        fits &= bytes[i] == sign;
    if (fits && (value->integer < 0) == is_negative)
        value->kind = HC_PY_INT;
    else
        value->kind = fits && !is_negative ? HC_PY_UINT : HC_PY_BIG_INT;
}

void hc_py_spell_int(const unsigned char *bytes, size_t size, char *room, struct hc_py *value)
{
    static const char digits[] = "0123456789abcdef";
    bool is_negative = bytes[size - 1] >> 7;
    char *end = room + 2 * size + strlen("-0x"), *start = end;
    *end = '\0';
    unsigned carry = is_negative;
    for (size_t i = 0; i < size; i++, carry >>= 8) {
        carry += is_negative ? bytes[i] ^ 0xffU : bytes[i];
        *--start = digits[carry & 15];
        *--start = digits[carry >> 4 & 15];
    }
    start += strspn(start, "0");
    *--start = 'x';
    *--start = '0';
    if (is_negative)
        *--start = '-';
    value->text = start;
    value->length = (size_t)(end - start);
}
