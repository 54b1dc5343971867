#include "measure.h"

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_TRIALS = 8, MOST_ROUNDS = 9 };

h5ckpt_error *error;

void must(h5ckpt_status status, const char *call)
{
    if (!status)
        return;
    fprintf(stderr, "%s: %s: %s\n", call, h5ckpt_status_name(status), h5ckpt_error_message(error));
    exit(1);
}

void *filled(size_t size, uint32_t seed)
{
    float *values = malloc(size);
    if (!values)
        abort();
    for (size_t i = 0; i < size / sizeof *values; i++)
        values[i] = (float)((i + seed) % 65521);
    return values;
}

double milliseconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static double peak_megabytes(void)
{
    char line[256];
    double kibibytes = 0;
    FILE *status = fopen("/proc/self/status", "r");
    while (status && fgets(line, sizeof line, status)) {
        if (!strncmp(line, "VmHWM:", 6))
            kibibytes = strtod(line + 6, NULL);
    }
    if (status)
        fclose(status);
    return kibibytes * 1024 / 1e6;
}

/* Free memory goes back first, so that a trial cannot hide in what an earlier one left. */
static double reset_peak(void)
{
    malloc_trim(0);
    FILE *control = fopen("/proc/self/clear_refs", "w");
    if (!control || fputs("5", control) < 0 || fclose(control) != 0)
        abort();
    return peak_megabytes();
}

static int rising(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

void print_result(const char *name, double ms, double megabytes)
{
    printf("%s\t%.2f\t%.1f\n", name, ms, megabytes);
    fflush(stdout);
}

void compare(const struct trial *trials, size_t count, int rounds)
{
    double times[MOST_TRIALS][MOST_ROUNDS], peaks[MOST_TRIALS] = {0};
    for (int round = 0; round < rounds; round++) {
        for (size_t i = 0; i < count; i++) {
            double resident = reset_peak(), start = milliseconds(CLOCK_MONOTONIC);
            trials[i].run(trials[i].context);
            times[i][round] = milliseconds(CLOCK_MONOTONIC) - start;
            double extra = peak_megabytes() - resident;
            peaks[i] = extra > peaks[i] ? extra : peaks[i];
            if (trials[i].after)
                trials[i].after(trials[i].context);
        }
    }
    for (size_t i = 0; i < count; i++) {
        qsort(times[i], (size_t)rounds, sizeof(double), rising);
        print_result(trials[i].name, times[i][rounds / 2], peaks[i]);
    }
}

void save_subject(void *subject)
{
    const struct subject *it = subject;
    h5ckpt_save_options options = {
        .struct_size = sizeof options, .flags = H5CKPT_SAVE_NO_SYNC, .max_part_bytes = it->max_part_bytes};
    MUST(h5ckpt_save(it->graph, it->path, &options, &error));
}

void restore_subject(void *subject)
{
    const struct subject *it = subject;
    h5ckpt_restore_options options = {.struct_size = sizeof options, .flags = it->restore_flags};
    h5ckpt_file *file;
    MUST(h5ckpt_open(it->path, NULL, &file, &error));
    MUST(h5ckpt_restore(file, it->graph, &options, &error));
    h5ckpt_close(file);
}

void remove_subject(void *subject)
{
    MUST(remove(((const struct subject *)subject)->path) ? H5CKPT_ERR_IO : H5CKPT_OK);
}
