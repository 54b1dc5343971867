#include "writing.h"

#include "progress.h"
#include "stream.h"

#include <signal.h>
#include <string.h>
#include <strings.h>

static bool has_suffix_of(const h5ckpt_format_info *format, const char *path)
{
    size_t length = strlen(path);
    for (const char *const *suffix = format->suffixes; suffix && *suffix; suffix++) {
        if (strlen(*suffix) <= length && !strcasecmp(path + length - strlen(*suffix), *suffix))
            return true;
    }
    return false;
}

/* Without --to, the library refuses such a name. */
static void warn_of_misleading_suffix(const char *path, h5ckpt_format asked)
{
    const h5ckpt_format_info *written = h5ckpt_format_about(asked), *named;
    if (!written || has_suffix_of(written, path))
        return;
    for (h5ckpt_format format = H5CKPT_FORMAT_H5CKPT; (named = h5ckpt_format_about(format)); format++) {
        if (has_suffix_of(named, path)) {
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

enum outcome write_file(const char *path, h5ckpt_save_options save, const char *activity, writer write,
                        void *context)
{
    struct progress progress = progress_begin(activity);
    uint64_t shared_bytes = 0;
    save.progress = show_progress;
    save.user = &progress;
    save.shared_bytes = &shared_bytes;
    cancel_on_signals();
    h5ckpt_error *error = NULL;
    h5ckpt_status status = write(context, path, &save, &error);
    progress_end(&progress);
    stop_cancelling();
    if (interruption)
        raise(interruption);
    /* A URL may hold a secret. */
    if (!status && save.base && !shared_bytes && is_url(save.base))
        complain(
            "warning: %s shares nothing with its base, which must be a checkpoint in parts in the same store",
            path);
    else if (!status && save.base && !shared_bytes)
        complain("warning: %s shares nothing with %s, which must be a checkpoint in parts on the same file "
                 "system, "
                 "with the same owner and permissions",
                 path, save.base);
    return status && !error ? TROUBLE : outcome_of(status, &error);
}

enum outcome write_output(const char *path, const struct output_options *options, const char *activity,
                          writer write, void *context)
{
    h5ckpt_save_options save = options->save;
    if (!is_stream(path)) {
        enum outcome outcome = write_file(path, save, activity, write, context);
        if (!outcome)
            warn_of_misleading_suffix(path, save.format);
        return outcome;
    }
    if (save.max_part_bytes || save.base ||
        (save.format && h5ckpt_format_about(save.format)->writes_folder)) {
        complain("a checkpoint in several files cannot go to stdout");
        return TROUBLE;
    }
    struct stream_output output;
    save.flags |= H5CKPT_SAVE_NO_SYNC;
    enum outcome outcome = stream_begin_output(&output);
    return outcome ? outcome
                   : stream_end_output(&output, write_file(output.path, save, activity, write, context));
}
