/* From an operand to an open checkpoint. */
#ifndef CLI_INPUT_H
#define CLI_INPUT_H

#include "output.h"

/* The steps in a manager's folder, in rising order. */
struct steps {
    const char *folder;
    h5ckpt_manager *manager;
    int64_t *numbers;
    size_t count;
};

/* False, with nothing to free, unless `path` is a folder that holds a step. */
bool steps_find(const char *path, struct steps *steps);
/* Below the folder as it was typed. Release the result with free(). */
char *steps_path(const struct steps *steps, size_t i);
void steps_free(struct steps *steps);

struct input {
    h5ckpt_file *file;
    char *path; /* the operand, or for a manager's folder its latest step */
};

/* What the command line asks of every input. */
extern h5ckpt_open_options input_options;

/* The operand itself or, for a manager's folder, its latest step. Release the result with free(). */
char *input_path(const char *operand);
/* Reports a failure, after which there is nothing to close, and warns of a broken seal. */
enum outcome input_open(const char *operand, struct input *input);
void input_close(struct input *input);

struct totals {
    uint64_t nodes, tensors;
};

struct totals input_totals(const struct input *input);

#endif
