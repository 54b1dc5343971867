/* h5ckpt convert */
#include "convert.h"

#include "labels.h"
#include "writing.h"

#include <dirent.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

struct conversion {
    const struct input *inputs;
    size_t count;
    bool merges;
    h5ckpt_convert_options options;
    h5ckpt_report *losses;
};

static h5ckpt_status convert(void *context, const char *path, const h5ckpt_save_options *save,
                             h5ckpt_error **error)
{
    struct conversion *conversion = context;
    conversion->options.save = save;
    conversion->options.report = &conversion->losses;
    if (!conversion->merges)
        return h5ckpt_convert(conversion->inputs->file, path, &conversion->options, error);
    h5ckpt_file **files = allocate(conversion->count, sizeof(h5ckpt_file *));
    for (size_t i = 0; i < conversion->count; i++)
        files[i] = conversion->inputs[i].file;
    h5ckpt_status status = h5ckpt_merge(files, conversion->count, path, &conversion->options, error);
    free(files);
    return status;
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

static bool is_left_behind(const struct conversion *conversion, const char *folder, const char *name)
{
    for (const char *const *item = conversion->options.metadata; *item; item += 2) {
        if (!strcmp(*item, name))
            return false;
    }
    struct stat about;
    char *path = text_format("%s/%s", folder, name);
    bool is_file = stat(path, &about) == 0 && S_ISREG(about.st_mode);
    free(path);
    return is_file && !holds_weights(name);
}

/* A manager's folder is none of these, since the input's path is then that of a step. */
static void mention_left_behind(const struct conversion *conversion, const char *folder)
{
    enum { MOST_NAMED = 8 };
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, alphasort);
    char *names = text_format("%s", "");
    for (int i = 0, named = 0; i < count; free(entries[i++])) {
        if (named > MOST_NAMED || !is_left_behind(conversion, folder, entries[i]->d_name))
            continue;
        char *longer =
            text_format("%s%s%s", names, named ? ", " : "", named < MOST_NAMED ? entries[i]->d_name : "...");
        free(names);
        names = longer;
        named++;
    }
    if (*names)
        complain("note: left behind in %s: %s (--attach FILE keeps a text)", folder, names);
    free(names);
    free(entries);
}

/* A salvage that misses a tensor has not given the whole checkpoint. */
static enum outcome report_losses(const struct conversion *conversion)
{
    bool is_incomplete = false;
    for (size_t i = 0; i < h5ckpt_report_count(conversion->losses); i++) {
        complain("warning: %s: %s", conversion->merges ? "the merge" : conversion->inputs->path,
                 h5ckpt_report_message(conversion->losses, i));
        is_incomplete |= *h5ckpt_report_key(conversion->losses, i) &&
                         h5ckpt_report_status(conversion->losses, i) != H5CKPT_ERR_NOT_FINITE;
    }
    return is_incomplete && conversion->options.flags & H5CKPT_CONVERT_SALVAGE ? DAMAGED_OR_DIFFERENT : FINE;
}

static uint32_t flags_of(const struct words *options)
{
    return (options[OPTION_LOSSY].count ? H5CKPT_CONVERT_LOSSY : 0) |
           (options[OPTION_NO_VERIFY].count ? H5CKPT_CONVERT_NO_VERIFY : 0) |
           (options[OPTION_SALVAGE].count ? H5CKPT_CONVERT_SALVAGE : 0) |
           (options[OPTION_AVERAGE].count ? H5CKPT_CONVERT_AVERAGE : 0);
}

enum outcome convert_inputs(const struct input *inputs, size_t count, bool merges,
                            const struct arguments *arguments, const struct output_options *output)
{
    const struct words *options = arguments->options;
    const h5ckpt_node *node = input_node(inputs, options[OPTION_ID].items[0]);
    if (!node)
        return TROUBLE;
    char *path = path_of(node);
    struct conversion conversion = {inputs, count, merges};
    conversion.options =
        (h5ckpt_convert_options){.struct_size = sizeof conversion.options,
                                 .flags = flags_of(options),
                                 .node = options[OPTION_NODE].count ? options[OPTION_NODE].items[0] : path,
                                 .metadata = (const char *const *)output->metadata};
    enum outcome outcome = write_output(arguments->operands.items[arguments->operands.count - 1], output,
                                        merges ? "merging" : "converting", convert, &conversion);
    enum outcome losses = report_losses(&conversion);
    for (size_t i = 0; !outcome && i < count; i++)
        mention_left_behind(&conversion, inputs[i].path);
    h5ckpt_report_free(conversion.losses);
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
    struct input input = {0};
    enum outcome outcome =
        output_options_parse(arguments->options, &output) ? inputs_open(arguments, 1, &input) : TROUBLE;
    if (!outcome)
        outcome = convert_inputs(&input, 1, false, arguments, &output);
    input_close(&input);
    output_options_free(&output);
    return outcome;
}
