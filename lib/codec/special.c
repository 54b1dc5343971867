/* A float is special if its bits without the sign reach a threshold. Adding the distance from that threshold
 * to the sign bit then flips the sign bit, which can be tested for all floats in a word at once. A carry
 * passes into the next float only from one that is special itself. */
#include "codec/special.h"

#include "base/dtype.h"

#include <string.h>

enum { LINE = 64, STRIDE = 4 * LINE, AHEAD = 16 << 10 };

static const struct float_format {
    uint64_t ones;      /* the lowest bit of each float in a word */
    uint64_t signs;     /* the highest */
    uint64_t lowest[2]; /* the threshold, by enum hc_special */
    int only_nan;       /* of a format whose one NaN no threshold tells from the numbers */
} formats[HC_LAST_DTYPE + 1] = {
    [H5CKPT_F8E4M3] = {0x0101010101010101, 0x8080808080808080, {0x7f, 0x7f}},
    [H5CKPT_F8E5M2] = {0x0101010101010101, 0x8080808080808080, {0x7d, 0x7c}},
    [H5CKPT_F16] = {0x0001000100010001, 0x8000800080008000, {0x7c01, 0x7c00}},
    [H5CKPT_BF16] = {0x0001000100010001, 0x8000800080008000, {0x7f81, 0x7f80}},
    [H5CKPT_F32] = {0x0000000100000001, 0x8000000080000000, {0x7f800001, 0x7f800000}},
    [H5CKPT_F64] = {1, 0x8000000000000000, {0x7ff0000000000001, 0x7ff0000000000000}},
    [H5CKPT_F8E4M3FNUZ] = {0x0101010101010101, 0x8080808080808080, {0x80, 0x80}, 0x80},
    [H5CKPT_F8E5M2FNUZ] = {0x0101010101010101, 0x8080808080808080, {0x80, 0x80}, 0x80},
    [H5CKPT_F8E8M0] = {.only_nan = 0xff},
};

/* Whether any float lies between two thresholds, so that just one of their addends sets its sign bit. An
 * addend of 0 stands for a threshold that none reaches. */
static bool any_between(const char *bytes, size_t size, uint64_t signs, uint64_t to_low, uint64_t to_high)
{
    uint64_t between = 0, word;
    size_t at = 0;
    for (; at + sizeof word <= size; at += sizeof word) {
        memcpy(&word, bytes + at, sizeof word);
        word &= ~signs;
        between |= (word + to_low) ^ (word + to_high);
    }
    word = 0;
    if (at < size)
        memcpy(&word, bytes + at, size - at);
    word &= ~signs;
    return (between | ((word + to_low) ^ (word + to_high))) & signs;
}

/* Defines a function that gives the bits that `addend` flips in any word of whole strides. Vectors of `width`
 * bytes are spelled out, so that the speed does not depend on the level of optimisation. A save searches a
 * block that is in the cache, when memory would otherwise be idle, so the search fetches the next block for
 * the hash. A prefetch cannot fault. */
#define DEFINE_FLIPS(name, width, target)                                                                    \
    static target uint64_t name(const char *bytes, size_t size, uint64_t addend)                             \
    {                                                                                                        \
        typedef uint64_t words __attribute__((vector_size(width), aligned(1), may_alias));                   \
        words a = {0}, b = {0}, c = {0}, d = {0};                                                            \
        for (const words *at = (const words *)bytes; at < (const words *)(bytes + size); at += 4) {          \
            _Pragma("GCC unroll 4") for (size_t line = 0; line < 4 * sizeof *at; line += LINE)               \
                __builtin_prefetch((const char *)at + AHEAD + line);                                         \
            a |= (at[0] + addend) ^ at[0];                                                                   \
            b |= (at[1] + addend) ^ at[1];                                                                   \
            c |= (at[2] + addend) ^ at[2];                                                                   \
            d |= (at[3] + addend) ^ at[3];                                                                   \
        }                                                                                                    \
        words all = a | b | c | d;                                                                           \
        uint64_t flips = 0;                                                                                  \
        for (size_t i = 0; i < sizeof all / sizeof flips; i++)                                               \
            flips |= all[i];                                                                                 \
        return flips;                                                                                        \
    }

DEFINE_FLIPS(flips_by_16, 16, )
#ifdef __x86_64__
DEFINE_FLIPS(flips_by_32, 32, __attribute__((target("avx2"))))
DEFINE_FLIPS(flips_by_64, 64, __attribute__((target("avx512f"))))
#endif

static uint64_t flips_in_strides(const char *bytes, size_t size, uint64_t addend)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f"))
        return flips_by_64(bytes, size, addend);
    if (__builtin_cpu_supports("avx2"))
        return flips_by_32(bytes, size, addend);
#endif
    return flips_by_16(bytes, size, addend);
}

/* Whether the bits of any float, without the sign, are `threshold` or more. */
static bool any_reaches(const char *bytes, size_t size, h5ckpt_dtype dtype, uint64_t threshold)
{
    const struct float_format *format = &formats[dtype];
    /* Loads that straddle cache lines take twice as long. */
    size_t item_size = h5ckpt_dtype_size(dtype);
    size_t head = size < STRIDE ? size : -(uintptr_t)bytes % LINE & ~(item_size - 1);
    size_t end = size - (size - head) % STRIDE;
    uint64_t addend = format->signs - threshold * format->ones;
    return any_between(bytes, head, format->signs, addend, 0) ||
           (head < size && (flips_in_strides(bytes + head, end - head, addend) & format->signs ||
                            any_between(bytes + end, size - end, format->signs, addend, 0)));
}

bool hc_has_special(const void *values, size_t size, h5ckpt_dtype dtype, enum hc_special kind)
{
    h5ckpt_dtype component = hc_component_of(dtype);
    const struct float_format *format = &formats[component];
    if (size && format->only_nan)
        return memchr(values, format->only_nan, size);
    return size && format->signs && any_reaches(values, size, component, format->lowest[kind]);
}

size_t hc_first_special(const void *values, size_t count, h5ckpt_dtype dtype, enum hc_special kind)
{
    size_t size = h5ckpt_dtype_size(dtype), first = 0;
    if (!hc_has_special(values, count * size, dtype, kind))
        return count;
    while (first < count && !hc_has_special((const char *)values + first * size, size, dtype, kind))
        first++;
    return first;
}

size_t hc_count_special(const void *values, size_t count, h5ckpt_dtype dtype, enum hc_special kind)
{
    size_t size = h5ckpt_dtype_size(dtype), found = 0;
    for (size_t i = hc_first_special(values, count, dtype, kind); i < count; i++)
        found += hc_has_special((const char *)values + i * size, size, dtype, kind);
    return found;
}

/* Masks are full of infinities, so telling them from large numbers must be quick too. */
size_t hc_first_large(const void *values, size_t count, h5ckpt_dtype dtype, uint64_t threshold)
{
    const struct float_format *format = &formats[dtype];
    uint64_t to_large = format->signs - threshold * format->ones;
    uint64_t to_special = format->signs - format->lowest[HC_NAN_OR_INFINITY] * format->ones;
    size_t size = h5ckpt_dtype_size(dtype), first = 0;
    if (!count || !any_reaches(values, count * size, dtype, threshold) ||
        !any_between(values, count * size, format->signs, to_large, to_special))
        return count;
    while (first < count &&
           !any_between((const char *)values + first * size, size, format->signs, to_large, to_special))
        first++;
    return first;
}
