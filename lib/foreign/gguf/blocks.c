#include "foreign/gguf/blocks.h"

#include "base/memory.h"
#include "codec/cast.h"

#include <string.h>

static float half_at(const uint8_t *bytes)
{
    return hc_float_of(hc_widen_half((uint16_t)(bytes[0] | bytes[1] << 8)));
}

/* Field i of an array in which each run of `run` bytes holds its fields `width` bits at a time: first the low
 * bits of all its bytes, then the next. */
static int field(const uint8_t *bytes, size_t run, size_t width, size_t i)
{
    size_t per_run = run * 8 / width, within = i % per_run;
    return bytes[i / per_run * run + within % run] >> within / run * width & ((1 << width) - 1);
}

static int nibble(const uint8_t *bytes, size_t i)
{
    return field(bytes, 16, 4, i);
}

/* Four bytes of fifth bits come before the nibbles. */
static int five_bits(const uint8_t *bytes, size_t i)
{
    return nibble(bytes + 4, i) | field(bytes, 1, 1, i) << 4;
}

static void decode_q4_0(const uint8_t *block, float *out)
{
    float scale = half_at(block);
    for (size_t i = 0; i < 32; i++)
        out[i] = scale * (float)(nibble(block + 2, i) - 8);
}

static void decode_q4_1(const uint8_t *block, float *out)
{
    float scale = half_at(block), least = half_at(block + 2);
    for (size_t i = 0; i < 32; i++)
        out[i] = scale * (float)nibble(block + 4, i) + least;
}

static void decode_q5_0(const uint8_t *block, float *out)
{
    float scale = half_at(block);
    for (size_t i = 0; i < 32; i++)
        out[i] = scale * (float)(five_bits(block + 2, i) - 16);
}

static void decode_q5_1(const uint8_t *block, float *out)
{
    float scale = half_at(block), least = half_at(block + 2);
    for (size_t i = 0; i < 32; i++)
        out[i] = scale * (float)five_bits(block + 4, i) + least;
}

static void decode_q8_0(const uint8_t *block, float *out)
{
    float scale = half_at(block);
    for (size_t i = 0; i < 32; i++)
        out[i] = scale * (float)(int8_t)block[2 + i];
}

static void decode_iq4_nl(const uint8_t *block, float *out)
{
    static const float levels[] = {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};
    float scale = half_at(block);
    for (size_t i = 0; i < 32; i++)
        out[i] = scale * levels[nibble(block + 2, i)];
}

/* The levels are doubled and the scale halved, which makes the two least scales subnormal. */
static void decode_mxfp4(const uint8_t *block, float *out)
{
    static const float levels[] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};
    float scale = hc_float_of(block[0] < 2 ? 0x00200000U << block[0] : (block[0] - 1U) << 23);
    for (size_t i = 0; i < 32; i++)
        out[i] = scale * levels[nibble(block + 1, i)];
}

/* The K types have 256 elements, in groups that each have a small scale of their own. */

static void decode_q2_k(const uint8_t *block, float *out)
{
    float scale = half_at(block + 80), least = half_at(block + 82);
    for (size_t i = 0; i < 256; i++) {
        uint8_t group = block[i / 16];
        out[i] =
            scale * (float)(group & 15) * (float)field(block + 16, 32, 2, i) - least * (float)(group >> 4);
    }
}

static void decode_q3_k(const uint8_t *block, float *out)
{
    float scale = half_at(block + 108);
    for (size_t i = 0; i < 256; i++) {
        int group = (field(block + 96, 8, 4, i / 16) | field(block + 104, 4, 2, i / 16) << 4) - 32;
        out[i] =
            scale * (float)group * (float)((field(block + 32, 32, 2, i) | field(block, 32, 1, i) << 2) - 4);
    }
}

/* Eight scales and eight minima of six bits share twelve bytes. `which` is 0 for a scale and 1 for a minimum.
 */
static float six_bits(const uint8_t *bytes, size_t group, size_t which)
{
    uint8_t whole = bytes[4 * which + group % 4];
    return (float)(group < 4 ? whole & 63 : (bytes[4 + group] >> 4 * which & 15) | whole >> 6 << 4);
}

static void decode_with_minima(const uint8_t *block, const uint8_t *nibbles, const uint8_t *fifth_bits,
                               float *out)
{
    for (size_t group = 0; group < 8; group++) {
        float scale = half_at(block) * six_bits(block + 4, group, 0);
        float least = half_at(block + 2) * six_bits(block + 4, group, 1);
        for (size_t i = 32 * group; i < 32 * (group + 1); i++)
            out[i] = scale * (float)(field(nibbles, 32, 4, i) |
                                     (fifth_bits ? field(fifth_bits, 32, 1, i) << 4 : 0)) -
                     least;
    }
}

static void decode_q4_k(const uint8_t *block, float *out)
{
    decode_with_minima(block, block + 16, NULL, out);
}

static void decode_q5_k(const uint8_t *block, float *out)
{
    decode_with_minima(block, block + 48, block + 16, out);
}

static void decode_q6_k(const uint8_t *block, float *out)
{
    float scale = half_at(block + 208);
    for (size_t i = 0; i < 256; i++)
        out[i] = scale * (float)(int8_t)block[192 + i / 16] *
                 (float)((field(block, 64, 4, i) | field(block + 128, 32, 2, i) << 4) - 32);
}

static const struct hc_ggml_type types[] = {
    [0] = {"F32", 1, 4, NULL, H5CKPT_F32},
    [1] = {"F16", 1, 2, NULL, H5CKPT_F16},
    [2] = {"Q4_0", 32, 18, decode_q4_0},
    [3] = {"Q4_1", 32, 20, decode_q4_1},
    [6] = {"Q5_0", 32, 22, decode_q5_0},
    [7] = {"Q5_1", 32, 24, decode_q5_1},
    [8] = {"Q8_0", 32, 34, decode_q8_0},
    [9] = {"Q8_1", 32, 36},
    [10] = {"Q2_K", 256, 84, decode_q2_k},
    [11] = {"Q3_K", 256, 110, decode_q3_k},
    [12] = {"Q4_K", 256, 144, decode_q4_k},
    [13] = {"Q5_K", 256, 176, decode_q5_k},
    [14] = {"Q6_K", 256, 210, decode_q6_k},
    [15] = {"Q8_K", 256, 292},
    [16] = {"IQ2_XXS", 256, 66},
    [17] = {"IQ2_XS", 256, 74},
    [18] = {"IQ3_XXS", 256, 98},
    [19] = {"IQ1_S", 256, 50},
    [20] = {"IQ4_NL", 32, 18, decode_iq4_nl},
    [21] = {"IQ3_S", 256, 110},
    [22] = {"IQ2_S", 256, 82},
    [23] = {"IQ4_XS", 256, 136},
    [24] = {"I8", 1, 1, NULL, H5CKPT_I8},
    [25] = {"I16", 1, 2, NULL, H5CKPT_I16},
    [26] = {"I32", 1, 4, NULL, H5CKPT_I32},
    [27] = {"I64", 1, 8, NULL, H5CKPT_I64},
    [28] = {"F64", 1, 8, NULL, H5CKPT_F64},
    [29] = {"IQ1_M", 256, 56},
    [30] = {"BF16", 1, 2, NULL, H5CKPT_BF16},
    [34] = {"TQ1_0", 256, 54},
    [35] = {"TQ2_0", 256, 66},
    [39] = {"MXFP4", 32, 17, decode_mxfp4},
    [40] = {"NVFP4", 64, 36},
    [41] = {"Q1_0", 128, 18},
    [42] = {"Q2_0", 64, 18},
};

const struct hc_ggml_type *hc_ggml_type_of(uint64_t number)
{
    return number < HC_COUNT(types) && types[number].name ? &types[number] : NULL;
}

bool hc_is_ggml_type_name(const char *name)
{
    for (size_t number = 0; number < HC_COUNT(types); number++) {
        if (types[number].name && !strcmp(types[number].name, name))
            return true;
    }
    return false;
}
