/* Casts against a plain reference: a table of each small format's values, searched for the nearest. */
#include "codec/cast.h"
#include "base/dtype.h"
#include "codec/special.h"
#include "support.h"

#include <float.h>
#include <math.h>

static const struct small_float {
    h5ckpt_dtype dtype;
    int exponent_bits, mantissa_bits;
    uint32_t largest; /* the code of the largest finite value */
    bool is_fnuz;
} formats[] = {{H5CKPT_F8E4M3, 4, 3, 0x7e},           {H5CKPT_F8E5M2, 5, 2, 0x7b},
               {H5CKPT_F8E4M3FNUZ, 4, 3, 0x7f, true}, {H5CKPT_F8E5M2FNUZ, 5, 2, 0x7f, true},
               {H5CKPT_F16, 5, 10, 0x7bff},           {H5CKPT_BF16, 8, 7, 0x7f7f}};

static uint32_t sign_bit(struct small_float small)
{
    return 1U << (small.exponent_bits + small.mantissa_bits);
}

/* As if no code were special. */
static double magnitude_of(struct small_float small, uint32_t code)
{
    int exponent = (int)(code >> small.mantissa_bits),
        bias = (1 << (small.exponent_bits - 1)) - !small.is_fnuz;
    uint32_t one = 1U << small.mantissa_bits;
    return ldexp(code % one + (exponent ? one : 0), (exponent ? exponent : 1) - bias - small.mantissa_bits);
}

static double value_of(struct small_float small, uint32_t code)
{
    if (small.is_fnuz && code == sign_bit(small))
        return NAN;
    uint32_t plain = code % sign_bit(small);
    double value = plain <= small.largest ? magnitude_of(small, plain) : NAN;
    if (plain == small.largest + 1 && small.dtype != H5CKPT_F8E4M3)
        value = INFINITY;
    return code & sign_bit(small) ? -value : value;
}

static double *magnitudes_of(struct small_float small)
{
    double *table = scratch((small.largest + 2) * sizeof *table);
    for (uint32_t code = 0; code <= small.largest + 1; code++)
        table[code] = magnitude_of(small, code);
    return table;
}

static double rounded(struct small_float small, const double *table, double value)
{
    if (isnan(value))
        return NAN;
    uint32_t low = 0, high = small.largest + 1;
    while (high - low > 1) {
        uint32_t middle = (low + high) / 2;
        *(table[middle] <= fabs(value) ? &low : &high) = middle;
    }
    double halfway = (table[low] + table[high]) / 2;
    uint32_t code = fabs(value) > halfway || (fabs(value) == halfway && low % 2) ? high : low;
    return small.is_fnuz && !code ? 0 : copysign(value_of(small, code), value);
}

static void check_value(double found, double wanted, double input, h5ckpt_dtype from, h5ckpt_dtype to)
{
    if (isnan(wanted) ? !isnan(found) : found != wanted || !signbit(found) != !signbit(wanted))
        ck_abort_msg("%s %a as %s: wanted %a, got %a", h5ckpt_dtype_name(from), input, h5ckpt_dtype_name(to),
                     wanted, found);
}

static uint32_t code_at(struct small_float small, const void *codes, size_t i)
{
    return h5ckpt_dtype_size(small.dtype) == 1 ? ((const uint8_t *)codes)[i] : ((const uint16_t *)codes)[i];
}

static void *all_codes(struct small_float small)
{
    size_t size = h5ckpt_dtype_size(small.dtype);
    char *codes = scratch(2 * size * sign_bit(small));
    for (uint32_t code = 0; code < 2 * sign_bit(small); code++)
        memcpy(codes + code * size, &code, size);
    return codes;
}

static void *cast(h5ckpt_dtype to, const void *values, h5ckpt_dtype from, size_t count)
{
    void *out = scratch(count * h5ckpt_dtype_size(to));
    OK(hc_cast(out, to, values, from, count, true, ERR));
    return out;
}

TEST_EACH(every_small_float_widens_exactly, COUNT(formats))
{
    struct small_float from = formats[_i];
    uint32_t count = 2 * sign_bit(from);
    const float *singles = cast(H5CKPT_F32, all_codes(from), from.dtype, count);
    const double *doubles = cast(H5CKPT_F64, all_codes(from), from.dtype, count);
    for (uint32_t code = 0; code < count; code++) {
        check_value(singles[code], value_of(from, code), code, from.dtype, H5CKPT_F32);
        check_value(doubles[code], value_of(from, code), code, from.dtype, H5CKPT_F64);
    }
}
END_TEST

TEST_EACH(every_small_float_rounds_to_every_other, COUNT(formats))
{
    struct small_float to = formats[_i];
    const double *table = magnitudes_of(to);
    for (const struct small_float *from = formats; from < formats + COUNT(formats); from++) {
        uint32_t count = from->dtype == to.dtype ? 0 : 2 * sign_bit(*from);
        const void *codes = cast(to.dtype, all_codes(*from), from->dtype, count);
        for (uint32_t code = 0; code < count; code++) {
            double value = value_of(*from, code);
            check_value(value_of(to, code_at(to, codes, code)), rounded(to, table, value), value, from->dtype,
                        to.dtype);
        }
    }
}
END_TEST

/* The doubles next to a tie become the tie if they pass through f32, and then round the wrong way. */
TEST_EACH(every_tie_and_its_neighbours_round_once, COUNT(formats))
{
    static const double extremes[] = {0,       DBL_TRUE_MIN, FLT_TRUE_MIN, FLT_MIN,
                                      FLT_MAX, DBL_MAX,      INFINITY,     NAN};
    struct small_float to = formats[_i];
    const double *table = magnitudes_of(to);
    size_t count = COUNT(extremes), room = 2 * (count + 6 * (size_t)sign_bit(to));
    double *doubles = memcpy(scratch(room * sizeof *doubles), extremes, sizeof extremes);
    for (uint32_t code = 0; code <= to.largest; code++) {
        double tie = (table[code] + table[code + 1]) / 2;
        const double near[] = {table[code],
                               tie,
                               nextafter(tie, 0),
                               nextafter(tie, INFINITY),
                               nextafterf((float)tie, 0),
                               nextafterf((float)tie, INFINITY)};
        memcpy(doubles + count, near, sizeof near);
        count += COUNT(near);
    }
    for (size_t i = 0; i < count; i++)
        doubles[count + i] = -doubles[i];
    count *= 2;
    const float *singles = cast(H5CKPT_F32, doubles, H5CKPT_F64, count);
    const void *of_doubles = cast(to.dtype, doubles, H5CKPT_F64, count),
               *of_singles = cast(to.dtype, singles, H5CKPT_F32, count);
    for (size_t i = 0; i < count; i++) {
        check_value(singles[i], (float)doubles[i], doubles[i], H5CKPT_F64, H5CKPT_F32);
        check_value(value_of(to, code_at(to, of_doubles, i)), rounded(to, table, doubles[i]), doubles[i],
                    H5CKPT_F64, to.dtype);
        check_value(value_of(to, code_at(to, of_singles, i)), rounded(to, table, singles[i]), singles[i],
                    H5CKPT_F32, to.dtype);
    }
}
END_TEST

/* Whether the value is refused, when it lies at some place among values that pass. */
static bool is_refused(h5ckpt_dtype to, const void *value, h5ckpt_dtype from, size_t place,
                       const void *others)
{
    enum { LENGTH = 331 };
    char run[LENGTH * sizeof(double)];
    size_t size = h5ckpt_dtype_size(from);
    for (size_t i = 0; i < LENGTH; i++)
        memcpy(run + i * size, i == place % LENGTH ? value : others, size);
    return hc_cast(NULL, to, run, from, LENGTH, false, NULL) == H5CKPT_ERR_RANGE;
}

TEST_EACH(exactly_the_small_floats_that_overflow_are_refused, COUNT(formats))
{
    struct small_float to = formats[_i];
    const double *table = magnitudes_of(to);
    for (const struct small_float *from = formats; from < formats + COUNT(formats); from++) {
        bool any_overflows = false;
        for (uint32_t code = 0; from->dtype != to.dtype && code < 2 * sign_bit(*from); code++) {
            double value = value_of(*from, code);
            bool overflows = isfinite(value) && !isfinite(rounded(to, table, value));
            uint32_t others = code % 3 ? 0 : from->largest + 1;
            any_overflows |= overflows;
            if (is_refused(to.dtype, &code, from->dtype, code, &others) != overflows)
                ck_abort_msg("%s %a as %s is misjudged", h5ckpt_dtype_name(from->dtype), value,
                             h5ckpt_dtype_name(to.dtype));
        }
        ck_assert(hc_cast_can_fail(from->dtype, to.dtype, false) == any_overflows);
        ck_assert(!hc_cast_can_fail(from->dtype, to.dtype, true));
    }
    ck_assert(!hc_cast_can_fail(to.dtype, H5CKPT_F32, false) &&
              !hc_cast_can_fail(to.dtype, H5CKPT_F64, false));
}
END_TEST

TEST_EACH(wide_floats_are_refused_from_where_they_round_past_the_largest, COUNT(formats))
{
    struct small_float to = formats[_i];
    const double *table = magnitudes_of(to), tie = (table[to.largest] + table[to.largest + 1]) / 2;
    const double values[] = {table[to.largest],
                             tie,
                             nextafter(tie, 0),
                             nextafter(tie, INFINITY),
                             nextafterf((float)tie, 0),
                             nextafterf((float)tie, INFINITY),
                             FLT_MAX,
                             DBL_MAX,
                             INFINITY,
                             NAN};
    for (size_t i = 0; i < 4 * COUNT(values); i++) {
        double wide = i % 2 ? -values[i / 4] : values[i / 4], others = i & 2 ? -INFINITY : 1;
        float single = (float)wide;
        ck_assert(is_refused(to.dtype, &wide, H5CKPT_F64, 30 * i, &others) ==
                  (isfinite(wide) && !isfinite(rounded(to, table, wide))));
        ck_assert(is_refused(to.dtype, &single, H5CKPT_F32, 30 * i, &(float){(float)others}) ==
                  (isfinite(single) && !isfinite(rounded(to, table, single))));
    }
}
END_TEST

TEST(doubles_and_complex_components_past_f32_are_refused)
{
    const double tie = 0x1.ffffffp127, values[] = {nextafter(tie, 0), INFINITY, NAN, -tie};
    float out[COUNT(values)];
    OK(hc_cast(out, H5CKPT_F32, values, H5CKPT_F64, 3, false, ERR));
    ck_assert(out[0] == FLT_MAX);
    FAILS(H5CKPT_ERR_RANGE, hc_cast(out, H5CKPT_F32, values, H5CKPT_F64, 4, false, ERR), "f64 value -3.4028",
          "f32");
    OK(hc_cast(out, H5CKPT_C64, values, H5CKPT_C128, 1, false, ERR));
    FAILS(H5CKPT_ERR_RANGE, hc_cast(out, H5CKPT_C64, values, H5CKPT_C128, 2, false, ERR), "-3.4028", "c64");
}
END_TEST

TEST_EACH(a_nan_stays_one_whatever_its_payload, COUNT(formats))
{
    static const uint32_t singles[] = {0x7f800001, 0xff800001, 0x7fffffff, 0xffffffff};
    static const uint64_t doubles[] = {0x7ff0000000000001, 0xfff0000000000001, INT64_MAX, UINT64_MAX};
    struct small_float to = formats[_i];
    for (size_t i = 0; i < 4; i++) {
        ck_assert(isnan(value_of(to, code_at(to, cast(to.dtype, singles, H5CKPT_F32, 4), i))));
        ck_assert(isnan(value_of(to, code_at(to, cast(to.dtype, doubles, H5CKPT_F64, 4), i))));
    }
}
END_TEST

TEST_EACH(every_code_is_known_as_finite_or_not, COUNT(formats))
{
    struct small_float small = formats[_i];
    const char *codes = all_codes(small);
    size_t count = 2 * (size_t)sign_bit(small), first = count, total = 0;
    for (uint32_t code = 0; code < count; code++) {
        bool is_finite = isfinite(value_of(small, code));
        if (hc_first_special(codes + code * h5ckpt_dtype_size(small.dtype), 1, small.dtype,
                             HC_NAN_OR_INFINITY) != is_finite)
            ck_abort_msg("%s %#x is misjudged", h5ckpt_dtype_name(small.dtype), code);
        if (!is_finite && !total++)
            first = code;
    }
    ck_assert_uint_eq(hc_first_special(codes, count, small.dtype, HC_NAN_OR_INFINITY), first);
    ck_assert_uint_eq(hc_count_special(codes, count, small.dtype, HC_NAN_OR_INFINITY), total);
}
END_TEST

TEST(scales_are_cast_only_where_they_stay_exact_and_pairs_never)
{
    const void *codes = all_codes(formats[0]);
    const float *singles = cast(H5CKPT_F32, codes, H5CKPT_F8E8M0, 256);
    const double *doubles = cast(H5CKPT_F64, codes, H5CKPT_F8E8M0, 256);
    const uint16_t *halves = cast(H5CKPT_BF16, codes, H5CKPT_F8E8M0, 256);
    for (int code = 0; code < 256; code++) {
        double wanted = code == 255 ? NAN : ldexp(1, code - 127);
        check_value(singles[code], wanted, code, H5CKPT_F8E8M0, H5CKPT_F32);
        check_value(doubles[code], wanted, code, H5CKPT_F8E8M0, H5CKPT_F64);
        check_value(value_of(formats[COUNT(formats) - 1], halves[code]), wanted, code, H5CKPT_F8E8M0,
                    H5CKPT_BF16);
    }
    ck_assert_uint_eq(hc_first_special(codes, 256, H5CKPT_F8E8M0, HC_NAN_OR_INFINITY), 255);
    ck_assert_uint_eq(hc_first_special(codes, 256, H5CKPT_F4E2M1X2, HC_NAN_OR_INFINITY), 256);
    for (h5ckpt_dtype other = H5CKPT_BOOL; other <= H5CKPT_F4E2M1X2; other++) {
        ck_assert(hc_can_cast(H5CKPT_F8E8M0, other) == (other >= H5CKPT_BF16 && other <= H5CKPT_F64));
        ck_assert(!hc_can_cast(other, H5CKPT_F8E8M0));
        ck_assert(!hc_can_cast(other, H5CKPT_F4E2M1X2) && !hc_can_cast(H5CKPT_F4E2M1X2, other));
    }
}
END_TEST

TEST(complex_numbers_are_cast_by_component)
{
    const double wide[] = {1.5, -2, 0.1, 1e30};
    const float narrow[] = {1.5F, -2, 0.1F, 1e30F};
    const double widened[] = {1.5, -2, 0.1F, 1e30F};
    ck_assert_mem_eq(cast(H5CKPT_C64, wide, H5CKPT_C128, 2), narrow, sizeof narrow);
    ck_assert_mem_eq(cast(H5CKPT_C128, narrow, H5CKPT_C64, 2), widened, sizeof widened);
}
END_TEST

struct integer {
    bool negative;
    uint64_t magnitude;
};

static bool fits(struct integer value, h5ckpt_dtype dtype)
{
    size_t bits = 8 * h5ckpt_dtype_size(dtype);
    if (h5ckpt_dtype_name(dtype)[0] == 'u')
        return !value.negative && (bits == 64 || value.magnitude >> bits == 0);
    return (value.magnitude - value.negative) >> (bits - 1) == 0;
}

/* The value comes last, after enough zeros to reach a second round of the cast's loop. Returns whether it
 * fits. */
static bool check_integer(struct integer value, h5ckpt_dtype from, h5ckpt_dtype to)
{
    enum { LAST = 515 };
    char in[8 * (LAST + 1)] = {0}, out[sizeof in];
    uint64_t bits = value.negative ? 0 - value.magnitude : value.magnitude;
    memcpy(in + LAST * h5ckpt_dtype_size(from), &bits, h5ckpt_dtype_size(from));
    h5ckpt_status status = hc_cast(out, to, in, from, LAST + 1, true, ERR);
    const char *text = format(" %s%llu ", value.negative ? "-" : "", (unsigned long long)value.magnitude);
    if (!fits(value, to))
        FAILS(H5CKPT_ERR_RANGE, status, text, h5ckpt_dtype_name(from), h5ckpt_dtype_name(to));
    else if (status || memcmp(out + LAST * h5ckpt_dtype_size(to), &bits, h5ckpt_dtype_size(to)) != 0)
        ck_abort_msg("%s%sas %s is wrong", h5ckpt_dtype_name(from), text, h5ckpt_dtype_name(to));
    return !status;
}

TEST_EACH(integers_keep_their_value_or_are_refused, 8)
{
    static const uint64_t limits[] = {1,         INT8_MAX,   UINT8_MAX, INT16_MAX,     UINT16_MAX,
                                      INT32_MAX, UINT32_MAX, INT64_MAX, UINT64_MAX - 2};
    h5ckpt_dtype from = (h5ckpt_dtype)(H5CKPT_I8 + _i);
    for (h5ckpt_dtype to = H5CKPT_I8; to <= H5CKPT_U64; to++) {
        bool all_fit = true;
        for (size_t i = 0; to != from && i < 6 * COUNT(limits); i++) {
            struct integer value = {i % 2, limits[i / 6] + i / 2 % 3};
            if (fits(value, from))
                all_fit &= check_integer(value, from, to);
        }
        ck_assert(hc_cast_can_fail(from, to, true) == !all_fit);
    }
}
END_TEST

TEST_EACH(exactly_nan_and_infinity_are_not_finite, COUNT(formats))
{
    struct small_float small = formats[_i];
    size_t size = h5ckpt_dtype_size(small.dtype);
    for (uint32_t code = 0; code < 2 * sign_bit(small); code++) {
        char run[2 * 11] = {0};
        memcpy(run + code % 11 * size, &code, size);
        if (hc_first_special(run, 11, small.dtype, HC_NAN_OR_INFINITY) !=
            (isfinite(value_of(small, code)) ? 11 : code % 11))
            ck_abort_msg("%s code %x is misjudged", h5ckpt_dtype_name(small.dtype), code);
    }
}
END_TEST
