/* h5ckpt convert */
#include "commands.h"
#include "input.h"
#include "labels.h"
#include "progress.h"
#include "stream.h"
#include "values.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static bool parse_format(const char *text, h5ckpt_format *format)
{
    if (!text)
        return true;
    const char *name = strcmp(text, "h5") ? text : h5ckpt_format_about(H5CKPT_FORMAT_H5CKPT)->name;
    char *others = text_format("%s", "");
    for (const h5ckpt_format_info *about; (about = h5ckpt_format_about(++*format));) {
        if (about->is_writable && !strcmp(name, about->name)) {
            free(others);
            return true;
        }
        if (about->is_writable && *format != H5CKPT_FORMAT_H5CKPT) {
            char *longer = text_format("%s, %s", others, about->name);
            free(others);
            others = longer;
        }
    }
    complain("--to takes one of h5%s, not '%s'", others, text);
    free(others);
    return false;
}

static bool parse_casts(const struct words *casts, h5ckpt_save_options *save)
{
    for (size_t i = 0; i < casts->count; i++) {
        h5ckpt_dtype dtype = h5ckpt_dtype_from_name(casts->items[i]);
        if (!is_integer(dtype) && (widened(dtype) != H5CKPT_F64 || dtype == H5CKPT_F8E8M0)) {
            complain("--cast takes f64, f32, f16, bf16, f8e4m3[fnuz], f8e5m2[fnuz], i8 to i64 or u8 to u64, "
                     "not '%s'",
                     casts->items[i]);
            return false;
        }
        h5ckpt_dtype *cast = is_integer(dtype) ? &save->cast_integers : &save->cast_floats;
        if (*cast) {
            complain("--cast may be given once for floats and once for integers, but got both %s and %s",
                     h5ckpt_dtype_name(*cast), casts->items[i]);
            return false;
        }
        *cast = dtype;
    }
    return true;
}

/* As in coreutils, K and KiB are 1,024 and KB is 1,000. 0 for an unknown suffix. */
static uint64_t unit_of(const char *suffix)
{
    static const char prefixes[] = "KMGT";
    if (!*suffix || !strcasecmp(suffix, "B"))
        return 1;
    const char *prefix = strchr(prefixes, toupper((unsigned char)*suffix));
    bool decimal = !strcasecmp(suffix + 1, "B");
    if (!prefix || (suffix[1] && !decimal && strcasecmp(suffix + 1, "iB") != 0))
        return 0;
    uint64_t unit = 1;
    for (const char *at = prefixes; at <= prefix; at++)
        unit *= decimal ? 1000 : 1024;
    return unit;
}

static bool parse_size(const char *text, uint64_t *size)
{
    if (!text)
        return true;
    char *suffix;
    errno = 0;
    uint64_t count = strtoumax(text, &suffix, 10);
    if (isdigit((unsigned char)*text) && !errno &&
        !__builtin_mul_overflow(count, unit_of(suffix + strspn(suffix, " ")), size) && *size)
        return true;
    complain("--max-part-bytes takes a whole number from 1 to 2^64 - 1, such as 4096, 4M or 2GiB, not '%s'",
             text);
    return false;
}

/* Both prefixes lie in one allocation, at rename->program. "\=" is an equals sign within a name. */
static bool parse_rename(const char *text, h5ckpt_rename *rename)
{
    char *end = allocate(strlen(text) + 1, 1);
    size_t separators = 0;
    rename->program = end;
    for (const char *at = text; *at; at++, end++) {
        if (*at == '=') {
            rename->file = end + 1;
            separators++;
        } else {
            at += at[0] == '\\' && at[1] == '=';
            *end = *at;
        }
    }
    if (separators != 1)
        complain("--rename takes OLD=NEW, with \\= for an equals sign in a name, not '%s'", text);
    return separators == 1;
}

static bool parse_options(const struct words *options, h5ckpt_rename *renames, h5ckpt_save_options *save)
{
    save->include = options[OPTION_INCLUDE].count ? options[OPTION_INCLUDE].items : NULL;
    save->exclude = options[OPTION_EXCLUDE].count ? options[OPTION_EXCLUDE].items : NULL;
    save->renames = renames;
    save->n_renames = options[OPTION_RENAME].count;
    for (size_t i = 0; i < save->n_renames; i++) {
        if (!parse_rename(options[OPTION_RENAME].items[i], &renames[i]))
            return false;
    }
    return parse_format(options[OPTION_TO].items[0], &save->format) &&
           parse_casts(&options[OPTION_CAST], save) &&
           parse_size(options[OPTION_MAX_PART_BYTES].items[0], &save->max_part_bytes);
}

static bool ends_with_any(const char *path, const char *const *suffixes,
                          int (*compare)(const char *, const char *))
{
    size_t length = strlen(path);
    for (; suffixes && *suffixes; suffixes++) {
        if (strlen(*suffixes) <= length && !compare(path + length - strlen(*suffixes), *suffixes))
            return true;
    }
    return false;
}

static const h5ckpt_format_info *written_format(const char *path, h5ckpt_format asked)
{
    for (h5ckpt_format format = H5CKPT_FORMAT_H5CKPT; !asked && h5ckpt_format_about(format); format++) {
        if (ends_with_any(path, h5ckpt_format_about(format)->auto_suffixes, strcmp))
            return h5ckpt_format_about(format);
    }
    return h5ckpt_format_about(asked ? asked : H5CKPT_FORMAT_H5CKPT);
}

static void warn_of_misleading_suffix(const char *path, h5ckpt_format asked)
{
    const h5ckpt_format_info *written = written_format(path, asked), *named;
    if (ends_with_any(path, written->suffixes, strcasecmp))
        return;
    for (h5ckpt_format format = H5CKPT_FORMAT_H5CKPT; (named = h5ckpt_format_about(format)); format++) {
        if (ends_with_any(path, named->suffixes, strcasecmp)) {
            complain("warning: %s: the name suggests %s, but the format written is %s", path, named->title,
                     written->title);
            return;
        }
    }
}

static const int interrupting[] = {SIGINT, SIGTERM, SIGHUP};
static _Atomic int interruption;

static void note_interruption(int number)
{
    interruption = number;
}

/* Cancelling lets the library remove its temporary files. A second signal ends the process at once. */
static void cancel_on_signals(void)
{
    struct sigaction action = {.sa_handler = note_interruption, .sa_flags = SA_RESETHAND | SA_RESTART},
                     before;
    sigemptyset(&action.sa_mask);
    for (size_t i = 0; i < COUNT(interrupting); i++) {
        if (sigaction(interrupting[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(interrupting[i], &action, NULL);
    }
    /* A limit on file size then fails the write, as a full disk does. */
    signal(SIGXFSZ, SIG_IGN);
}

static void stop_cancelling(void)
{
    for (size_t i = 0; i < COUNT(interrupting); i++) {
        if (signal(interrupting[i], SIG_DFL) == SIG_IGN)
            signal(interrupting[i], SIG_IGN);
    }
}

static bool show_progress(void *user, uint64_t done, uint64_t total)
{
    return progress_update(user, done, total) && !interruption;
}

static enum outcome convert(const struct input *input, const char *path, const struct arguments *arguments,
                            h5ckpt_save_options save)
{
    struct progress progress = progress_begin("converting");
    save.progress = show_progress;
    save.user = &progress;
    uint64_t shared_bytes = 0;
    save.shared_bytes = &shared_bytes;
    h5ckpt_report *losses = NULL;
    h5ckpt_convert_options options = {
        .struct_size = sizeof options,
        .flags = H5CKPT_CONVERT_SKIP_IN_COPY,
        .node = arguments->options[OPTION_NODE].items[0],
        .save = &save,
        .report = &losses,
    };
    if (arguments->options[OPTION_NO_VERIFY].count)
        options.flags |= H5CKPT_CONVERT_NO_VERIFY;
    cancel_on_signals();
    h5ckpt_error *error = NULL;
    h5ckpt_status status = h5ckpt_convert(input->file, path, &options, &error);
    progress_end(&progress);
    stop_cancelling();
    if (interruption)
        raise(interruption);
    for (size_t i = 0; i < h5ckpt_report_count(losses); i++)
        complain("warning: %s: %s", input->path, h5ckpt_report_message(losses, i));
    h5ckpt_report_free(losses);
    if (!status && save.base && !shared_bytes)
        complain("warning: %s shares nothing with %s, which must be a checkpoint in parts on the same file "
                 "system, "
                 "with the same owner and permissions",
                 path, save.base);
    return outcome_of(status, &error);
}

static enum outcome convert_to_stdout(const struct input *input, const struct arguments *arguments,
                                      h5ckpt_save_options save)
{
    if (save.max_part_bytes || save.base ||
        (save.format && h5ckpt_format_about(save.format)->writes_folder)) {
        complain("a checkpoint in several files cannot go to stdout");
        return TROUBLE;
    }
    struct stream_output output;
    save.flags |= H5CKPT_SAVE_NO_SYNC;
    enum outcome outcome = stream_begin_output(&output);
    return outcome ? outcome : stream_end_output(&output, convert(input, output.path, arguments, save));
}

enum outcome command_convert(const struct arguments *arguments)
{
    size_t n_renames = arguments->options[OPTION_RENAME].count;
    h5ckpt_rename *renames = allocate(n_renames, sizeof *renames);
    h5ckpt_save_options save = {.struct_size = sizeof save};
    const char *path = arguments->operands.items[1];
    struct input input = {0};
    char *base =
        arguments->options[OPTION_BASE].count ? input_path(arguments->options[OPTION_BASE].items[0]) : NULL;
    save.base = base;
    save.flags = (base ? H5CKPT_SAVE_INCREMENTAL : 0) |
                 (arguments->options[OPTION_COMPRESS].count ? H5CKPT_SAVE_COMPRESS : 0);
    enum outcome outcome = parse_options(arguments->options, renames, &save) ? FINE : TROUBLE;
    if (!outcome)
        outcome = input_open(arguments->operands.items[0], &input);
    if (!outcome)
        outcome = is_stream(path) ? convert_to_stdout(&input, arguments, save)
                                  : convert(&input, path, arguments, save);
    if (!outcome)
        warn_of_misleading_suffix(path, save.format);
    input_close(&input);
    for (size_t i = 0; i < n_renames; i++)
        free((void *)renames[i].program);
    free(renames);
    free(base);
    return outcome;
}
