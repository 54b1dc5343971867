#include "side_files.h"

#include <ctype.h>
#include <dirent.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

/* The patterns are in lower case and end with NULL. The name may be in any case. */
static bool matches_any(const char *name, const char *const *patterns)
{
    char *lower = text_format("%s", name);
    for (char *at = lower; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    while (*patterns && fnmatch(*patterns, lower, 0) != 0)
        patterns++;
    free(lower);
    return *patterns;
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
                                           "group*-shard*",
                                           NULL};
    const char *ending = strrchr(name, '.');
    for (h5ckpt_format format = H5CKPT_FORMAT_H5CKPT; ending && h5ckpt_format_about(format); format++) {
        for (const char *const *suffix = h5ckpt_format_about(format)->suffixes; suffix && *suffix; suffix++) {
            if (!strcasecmp(ending, *suffix))
                return true;
        }
    }
    return matches_any(name, patterns);
}

/* A folder may hold data sets and secrets too, so only what transformers reads, and the terms of use, come
 * along. */
static bool is_kin_of_config(const char *name)
{
    static const char *const patterns[] = {"config.json",
                                           "*_config.json",
                                           "tokenizer.*",
                                           "special_tokens_map.json",
                                           "added_tokens.json",
                                           "*vocab*.json",
                                           "*vocab*.txt",
                                           "merges.txt",
                                           "*.model",
                                           "*.spm",
                                           "*.tiktoken",
                                           "bpe.codes",
                                           "tekken.json",
                                           "normalizer.json",
                                           "chat_template.*",
                                           "configuration_*.py",
                                           "modeling_*.py",
                                           "tokenization_*.py",
                                           "*processing_*.py",
                                           "readme.md",
                                           "licen[cs]e*",
                                           "notice*",
                                           NULL};
    return matches_any(name, patterns);
}

/* Nothing marks a text as attached. GGUF's "tokenizer.ggml.model" shows why just any ending will not do. */
bool is_named_as_text_file(const char *name)
{
    static const char *const patterns[] = {"*.json", "*.txt", "*.md",       "*.jinja",   "*.yaml", "*.yml",
                                           "*.toml", "*.py",  "*.tiktoken", "bpe.codes", NULL};
    return matches_any(name, patterns) || !strcmp(name, "LICENSE") || !strcmp(name, "NOTICE") ||
           !strcmp(name, "README");
}

static bool is_plain_name(const char *name)
{
    for (const char *at = name; *at; at++) {
        if (iscntrl((unsigned char)*at) || *at == '/' || *at == '\\')
            return false;
    }
    return *name && *name != '.' && strlen(name) <= NAME_MAX;
}

static struct side_file *find(const struct side_files *files, const char *name)
{
    for (size_t i = 0; i < files->count; i++) {
        if (!strcmp(files->items[i].name, name))
            return &files->items[i];
    }
    return NULL;
}

bool side_files_have(const struct side_files *files, const char *name)
{
    return find(files, name);
}

/* Takes over `source`. */
static void add(struct side_files *files, const char *name, char *source, const char *text)
{
    struct side_file *file = find(files, name);
    if (!file) {
        files->items = must_have(realloc(files->items, (files->count + 1) * sizeof *files->items));
        file = &files->items[files->count++];
        *file = (struct side_file){text_format("%s", name)};
    }
    free(file->source);
    file->source = source;
    file->text = text;
}

void side_files_add_text(struct side_files *files, const char *name, const char *text)
{
    if (files->count > MOST_SIDE_FILES)
        return;
    if (is_plain_name(name) && !holds_weights(name) && strcasecmp(name, "model.json") != 0) {
        add(files, name, NULL, text);
        return;
    }
    char *clipped = text_clipped(name, 200);
    complain("note: the text '%s' stays metadata: no file of the folder may have that name", clipped);
    free(clipped);
}

static void add_attached(struct side_files *files, const h5ckpt_node *node)
{
    for (size_t i = 0; i < h5ckpt_metadata_count(node); i++) {
        const char *name = h5ckpt_metadata_name(node, i);
        if (is_named_as_text_file(name))
            side_files_add_text(files, name, h5ckpt_metadata(node, name));
    }
}

/* The path, for free(), if this is a file that may go with a model; else NULL. */
static char *side_file_at(const char *folder, const char *name)
{
    struct stat about;
    char *path = text_format("%s/%s", folder, name);
    if (!holds_weights(name) && stat(path, &about) == 0 && S_ISREG(about.st_mode))
        return path;
    free(path);
    return NULL;
}

/* A file with one of transformers' own names stands for its folder. Any other path is listed, if it can be.
 */
static char *folder_of_model(const char *path)
{
    static const char *const usual[] = {"model.safetensors", "model.safetensors.index.json",
                                        "pytorch_model.bin", "pytorch_model.bin.index.json", NULL};
    const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    return matches_any(name, usual) ? text_format("%.*s.", (int)(name - path), path)
                                    : text_format("%s", path);
}

void side_files_gather(struct side_files *files, const struct input *input, const char *node_path)
{
    h5ckpt_id id;
    add_attached(files, h5ckpt_file_node(input->file, 0));
    if (!h5ckpt_find_node(input->file, node_path, &id, NULL) && id)
        add_attached(files, h5ckpt_file_node(input->file, id));
    char *folder = folder_of_model(input->path);
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, alphasort);
    for (int i = 0; i < count; free(entries[i++])) {
        const char *name = entries[i]->d_name;
        char *path = is_kin_of_config(name) ? side_file_at(folder, name) : NULL;
        if (path)
            add(files, name, path, NULL);
    }
    free(entries);
    free(folder);
}

void side_files_free(struct side_files *files)
{
    for (size_t i = 0; i < files->count; i++) {
        free(files->items[i].name);
        free(files->items[i].source);
    }
    free(files->items);
}

static bool is_left_behind(const char *folder, const char *name, const struct side_files *taken,
                           char *const *metadata)
{
    for (; *metadata; metadata += 2) {
        if (!strcmp(*metadata, name))
            return false;
    }
    char *path = side_file_at(folder, name);
    bool is_side_file = path;
    free(path);
    return is_side_file && !find(taken, name);
}

/* A manager's folder is never listed, since the input's path is then that of a step. */
void mention_left_behind(const char *folder, const struct side_files *taken, char *const *metadata)
{
    enum { MOST_NAMED = 8 };
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, alphasort);
    char *names = text_format("%s", "");
    for (int i = 0, named = 0; i < count; free(entries[i++])) {
        if (named > MOST_NAMED || !is_left_behind(folder, entries[i]->d_name, taken, metadata))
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
