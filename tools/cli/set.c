/* h5ckpt set: a conversion onto its own input, with the new values as an overlay. */
#include "keys.h"
#include "labels.h"
#include "parse.h"
#include "stream.h"
#include "writing.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

struct setting {
    struct input input;
    const char *key, *value;
    h5ckpt_graph *overlay;
};

static h5ckpt_status rewrite(void *context, const char *path, const h5ckpt_save_options *save,
                             h5ckpt_error **error)
{
    const struct setting *setting = context;
    h5ckpt_convert_options options = {.struct_size = sizeof options,
                                      .flags = H5CKPT_CONVERT_SAME_LAYOUT,
                                      .save = save,
                                      .overlay = setting->overlay};
    return h5ckpt_convert(setting->input.file, path, &options, error);
}

static enum outcome commit(struct setting *setting)
{
    return write_file(setting->input.path, (h5ckpt_save_options){.struct_size = sizeof(h5ckpt_save_options)},
                      "writing", rewrite, setting);
}

static h5ckpt_node *overlay_node(const struct setting *setting, const h5ckpt_node *saved)
{
    char *path = path_of(saved);
    h5ckpt_node *node = h5ckpt_at(h5ckpt_root(setting->overlay), "%s", path);
    free(path);
    return node;
}

static const h5ckpt_entry *origin_of(const h5ckpt_entry *entry)
{
    return h5ckpt_entry_tied_to(entry) ? h5ckpt_entry_tied_to(entry) : entry;
}

/* Tied names are one tensor, so all of them get the values. */
static void bind_with_ties(const struct setting *setting, const h5ckpt_entry *entry, void *values)
{
    for (size_t id = 0; id < h5ckpt_file_node_count(setting->input.file); id++) {
        const h5ckpt_node *node = h5ckpt_file_node(setting->input.file, (h5ckpt_id)id);
        for (size_t i = 0; i < h5ckpt_entry_count(node); i++) {
            const h5ckpt_entry *other = h5ckpt_entry_at(node, i);
            if (origin_of(other) == origin_of(entry))
                h5ckpt_bind(overlay_node(setting, node), h5ckpt_entry_name(other), h5ckpt_entry_dtype(entry),
                            values, h5ckpt_entry_rank(entry), h5ckpt_entry_shape(entry));
        }
    }
}

static bool parse_values(const struct setting *setting, const h5ckpt_entry *entry, void *values)
{
    /* An operand is at least one line, even if it is empty. */
    size_t length = strlen(setting->value);
    char *lines =
        text_format("%s%s", setting->value, length && setting->value[length - 1] == '\n' ? "" : "\n");
    struct value_text text = {is_stream(setting->value) ? stdin
                                                        : must_have(fmemopen(lines, strlen(lines), "r")),
                              &setting->input, entry, setting->key};
    bool is_valid = h5ckpt_entry_dtype(entry) == H5CKPT_STRING ? parse_strings(&text, values)
                                                               : parse_numbers(&text, values);
    if (text.stream != stdin)
        fclose(text.stream);
    free(lines);
    return is_valid;
}

static enum outcome set_tensor(struct setting *setting, const h5ckpt_entry *entry)
{
    h5ckpt_dtype dtype = h5ckpt_entry_dtype(entry);
    if (!dtype) {
        complain("%s: %s cannot be set: %s", setting->input.path, setting->key, h5ckpt_entry_problem(entry));
        return TROUBLE;
    }
    void *values = allocate(h5ckpt_entry_elements(entry), h5ckpt_dtype_size(dtype));
    enum outcome outcome = parse_values(setting, entry, values) ? FINE : TROUBLE;
    if (!outcome) {
        bind_with_ties(setting, entry, values);
        outcome = commit(setting);
    }
    for (uint64_t i = 0; dtype == H5CKPT_STRING && i < h5ckpt_entry_elements(entry); i++)
        free((void *)((h5ckpt_bytes *)values)[i].data);
    free(values);
    return outcome;
}

/* NULL after a complaint. An empty input is refused, since that is what a failed command leaves in a pipe. */
static char *read_stdin(void)
{
    char *text = NULL;
    size_t capacity = 0;
    ssize_t size = getdelim(&text, &capacity, '\0', stdin);
    if (size > 0 && text[size - 1] && !ferror(stdin))
        return text;
    complain("expected a text on stdin, but %s", size > 0 && !text[size - 1] ? "it has a NUL"
                                                 : feof(stdin)               ? "it is empty"
                                                                             : strerror(errno));
    free(text);
    return NULL;
}

/* A shell's $(...) drops the line breaks at the end of a text, which alone is no change. */
static const char *text_to_keep(const char *given, const char *old)
{
    size_t length = strlen(given);
    return old && !strncmp(old, given, length) && !old[length + strspn(old + length, "\n")] ? old : given;
}

static enum outcome set_metadata(struct setting *setting)
{
    const h5ckpt_node *node;
    char *name, *piped = NULL;
    enum outcome outcome = find_metadata(setting->input.file, setting->key, &node, &name);
    if (!outcome && is_stream(setting->value) && !(piped = read_stdin()))
        outcome = TROUBLE;
    if (!outcome) {
        h5ckpt_set_metadata(overlay_node(setting, node), name,
                            piped ? piped : text_to_keep(setting->value, h5ckpt_metadata(node, name)));
        outcome = commit(setting);
    }
    free(piped);
    free(name);
    return outcome;
}

/* As in cat, a tensor of that very name comes first. */
static enum outcome set_key(struct setting *setting)
{
    const h5ckpt_entry *entry;
    h5ckpt_error *error = NULL;
    h5ckpt_status status = find_tensor(setting->input.file, setting->key, &entry, &error);
    if (status != H5CKPT_ERR_NOT_FOUND || !metadata_mark(setting->key))
        return status ? outcome_of(status, &error) : set_tensor(setting, entry);
    h5ckpt_error_free(error);
    return set_metadata(setting);
}

static bool is_model_folder(const char *path)
{
    struct stat about;
    bool is_folder = stat(path, &about) == 0 && S_ISDIR(about.st_mode);
    if (is_folder)
        complain("%s is a model's folder; name the file in it that is to change", path);
    return is_folder;
}

enum outcome command_set(const struct arguments *arguments)
{
    if (is_stream(arguments->operands.items[0])) {
        complain("set changes a file in place, so FILE cannot be '-'");
        return TROUBLE;
    }
    struct setting setting = {.key = arguments->operands.items[1],
                              .value = arguments->operands.items[2],
                              .overlay = must_have(h5ckpt_graph_new())};
    enum outcome outcome = inputs_open(arguments, 1, &setting.input);
    if (!outcome)
        outcome = is_model_folder(setting.input.path) ? TROUBLE : set_key(&setting);
    h5ckpt_graph_free(setting.overlay);
    input_close(&setting.input);
    return outcome;
}
