/* h5ckpt ls DIR: the steps in a manager's folder. */
#include "json.h"
#include "labels.h"
#include "ls.h"
#include "parts.h"
#include "stream.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

struct step {
    int64_t number;
    char *path;
    h5ckpt_file *file; /* NULL if it cannot be opened, or is a misfit */
    h5ckpt_status status;
    h5ckpt_error *error;
    char *misfit; /* why a resume fails on a sound file, or NULL */
};

static bool is_damaged(const struct step *step)
{
    return step->status == H5CKPT_ERR_CHECKSUM || step->status == H5CKPT_ERR_FORMAT;
}

static const char *state_of(const struct step *step)
{
    if (step->file)
        return "ok";
    if (step->misfit)
        return "misnamed";
    return is_damaged(step) ? "damaged" : "unreadable";
}

static bool is_gone(const char *path)
{
    struct stat about;
    if (!is_url(path))
        return lstat(path, &about) != 0;
    h5ckpt_file *file;
    h5ckpt_status status = h5ckpt_open(path, NULL, &file, NULL);
    h5ckpt_close(file);
    return status == H5CKPT_ERR_NOT_FOUND;
}

/* A running trainer may have deleted the step since we listed it. */
static bool is_pruned(const struct step *step)
{
    return step->status && is_gone(step->path) &&
           (step->status == H5CKPT_ERR_NOT_FOUND || step->status == H5CKPT_ERR_CHECKSUM ||
            h5ckpt_error_errno(step->error) == ESTALE);
}

static void print_as_text(const struct step *step)
{
    double metric;
    if (!step->file) {
        print_line("%10" PRId64 "  %-22s  %10s  %s  (%s)", step->number, "-", "-", step->path,
                   state_of(step));
        return;
    }
    bool has_metric = h5ckpt_file_metric(step->file, &metric);
    uint64_t size = h5ckpt_file_size(step->file), shared = shared_size(step->file);
    char *division =
        h5ckpt_file_part(step->file, 0, NULL)
            ? text_format("  (%s own, %s shared)", size_label(size - shared).text, size_label(shared).text)
            : NULL;
    print_line("%10" PRId64 "  %-22s  %10s  %s%s%s%s", step->number,
               has_metric ? real_label(metric, H5CKPT_F64).text : "-", size_label(size).text, step->path,
               division ? division : "", h5ckpt_file_changes(step->file) ? "  (edited)" : "",
               h5ckpt_file_has_nan(step->file) ? "  (has NaN)" : "");
    free(division);
}

static void print_as_json(const struct step *step, bool first)
{
    double metric;
    printf("%s\n  {\"step\": %" PRId64, first ? "" : ",", step->number);
    print_json_text(", \"path\": ", step->path);
    print_json_text(", \"state\": ", state_of(step));
    if (step->file) {
        if (h5ckpt_file_metric(step->file, &metric))
            print_json_real(", \"metric\": ", metric);
        else
            print_json_text(", \"metric\": ", NULL);
        uint64_t size = h5ckpt_file_size(step->file), shared = shared_size(step->file);
        printf(", \"size\": %" PRIu64 ", \"own\": %" PRIu64 ", \"shared\": %" PRIu64, size, size - shared,
               shared);
        printf(", \"edited\": %s, \"has_nan\": %s", h5ckpt_file_changes(step->file) ? "true" : "false",
               h5ckpt_file_has_nan(step->file) ? "true" : "false");
    } else {
        print_json_text(", \"problem\": ", step->misfit ? step->misfit : h5ckpt_error_message(step->error));
    }
    putchar('}');
}

/* Once a seal is broken, a tensor may have lost its place or its checksums. Reading none of its elements
 * finds that out. */
static h5ckpt_status check_edited(h5ckpt_file *file)
{
    h5ckpt_status status = H5CKPT_OK;
    for (size_t id = 0; !status && id < h5ckpt_file_node_count(file); id++) {
        const h5ckpt_node *node = h5ckpt_file_node(file, (h5ckpt_id)id);
        for (size_t i = 0; !status && i < h5ckpt_entry_count(node); i++) {
            h5ckpt_dtype dtype = h5ckpt_entry_dtype(h5ckpt_entry_at(node, i));
            char *key = key_of(h5ckpt_entry_at(node, i));
            status =
                dtype ? h5ckpt_read_range(file, key, dtype, &(h5ckpt_bytes){0}, 0, 0, NULL, NULL) : H5CKPT_OK;
            free(key);
        }
    }
    return status;
}

/* "Damaged" means that a resume would pass the step over, which it does not for an edit alone. */
static void open_step(struct step *step)
{
    h5ckpt_open_options sealed = {.struct_size = sizeof sealed, .flags = H5CKPT_OPEN_SEALED_ONLY};
    step->status = h5ckpt_open(step->path, &sealed, &step->file, &step->error);
    h5ckpt_file *edited = NULL;
    if (!is_damaged(step) || h5ckpt_open(step->path, NULL, &edited, NULL) || !h5ckpt_file_changes(edited) ||
        check_edited(edited)) {
        h5ckpt_close(edited);
        return;
    }
    h5ckpt_error_free(step->error);
    *step = (struct step){step->number, step->path, edited};
}

static void check_name(struct step *step)
{
    int64_t held;
    if (h5ckpt_file_format(step->file) != H5CKPT_FORMAT_H5CKPT)
        step->misfit = text_format("%s is of another format; convert it or move it away", step->path);
    else if (h5ckpt_file_step(step->file, &held) && held != step->number)
        step->misfit = text_format("%s holds step %" PRId64 "; rename it", step->path, held);
    if (step->misfit) {
        h5ckpt_close(step->file);
        step->file = NULL;
    }
}

enum outcome list_steps(const struct steps *steps, bool as_json)
{
    enum outcome outcome = FINE;
    if (as_json)
        fputs("{\"steps\": [", stdout);
    else
        print_line("%10s  %-22s  %10s  %s", "STEP", "METRIC", "SIZE", "FILE");
    for (size_t i = 0, listed = 0; i < steps->count; i++) {
        struct step step = {.number = steps->numbers[i], .path = steps_path(steps, i)};
        open_step(&step);
        if (step.file)
            check_name(&step);
        if (!is_pruned(&step)) {
            if (as_json)
                print_as_json(&step, !listed++);
            else
                print_as_text(&step);
            outcome = worse(outcome,
                            outcome_of(is_damaged(&step) ? H5CKPT_ERR_CHECKSUM : step.status, &step.error));
            if (step.misfit) {
                complain("%s", step.misfit);
                outcome = TROUBLE;
            }
        }
        h5ckpt_error_free(step.error);
        h5ckpt_close(step.file);
        free(step.misfit);
        free(step.path);
    }
    if (as_json)
        puts("]}");
    return outcome;
}
