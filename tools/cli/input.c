#include "input.h"

#include "stream.h"

#include <errno.h>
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

static h5ckpt_status open_latest(const char *operand, struct input *input, h5ckpt_error **error)
{
    for (int attempt = 1;; attempt++) {
        input->path = input_path(operand);
        bool managed = strcmp(input->path, operand) != 0;
        h5ckpt_status status = h5ckpt_open(input->path, &input_options, &input->file, error);
        bool was_pruned = status == H5CKPT_ERR_NOT_FOUND || h5ckpt_error_errno(*error) == ESTALE;
        if (!was_pruned || !managed || attempt == OPEN_ATTEMPTS)
            return status;
        h5ckpt_error_free(*error);
        *error = NULL;
        free(input->path);
    }
}

enum outcome input_open(const char *operand, struct input *input)
{
    h5ckpt_error *error = NULL;
    if (is_stream(operand))
        *input = (struct input){.path = text_format("%s", operand)};
    enum outcome outcome = is_stream(operand) ? stream_open_input(&input_options, &input->file)
                                              : outcome_of(open_latest(operand, input, &error), &error);
    if (outcome)
        input_close(input);
    else if (h5ckpt_file_changes(input->file))
        complain("warning: %s: %s", input->path, h5ckpt_file_changes(input->file));
    return outcome;
}

void input_close(struct input *input)
{
    h5ckpt_close(input->file);
    free(input->path);
    *input = (struct input){0};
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
