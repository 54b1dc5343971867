/* h5ckpt convert */
#include "convert.h"

#include "labels.h"
#include "model_folder.h"

#include <stdlib.h>
#include <string.h>

struct conversion {
    const struct input *inputs;
    size_t count;
    bool merges;
    h5ckpt_convert_options options;
    h5ckpt_report *losses;
    struct side_files side_files; /* if OUT is a model's folder */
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

static bool has_format_mark(const struct conversion *conversion)
{
    for (size_t i = 0; i < conversion->count; i++) {
        h5ckpt_file *file = conversion->inputs[i].file;
        h5ckpt_id id;
        if (!h5ckpt_find_node(file, conversion->options.node, &id, NULL) &&
            h5ckpt_metadata(h5ckpt_file_node(file, id), "format"))
            return true;
    }
    return false;
}

/* The first `n_attached` pairs of the output's metadata come from files. */
static enum outcome convert_to_folder(struct conversion *conversion, const char *path,
                                      const struct output_options *output, size_t n_attached,
                                      const char *activity)
{
    for (size_t i = 0; i < conversion->count; i++)
        side_files_gather(&conversion->side_files, &conversion->inputs[i], conversion->options.node);
    size_t count = 0;
    for (char **pair = output->metadata; *pair; pair += 2, count++) {
        if (count < n_attached || is_named_as_text_file(pair[0]))
            side_files_add_text(&conversion->side_files, pair[0], pair[1]);
    }
    /* transformers 4 refuses a file without this mark. It comes first, so that --meta wins. */
    const char **marked = allocate(2 * count + 3, sizeof *marked);
    marked[0] = "format";
    marked[1] = "pt";
    memcpy(marked + 2, output->metadata, 2 * count * sizeof *marked);
    conversion->options.metadata = has_format_mark(conversion) ? marked + 2 : marked;
    enum outcome outcome =
        write_model_folder(path, &conversion->side_files, output->save, activity, convert, conversion);
    free(marked);
    return outcome;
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
    const char *out = arguments->operands.items[arguments->operands.count - 1],
               *activity = merges ? "merging" : "converting";
    enum outcome outcome =
        is_model_folder(out, output)
            ? convert_to_folder(&conversion, out, output, options[OPTION_ATTACH].count, activity)
            : write_output(out, output, activity, convert, &conversion);
    enum outcome losses = report_losses(&conversion);
    for (size_t i = 0; !outcome && i < count; i++)
        mention_left_behind(inputs[i].path, &conversion.side_files, output->metadata);
    side_files_free(&conversion.side_files);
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
