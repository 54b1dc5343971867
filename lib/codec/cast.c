/* Every loop here has no branch in its body, so that the compiler vectorises it. */
#include "codec/cast.h"

#include "base/dtype.h"
#include "base/error.h"
#include "base/float_mode.h"
#include "base/memory.h"
#include "codec/avx2.h"
#include "codec/special.h"

#include <math.h>
#include <pthread.h>
#include <string.h>

enum { STAGE_ITEMS = 512, FNUZ_NAN = 0x80, E8M0_NAN = 0xff };

#define F32_MAGNITUDE UINT32_C(0x7fffffff)
#define F32_INFINITY UINT32_C(0x7f800000)
#define F32_NAN UINT32_C(0x7fc00000)

/* Sets out[i] to `expression` of x = in[i]. */
#define MAP(out_type, in_type, expression)                                                                   \
    for (size_t i = 0; i < count; i++) {                                                                     \
        in_type x;                                                                                           \
        memcpy(&x, in + i * sizeof x, sizeof x);                                                             \
        out_type y = (out_type)(expression);                                                                 \
        memcpy(out + i * sizeof y, &y, sizeof y);                                                            \
    }                                                                                                        \
    return

struct small_float {
    unsigned exponent_bits, mantissa_bits;
    bool has_infinity;
    bool is_fnuz; /* the bias is one more, and the only NaN has the code of -0 */
};

static const struct small_float e4m3 = {4, 3, false}, e5m2 = {5, 2, true}, half = {5, 10, true};
static const struct small_float e4m3fnuz = {4, 3, .is_fnuz = true}, e5m2fnuz = {5, 2, .is_fnuz = true};

static inline uint32_t choose(bool condition, uint32_t if_true, uint32_t if_false)
{
    uint32_t mask = 0 - (uint32_t)condition;
    return (if_true & mask) | (if_false & ~mask);
}

/* The f32 bits of the format's smallest normal number. */
static inline uint32_t smallest_normal(struct small_float format)
{
    return (129U - format.is_fnuz - (1U << (format.exponent_bits - 1))) << 23;
}

/* The lowest code that is not finite. */
static inline uint32_t first_special(struct small_float format)
{
    if (format.is_fnuz)
        return FNUZ_NAN;
    uint32_t infinity = ((1U << format.exponent_bits) - 1) << format.mantissa_bits;
    return format.has_infinity ? infinity : infinity | ((1U << format.mantissa_bits) - 1);
}

/* Subnormals go through arithmetic on normal f32 values, which is faster. */
static inline uint32_t widen(uint32_t code, struct small_float format)
{
    unsigned width = format.exponent_bits + format.mantissa_bits;
    uint32_t magnitude = code & ((1U << width) - 1), shifted = magnitude << (23 - format.mantissa_bits);
    uint32_t tiny = smallest_normal(format);
    uint32_t subnormal = hc_bits_of(hc_float_of(shifted + tiny) - hc_float_of(tiny));
    uint32_t bits = choose(magnitude >> format.mantissa_bits == 0, subnormal, shifted + tiny - (1U << 23));
    return choose(magnitude >= first_special(format), F32_INFINITY | shifted, bits) | code >> width << 31;
}

static inline uint32_t widen_fnuz(uint32_t code, struct small_float format)
{
    return choose(code == FNUZ_NAN, F32_NAN, widen(code, format));
}

/* The least scale, 2^-127, is a subnormal f32. */
static inline uint32_t widen_e8m0(uint32_t code)
{
    return choose(code == E8M0_NAN, F32_NAN, choose(code == 0, 1U << 22, code << 23));
}

uint32_t hc_widen_half(uint16_t code)
{
    return widen(code, half);
}

static inline uint32_t round_off(uint32_t bits, unsigned dropped)
{
    return (bits + (1U << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped;
}

static inline uint32_t narrow(uint32_t bits, struct small_float format)
{
    unsigned dropped = 23 - format.mantissa_bits;
    uint32_t magnitude = bits & F32_MAGNITUDE, tiny = smallest_normal(format), top = first_special(format);
    /* Adding this number leaves the rounded subnormal in the low bits of the sum. */
    uint32_t anchor = tiny + (dropped << 23);
    uint32_t subnormal = hc_bits_of(hc_float_of(magnitude) + hc_float_of(anchor)) - anchor;
    uint32_t code = choose(magnitude < tiny, subnormal, round_off(magnitude - tiny + (1U << 23), dropped));
    code =
        choose(code > top, top, code) | choose(magnitude > F32_INFINITY, 1U << (format.mantissa_bits - 1), 0);
    return code | bits >> 31 << (format.exponent_bits + format.mantissa_bits);
}

/* What rounds to zero loses its sign, since the code of -0 is NaN. */
static inline uint32_t narrow_to_fnuz(uint32_t bits, struct small_float format)
{
    uint32_t code = narrow(bits & F32_MAGNITUDE, format);
    return choose(code >= FNUZ_NAN, FNUZ_NAN, choose(code == 0, 0, code | bits >> 31 << 7));
}

static inline uint32_t narrow_to_bf16(uint32_t bits)
{
    return choose((bits & F32_MAGNITUDE) > F32_INFINITY, bits >> 16 | 0x40, round_off(bits, 16));
}

/* Rounds to the odd neighbour, so that a second rounding gives what a single one would have. */
static inline uint32_t round_to_odd(double value)
{
    float nearest = (float)value;
    return (hc_bits_of(nearest) - (fabs((double)nearest) > fabs(value))) | ((double)nearest != value);
}

static void to_f32(char *restrict out, const char *restrict in, h5ckpt_dtype from, size_t count)
{
    switch (from) {
    case H5CKPT_F8E4M3:
        MAP(uint32_t, uint8_t, widen(x, e4m3));
    case H5CKPT_F8E5M2:
        MAP(uint32_t, uint8_t, widen(x, e5m2));
    case H5CKPT_F8E4M3FNUZ:
        MAP(uint32_t, uint8_t, widen_fnuz(x, e4m3fnuz));
    case H5CKPT_F8E5M2FNUZ:
        MAP(uint32_t, uint8_t, widen_fnuz(x, e5m2fnuz));
    case H5CKPT_F8E8M0:
        MAP(uint32_t, uint8_t, widen_e8m0(x));
    case H5CKPT_F16:
        MAP(uint32_t, uint16_t, widen(x, half));
    case H5CKPT_BF16:
        MAP(uint32_t, uint16_t, (uint32_t)x << 16);
    default:
        MAP(float, double, x);
    }
}

static void to_odd_f32(char *restrict out, const char *restrict in, size_t count)
{
    MAP(uint32_t, double, round_to_odd(x));
}

static void from_f32(char *restrict out, h5ckpt_dtype to, const char *restrict in, size_t count)
{
    switch (to) {
    case H5CKPT_F8E4M3:
        MAP(uint8_t, uint32_t, narrow(x, e4m3));
    case H5CKPT_F8E5M2:
        MAP(uint8_t, uint32_t, narrow(x, e5m2));
    case H5CKPT_F8E4M3FNUZ:
        MAP(uint8_t, uint32_t, narrow_to_fnuz(x, e4m3fnuz));
    case H5CKPT_F8E5M2FNUZ:
        MAP(uint8_t, uint32_t, narrow_to_fnuz(x, e5m2fnuz));
    case H5CKPT_F16:
        MAP(uint16_t, uint32_t, narrow(x, half));
    case H5CKPT_BF16:
        MAP(uint16_t, uint32_t, narrow_to_bf16(x));
    default:
        MAP(double, float, x);
    }
}

static void cast_floats(char *out, h5ckpt_dtype to, const char *in, h5ckpt_dtype from, size_t count)
{
    if (from == H5CKPT_F32) {
        from_f32(out, to, in, count);
    } else if (to == H5CKPT_F32) {
        to_f32(out, in, from, count);
    } else {
        char stage[STAGE_ITEMS * sizeof(float)];
        for (size_t done = 0; done < count; done += STAGE_ITEMS) {
            size_t n = hc_min(count - done, STAGE_ITEMS);
            if (from == H5CKPT_F64)
                to_odd_f32(stage, in + done * sizeof(double), n);
            else
                to_f32(stage, in + done * h5ckpt_dtype_size(from), from, n);
            from_f32(out + done * h5ckpt_dtype_size(to), to, stage, n);
        }
    }
}

HC_FOR_AVX2 static void cast_floats_by_avx2(char *out, h5ckpt_dtype to, const char *in, h5ckpt_dtype from,
                                            size_t count)
{
    cast_floats(out, to, in, from, count);
}

/* A u64 past INT64_MAX becomes negative, which no other type's range lets through. */
static void to_i64(char *restrict out, const char *restrict in, h5ckpt_dtype from, size_t count)
{
    switch (from) {
    case H5CKPT_I8:
        MAP(int64_t, int8_t, x);
    case H5CKPT_I16:
        MAP(int64_t, int16_t, x);
    case H5CKPT_I32:
        MAP(int64_t, int32_t, x);
    case H5CKPT_U8:
        MAP(int64_t, uint8_t, x);
    case H5CKPT_U16:
        MAP(int64_t, uint16_t, x);
    case H5CKPT_U32:
        MAP(int64_t, uint32_t, x);
    default:
        MAP(int64_t, int64_t, x);
    }
}

static void from_i64(char *restrict out, size_t size, const char *restrict in, size_t count)
{
    switch (size) {
    case 1:
        MAP(uint8_t, uint64_t, x);
    case 2:
        MAP(uint16_t, uint64_t, x);
    case 4:
        MAP(uint32_t, uint64_t, x);
    default:
        MAP(uint64_t, uint64_t, x);
    }
}

static uint64_t largest(h5ckpt_dtype dtype)
{
    return UINT64_MAX >> (64 - 8 * h5ckpt_dtype_size(dtype) + hc_dtype_is_signed(dtype));
}

static bool may_not_fit(h5ckpt_dtype from, h5ckpt_dtype to)
{
    return largest(from) > largest(to) || (hc_dtype_is_signed(from) && !hc_dtype_is_signed(to));
}

bool hc_cast_overflows_to_nan(h5ckpt_dtype to)
{
    return to == H5CKPT_F8E4M3 || to == H5CKPT_F8E4M3FNUZ || to == H5CKPT_F8E5M2FNUZ;
}

static h5ckpt_status check_range(const int64_t *values, size_t count, h5ckpt_dtype from, h5ckpt_dtype to,
                                 h5ckpt_error **err)
{
    int64_t high = (int64_t)hc_min(largest(to), INT64_MAX);
    int64_t low = hc_dtype_is_signed(from) && hc_dtype_is_signed(to) ? -high - 1 : 0;
    bool outside = false;
    for (size_t i = 0; i < count; i++)
        outside |= (values[i] < low) | (values[i] > high);
    for (size_t i = 0; outside && i < count; i++) {
        bool negative = hc_dtype_is_signed(from) && values[i] < 0;
        if (values[i] < low || values[i] > high)
            return hc_fail(err, H5CKPT_ERR_RANGE, "the %s value %s%" PRIu64 " does not fit %s",
                           h5ckpt_dtype_name(from), negative ? "-" : "",
                           negative ? 0 - (uint64_t)values[i] : (uint64_t)values[i], h5ckpt_dtype_name(to));
    }
    return H5CKPT_OK;
}

static h5ckpt_status cast_integers(char *out, h5ckpt_dtype to, const char *in, h5ckpt_dtype from,
                                   size_t count, h5ckpt_error **err)
{
    int64_t stage[STAGE_ITEMS] = {0};
    for (size_t done = 0; done < count; done += STAGE_ITEMS) {
        size_t n = hc_min(count - done, STAGE_ITEMS);
        to_i64((char *)stage, in + done * h5ckpt_dtype_size(from), from, n);
        if (may_not_fit(from, to) && check_range(stage, n, from, to, err))
            return H5CKPT_ERR_RANGE;
        if (out)
            from_i64(out + done * h5ckpt_dtype_size(to), h5ckpt_dtype_size(to), (const char *)stage, n);
    }
    return H5CKPT_OK;
}

/* By the two float types: the bits of the least positive value that overflows, or 0 if none does. */
static uint64_t overflow_thresholds[HC_LAST_DTYPE + 1][HC_LAST_DTYPE + 1];

/* Asks the cast itself, so that the threshold agrees with its rounding. Bits rise with the value, and those
 * of infinity and NaN come last. */
static uint64_t search_threshold(h5ckpt_dtype from, h5ckpt_dtype to)
{
    uint64_t sign = UINT64_C(1) << (8 * h5ckpt_dtype_size(from) - 1), fits = 0, overflows = sign;
    while (overflows - fits > 1) {
        uint64_t middle = fits + (overflows - fits) / 2, result;
        cast_floats((char *)&result, to, (const char *)&middle, from, 1);
        *(hc_has_special(&result, h5ckpt_dtype_size(to), to, HC_NAN_OR_INFINITY) ? &overflows : &fits) =
            middle;
    }
    bool is_finite =
        overflows < sign && !hc_has_special(&overflows, h5ckpt_dtype_size(from), from, HC_NAN_OR_INFINITY);
    return is_finite ? overflows : 0;
}

static void search_thresholds(void)
{
    struct hc_float_mode host;
    hc_float_mode_reset(&host);
    for (int from = H5CKPT_BOOL; from <= HC_LAST_DTYPE; from++) {
        for (int to = H5CKPT_BOOL; to <= HC_LAST_DTYPE; to++) {
            if (from != to && hc_dtype_family(from) == HC_FLOAT && hc_dtype_family(to) == HC_FLOAT)
                overflow_thresholds[from][to] = search_threshold(from, to);
        }
    }
    hc_float_mode_restore(&host);
}

static uint64_t overflow_threshold(h5ckpt_dtype from, h5ckpt_dtype to)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, search_thresholds);
    return overflow_thresholds[hc_component_of(from)][hc_component_of(to)];
}

bool hc_cast_can_fail(h5ckpt_dtype from, h5ckpt_dtype to, bool allow_overflow)
{
    if (hc_dtype_family(from) == HC_INTEGER)
        return may_not_fit(from, to);
    return from != to && !allow_overflow && overflow_threshold(from, to);
}

static h5ckpt_status refuse_overflow(h5ckpt_dtype to, const char *value, h5ckpt_dtype from,
                                     h5ckpt_error **err)
{
    double wide;
    if (hc_component_of(from) == H5CKPT_F64)
        memcpy(&wide, value, sizeof wide);
    else
        cast_floats((char *)&wide, H5CKPT_F64, value, from, 1);
    return hc_fail(err, H5CKPT_ERR_RANGE,
                   "the %s value %.9g does not fit %s (--lossy or H5CKPT_ALLOW_OVERFLOW lets it become %s)",
                   h5ckpt_dtype_name(from), wide, h5ckpt_dtype_name(to),
                   hc_cast_overflows_to_nan(to) ? "NaN" : "infinite");
}

h5ckpt_status hc_cast(void *out, h5ckpt_dtype to, const void *in, h5ckpt_dtype from, size_t count,
                      bool allow_overflow, h5ckpt_error **err)
{
    if (hc_dtype_family(from) == HC_INTEGER)
        return cast_integers(out, to, in, from, count, err);
    h5ckpt_dtype component = hc_component_of(from);
    size_t n_floats = count << (component != from);
    uint64_t threshold = allow_overflow ? 0 : overflow_threshold(from, to);
    size_t first = threshold ? hc_first_large(in, n_floats, component, threshold) : n_floats;
    if (first < n_floats)
        return refuse_overflow(to, (const char *)in + first * h5ckpt_dtype_size(component), from, err);
    if (out) {
        struct hc_float_mode host;
        hc_float_mode_reset(&host);
        (HC_HAS_AVX2 ? cast_floats_by_avx2 : cast_floats)(out, hc_component_of(to), in, component, n_floats);
        hc_float_mode_restore(&host);
    }
    return H5CKPT_OK;
}
