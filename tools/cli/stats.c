/* h5ckpt stats: a line of figures for each tensor. */
#include "commands.h"
#include "figures.h"
#include "jobs.h"
#include "json.h"
#include "tree.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum column { MIN, MAX, MEAN, NANS, INFINITIES, DEVIATION, NORM, COLUMNS };

/* Empty where there is no figure. */
struct row {
    char cells[COLUMNS][32];
    const uint64_t *bins; /* or NULL */
};

static void spell_extremes(const struct figures *figures, h5ckpt_dtype dtype, struct row *row)
{
    for (enum column column = MIN; column <= MAX; column++) {
        char *cell = row->cells[column];
        size_t size = sizeof row->cells[column];
        if (widened(dtype) == H5CKPT_I64)
            snprintf(cell, size, "%" PRId64, column ? figures->greatest_signed : figures->least_signed);
        else if (widened(dtype) == H5CKPT_U64)
            snprintf(cell, size, "%" PRIu64, column ? figures->greatest_unsigned : figures->least_unsigned);
        else
            snprintf(cell, size, "%.31s",
                     real_label(column ? figures->greatest : figures->least, dtype).text);
    }
}

static void spell(const struct figures *figures, h5ckpt_dtype dtype, int digits, struct row *row)
{
    snprintf(row->cells[NANS], sizeof *row->cells, "%" PRIu64, figures->nans);
    snprintf(row->cells[INFINITIES], sizeof *row->cells, "%" PRIu64, figures->infinities);
    if (!figures->finite)
        return;
    spell_extremes(figures, dtype, row);
    long double count = (long double)figures->finite, mean = figures->sum / count;
    snprintf(row->cells[MEAN], sizeof *row->cells, "%.*Lg", digits, mean);
    snprintf(row->cells[DEVIATION], sizeof *row->cells, "%.*Lg", digits,
             sqrtl(figures->squared_deviations / count));
    snprintf(row->cells[NORM], sizeof *row->cells, "%.*Lg", digits,
             sqrtl(figures->squared_deviations + count * mean * mean));
}

/* Any count shows as a bar, so that outliers can be seen. */
static struct label histogram_label(const uint64_t *bins)
{
    static const char *const bars[] = {"\u00b7", "\u2581", "\u2582", "\u2583", "\u2584",
                                       "\u2585", "\u2586", "\u2587", "\u2588"};
    struct label label = {""};
    uint64_t most = 1;
    for (size_t i = 0; bins && i < BINS; i++)
        most = bins[i] > most ? bins[i] : most;
    char *end = label.text;
    for (size_t i = 0; i < BINS; i++)
        end = stpcpy(end, bins ? bars[(size_t)ceil(8 * (double)bins[i] / (double)most)] : i ? " " : "-");
    memcpy(end, "  ", sizeof "  ");
    return label;
}

static void print_row(int type_width, const char *type, const struct row *row, const char *histogram,
                      const char *key)
{
    const char *cells[COLUMNS];
    for (size_t i = 0; i < COLUMNS; i++)
        cells[i] = *row->cells[i] ? row->cells[i] : "-";
    print_line("%-*s  %14s  %14s  %13s  %6s  %6s  %12s  %12s  %s%s", type_width, type, cells[MIN], cells[MAX],
               cells[MEAN], cells[NANS], cells[INFINITIES], cells[DEVIATION], cells[NORM], histogram, key);
}

static void print_json_row(const struct cursor *cursor, const struct row *row, bool is_first)
{
    static const char *const names[COLUMNS] = {"min", "max", "mean", "nan", "inf", "std", "norm"};
    char *key = key_of(cursor->entry);
    const char *dtype = h5ckpt_dtype_name(h5ckpt_entry_dtype(cursor->entry));
    print_json_text(is_first ? "\n  {\"key\": " : ",\n  {\"key\": ", key);
    print_json_text(", \"dtype\": ", dtype);
    printf(", \"shape\": %s", strchr(type_label(cursor->entry).text, '['));
    for (size_t i = 0; i < COLUMNS; i++)
        printf(", \"%s\": %s", names[i],
               *row->cells[i] && strcmp(row->cells[i], "inf") != 0 ? row->cells[i] : "null");
    for (size_t i = 0; row->bins && i < BINS; i++)
        printf("%s%" PRIu64 "%s", i ? ", " : ", \"histogram\": [", row->bins[i], i + 1 < BINS ? "" : "]");
    putchar('}');
    free(key);
}

struct table {
    h5ckpt_file *file;
    bool as_json, with_bins;
    int type_width;
    size_t listed;
    enum outcome outcome;
};

struct row_job {
    struct table *table;
    struct cursor cursor;
    struct figures figures;
    struct row row;
    h5ckpt_status status;
    h5ckpt_error *error;
};

static void measure_row(void *context)
{
    struct row_job *job = context;
    const struct table *table = job->table;
    h5ckpt_dtype dtype = h5ckpt_entry_dtype(job->cursor.entry);
    if (dtype == H5CKPT_STRING || dtype == H5CKPT_DTYPE_NONE)
        return;
    job->status = measure(table->file, job->cursor.entry, table->with_bins, &job->figures, &job->error);
    if (!job->status)
        spell(&job->figures, dtype, table->as_json ? 17 : 7, &job->row);
    job->row.bins = !job->status && table->with_bins ? job->figures.bins : NULL;
}

static void finish_row(void *context)
{
    struct row_job *job = context;
    struct table *table = job->table;
    table->outcome = worse(table->outcome, outcome_of(job->status, &job->error));
    char *path = path_of(job->cursor.node), *key = path_join(path, h5ckpt_entry_name(job->cursor.entry));
    if (table->as_json)
        print_json_row(&job->cursor, &job->row, !table->listed++);
    else
        print_row(table->type_width, type_label(job->cursor.entry).text, &job->row,
                  table->with_bins ? histogram_label(job->row.bins).text : "", key);
    free(key);
    free(path);
}

static enum outcome print_table(h5ckpt_file *file, const struct tree *tree, bool as_json, bool with_bins)
{
    struct table table = {file, as_json, with_bins, tree_type_width(tree)};
    if (as_json)
        fputs("{\"tensors\": [", stdout);
    else
        print_row(table.type_width, "TYPE",
                  &(struct row){{"MIN", "MAX", "MEAN", "NAN", "INF", "STD", "NORM"}},
                  with_bins ? "HISTOGRAM         " : "", "KEY");
    struct jobs jobs = {measure_row, finish_row, sizeof(struct row_job), suits_threads(file)};
    for (struct cursor cursor = tree_cursor(tree, tree->nodes[0]);
         !ferror(stdout) && tree_next_entry(tree, &cursor);)
        jobs_add(&jobs, &(struct row_job){&table, cursor});
    jobs_run(&jobs);
    if (as_json)
        puts("]}");
    return table.outcome;
}

enum outcome command_stats(const struct arguments *arguments)
{
    struct input input;
    struct tree tree;
    enum outcome outcome = inputs_open(arguments, 1, &input);
    if (!outcome)
        outcome = tree_select(&input, arguments, &tree);
    if (!outcome) {
        outcome = print_table(input.file, &tree, arguments->options[OPTION_JSON].count,
                              arguments->options[OPTION_HISTOGRAM].count);
        tree_free(&tree);
    }
    input_close(&input);
    return outcome;
}
