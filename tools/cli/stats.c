/* h5ckpt stats: a line of figures for each tensor. */
#include "commands.h"
#include "tree.h"
#include "values.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* Extremes are kept in the tensor's widened type, so that 64-bit integers stay exact. */
struct figures {
    double least_real, greatest_real;
    int64_t least_signed, greatest_signed;
    uint64_t least_unsigned, greatest_unsigned;
    long double sum; /* of the finite values; its range takes a sum of doubles that would overflow one */
    uint64_t nans, infinities;
};

static inline void add_real(struct figures *figures, double value)
{
    if (!isfinite(value)) {
        *(isnan(value) ? &figures->nans : &figures->infinities) += 1;
        return;
    }
    figures->least_real = value < figures->least_real ? value : figures->least_real;
    figures->greatest_real = value > figures->greatest_real ? value : figures->greatest_real;
    figures->sum += value;
}

static inline void add_signed(struct figures *figures, int64_t value)
{
    figures->least_signed = value < figures->least_signed ? value : figures->least_signed;
    figures->greatest_signed = value > figures->greatest_signed ? value : figures->greatest_signed;
    figures->sum += (long double)value;
}

static inline void add_unsigned(struct figures *figures, uint64_t value)
{
    figures->least_unsigned = value < figures->least_unsigned ? value : figures->least_unsigned;
    figures->greatest_unsigned = value > figures->greatest_unsigned ? value : figures->greatest_unsigned;
    figures->sum += (long double)value;
}

static double magnitude(const double *parts)
{
    return isnan(parts[0]) || isnan(parts[1]) ? NAN : hypot(parts[0], parts[1]);
}

static inline void add_pair(struct figures *figures, const struct reader *reader, size_t i)
{
    add_real(figures, paired_value(reader, i, 0));
    add_real(figures, paired_value(reader, i, 1));
}

/* By value, so that the figures stay in registers. */
static struct figures with_chunk(struct figures figures, const struct reader *reader)
{
    const double *reals = reader->data;
    for (size_t i = 0; i < reader->count; i++) {
        if (reader->dtype == H5CKPT_F64)
            add_real(&figures, reals[i]);
        else if (reader->dtype == H5CKPT_C128)
            add_real(&figures, magnitude(&reals[2 * i]));
        else if (reader->dtype == H5CKPT_I64)
            add_signed(&figures, ((const int64_t *)reader->data)[i]);
        else if (reader->dtype == H5CKPT_U64)
            add_unsigned(&figures, ((const uint64_t *)reader->data)[i]);
        else if (reader->dtype == H5CKPT_F4E2M1X2)
            add_pair(&figures, reader, i);
        else
            add_unsigned(&figures, ((const uint8_t *)reader->data)[i] != 0);
    }
    return figures;
}

struct row {
    char least[32], greatest[32], mean[32], nans[24], infinities[24];
};

static void spell_extremes(const struct figures *figures, h5ckpt_dtype dtype, struct row *row)
{
    if (widened(dtype) == H5CKPT_I64) {
        snprintf(row->least, sizeof row->least, "%" PRId64, figures->least_signed);
        snprintf(row->greatest, sizeof row->greatest, "%" PRId64, figures->greatest_signed);
    } else if (widened(dtype) == H5CKPT_U64 || dtype == H5CKPT_BOOL) {
        snprintf(row->least, sizeof row->least, "%" PRIu64, figures->least_unsigned);
        snprintf(row->greatest, sizeof row->greatest, "%" PRIu64, figures->greatest_unsigned);
    } else {
        snprintf(row->least, sizeof row->least, "%.31s", real_label(figures->least_real, dtype).text);
        snprintf(row->greatest, sizeof row->greatest, "%.31s",
                 real_label(figures->greatest_real, dtype).text);
    }
}

static enum outcome measure(h5ckpt_file *file, const h5ckpt_entry *entry, struct row *row)
{
    struct figures figures = {INFINITY, -INFINITY, INT64_MAX, INT64_MIN, UINT64_MAX, 0};
    struct reader reader = reader_open(file, entry, widened(h5ckpt_entry_dtype(entry)));
    uint64_t elements = h5ckpt_entry_elements(entry);
    enum outcome outcome = FINE;
    for (uint64_t first = 0; first < elements && !(outcome = reader_fill(&reader, first));
         first += reader.count)
        figures = with_chunk(figures, &reader);
    reader_close(&reader);
    if (outcome)
        return outcome;
    snprintf(row->nans, sizeof row->nans, "%" PRIu64, figures.nans);
    snprintf(row->infinities, sizeof row->infinities, "%" PRIu64, figures.infinities);
    uint64_t values = h5ckpt_entry_dtype(entry) == H5CKPT_F4E2M1X2 ? 2 * elements : elements;
    uint64_t finite = values - figures.nans - figures.infinities;
    if (finite) {
        spell_extremes(&figures, h5ckpt_entry_dtype(entry), row);
        snprintf(row->mean, sizeof row->mean, "%.7Lg", figures.sum / (long double)finite);
    }
    return FINE;
}

static void print_row(int type_width, const char *type, const struct row *row, const char *key)
{
    print_line("%-*s  %14s  %14s  %13s  %6s  %6s  %s", type_width, type, row->least, row->greatest, row->mean,
               row->nans, row->infinities, key);
}

static enum outcome print_table(h5ckpt_file *file, const struct tree *tree)
{
    int type_width = tree_type_width(tree);
    print_row(type_width, "TYPE", &(struct row){"MIN", "MAX", "MEAN", "NAN", "INF"}, "KEY");
    enum outcome outcome = FINE;
    for (struct cursor cursor = {0}; !ferror(stdout) && tree_next_entry(tree, &cursor);) {
        struct row row = {"-", "-", "-", "-", "-"};
        h5ckpt_dtype dtype = h5ckpt_entry_dtype(cursor.entry);
        if (dtype != H5CKPT_STRING && dtype != H5CKPT_DTYPE_NONE)
            outcome = worse(outcome, measure(file, cursor.entry, &row));
        char *path = path_of(cursor.node), *key = path_join(path, h5ckpt_entry_name(cursor.entry));
        print_row(type_width, type_label(cursor.entry).text, &row, key);
        free(key);
        free(path);
    }
    return outcome;
}

enum outcome command_stats(const struct arguments *arguments)
{
    struct input input;
    struct tree tree;
    enum outcome outcome = input_open(arguments->operands.items[0], &input);
    if (!outcome)
        outcome = tree_select(&input, arguments->operands.items[1], &tree);
    if (!outcome) {
        outcome = print_table(input.file, &tree);
        tree_free(&tree);
    }
    input_close(&input);
    return outcome;
}
