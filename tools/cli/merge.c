/* h5ckpt merge */
#include "union.h"
#include "values.h"
#include "writing.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define STEP_PREFIX "ckpt-"

/* Leaves the sources that count, each as the tensor that it is tied to, so that equal blends look equal. */
static void settle_sources(const struct merge *merge, struct blend *blend, h5ckpt_error **error)
{
    blend->error = error;
    for (size_t i = 0; i < merge->n_inputs; i++) {
        struct tensor source = blend->sources[i];
        if (!source.entry)
            continue;
        source.entry = h5ckpt_entry_tied_to(source.entry) ? h5ckpt_entry_tied_to(source.entry) : source.entry;
        blend->count =
            merge->averages && can_round_to(h5ckpt_entry_dtype(source.entry)) ? blend->count + 1 : 1;
        blend->sources[blend->count - 1] = source;
    }
}

static int by_sources(const void *a, const void *b)
{
    const struct blend *left = (*(const struct slot *const *)a)->blend,
                       *right = (*(const struct slot *const *)b)->blend;
    return left->count != right->count
               ? (left->count > right->count) - (left->count < right->count)
               : memcmp(left->sources, right->sources, left->count * sizeof *left->sources);
}

/* NULL unless the file at this path has the name that a manager gives to its step. The step may be damaged.
 */
static h5ckpt_file *open_replaced_step(const char *path)
{
    h5ckpt_open_options options = {.struct_size = sizeof options, .flags = H5CKPT_OPEN_SALVAGE};
    h5ckpt_file *file = NULL;
    char *target = realpath(path, NULL), *wanted = NULL;
    const char *name = target ? strrchr(target, '/') + 1 : "";
    int64_t step;
    if (!strncmp(name, STEP_PREFIX, strlen(STEP_PREFIX)) && !h5ckpt_open(target, &options, &file, NULL) &&
        h5ckpt_file_step(file, &step))
        wanted = text_format(STEP_PREFIX "%" PRId64 ".h5", step);
    if (!wanted || strcmp(name, wanted) != 0) {
        h5ckpt_close(file);
        file = NULL;
    }
    free(wanted);
    free(target);
    return file;
}

/* A step that is written over must stay that step, or a resume would not take it. Any other result has no
 * step, and no metric that was measured on other values. */
static h5ckpt_status save_graph(h5ckpt_graph *graph, const char *path, const h5ckpt_save_options *options,
                                h5ckpt_error **error)
{
    h5ckpt_file *step = open_replaced_step(path);
    h5ckpt_convert_options converting = {.struct_size = sizeof converting,
                                         .flags = H5CKPT_CONVERT_OVERLAY_ALONE,
                                         .save = options,
                                         .overlay = graph};
    h5ckpt_status status =
        step ? h5ckpt_convert(step, path, &converting, error) : h5ckpt_save(graph, path, options, error);
    h5ckpt_close(step);
    return status;
}

static h5ckpt_status save(void *context, const char *path, const h5ckpt_save_options *options,
                          h5ckpt_error **error)
{
    struct merge *merge = context;
    for (size_t i = 0; i < merge->n_slots; i++)
        settle_sources(merge, merge->slots[i]->blend, &merge->error);
    if (merge->n_slots)
        qsort(merge->slots, merge->n_slots, sizeof(struct slot *), by_sources);
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0, first = 0; !status && i < merge->n_slots; i++) {
        first = by_sources(&merge->slots[first], &merge->slots[i]) ? i : first;
        status = blend_bind(merge->slots[first]->blend, merge->slots[i]->node, merge->slots[i]->name);
    }
    if (!status || !merge->error)
        status = save_graph(merge->graph, path, options, error);
    if (merge->error) {
        h5ckpt_error_free(*error);
        *error = merge->error;
    }
    return status;
}

static enum outcome merge_inputs(struct merge *merge, const char *path, const struct output_options *output)
{
    union_build(merge);
    for (char **item = output->metadata; *item; item += 2)
        h5ckpt_set_metadata(h5ckpt_root(merge->graph), item[0], item[1]);
    if (merge->mismatches)
        complain("cannot merge, %zu mismatch%s (nothing was written)", merge->mismatches,
                 merge->mismatches == 1 ? "" : "es");
    enum outcome outcome = merge->mismatches ? TROUBLE : write_output(path, output, "merging", save, merge);
    union_free(merge);
    return outcome;
}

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
    struct merge merge = {.averages = arguments->options[OPTION_AVERAGE].count};
    enum outcome outcome =
        output_options_parse(arguments->options, &output) ? open_operands(arguments, &merge) : TROUBLE;
    if (!outcome)
        outcome = merge_inputs(&merge, arguments->operands.items[arguments->operands.count - 1], &output);
    for (size_t i = 0; i < merge.n_inputs; i++)
        input_close(&merge.inputs[i]);
    free(merge.inputs);
    output_options_free(&output);
    return outcome;
}
