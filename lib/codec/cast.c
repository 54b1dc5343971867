/* Every loop here has no branch in its body, so that the compiler vectorises it. */
#include "codec/cast.h"

#include "base/dtype.h"
#include "base/error.h"
#include "base/float_mode.h"
#include "base/memory.h"

#include <math.h>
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

static inline uint32_t bits_of(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float float_of(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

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
    uint32_t subnormal = bits_of(float_of(shifted + tiny) - float_of(tiny));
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
    uint32_t subnormal = bits_of(float_of(magnitude) + float_of(anchor)) - anchor;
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
    return (bits_of(nearest) - (fabs((double)nearest) > fabs(value))) | ((double)nearest != value);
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

bool hc_cast_can_fail(h5ckpt_dtype from, h5ckpt_dtype to)
{
    return hc_dtype_family(from) == HC_INTEGER &&
           (largest(from) > largest(to) || (hc_dtype_is_signed(from) && !hc_dtype_is_signed(to)));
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
        if (hc_cast_can_fail(from, to) && check_range(stage, n, from, to, err))
            return H5CKPT_ERR_RANGE;
        from_i64(out + done * h5ckpt_dtype_size(to), h5ckpt_dtype_size(to), (const char *)stage, n);
    }
    return H5CKPT_OK;
}

static h5ckpt_dtype component_of(h5ckpt_dtype complex_dtype)
{
    return complex_dtype == H5CKPT_C64 ? H5CKPT_F32 : H5CKPT_F64;
}

h5ckpt_status hc_cast(void *out, h5ckpt_dtype to, const void *in, h5ckpt_dtype from, size_t count,
                      h5ckpt_error **err)
{
    if (hc_dtype_family(from) == HC_INTEGER)
        return cast_integers(out, to, in, from, count, err);
    struct hc_float_mode host;
    hc_float_mode_reset(&host);
    if (hc_dtype_family(from) == HC_COMPLEX)
        cast_floats(out, component_of(to), in, component_of(from), 2 * count);
    else
        cast_floats(out, to, in, from, count);
    hc_float_mode_restore(&host);
    return H5CKPT_OK;
}

/* Whether any value has all the bits of `mask`, tested eight bytes at a time: adding the mask's lowest bit
 * carries into the sign bit's place exactly then. */
static bool any_special(const char *bytes, size_t size, uint64_t mask)
{
    uint64_t lowest = mask & ~(mask << 1), carries = 0, word;
    size_t at = 0;
    for (; at + sizeof word <= size; at += sizeof word) {
        memcpy(&word, bytes + at, sizeof word);
        carries |= (word & mask) + lowest;
    }
    word = 0;
    memcpy(&word, bytes + at, size - at);
    return (carries | ((word & mask) + lowest)) & (mask + lowest);
}

static size_t first_equal(const char *bytes, size_t count, int code)
{
    const char *found = count ? memchr(bytes, code, count) : NULL;
    return found ? (size_t)(found - bytes) : count;
}

size_t hc_first_not_finite(const void *values, h5ckpt_dtype dtype, size_t count)
{
    if (dtype == H5CKPT_F8E4M3FNUZ || dtype == H5CKPT_F8E5M2FNUZ)
        return first_equal(values, count, FNUZ_NAN);
    if (dtype == H5CKPT_F8E8M0)
        return first_equal(values, count, E8M0_NAN);
    static const uint64_t masks[HC_LAST_DTYPE + 1] = {
        [H5CKPT_F8E4M3] = 0x7f7f7f7f7f7f7f7f, [H5CKPT_F8E5M2] = 0x7c7c7c7c7c7c7c7c,
        [H5CKPT_F16] = 0x7c007c007c007c00,    [H5CKPT_BF16] = 0x7f807f807f807f80,
        [H5CKPT_F32] = 0x7f8000007f800000,    [H5CKPT_F64] = 0x7ff0000000000000,
    };
    uint64_t mask = masks[hc_dtype_family(dtype) == HC_COMPLEX ? component_of(dtype) : dtype];
    size_t size = h5ckpt_dtype_size(dtype), first = 0;
    if (!mask || !any_special(values, count * size, mask))
        return count;
    while (first < count && !any_special((const char *)values + first * size, size, mask))
        first++;
    return first;
}

size_t hc_count_not_finite(const void *values, h5ckpt_dtype dtype, size_t count)
{
    size_t size = h5ckpt_dtype_size(dtype), found = 0;
    for (size_t i = hc_first_not_finite(values, dtype, count); i < count; i++)
        found += hc_first_not_finite((const char *)values + i * size, dtype, 1) == 0;
    return found;
}
