/* What the native benchmarks share. Each prints lines of "case<TAB>milliseconds<TAB>extra peak megabytes". */
#ifndef MEASURE_H
#define MEASURE_H

#include <h5ckpt.h>

#include <time.h>

extern h5ckpt_error *error;

/* Ends the program on failure: MUST(h5ckpt_save(graph, path, NULL, &error)). */
void must(h5ckpt_status status, const char *call);
#define MUST(call) must(call, #call)

/* From malloc, and filled with finite floats that `seed` decides. */
void *filled(size_t size, uint32_t seed);
double milliseconds(clockid_t clock);

struct trial {
    const char *name;
    void (*run)(void *context);
    void *context;
    void (*after)(void *context); /* optional, and not timed */
};

/* Runs the trials in turn, `rounds` (at most 9) times over, and prints the median of each. */
void compare(const struct trial *trials, size_t count, int rounds);
void print_result(const char *name, double ms, double megabytes);

/* The usual trials, whose context is a struct subject. Saves are not synced. */
struct subject {
    h5ckpt_graph *graph;
    const char *path;
    uint32_t restore_flags;
    uint64_t max_part_bytes;
};
void save_subject(void *subject);
void restore_subject(void *subject);
void remove_subject(void *subject);

#endif
