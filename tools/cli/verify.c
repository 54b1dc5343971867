/* h5ckpt verify */
#include "commands.h"
#include "input.h"
#include "labels.h"
#include "progress.h"

#include <inttypes.h>

static const char *caveat_of(h5ckpt_format format)
{
    if (format == H5CKPT_FORMAT_SAFETENSORS || format == H5CKPT_FORMAT_TFJS)
        return " (readable; the format has no checksums)";
    return format == H5CKPT_FORMAT_HDF5 ? " (readable; only Fletcher-32 datasets have checksums)" : "";
}

enum outcome command_verify(const struct arguments *arguments)
{
    struct input input;
    enum outcome outcome = input_open(arguments->operands.items[0], &input);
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
        /* The message gives only the first few. */
        for (size_t i = 0; i < h5ckpt_report_count(report); i++) {
            if (!h5ckpt_report_tolerated(report, i) && *h5ckpt_report_key(report, i))
                print_line("failed: %s", h5ckpt_report_key(report, i));
        }
    } else {
        uint64_t tensors = input_totals(&input).tensors;
        print_line("%s: ok, %" PRIu64 " tensor%s, %s%s", input.path, tensors, plural(tensors),
                   size_label(h5ckpt_file_size(input.file)).text, caveat_of(h5ckpt_file_format(input.file)));
    }
    h5ckpt_report_free(report);
    input_close(&input);
    return status ? DAMAGED_OR_DIFFERENT : FINE;
}
