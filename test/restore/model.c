#include "model.h"

#include <stdio.h>

const char *saved_path;
h5ckpt_report *last_report;

/* Cuts the text at the last `separator` and returns what follows, or NULL. */
static char *cut(char *text, char separator)
{
    char *place = strrchr(text, separator);
    if (place)
        *place++ = '\0';
    return place;
}

static void add_tensor(struct model *model, h5ckpt_node *node, const char *name, char *sizes)
{
    uint64_t shape[H5CKPT_MAX_RANK] = {2}, elements = sizes ? 1 : 2;
    size_t rank = sizes ? 0 : 1;
    for (; sizes && *sizes; sizes += *sizes == ',')
        elements *= shape[rank++] = strtoull(sizes, &sizes, 10);
    ck_assert_uint_lt(model->count, MOST_TENSORS);
    model->elements[model->count] = elements;
    model->values[model->count] = scratch(elements * sizeof(float));
    OK(h5ckpt_bind(node, name, H5CKPT_F32, model->values[model->count++], rank, shape));
}

struct model *blank(const char *description)
{
    struct model *model = scratch(sizeof *model);
    model->graph = new_graph();
    model->root = h5ckpt_root(model->graph);
    char *rest;
    for (char *word = strtok_r(format("%s", description), " ", &rest); word;
         word = strtok_r(NULL, " ", &rest)) {
        char *target = cut(word, '>'), *sizes = cut(word, ':'), *last = cut(word, '/');
        h5ckpt_node *node = h5ckpt_at(model->root, "%s", last ? word : "");
        const char *name = last ? last : word;
        if (target)
            OK(h5ckpt_link(node, name, node_at(model, target)));
        else if (*name)
            add_tensor(model, node, name, sizes);
    }
    return model;
}

static float value_of(size_t tensor, uint64_t element)
{
    return tensor ? (float)(1000 * tensor + element) : 0;
}

struct model *filled(const char *description)
{
    struct model *model = blank(description);
    for (size_t n = 0; n < model->count; n++) {
        for (uint64_t i = 0; i < model->elements[n]; i++)
            model->values[n][i] = value_of(n + 1, i);
    }
    return model;
}

const char *sources(const struct model *model)
{
    const char *text = "";
    for (size_t n = 0; n < model->count; n++) {
        size_t source = (size_t)model->values[n][0] / 1000;
        bool whole = true;
        for (uint64_t i = 0; i < model->elements[n]; i++)
            whole &= model->values[n][i] == value_of(source, i);
        text = format("%s%s%s", text, n ? " " : "", whole ? format("%zu", source) : "?");
    }
    return text;
}

h5ckpt_node *node_at(const struct model *model, const char *path)
{
    h5ckpt_node *node = h5ckpt_find_child(model->root, path);
    ck_assert_ptr_nonnull(node);
    return node;
}

h5ckpt_file *save_and_open(h5ckpt_graph *graph, const h5ckpt_save_options *options)
{
    static int saves;
    h5ckpt_save_options quick = options ? *options : *SAVE_OPTIONS(.flags = 0);
    quick.flags |= H5CKPT_SAVE_NO_SYNC;
    saved_path = format("model-%d.h5", ++saves);
    OK(h5ckpt_save(graph, saved_path, &quick, ERR));
    return open_file(saved_path);
}

h5ckpt_file *checkpoint(const char *description)
{
    return save_and_open(filled(description)->graph, NULL);
}

static const char *short_key(const char *key)
{
    size_t prefix;
    const char *name;
    if (h5ckpt_key_split(key, &prefix, &name))
        return key;
    return format("%.*s%s", (int)(prefix - strlen(".ATTRIBUTES/")), key, name);
}

const char *keys_of(const h5ckpt_file *file)
{
    const char *text = "";
    for (size_t id = 0; id < h5ckpt_file_node_count(file); id++) {
        const h5ckpt_node *node = h5ckpt_file_node(file, (h5ckpt_id)id);
        for (size_t i = 0; i < h5ckpt_entry_count(node); i++) {
            char key[256];
            h5ckpt_entry_key(h5ckpt_entry_at(node, i), key, sizeof key);
            text = format("%s%s%s", text, *text ? " " : "", short_key(key));
        }
    }
    return text;
}

h5ckpt_report **fresh_report(void)
{
    h5ckpt_report_free(last_report);
    last_report = NULL;
    return &last_report;
}

const char *findings(void)
{
    const char *text = "";
    for (size_t i = 0; i < h5ckpt_report_count(last_report); i++) {
        const char *key = short_key(h5ckpt_report_key(last_report, i));
        const char *status = h5ckpt_status_name(h5ckpt_report_status(last_report, i)) + strlen("H5CKPT_ERR_");
        text = format("%s%s%s%s%s%s", text, i ? ", " : "", h5ckpt_report_tolerated(last_report, i) ? "~" : "",
                      status, *key ? " " : "", key);
    }
    return text;
}
