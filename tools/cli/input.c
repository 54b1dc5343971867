#include "input.h"

#include "stream.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A running trainer may prune the latest step between our listing and our opening it. */
enum { OPEN_ATTEMPTS = 8 };

bool steps_find(const char *path, struct steps *steps)
{
    /* What cannot be listed is left to h5ckpt_open, which says why it is no checkpoint. */
    *steps = (struct steps){.folder = path};
    if (!is_stream(path) && !h5ckpt_manager_open(path, NULL, &steps->manager, NULL) &&
        !h5ckpt_manager_steps(steps->manager, &steps->numbers, &steps->count, NULL) && steps->count)
        return true;
    steps_free(steps);
    return false;
}

char *steps_path(const struct steps *steps, size_t i)
{
    size_t capacity = h5ckpt_manager_path(steps->manager, steps->numbers[i], NULL, 0) + 1;
    char *absolute = allocate(capacity, 1);
    h5ckpt_manager_path(steps->manager, steps->numbers[i], absolute, capacity);
    bool has_slash = steps->folder[strlen(steps->folder) - 1] == '/';
    char *path = text_format("%s%s", steps->folder, strrchr(absolute, '/') + has_slash);
    free(absolute);
    return path;
}

void steps_free(struct steps *steps)
{
    /* Closing can fail only for a save, and this manager has made none. */
    (void)h5ckpt_manager_close(steps->manager, NULL);
    free(steps->numbers);
}

h5ckpt_open_options input_options = {.struct_size = sizeof input_options};

char *input_path(const char *operand)
{
    struct steps steps;
    if (!steps_find(operand, &steps))
        return text_format("%s", operand);
    char *path = steps_path(&steps, steps.count - 1);
    steps_free(&steps);
    return path;
}

bool parse_count(const char *text, int64_t *count)
{
    char *end;
    errno = 0;
    *count = strtoimax(text, &end, 10);
    return isdigit((unsigned char)*text) && !*end && !errno;
}

/* With no options, a manager ranks as the one that saved the steps did. */
static bool find_best(const char *folder, const char *word, int64_t *step)
{
    h5ckpt_manager_options options = {sizeof options,
                                      strcmp(word, "highest") ? 0 : H5CKPT_MANAGER_HIGHER_IS_BETTER};
    h5ckpt_manager *manager;
    h5ckpt_error *error = NULL;
    h5ckpt_status status =
        h5ckpt_manager_open(folder, strcmp(word, "best") ? &options : NULL, &manager, &error);
    if (!status)
        status = h5ckpt_manager_best(manager, step, &error);
    (void)h5ckpt_manager_close(manager, NULL);
    if (!status && *step < 0)
        complain("%s: no step has a metric", folder);
    return !outcome_of(status, &error) && *step >= 0;
}

/* NULL after a complaint. */
static char *choose_step(const struct steps *steps, const char *word)
{
    int64_t step = steps->numbers[steps->count - 1];
    if (!strcmp(word, "best") || !strcmp(word, "lowest") || !strcmp(word, "highest")) {
        if (!find_best(steps->folder, word, &step))
            return NULL;
    } else if (strcmp(word, "latest") != 0 && !parse_count(word, &step)) {
        complain("--step takes a number, latest, best, lowest or highest, not '%s'", word);
        return NULL;
    }
    for (size_t i = 0; i < steps->count; i++) {
        if (steps->numbers[i] == step)
            return steps_path(steps, i);
    }
    complain("%s: no step %" PRId64 " among the %zu from %" PRId64 " to %" PRId64, steps->folder, step,
             steps->count, steps->numbers[0], steps->numbers[steps->count - 1]);
    return NULL;
}

static enum outcome open_step(const char *operand, const char *step, struct input *input)
{
    for (int attempt = 1;; attempt++) {
        struct steps steps;
        bool managed = steps_find(operand, &steps);
        input->path = managed ? choose_step(&steps, step ? step : "latest") : text_format("%s", operand);
        if (managed)
            steps_free(&steps);
        if (!input->path)
            return TROUBLE;
        h5ckpt_error *error = NULL;
        h5ckpt_status status = h5ckpt_open(input->path, &input_options, &input->file, &error);
        bool was_pruned = status == H5CKPT_ERR_NOT_FOUND || h5ckpt_error_errno(error) == ESTALE;
        if (!was_pruned || !managed || attempt == OPEN_ATTEMPTS)
            return outcome_of(status, &error);
        h5ckpt_error_free(error);
        free(input->path);
    }
}

enum outcome input_open(const char *operand, const char *step, struct input *input)
{
    *input = (struct input){.path = is_stream(operand) ? text_format("%s", operand) : NULL};
    enum outcome outcome = is_stream(operand) ? stream_open_input(&input_options, &input->file)
                                              : open_step(operand, step, input);
    /* The operand may hold a secret. */
    if (!outcome && is_url(operand)) {
        free(input->path);
        input->path = text_format("%s", h5ckpt_file_path(input->file));
    }
    if (outcome)
        input_close(input);
    else if (h5ckpt_file_changes(input->file))
        complain("warning: %s: %s", input->path, h5ckpt_file_changes(input->file));
    return outcome;
}

static bool has_steps(const char *operand)
{
    struct steps steps;
    bool found = steps_find(operand, &steps);
    if (found)
        steps_free(&steps);
    return found;
}

enum outcome inputs_open(const struct arguments *arguments, size_t count, struct input *inputs)
{
    const struct words *steps = &arguments->options[OPTION_STEP];
    const char *const *operands = arguments->operands.items;
    size_t folders = 0;
    for (size_t i = 0; steps->count && i < count; i++)
        folders += has_steps(operands[i]);
    memset(inputs, 0, count * sizeof *inputs);
    if (steps->count && (!folders || (steps->count > 1 && steps->count != folders))) {
        complain("--step is for a manager's folder, once or once for each: it was given %zu time%s, for %zu",
                 steps->count, plural(steps->count), folders);
        return TROUBLE;
    }
    enum outcome outcome = FINE;
    for (size_t i = 0, next = 0; i < count; i++) {
        outcome = worse(outcome, input_open(operands[i], steps->items[next], &inputs[i]));
        next += next + 1 < steps->count && has_steps(operands[i]);
    }
    for (size_t i = 0; outcome && i < count; i++)
        input_close(&inputs[i]);
    return outcome;
}

const h5ckpt_node *input_node(const struct input *input, const char *id)
{
    int64_t number = 0;
    const h5ckpt_node *node = !id || parse_count(id, &number) ? h5ckpt_file_node(input->file, number) : NULL;
    if (!node)
        complain("%s: no node has the id '%s'; the ids run from 0 to %zu", input->path, id,
                 h5ckpt_file_node_count(input->file) - 1);
    return node;
}

void input_close(struct input *input)
{
    h5ckpt_close(input->file);
    free(input->path);
    memset(input, 0, sizeof *input);
}

struct totals input_totals(const struct input *input)
{
    struct totals totals = {0};
    for (size_t id = 0; id < h5ckpt_file_node_count(input->file); id++) {
        const h5ckpt_node *node = h5ckpt_file_node(input->file, (h5ckpt_id)id);
        totals.nodes += node != NULL;
        totals.tensors += h5ckpt_entry_count(node);
    }
    return totals;
}
