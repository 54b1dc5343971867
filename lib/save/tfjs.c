#include "base/error.h"
#include "base/options.h"
#include "catalog/lookup.h"
#include "format/tfjs/write.h"
#include "save/save.h"

#include <stdlib.h>
#include <string.h>

enum { KNOWN_FLAGS = H5CKPT_TFJS_NO_MANIFEST | H5CKPT_TFJS_BIN_SUFFIX | H5CKPT_TFJS_CAST };

/* Every weight is a tensor of the root, under its whole name, so the selection keeps their order. */
static h5ckpt_status bind_weight(h5ckpt_graph *graph, const h5ckpt_tfjs_weight *weight, h5ckpt_error **err)
{
    if (!weight->name || !*weight->name)
        return hc_fail(err, H5CKPT_ERR_INVALID, "it has no name");
    if (!hc_is_text(weight->name, strlen(weight->name)))
        return hc_fail(err, H5CKPT_ERR_UNSUPPORTED, "the name '%s' is not UTF-8", weight->name);
    if (!weight->tensor)
        return hc_fail(err, H5CKPT_ERR_INVALID, "'%s' has no data", weight->name);
    if (hc_find_entry(h5ckpt_root(graph), weight->name, SIZE_MAX))
        return hc_fail(err, H5CKPT_ERR_DUPLICATE, "the name '%s' occurs twice", weight->name);
    h5ckpt_bind_tensor(h5ckpt_root(graph), weight->name, weight->tensor);
    return h5ckpt_graph_status(graph, err);
}

static h5ckpt_status bind_groups(h5ckpt_graph *graph, const h5ckpt_tfjs_group *groups, size_t n_groups,
                                 h5ckpt_error **err)
{
    for (size_t group = 0; group < n_groups; group++) {
        if (groups[group].n_weights && !groups[group].weights)
            return hc_fail(err, H5CKPT_ERR_INVALID, "the weights of group %zu are NULL", group + 1);
        for (size_t i = 0; i < groups[group].n_weights; i++) {
            h5ckpt_status status = bind_weight(graph, &groups[group].weights[i], err);
            if (status) {
                hc_error_prefix(err, "weight %zu of group %zu", i + 1, group + 1);
                return status;
            }
        }
    }
    return H5CKPT_OK;
}

/* Save options have no cast for complex types. */
static void narrow_complex(struct hc_catalog *selection)
{
    for (size_t i = 0; i < selection->entries.count; i++) {
        h5ckpt_entry *entry = selection->entries.items[i];
        if (entry->dtype == H5CKPT_C128) {
            entry->dtype = H5CKPT_C64;
            entry->size /= 2;
        }
    }
}

static h5ckpt_status write_selection(const struct hc_export *job, const h5ckpt_tfjs_group *groups,
                                     size_t n_groups, uint32_t flags, struct hc_text *manifest,
                                     h5ckpt_error **err)
{
    struct hc_catalog *selection = job->selection;
    size_t *lengths = hc_arena_array(hc_catalog_arena(selection), n_groups, sizeof *lengths);
    if (!lengths)
        return hc_nomem(err);
    for (size_t group = 0; group < n_groups; group++)
        lengths[group] = groups[group].n_weights;
    if (flags & H5CKPT_TFJS_CAST)
        narrow_complex(selection);
    return hc_tfjs_write_groups(job, &(struct hc_tfjs_layout){lengths, n_groups, flags}, manifest, err);
}

static h5ckpt_status export_groups(const h5ckpt_tfjs_group *groups, size_t n_groups, const char *dir,
                                   const h5ckpt_tfjs_options *options, struct hc_text *manifest,
                                   h5ckpt_error **err)
{
    bool cast = options->flags & H5CKPT_TFJS_CAST;
    h5ckpt_save_options save = {.struct_size = sizeof save,
                                .max_part_bytes = options->shard_bytes,
                                .cast_floats = cast ? H5CKPT_F32 : H5CKPT_DTYPE_NONE,
                                .cast_integers = cast ? H5CKPT_I32 : H5CKPT_DTYPE_NONE,
                                .format = H5CKPT_FORMAT_TFJS};
    struct hc_catalog selection;
    h5ckpt_status status = hc_catalog_init(&selection, HC_OF_SELECTION, err);
    if (status)
        return status;
    h5ckpt_graph *graph = h5ckpt_graph_new();
    status = graph ? bind_groups(graph, groups, n_groups, err) : hc_nomem(err);
    if (!status)
        status = hc_select_from_graph(graph, &save, &selection, err);
    struct hc_export job = {.selection = &selection, .path = dir, .options = &save};
    if (!status)
        status = write_selection(&job, groups, n_groups, options->flags, manifest, err);
    hc_catalog_free(&selection);
    h5ckpt_graph_free(graph);
    return status;
}

h5ckpt_status h5ckpt_export_tfjs(const h5ckpt_tfjs_group *groups, size_t n_groups, const char *dir,
                                 const h5ckpt_tfjs_options *options, char **manifest, h5ckpt_error **err)
{
    if (manifest)
        *manifest = NULL;
    if (!dir)
        return hc_fail(err, H5CKPT_ERR_INVALID, "the folder is NULL");
    h5ckpt_tfjs_options copy;
    struct hc_text text = {0};
    h5ckpt_status status =
        HC_OPTIONS_COPY(h5ckpt_tfjs_options, shard_bytes, &copy, options, KNOWN_FLAGS, err);
    if (!status && (!groups || !n_groups))
        status = hc_fail(err, H5CKPT_ERR_INVALID, "there are no groups of weights");
    if (!status)
        status = export_groups(groups, n_groups, dir, &copy, &text, err);
    if (status)
        hc_error_prefix(err, "%s", dir);
    if (!status && manifest)
        *manifest = text.data;
    else
        hc_text_free(&text);
    return status;
}
