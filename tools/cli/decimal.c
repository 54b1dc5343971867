#include "decimal.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

char *spell_integer(char *out, bool is_negative, uint64_t magnitude)
{
    char digits[DECIMAL_BYTES], *end = digits + sizeof digits, *first = end;
    do
        *--first = (char)('0' + magnitude % 10);
    while (magnitude /= 10);
    if (is_negative)
        *out++ = '-';
    while (first < end)
        *out++ = *first++;
    *out = '\0';
    return out;
}

#ifdef __SIZEOF_INT128__
__extension__ typedef unsigned __int128 uint128;

/* 5 to this power is the last that fits 63 bits. */
enum { MOST_PLACES = 27 };

static uint64_t power_of_five(int exponent)
{
    uint64_t power = 1;
    for (uint64_t square = 5; exponent; exponent /= 2, square *= square)
        power *= exponent % 2 ? square : 1;
    return power;
}

/* Writes number / 10^places as "%.*g" does. NULL if it would have a positive exponent. */
static char *spell_scaled(char *out, uint64_t number, int places, int precision)
{
    char digits[DECIMAL_BYTES];
    int count = (int)(spell_integer(digits, false, number) - digits), exponent = count - 1 - places;
    if (exponent >= precision)
        return NULL;
    int whole = exponent < -4 ? 1 : exponent + 1;
    while (count > whole && digits[count - 1] == '0')
        count--;
    if (whole <= 0)
        out = (char *)memcpy(out, "0.000", sizeof "0.000") + 2 - whole;
    for (int i = 0; i < count; i++) {
        if (i && i == whole)
            *out++ = '.';
        *out++ = digits[i];
    }
    *out = '\0';
    return exponent < -4 ? spell_integer(stpcpy(out, exponent > -10 ? "e-0" : "e-"), false, -exponent) : out;
}

/* The value is mantissa / 2^shift, so times 10^places it is mantissa * 5^places / 2^(shift - places). That
 * numerator is exact in 128 bits, and the next float's is 5^places away. NULL for a positive value that is
 * too large or too small for this. */
static char *spell_by_integers(char *out, double value, bool is_double)
{
    int exponent, bits = is_double ? DBL_MANT_DIG : FLT_MANT_DIG, precision = is_double ? DBL_DIG : FLT_DIG;
    double fraction = frexp(value, &exponent);
    uint64_t mantissa = (uint64_t)(fraction * (double)(UINT64_C(1) << bits));
    /* The logarithm may be one too small, and then `places` is one too large. */
    int shift = bits - exponent, places = precision - 1 - (int)floor((exponent - 1) * 0.3010299956639812);
    uint64_t too_large = power_of_five(precision) << precision;
    while (places >= 0 && places <= MOST_PLACES && shift > places) {
        uint64_t spacing = power_of_five(places);
        uint128 exact = (uint128)mantissa * spacing, unit = (uint128)1 << (shift - places),
                below = exact & (unit - 1);
        uint64_t number = (uint64_t)(exact >> (shift - places));
        if (number >= too_large) {
            places--;
            continue;
        }
        bool rounds_up = 2 * below + number % 2 > unit;
        /* Below a power of two, floats lie twice as close. */
        uint128 twice_error = rounds_up ? 2 * (unit - below) : (fraction == 0.5 ? 4 : 2) * below;
        /* So near the middle between two floats, a reader that goes through a double may round wrongly. */
        if (!is_double && twice_error < spacing && spacing - twice_error <= spacing >> 26)
            return NULL;
        if (twice_error < spacing)
            return spell_scaled(out, number + rounds_up, places, precision);
        places++;
        precision++;
        too_large *= 10;
    }
    return NULL;
}
#endif

/* Many readers parse a double and then narrow it, which on rare occasions rounds another way than strtof. */
static bool reads_back(const char *text, double value, bool is_double)
{
    double read = strtod(text, NULL);
    return is_double ? read == value : (float)read == (float)value && strtof(text, NULL) == (float)value;
}

char *spell_real(char *out, double value, bool is_double)
{
    if (isnan(value))
        return stpcpy(out, "nan");
    if (signbit(value))
        *out++ = '-';
    value = fabs(value);
    if (value == 0 || isinf(value))
        return stpcpy(out, value == 0 ? "0" : "inf");
#ifdef __SIZEOF_INT128__
    char *end = spell_by_integers(out, value, is_double);
    if (end)
        return end;
#endif
    for (int digits = is_double ? DBL_DIG : FLT_DIG;; digits++) {
        int length = snprintf(out, DECIMAL_BYTES - 1, "%.*g", digits, value);
        if (digits == DBL_DECIMAL_DIG || reads_back(out, value, is_double))
            return out + length;
    }
}
