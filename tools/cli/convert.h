/* The part of convert that merge shares. */
#ifndef CLI_CONVERT_H
#define CLI_CONVERT_H

#include "input.h"
#include "output_options.h"

/* Writes the last operand from one input, or from the merge of the inputs, and tells what that leaves out. */
enum outcome convert_inputs(const struct input *inputs, size_t count, bool merges,
                            const struct arguments *arguments, const struct output_options *output);

#endif
