/* From an operand to an open checkpoint. */
#ifndef CLI_INPUT_H
#define CLI_INPUT_H

#include "commands.h"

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
/* Reports a failure, after which there is nothing to close, and warns of a broken seal. `step` is a value of
 * --step, or NULL. */
enum outcome input_open(const char *operand, const char *step, struct input *input);
/* Opens the first `count` operands, or none. --step applies to each folder among them, or one to each in
 * turn. */
enum outcome inputs_open(const struct arguments *arguments, size_t count, struct input *inputs);
/* The node that a value of --id names, or with NULL the root. NULL after a complaint. */
const h5ckpt_node *input_node(const struct input *input, const char *id);
/* False unless all of the text is a decimal number from 0 to INT64_MAX. */
bool parse_count(const char *text, int64_t *count);
void input_close(struct input *input);

struct totals {
    uint64_t nodes, tensors;
};

struct totals input_totals(const struct input *input);

#endif
