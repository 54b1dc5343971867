/* h5ckpt merge */
#include "convert.h"

#include <inttypes.h>
#include <stdlib.h>

struct merge {
    struct input *inputs;
    size_t n_inputs;
};

static enum outcome open_last_steps(const struct arguments *arguments, struct merge *merge)
{
    const char *last = arguments->options[OPTION_LAST].items[0], *folder = arguments->operands.items[0];
    struct steps steps;
    int64_t count;
    if (!parse_count(last, &count) || !count || arguments->operands.count != 2 ||
        arguments->options[OPTION_STEP].count || !steps_find(folder, &steps)) {
        complain("--last takes a number from 1 up, and one manager's folder as IN, without --step");
        return TROUBLE;
    }
    enum outcome outcome = (uint64_t)count > steps.count ? TROUBLE : FINE;
    if (outcome)
        complain("%s: --last asks for %" PRId64 " steps, but there %s %zu", folder, count,
                 steps.count == 1 ? "is" : "are", steps.count);
    merge->inputs = allocate(steps.count, sizeof *merge->inputs);
    for (size_t i = steps.count - (size_t)count; !outcome && i < steps.count; i++) {
        char *path = steps_path(&steps, i);
        outcome = input_open(path, NULL, &merge->inputs[merge->n_inputs++]);
        free(path);
    }
    steps_free(&steps);
    return outcome;
}

static enum outcome open_operands(const struct arguments *arguments, struct merge *merge)
{
    if (arguments->options[OPTION_LAST].count)
        return open_last_steps(arguments, merge);
    if (arguments->operands.count < 3) {
        complain("merge takes two or more inputs and OUT, or a folder with --last N");
        return TROUBLE;
    }
    merge->n_inputs = arguments->operands.count - 1;
    merge->inputs = allocate(merge->n_inputs, sizeof *merge->inputs);
    return inputs_open(arguments, merge->n_inputs, merge->inputs);
}

enum outcome command_merge(const struct arguments *arguments)
{
    struct output_options output;
    struct merge merge = {0};
    enum outcome outcome =
        output_options_parse(arguments->options, &output) ? open_operands(arguments, &merge) : TROUBLE;
    if (!outcome)
        outcome = convert_inputs(merge.inputs, merge.n_inputs, true, arguments, &output);
    for (size_t i = 0; i < merge.n_inputs; i++)
        input_close(&merge.inputs[i]);
    free(merge.inputs);
    output_options_free(&output);
    return outcome;
}
