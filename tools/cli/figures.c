#include "figures.h"

#include <math.h>
#include <stdlib.h>

static double magnitude(const double *parts)
{
    return isnan(parts[0]) || isnan(parts[1]) ? NAN : hypot(parts[0], parts[1]);
}

static size_t value_count(const struct reader *reader)
{
    return reader->count << (reader->dtype == H5CKPT_F4E2M1X2);
}

/* On x86-64 and aarch64, a long double holds every 64-bit integer. */
static inline long double value_at(const struct reader *reader, size_t i)
{
    switch (reader->dtype) {
    case H5CKPT_F64:
        return ((const double *)reader->data)[i];
    case H5CKPT_C128:
        return magnitude((const double *)reader->data + 2 * i);
    case H5CKPT_I64:
        return (long double)((const int64_t *)reader->data)[i];
    case H5CKPT_U64:
        return (long double)((const uint64_t *)reader->data)[i];
    case H5CKPT_F4E2M1X2:
        return paired_value(reader, i / 2, i % 2);
    default:
        return ((const uint8_t *)reader->data)[i] != 0;
    }
}

static void add_integer_extremes(struct figures *figures, const struct reader *reader)
{
    for (size_t i = 0; is_integer(reader->dtype) && i < reader->count; i++) {
        uint64_t bits = ((const uint64_t *)reader->data)[i];
        figures->least_signed = (int64_t)bits < figures->least_signed ? (int64_t)bits : figures->least_signed;
        figures->greatest_signed =
            (int64_t)bits > figures->greatest_signed ? (int64_t)bits : figures->greatest_signed;
        figures->least_unsigned = bits < figures->least_unsigned ? bits : figures->least_unsigned;
        figures->greatest_unsigned = bits > figures->greatest_unsigned ? bits : figures->greatest_unsigned;
    }
}

/* Deviations are taken from the chunk's own mean and then joined, as Chan, Golub and LeVeque do, so that a
 * large mean does not cancel them out. */
static void add_deviations(struct figures *figures, const struct reader *reader, long double sum,
                           uint64_t finite)
{
    long double mean = sum / (long double)finite, squares = 0;
    for (size_t i = 0; i < value_count(reader); i++) {
        long double value = value_at(reader, i);
        squares += isfinite(value) ? (value - mean) * (value - mean) : 0;
    }
    long double before = (long double)figures->finite,
                shift = figures->finite ? mean - figures->sum / before : 0;
    figures->squared_deviations +=
        squares + shift * shift * before * (long double)finite / (before + (long double)finite);
    figures->sum += sum;
    figures->finite += finite;
}

static void add_chunk(struct figures *figures, const struct reader *reader)
{
    long double sum = 0;
    double least = figures->least, greatest = figures->greatest;
    uint64_t finite = 0;
    for (size_t i = 0; i < value_count(reader); i++) {
        long double value = value_at(reader, i);
        double real = (double)value;
        if (!isfinite(real)) {
            *(isnan(real) ? &figures->nans : &figures->infinities) += 1;
            continue;
        }
        least = real < least ? real : least;
        greatest = real > greatest ? real : greatest;
        sum += value;
        finite++;
    }
    figures->least = least;
    figures->greatest = greatest;
    add_integer_extremes(figures, reader);
    if (finite)
        add_deviations(figures, reader, sum, finite);
}

static void add_to_bins(struct figures *figures, const struct reader *reader)
{
    /* Halves, since the whole range may overflow. */
    double range = figures->greatest / 2 - figures->least / 2;
    for (size_t i = 0; i < value_count(reader); i++) {
        double value = (double)value_at(reader, i);
        if (isfinite(value))
            figures->bins[range > 0 ? (size_t)fmin(fmax((value / 2 - figures->least / 2) / range, 0) * BINS,
                                                   BINS - 1)
                                    : 0]++;
    }
}

enum outcome measure(h5ckpt_file *file, const h5ckpt_entry *entry, bool with_bins, struct figures *figures)
{
    *figures = (struct figures){INFINITY, -INFINITY, INT64_MAX, INT64_MIN, UINT64_MAX, 0};
    struct reader reader = reader_open(file, entry, widened(h5ckpt_entry_dtype(entry)));
    enum outcome outcome = FINE;
    for (int pass = 0; !outcome && pass <= with_bins; pass++) {
        for (uint64_t first = 0;
             first < h5ckpt_entry_elements(entry) && !(outcome = reader_fill(&reader, first));
             first += reader.count)
            (pass ? add_to_bins : add_chunk)(figures, &reader);
    }
    reader_close(&reader);
    return outcome;
}
