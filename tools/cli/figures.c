#include "figures.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

static size_t value_count(const struct reader *reader)
{
    return reader->count << (reader->dtype == H5CKPT_F4E2M1X2);
}

static void add_integer_extremes(struct figures *figures, const struct reader *reader)
{
    for (size_t i = 0; i < reader->count; i++) {
        uint64_t bits = ((const uint64_t *)reader->data)[i];
        figures->least_signed = (int64_t)bits < figures->least_signed ? (int64_t)bits : figures->least_signed;
        figures->greatest_signed =
            (int64_t)bits > figures->greatest_signed ? (int64_t)bits : figures->greatest_signed;
        figures->least_unsigned = bits < figures->least_unsigned ? bits : figures->least_unsigned;
        figures->greatest_unsigned = bits > figures->greatest_unsigned ? bits : figures->greatest_unsigned;
    }
}

/* Deviations are taken from the block's own mean and then joined, as Chan, Golub and LeVeque do, so that a
 * large mean does not cancel them out. */
static void join(struct figures *figures, size_t count, long double sum, long double squares)
{
    long double before = (long double)figures->finite, added = (long double)count,
                shift = figures->finite ? sum / added - figures->sum / before : 0;
    figures->squared_deviations += squares + shift * shift * before * added / (before + added);
    figures->sum += sum;
    figures->finite += count;
}

static void add_extremes(struct figures *figures, const double *values, size_t count)
{
    double least = figures->least, greatest = figures->greatest;
    for (size_t i = 0; i < count; i++) {
        least = values[i] < least ? values[i] : least;
        greatest = values[i] > greatest ? values[i] : greatest;
    }
    figures->least = least;
    figures->greatest = greatest;
}

/* Beside each sum goes what its roundings have lost, by Knuth's two-sum. False, with nothing added, if a
 * value is not finite or the squares leave the range of doubles. `count` is a multiple of LANES. */
static bool add_in_lanes(struct figures *figures, const double *values, size_t count)
{
    const real_lanes *first = (const real_lanes *)values, *end = first + count / LANES;
    real_lanes sums = {0}, lost = {0}, squares = {0};
    bit_lanes is_extreme = {0};
    for (const real_lanes *at = first; at < end; at++) {
        real_lanes next = sums + *at, taken = next - sums;
        lost += (sums - (next - taken)) + (*at - taken);
        sums = next;
        is_extreme |= (bit_lanes)(*at < figures->least) | (bit_lanes)(*at > figures->greatest);
    }
    if (!isfinite(sums[0] + sums[1] + lost[0] + lost[1]))
        return false;
    if (is_extreme[0] | is_extreme[1])
        add_extremes(figures, values, count);
    long double sum = ((long double)sums[0] + sums[1]) + ((long double)lost[0] + lost[1]),
                mean = sum / (long double)count;
    double near = (double)mean, off = (double)(mean - near);
    for (const real_lanes *at = first; at < end; at++)
        squares += (*at - near - off) * (*at - near - off);
    double total = squares[0] + squares[1], spread = figures->greatest - figures->least;
    /* Squares that underflow matter only while all values lie close together. */
    if (!isfinite(total) || (spread > 0 && spread < 0x1p-400))
        return false;
    join(figures, count, sum, total);
    return true;
}

static void add_long_doubles(struct figures *figures, const long double *values, size_t count)
{
    long double sum = 0, squares = 0;
    for (size_t i = 0; i < count; i++)
        sum += values[i];
    long double mean = sum / (long double)count;
    for (size_t i = 0; i < count; i++)
        squares += (values[i] - mean) * (values[i] - mean);
    join(figures, count, sum, squares);
}

/* Whether a double may fail to hold one of the integers so far. */
static bool has_long_integers(const struct figures *figures, h5ckpt_dtype dtype)
{
    const int64_t most = INT64_C(1) << DBL_MANT_DIG;
    return dtype == H5CKPT_I64 ? figures->least_signed < -most || figures->greatest_signed > most
                               : dtype == H5CKPT_U64 && figures->greatest_unsigned > (uint64_t)most;
}

static void add_block(struct figures *figures, const struct reader *reader, size_t first, size_t count)
{
    double room[BLOCK_VALUES];
    const double *values = reals_at(reader, first, count, room);
    bool is_long = has_long_integers(figures, reader->dtype);
    if (!is_long && count % LANES == 0 && add_in_lanes(figures, values, count))
        return;
    /* On x86-64 and aarch64, a long double holds every 64-bit integer. */
    long double finite[BLOCK_VALUES];
    size_t n_finite = 0;
    for (size_t i = 0; i < count; i++) {
        if (!isfinite(values[i])) {
            *(isnan(values[i]) ? &figures->nans : &figures->infinities) += 1;
            continue;
        }
        add_extremes(figures, &values[i], 1);
        finite[n_finite++] = !is_long ? values[i]
                             : reader->dtype == H5CKPT_I64
                                 ? (long double)((const int64_t *)reader->data)[first + i]
                                 : (long double)((const uint64_t *)reader->data)[first + i];
    }
    if (n_finite)
        add_long_doubles(figures, finite, n_finite);
}

static void add_to_bins(struct figures *figures, const struct reader *reader, size_t first, size_t count)
{
    double room[BLOCK_VALUES];
    const double *values = reals_at(reader, first, count, room);
    /* Halves, since the whole range may overflow. */
    double start = figures->least / 2, range = figures->greatest / 2 - start;
    for (size_t i = 0; i < count; i++) {
        double place = (values[i] / 2 - start) / range * BINS;
        if (isfinite(values[i]))
            figures->bins[place >= BINS ? BINS - 1 : place > 0 ? (int)place : 0]++;
    }
}

h5ckpt_status measure(h5ckpt_file *file, const h5ckpt_entry *entry, bool with_bins, struct figures *figures,
                      h5ckpt_error **error)
{
    *figures = (struct figures){INFINITY, -INFINITY, INT64_MAX, INT64_MIN, UINT64_MAX, 0};
    struct reader reader = reader_open(file, entry, widened(h5ckpt_entry_dtype(entry)));
    h5ckpt_status status = H5CKPT_OK;
    for (int pass = 0; !status && pass <= with_bins; pass++) {
        for (uint64_t first = 0;
             first < h5ckpt_entry_elements(entry) && !(status = reader_fill(&reader, first, error));
             first += reader.count) {
            if (!pass && is_integer(reader.dtype))
                add_integer_extremes(figures, &reader);
            for (size_t done = 0, count = value_count(&reader); done < count; done += BLOCK_VALUES)
                (pass ? add_to_bins : add_block)(figures, &reader, done, block_length(done, count));
        }
    }
    reader_close(&reader);
    return status;
}
