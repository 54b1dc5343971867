/* h5ckpt convert */
#include "input.h"
#include "labels.h"
#include "writing.h"

#include <dirent.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

struct conversion {
    struct input input;
    h5ckpt_convert_options options;
    h5ckpt_report *losses;
};

static h5ckpt_status convert(void *context, const char *path, const h5ckpt_save_options *save,
                             h5ckpt_error **error)
{
    struct conversion *conversion = context;
    conversion->options.save = save;
    conversion->options.report = &conversion->losses;
    return h5ckpt_convert(conversion->input.file, path, &conversion->options, error);
}

/* Weights in any format, and the files that only point to them. */
static bool holds_weights(const char *name)
{
    static const char *const patterns[] = {".*",
                                           "*.index.json",
                                           "*.bin",
                                           "*.part",
                                           "*.distcp",
                                           "*.index",
                                           "*.data-*",
                                           "checkpoint",
                                           "weights_manifest.json",
                                           "*.weights.json",
                                           "group*-shard*"};
    for (size_t i = 0; i < COUNT(patterns); i++) {
        if (!fnmatch(patterns[i], name, 0))
            return true;
    }
    const char *ending = strrchr(name, '.');
    for (h5ckpt_format format = H5CKPT_FORMAT_H5CKPT; ending && h5ckpt_format_about(format); format++) {
        for (const char *const *suffix = h5ckpt_format_about(format)->suffixes; suffix && *suffix; suffix++) {
            if (!strcmp(ending, *suffix))
                return true;
        }
    }
    return false;
}

static bool is_left_behind(const struct conversion *conversion, const char *name)
{
    for (const char *const *item = conversion->options.metadata; *item; item += 2) {
        if (!strcmp(*item, name))
            return false;
    }
    struct stat about;
    char *path = text_format("%s/%s", conversion->input.path, name);
    bool is_file = stat(path, &about) == 0 && S_ISREG(about.st_mode);
    free(path);
    return is_file && !holds_weights(name);
}

/* A manager's folder is none of these, since the input's path is then that of a step. */
static void mention_left_behind(const struct conversion *conversion)
{
    enum { MOST_NAMED = 8 };
    struct dirent **entries = NULL;
    int count = scandir(conversion->input.path, &entries, NULL, alphasort);
    char *names = text_format("%s", "");
    for (int i = 0, named = 0; i < count; free(entries[i++])) {
        if (named > MOST_NAMED || !is_left_behind(conversion, entries[i]->d_name))
            continue;
        char *longer =
            text_format("%s%s%s", names, named ? ", " : "", named < MOST_NAMED ? entries[i]->d_name : "...");
        free(names);
        names = longer;
        named++;
    }
    if (*names)
        complain("note: left behind in %s: %s (--attach FILE keeps a text)", conversion->input.path, names);
    free(names);
    free(entries);
}

/* A salvage that misses a tensor has not given the whole checkpoint. */
static enum outcome report_losses(const struct conversion *conversion)
{
    bool is_incomplete = false;
    for (size_t i = 0; i < h5ckpt_report_count(conversion->losses); i++) {
        complain("warning: %s: %s", conversion->input.path, h5ckpt_report_message(conversion->losses, i));
        is_incomplete |= *h5ckpt_report_key(conversion->losses, i) &&
                         h5ckpt_report_status(conversion->losses, i) != H5CKPT_ERR_NOT_FINITE;
    }
    return is_incomplete && conversion->options.flags & H5CKPT_CONVERT_SALVAGE ? DAMAGED_OR_DIFFERENT : FINE;
}

static enum outcome convert_input(struct conversion *conversion, const struct arguments *arguments,
                                  const struct output_options *output)
{
    const struct words *options = arguments->options;
    const h5ckpt_node *node = input_node(&conversion->input, options[OPTION_ID].items[0]);
    if (!node)
        return TROUBLE;
    char *path = path_of(node);
    conversion->options =
        (h5ckpt_convert_options){.struct_size = sizeof conversion->options,
                                 .flags = (options[OPTION_LOSSY].count ? H5CKPT_CONVERT_LOSSY : 0) |
                                          (options[OPTION_NO_VERIFY].count ? H5CKPT_CONVERT_NO_VERIFY : 0) |
                                          (options[OPTION_SALVAGE].count ? H5CKPT_CONVERT_SALVAGE : 0),
                                 .node = options[OPTION_NODE].count ? options[OPTION_NODE].items[0] : path,
                                 .metadata = (const char *const *)output->metadata};
    enum outcome outcome =
        write_output(arguments->operands.items[1], output, "converting", convert, conversion);
    enum outcome losses = report_losses(conversion);
    if (!outcome)
        mention_left_behind(conversion);
    h5ckpt_report_free(conversion->losses);
    free(path);
    return worse(outcome, losses);
}

enum outcome command_convert(const struct arguments *arguments)
{
    if (arguments->options[OPTION_ID].count && arguments->options[OPTION_NODE].count) {
        complain("--id and --node both pick a node; give one");
        return TROUBLE;
    }
    struct output_options output;
    struct conversion conversion = {0};
    enum outcome outcome = output_options_parse(arguments->options, &output)
                               ? inputs_open(arguments, 1, &conversion.input)
                               : TROUBLE;
    if (!outcome)
        outcome = convert_input(&conversion, arguments, &output);
    input_close(&conversion.input);
    output_options_free(&output);
    return outcome;
}
