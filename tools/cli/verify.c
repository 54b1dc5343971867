/* h5ckpt verify */
#include "commands.h"
#include "input.h"
#include "labels.h"
#include "progress.h"

#include <inttypes.h>

static bool is_unread(h5ckpt_status status)
{
    return status == H5CKPT_ERR_UNSUPPORTED || status == H5CKPT_ERR_LIMIT;
}

/* Prints every key, since the error gives only the first few. */
static enum outcome list_faults(const h5ckpt_report *report)
{
    enum outcome outcome = TROUBLE;
    for (size_t i = 0; i < h5ckpt_report_count(report); i++) {
        bool unread = is_unread(h5ckpt_report_status(report, i));
        if (*h5ckpt_report_key(report, i))
            print_line("%s: %s", unread ? "not read" : "failed", h5ckpt_report_key(report, i));
        if (!unread)
            outcome = DAMAGED_OR_DIFFERENT;
    }
    return outcome;
}

enum outcome command_verify(const struct arguments *arguments)
{
    struct input input;
    enum outcome outcome = inputs_open(arguments, 1, &input);
    if (outcome)
        return outcome;
    struct progress progress = progress_begin("verifying");
    h5ckpt_report *report = NULL;
    h5ckpt_restore_options options = {
        .struct_size = sizeof options, .report = &report, .progress = progress_update, .user = &progress};
    h5ckpt_error *error = NULL;
    h5ckpt_status status = h5ckpt_verify(input.file, &options, &error);
    progress_end(&progress);
    if (outcome_of(status, &error)) {
        outcome = list_faults(report);
    } else if (h5ckpt_file_changes(input.file)) {
        print_line("%s: annotated, but all that was saved is intact (`h5ckpt convert` seals it anew)",
                   input.path);
        outcome = DAMAGED_OR_DIFFERENT;
    } else {
        uint64_t tensors = input_totals(&input).tensors;
        const char *unchecked = h5ckpt_format_about(h5ckpt_file_format(input.file))->unchecked;
        print_line("%s: ok, %" PRIu64 " tensor%s, %s%s%s%s", input.path, tensors, plural(tensors),
                   size_label(h5ckpt_file_size(input.file)).text, unchecked ? " (readable; " : "",
                   unchecked ? unchecked : "", unchecked ? ")" : "");
    }
    h5ckpt_report_free(report);
    input_close(&input);
    return outcome;
}
