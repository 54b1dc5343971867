#include "checkpoint.h"

#include "compare.h"

h5ckpt_file *open_checkpoint(const struct checkpoint *checkpoint)
{
    bool has_index = checkpoint->safetensors && checkpoint->max_part_bytes;
    return open_file(format("%s%s", checkpoint->path, has_index ? ".index.json" : ""));
}

static h5ckpt_dtype saved_dtype(const struct checkpoint *checkpoint, h5ckpt_dtype dtype)
{
    if (is_float(dtype) && checkpoint->cast_floats)
        return checkpoint->cast_floats;
    return is_integer(dtype) && checkpoint->cast_integers ? checkpoint->cast_integers : dtype;
}

/* No part is left over from an earlier save, and none is past the bound where that is promised. */
static void check_parts(const struct checkpoint *checkpoint, const h5ckpt_file *file)
{
    size_t count;
    char **parts = find_files(format("%s.*.part", checkpoint->path), &count);
    uint64_t total = size_of_file(checkpoint->path);
    for (size_t i = 0; i < count; i++) {
        total += size_of_file(parts[i]);
        if (checkpoint->max_part_bytes >= 64 << 10)
            ck_assert_uint_le(size_of_file(parts[i]), checkpoint->max_part_bytes);
    }
    ck_assert_uint_eq(total, h5ckpt_file_size(file));
}

static void check_metadata(const struct model *model, size_t node, const h5ckpt_node *saved)
{
    ck_assert_ptr_nonnull(saved);
    for (size_t i = 0; i < MAX_METADATA; i++)
        ck_assert_pstr_eq(h5ckpt_metadata(saved, metadata_name(i)), model->metadata[node][i]);
}

static void check_nodes(const struct checkpoint *checkpoint, const struct model *model,
                        const h5ckpt_node *root)
{
    for (size_t node = 1; node < model->n_nodes; node++) {
        const h5ckpt_node *found[2] = {NULL, NULL};
        for (int which = 0; which < 2; which++) {
            const char *path = saved_path(&checkpoint->rules, node_path(model, node, which));
            if (path)
                check_metadata(model, node, found[which] = h5ckpt_find_child(root, path));
        }
        ck_assert_msg(!found[0] || !found[1] || found[0] == found[1], "a shared node was saved twice");
    }
}

/* safetensors has one list, where a node's items are named by each of its paths. */
static void check_flat_metadata(const struct checkpoint *checkpoint, const struct model *model,
                                const h5ckpt_node *root)
{
    for (size_t node = 1; node < model->n_nodes; node++) {
        for (int which = 0; which < 2; which++) {
            const char *path = saved_path(&checkpoint->rules, node_path(model, node, which));
            for (size_t i = 0; path && i < MAX_METADATA; i++)
                ck_assert_pstr_eq(h5ckpt_metadata(root, format("%s/%s", path, metadata_name(i))),
                                  model->metadata[node][i]);
        }
    }
}

static void check_entries(const struct checkpoint *checkpoint, const struct model *model,
                          const h5ckpt_file *file)
{
    size_t wanted = 0, found = 0;
    for (const struct tensor *tensor = model->tensors; tensor < model->tensors + model->n_tensors; tensor++) {
        if (!is_saved(&checkpoint->rules, model, tensor))
            continue;
        size_t n_keys = 0, n_found = 0;
        for (int which = 0; which < 2; which++) {
            const char *key = saved_path(&checkpoint->rules, tensor_path(model, tensor, which));
            const h5ckpt_entry *entry = key ? h5ckpt_find_entry(h5ckpt_file_node(file, 0), key) : NULL;
            n_keys += key != NULL;
            n_found += entry && h5ckpt_entry_dtype(entry) == saved_dtype(checkpoint, tensor->array->dtype);
        }
        wanted += checkpoint->flattened ? n_keys : 1;
        ck_assert_msg(n_found == n_keys, "%s: %s has its type under %zu of %zu keys", checkpoint->path,
                      tensor_path(model, tensor, 0), n_found, n_keys);
    }
    for (size_t id = 0; id < h5ckpt_file_node_count(file); id++)
        found += h5ckpt_entry_count(h5ckpt_file_node(file, (h5ckpt_id)id));
    ck_assert_uint_eq(found, wanted);
}

static void check_restore(const struct checkpoint *checkpoint, const struct model *model, h5ckpt_file *file)
{
    const struct rules *rules = &checkpoint->rules;
    struct model target = *model;
    bool casts = model->castable && one_in(2), shards = one_in(2), callbacks = one_in(3);
    for (size_t i = 0; i < target.n_tensors; i++) {
        struct array values = *model->tensors[i].array;
        values.dtype = casts ? draw_related_dtype(values.dtype) : saved_dtype(checkpoint, values.dtype);
        target.tensors[i].array = draw_placement(values, shards, callbacks);
    }
    h5ckpt_restore_options options =
        *RESTORE_OPTIONS(.renames = rules->renames, .n_renames = rules->n_renames,
                         .include = *rules->include ? rules->include : NULL,
                         .exclude = *rules->exclude ? rules->exclude : NULL, .progress = check_progress,
                         .threads = draw(5));
    options.flags = (casts ? H5CKPT_ALLOW_CAST : 0) | (one_in(4) ? H5CKPT_VERIFY_FIRST : 0);
    h5ckpt_graph *graph = build_graph(&target);
    OK(h5ckpt_restore(file, graph, &options, ERR));
    for (const struct tensor *tensor = target.tensors; tensor < target.tensors + target.n_tensors; tensor++) {
        const char *label = format("%s: %s", checkpoint->path, tensor_path(model, tensor, 0));
        if (is_saved(rules, model, tensor))
            check_values(tensor->array, label);
        else
            check_blank(tensor->array, label);
    }
    h5ckpt_graph_free(graph);
}

void check_checkpoint(const struct checkpoint *checkpoint, const struct model *model)
{
    h5ckpt_file *file = open_checkpoint(checkpoint);
    ck_assert_pstr_eq(h5ckpt_file_changes(file), NULL);
    OK(h5ckpt_verify(file, RESTORE_OPTIONS(.threads = draw(5)), ERR));
    check_metadata(model, 0, h5ckpt_file_node(file, 0));
    if (!checkpoint->safetensors)
        check_parts(checkpoint, file);
    if (checkpoint->flattened)
        check_flat_metadata(checkpoint, model, h5ckpt_file_node(file, 0));
    else
        check_nodes(checkpoint, model, h5ckpt_file_node(file, 0));
    check_entries(checkpoint, model, file);
    check_restore(checkpoint, model, file);
}
