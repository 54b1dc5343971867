#include "compare.h"

#include "values.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* For integers it is exact, in 65 bits: the least i64 lies more than 2^64 below the greatest u64. */
struct distance {
    double real;
    bool carry;
    uint64_t integer;
};

struct comparison {
    struct reader saved[2], wide[2];
    struct tolerance tolerance;
    bool same_dtype;
    uint64_t differing, nans; /* elements; those of them that are NaN on either side */
    struct distance largest;
    uint64_t largest_at;
    struct label values[2]; /* there */
};

static struct distance integer_distance(const struct reader *wide, size_t i)
{
    uint64_t a = ((const uint64_t *)wide[0].data)[i], b = ((const uint64_t *)wide[1].data)[i];
    bool a_negative = wide[0].dtype == H5CKPT_I64 && a >> 63,
         b_negative = wide[1].dtype == H5CKPT_I64 && b >> 63;
    bool a_greater = a_negative == b_negative ? a > b : b_negative;
    uint64_t greater = a_greater ? a : b, lesser = a_greater ? b : a;
    return (struct distance){.carry = a_negative != b_negative && greater >= lesser,
                             .integer = greater - lesser};
}

/* Equal infinities are no distance apart. */
static double gap(double a, double b)
{
    return a == b ? 0 : fabs(a - b);
}

static struct distance distance_at(const struct reader *wide, size_t i)
{
    const double *a = wide[0].data, *b = wide[1].data;
    if (wide[0].dtype == H5CKPT_F64)
        return (struct distance){.real = gap(a[i], b[i])};
    if (wide[0].dtype == H5CKPT_C128)
        return (struct distance){.real = hypot(gap(a[2 * i], b[2 * i]), gap(a[2 * i + 1], b[2 * i + 1]))};
    if (wide[0].dtype == H5CKPT_F4E2M1X2)
        return (struct distance){.real =
                                     fmax(gap(paired_value(&wide[0], i, 0), paired_value(&wide[1], i, 0)),
                                          gap(paired_value(&wide[0], i, 1), paired_value(&wide[1], i, 1)))};
    return is_integer(wide[0].dtype) ? integer_distance(wide, i) : (struct distance){0};
}

/* A NaN ranks lowest, so that it does not hide how far the numbers are apart. */
static bool exceeds(struct distance a, struct distance b)
{
    if (a.carry != b.carry)
        return a.carry;
    return a.integer > b.integer || a.real > b.real || (isnan(b.real) && !isnan(a.real));
}

static bool same_bits(const struct reader *readers, size_t first, size_t count)
{
    size_t size = h5ckpt_dtype_size(readers[0].dtype);
    return !memcmp((const char *)readers[0].data + first * size, (const char *)readers[1].data + first * size,
                   count * size);
}

static bool same_element(const struct comparison *comparison, size_t i)
{
    const struct reader *saved = comparison->saved, *wide = comparison->wide;
    if (saved[0].dtype == H5CKPT_STRING) {
        h5ckpt_bytes a = ((const h5ckpt_bytes *)saved[0].data)[i],
                     b = ((const h5ckpt_bytes *)saved[1].data)[i];
        return a.size == b.size && !memcmp(a.data, b.data, a.size);
    }
    if (comparison->same_dtype)
        return same_bits(saved, i, 1);
    if (is_integer(wide[0].dtype))
        return same_bits(wide, i, 1) && !integer_distance(wide, i).carry;
    /* A cast need not keep a NaN's bits. */
    const double *a = wide[0].data, *b = wide[1].data;
    return same_bits(wide, i, 1) || (wide[0].dtype == H5CKPT_F64 && isnan(a[i]) && isnan(b[i]));
}

static double size_at(const struct reader *wide, size_t i)
{
    const double *reals = wide->data;
    if (wide->dtype == H5CKPT_C128)
        return hypot(reals[2 * i], reals[2 * i + 1]);
    if (wide->dtype == H5CKPT_F4E2M1X2)
        return fmin(fabs(paired_value(wide, i, 0)), fabs(paired_value(wide, i, 1)));
    return fabs(wide->dtype == H5CKPT_F64   ? reals[i]
                : wide->dtype == H5CKPT_I64 ? (double)((const int64_t *)wide->data)[i]
                                            : (double)((const uint64_t *)wide->data)[i]);
}

/* A NaN is close to any NaN, and an infinity only to itself. */
static bool is_close(const struct comparison *comparison, size_t i, struct distance distance)
{
    const struct reader *wide = comparison->wide;
    if (!comparison->tolerance.is_given || wide->dtype == H5CKPT_STRING || wide->dtype == H5CKPT_BOOL)
        return false;
    if (isnan(distance.real))
        return isnan(size_at(&wide[0], i)) && isnan(size_at(&wide[1], i));
    double apart = distance.real + (double)distance.integer + (distance.carry ? 0x1p64 : 0);
    return apart == 0 ||
           (isfinite(apart) &&
            apart <= comparison->tolerance.absolute + comparison->tolerance.relative * size_at(&wide[1], i));
}

static bool fits_doubles(const struct reader *wide)
{
    return wide->dtype == H5CKPT_F64 ||
           (is_integer(wide->dtype) && h5ckpt_dtype_size(h5ckpt_entry_dtype(wide->entry)) < sizeof(double));
}

/* Counts the values of a block that differ. False, with none counted, if one of them needs a closer look: it
 * is not finite, or may be the largest difference so far. */
static bool count_in_lanes(struct comparison *comparison, size_t first, size_t count)
{
    const struct reader *wide = comparison->wide;
    if (!fits_doubles(&wide[0]) || !fits_doubles(&wide[1]) || count % LANES)
        return false;
    double rooms[2][BLOCK_VALUES], largest = comparison->largest.real + (double)comparison->largest.integer;
    const real_lanes *a = (const real_lanes *)reals_at(&wide[0], first, count, rooms[0]),
                     *b = (const real_lanes *)reals_at(&wide[1], first, count, rooms[1]);
    struct tolerance tolerance = comparison->tolerance;
    if (!comparison->differing || isnan(largest))
        largest = -1;
    bit_lanes differing = {0}, is_notable = {0};
    for (size_t i = 0; i < count / LANES; i++) {
        real_lanes apart = (real_lanes)((bit_lanes)(a[i] - b[i]) & INT64_MAX),
                   size = (real_lanes)((bit_lanes)b[i] & INT64_MAX);
        bit_lanes differs = (bit_lanes)(apart > tolerance.absolute + tolerance.relative * size);
        /* With no tolerance, 0 differs from -0. */
        if (!tolerance.is_given)
            differs |= 0 - (((bit_lanes)a[i] ^ (bit_lanes)b[i]) >> 63);
        differing -= differs;
        is_notable |= (differs & (bit_lanes)(apart > largest)) | ~(bit_lanes)(apart <= DBL_MAX);
    }
    if (is_notable[0] | is_notable[1])
        return false;
    comparison->differing += differing[0] + differing[1];
    return true;
}

static void compare_elements(struct comparison *comparison, uint64_t first, size_t from, size_t count)
{
    size_t largest_here = SIZE_MAX;
    for (size_t i = from; i < from + count; i++) {
        if (same_element(comparison, i))
            continue;
        struct distance distance = distance_at(comparison->wide, i);
        if (is_close(comparison, i, distance))
            continue;
        comparison->nans += isnan(distance.real) != 0;
        if (!comparison->differing++ || exceeds(distance, comparison->largest)) {
            comparison->largest = distance;
            largest_here = i;
        }
    }
    if (largest_here == SIZE_MAX)
        return;
    comparison->largest_at = first + largest_here;
    for (size_t side = 0; side < 2 && comparison->wide[side].data; side++)
        spell_value(comparison->values[side].text, &comparison->wide[side], largest_here);
}

static h5ckpt_status fill_both(struct reader *readers, uint64_t first, h5ckpt_error **error)
{
    h5ckpt_status status = reader_fill(&readers[0], first, error);
    return status ? status : reader_fill(&readers[1], first, error);
}

/* Equal types are compared as saved, which tells NaNs apart, and widened only where a chunk differs. */
static h5ckpt_status compare_chunk(struct comparison *comparison, uint64_t first, size_t *count,
                                   h5ckpt_error **error)
{
    bool strings = comparison->saved[0].dtype == H5CKPT_STRING;
    struct reader *readers = comparison->same_dtype ? comparison->saved : comparison->wide;
    h5ckpt_status status = fill_both(readers, first, error);
    *count = readers[0].count;
    if (status || (comparison->same_dtype && !strings && same_bits(readers, 0, *count)))
        return status;
    if (comparison->same_dtype && !strings)
        status = fill_both(comparison->wide, first, error);
    for (size_t done = 0; !status && done < *count; done += BLOCK_VALUES) {
        size_t length = block_length(done, *count);
        if (!count_in_lanes(comparison, done, length))
            compare_elements(comparison, first, done, length);
    }
    return status;
}

static struct label distance_label(struct distance distance, h5ckpt_dtype dtype)
{
    struct label label;
    if (!is_integer(dtype))
        snprintf(label.text, sizeof label.text, "%.7g", distance.real);
    else if (!distance.carry)
        snprintf(label.text, sizeof label.text, "%" PRIu64, distance.integer);
    else /* 2^64 is 10 * (UINT64_MAX / 10) + 6 */
        snprintf(label.text, sizeof label.text, "%" PRIu64 "%" PRIu64,
                 UINT64_MAX / 10 + (distance.integer + 6) / 10, (distance.integer + 6) % 10);
    return label;
}

static char *describe_place(const struct comparison *comparison)
{
    const h5ckpt_entry *entry = comparison->saved[0].entry;
    h5ckpt_dtype dtype = h5ckpt_entry_dtype(entry);
    struct label index = index_label(entry, comparison->largest_at);
    const char *a = comparison->values[0].text, *b = comparison->values[1].text;
    if (dtype == H5CKPT_STRING)
        return text_format("first at %s", index.text);
    if (dtype == H5CKPT_BOOL || isnan(comparison->largest.real))
        return text_format("first at %s: %s vs %s", index.text, a, b);
    return text_format("largest difference %s at %s: %s vs %s",
                       distance_label(comparison->largest, dtype).text, index.text, a, b);
}

static char *describe(const struct comparison *comparison, const char *types)
{
    if (!comparison->differing)
        return comparison->same_dtype || comparison->tolerance.is_given
                   ? NULL
                   : text_format("%s, equal values", types);
    char nans[48] = "", *place = describe_place(comparison);
    if (comparison->nans)
        snprintf(nans, sizeof nans, " (%" PRIu64 " with NaN)", comparison->nans);
    char *text = text_format("%s%s%" PRIu64 " of %" PRIu64 " differ%s%s, %s",
                             comparison->same_dtype ? "" : types, comparison->same_dtype ? "" : ", ",
                             comparison->differing, h5ckpt_entry_elements(comparison->saved[0].entry),
                             comparison->differing == 1 ? "s" : "", nans, place);
    free(place);
    return text;
}

static h5ckpt_status compare_values(const struct tensor *tensors, struct tolerance tolerance,
                                    const char *types, char **difference, h5ckpt_error **error)
{
    struct comparison comparison = {.tolerance = tolerance};
    for (size_t side = 0; side < 2; side++) {
        h5ckpt_dtype dtype = h5ckpt_entry_dtype(tensors[side].entry);
        comparison.saved[side] = reader_open(tensors[side].file, tensors[side].entry, dtype);
        comparison.wide[side] = reader_open(tensors[side].file, tensors[side].entry, widened(dtype));
    }
    size_t most = comparison.saved[comparison.saved[1].most > comparison.saved[0].most].most;
    for (size_t side = 0; side < 2; side++)
        comparison.saved[side].most = comparison.wide[side].most = most;
    comparison.same_dtype = comparison.saved[0].dtype == comparison.saved[1].dtype;
    h5ckpt_status status;
    uint64_t first = 0;
    /* Even tensors without elements are read once, since they may be ones that cannot be read. */
    do {
        size_t count;
        status = compare_chunk(&comparison, first, &count, error);
        first += count;
    } while (!status && first < h5ckpt_entry_elements(tensors[0].entry));
    *difference = status ? NULL : describe(&comparison, types);
    for (size_t side = 0; side < 2; side++) {
        reader_close(&comparison.saved[side]);
        reader_close(&comparison.wide[side]);
    }
    return status;
}

bool same_shape(const h5ckpt_entry *a, const h5ckpt_entry *b)
{
    size_t rank = h5ckpt_entry_rank(a);
    return rank == h5ckpt_entry_rank(b) &&
           (!rank || !memcmp(h5ckpt_entry_shape(a), h5ckpt_entry_shape(b), rank * sizeof(uint64_t)));
}

static bool comparable(h5ckpt_dtype a, h5ckpt_dtype b)
{
    return widened(a) == widened(b) || (is_integer(a) && is_integer(b));
}

h5ckpt_status compare_tensors(struct tensor a, struct tensor b, struct tolerance tolerance, char **difference,
                              h5ckpt_error **error)
{
    char *types = text_format("%s vs %s", type_label(a.entry).text, type_label(b.entry).text);
    if (!same_shape(a.entry, b.entry) ||
        !comparable(h5ckpt_entry_dtype(a.entry), h5ckpt_entry_dtype(b.entry))) {
        *difference = types;
        return H5CKPT_OK;
    }
    h5ckpt_status status = compare_values((struct tensor[]){a, b}, tolerance, types, difference, error);
    free(types);
    return status;
}
