/* h5ckpt_export_tfjs: a save of a graph that is made from the caller's groups. */
#include "base/error.h"
#include "base/options.h"
#include "catalog/lookup.h"
#include "foreign/tfjs/write.h"
#include "save/pipeline.h"

#include <stdlib.h>
#include <string.h>

enum {
    KNOWN_FLAGS = H5CKPT_TFJS_NO_MANIFEST | H5CKPT_TFJS_BIN_SUFFIX | H5CKPT_TFJS_CAST | H5CKPT_ALLOW_OVERFLOW
};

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

static h5ckpt_status export_groups(const h5ckpt_tfjs_group *groups, size_t n_groups, const char *dir,
                                   const h5ckpt_tfjs_options *options, struct hc_text *manifest,
                                   h5ckpt_error **err)
{
    bool cast = options->flags & H5CKPT_TFJS_CAST;
    h5ckpt_save_options save = {.struct_size = sizeof save,
                                .flags = options->flags & H5CKPT_ALLOW_OVERFLOW,
                                .max_part_bytes = options->shard_bytes,
                                .cast_floats = cast ? H5CKPT_F32 : H5CKPT_DTYPE_NONE,
                                .cast_integers = cast ? H5CKPT_I32 : H5CKPT_DTYPE_NONE,
                                .format = H5CKPT_FORMAT_TFJS};
    h5ckpt_graph *graph = h5ckpt_graph_new();
    h5ckpt_status status = graph ? bind_groups(graph, groups, n_groups, err) : hc_nomem(err);
    struct hc_tfjs_export export = {groups, n_groups, options->flags, manifest};
    if (status)
        hc_error_prefix(err, "%s", dir);
    else
        status = hc_save(
            &(struct hc_save_request){
                .graph = graph, .path = dir, .options = &save, .format_options = &export},
            err);
    h5ckpt_graph_free(graph);
    return status;
}

h5ckpt_status h5ckpt_export_tfjs(const h5ckpt_tfjs_group *groups, size_t n_groups, const char *dir,
                                 const h5ckpt_tfjs_options *options, char **manifest, h5ckpt_error **err)
{
    if (manifest)
        *manifest = NULL;
    if (!dir || !*dir)
        return hc_fail(err, H5CKPT_ERR_INVALID, "the folder's name is NULL or empty");
    h5ckpt_tfjs_options copy;
    struct hc_text text = {0};
    h5ckpt_status status =
        HC_OPTIONS_COPY(h5ckpt_tfjs_options, shard_bytes, &copy, options, KNOWN_FLAGS, err);
    if (!status && (!groups || !n_groups))
        status = hc_fail(err, H5CKPT_ERR_INVALID, "%s: there are no groups of weights", dir);
    if (!status)
        status = export_groups(groups, n_groups, dir, &copy, &text, err);
    if (!status && manifest)
        *manifest = text.data;
    else
        hc_text_free(&text);
    return status;
}
