/* The options that say how OUT is written. */
#ifndef CLI_OUTPUT_OPTIONS_H
#define CLI_OUTPUT_OPTIONS_H

#include "commands.h"

struct output_options {
    h5ckpt_save_options save;
    char **metadata; /* for the root: names and values in turn, up to a NULL */
};

/* False after a complaint. output_options_free is due either way. */
bool output_options_parse(const struct words *options, struct output_options *parsed);
void output_options_free(struct output_options *parsed);

#endif
