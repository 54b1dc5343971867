#include "format/container/integer.h"

#include <string.h>

static void spell(unsigned char *bytes, size_t size, bool is_negative, char *decimal, struct hc_py *value)
{
    for (unsigned i = 0, carry = 1; is_negative && i < size; i++, carry >>= 8) {
        carry += bytes[i] ^ 0xffU;
        bytes[i] = (unsigned char)carry;
    }
    char *end = decimal + HC_PY_DECIMAL_BYTES - 1, *start = end;
    *end = '\0';
    while (size) {
        unsigned rest = 0;
        for (size_t i = size; i-- > 0; rest %= 10) {
            rest = rest << 8 | bytes[i];
            bytes[i] = (unsigned char)(rest / 10);
        }
        *--start = (char)('0' + rest);
        while (size && !bytes[size - 1])
            size--;
    }
    if (is_negative)
        *--start = '-';
    value->text = start;
    value->length = (size_t)(end - start);
}

void hc_py_int_from_bytes(const unsigned char *bytes, size_t size, char *decimal, struct hc_py *value)
{
    bool is_negative = size && bytes[size - 1] >> 7, fits = true;
    unsigned char extended[HC_PY_MAX_INT_BYTES], sign = is_negative ? 0xff : 0;
    memset(extended, sign, sizeof extended);
    memcpy(extended, bytes, size);
    memcpy(&value->integer, extended, sizeof value->integer);
    for (size_t i = sizeof value->integer; i < size; i++)
        fits &= bytes[i] == sign;
    if (fits && (value->integer < 0) == is_negative)
        value->kind = HC_PY_INT;
    else
        value->kind = fits && !is_negative ? HC_PY_UINT : HC_PY_BIG_INT;
    if (value->kind == HC_PY_BIG_INT)
        spell(extended, size, is_negative, decimal, value);
}
