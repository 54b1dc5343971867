/* "-" as an operand. A checkpoint is read and written out of order, so a pipe's bytes pass through a
 * temporary file that has no name; memory stays small however large they are. */
#ifndef CLI_STREAM_H
#define CLI_STREAM_H

#include "output.h"

#include <stdio.h>

bool is_stream(const char *operand);
/* Whether only the library can reach it. */
bool is_url(const char *operand);

/* Opens all of stdin as a checkpoint. It complains of its own failures. */
enum outcome stream_open_input(const h5ckpt_open_options *options, h5ckpt_file **file);

struct stream_output {
    FILE *spool;
    char path[32]; /* to save to */
};

enum outcome stream_begin_output(struct stream_output *output);
/* If `outcome` is FINE, copies what was saved to stdout. Returns the worse outcome. */
enum outcome stream_end_output(struct stream_output *output, enum outcome outcome);

#endif
