/* Each line of the input is a letter and a text: n moves to a node, t binds a tensor there, l links it into
 * the root and c the root into it, m sets metadata; i, x and a add a pattern, p and f the two sides of a
 * rename, and k a key to look up. */
#include "fuzz.h"

#include <stdlib.h>
#include <string.h>

enum { MOST = 8, VALUES = 4 };

struct list {
    const char *items[MOST + 1];
    size_t count;
};

struct script {
    h5ckpt_graph *graph;
    h5ckpt_node *node;
    struct list include, exclude, allow_only, program, file, keys;
    h5ckpt_rename renames[MOST];
    size_t n_renames;
    int32_t values[VALUES];
};

static void add(struct list *list, const char *text)
{
    if (list->count < MOST)
        list->items[list->count++] = text;
}

static const char *const *patterns(const struct list *list)
{
    return list->count ? list->items : NULL;
}

static void obey(struct script *script, char letter, const char *text)
{
    static const char letters[] = "ixapfk";
    struct list *lists[] = {&script->include, &script->exclude, &script->allow_only,
                            &script->program, &script->file,    &script->keys};
    h5ckpt_node *root = h5ckpt_root(script->graph);
    if (letter == 'n')
        script->node = h5ckpt_at(root, "%s", text);
    else if (letter == 't')
        H5CKPT_BIND_SCALAR(script->node, text, &script->values[strlen(text) % VALUES]);
    else if (letter == 'l')
        h5ckpt_link(root, text, script->node);
    else if (letter == 'c')
        h5ckpt_link(script->node, text, root);
    else if (letter == 'm')
        h5ckpt_set_metadata(script->node, text, text);
    else if (strchr(letters, letter))
        add(lists[strchr(letters, letter) - letters], text);
}

static void use_key(const struct script *script, h5ckpt_file *file, const h5ckpt_restore_options *options,
                    const char *key)
{
    size_t prefix_length;
    const char *name;
    if (!h5ckpt_key_split(key, &prefix_length, &name))
        EXPECT(name == key + prefix_length && key[prefix_length - 1] == '/');
    EXPECT(h5ckpt_pattern_matches("**", key));
    for (size_t i = 0; i < script->include.count; i++)
        h5ckpt_pattern_matches(script->include.items[i], key);
    h5ckpt_error *error = NULL;
    const h5ckpt_entry *entry;
    EXPECT(!h5ckpt_find_tensor(file, key, &entry, &error) == !error);
    h5ckpt_error_free(error);
    h5ckpt_graph *graph;
    EXPECT(!h5ckpt_load(file, key, options, &graph, NULL) == !!graph);
    h5ckpt_graph_free(graph);
}

static void restore(struct script *script, const char *path)
{
    h5ckpt_file *file;
    h5ckpt_error *error = NULL;
    if (h5ckpt_open(path, NULL, &file, &error))
        fuzz_fail("the output opens", error);
    fuzz_check_names(file);
    h5ckpt_restore_options options = {.struct_size = sizeof options,
                                      .flags = script->allow_only.count ? H5CKPT_ALLOW_MISSING : 0,
                                      .renames = script->renames,
                                      .n_renames = script->n_renames,
                                      .include = patterns(&script->include),
                                      .exclude = patterns(&script->exclude),
                                      .allow_only = patterns(&script->allow_only)};
    EXPECT(!h5ckpt_restore(file, script->graph, &options, &error) == !error);
    h5ckpt_error_free(error);
    for (size_t i = 0; i < script->keys.count; i++)
        use_key(script, file, &options, script->keys.items[i]);
    h5ckpt_close(file);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size), *rest;
    struct script script = {.graph = h5ckpt_graph_new()};
    EXPECT(text && script.graph);
    script.node = h5ckpt_root(script.graph);
    for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
        obey(&script, line[0], line + 1);
    for (size_t i = 0; i < script.program.count && i < script.file.count; i++)
        script.renames[script.n_renames++] = (h5ckpt_rename){script.program.items[i], script.file.items[i]};

    fuzz_enter_empty_folder();
    h5ckpt_save_options options = {.struct_size = sizeof options, .flags = H5CKPT_SAVE_NO_SYNC};
    if (!h5ckpt_save(script.graph, "all.safetensors", &options, NULL))
        restore(&script, "all.safetensors");
    options.renames = script.renames;
    options.n_renames = script.n_renames;
    options.include = patterns(&script.include);
    options.exclude = patterns(&script.exclude);
    if (!h5ckpt_save(script.graph, "chosen.h5", &options, NULL)) {
        fuzz_check_output("chosen.h5");
        restore(&script, "chosen.h5");
    }
    h5ckpt_graph_free(script.graph);
    free(text);
    return 0;
}
