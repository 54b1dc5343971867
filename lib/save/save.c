/* h5ckpt_save and h5ckpt_convert: a selection, written in the format asked for. */
#include "save/save.h"

#include "base/error.h"
#include "base/options.h"
#include "format/formats.h"
#include "save/collective.h"
#include "save/job.h"
#include "save/selection.h"
#include "team/team.h"
#include "transfer/strings.h"

#include <stdlib.h>

static h5ckpt_status export_as(h5ckpt_format format, const struct hc_export *job, h5ckpt_error **err)
{
    return format == H5CKPT_FORMAT_TFJS ? hc_tfjs_write(job, err) : hc_safetensors_write(job, err);
}

static h5ckpt_status export_graph(h5ckpt_graph *graph, const char *path, h5ckpt_format format,
                                  const h5ckpt_save_options *options, h5ckpt_error **err)
{
    struct hc_catalog selection;
    h5ckpt_status status = hc_catalog_init(&selection, HC_OF_SELECTION, err);
    if (status)
        return status;
    status = hc_select_from_graph(graph, options, &selection, err);
    if (!status)
        status =
            export_as(format, &(struct hc_export){&selection, hc_graph_source(options), path, options}, err);
    hc_catalog_free(&selection);
    return status;
}

static h5ckpt_status save_alone(h5ckpt_graph *graph, const char *path, const h5ckpt_save_options *options,
                                const struct hc_stamp *stamp, h5ckpt_error **err)
{
    h5ckpt_format format;
    h5ckpt_status status = h5ckpt_graph_status(graph, err);
    if (!status)
        status = hc_output_format(path, options, &format, err);
    if (status)
        return status;
    if (format != H5CKPT_FORMAT_H5CKPT)
        return export_graph(graph, path, format, options, err);
    struct hc_job job;
    status = hc_job_begin(&job, path, options, stamp, err);
    if (!status)
        status = hc_job_take_graph(&job, graph, options, err);
    if (!status)
        status = hc_job_run(&job, err);
    hc_job_end(&job);
    return status;
}

h5ckpt_status hc_save(const h5ckpt_team *team, h5ckpt_graph *graph, const char *path,
                      const h5ckpt_save_options *options, const struct hc_stamp *stamp, h5ckpt_error **err)
{
    h5ckpt_status status = team ? hc_save_collectively(team, graph, path, options, stamp, err)
                                : save_alone(graph, path, options, stamp, err);
    /* Ranks may spell the path differently, and none should return while another is still deleting its parts.
     */
    return status ? hc_team_agree(team, hc_save_result(path, status, err), err) : H5CKPT_OK;
}

h5ckpt_status h5ckpt_save(h5ckpt_graph *graph, const char *path, const h5ckpt_save_options *options,
                          h5ckpt_error **err)
{
    h5ckpt_save_options checked;
    h5ckpt_status status = hc_save_options_copy(&checked, options, err);
    return status ? status : hc_save(NULL, graph, path, &checked, NULL, err);
}

/* Other formats do not say which of their strings are text, and an edit may have changed that in ours. */
static h5ckpt_status mark_text(const struct hc_source *source, h5ckpt_entry *entry, h5ckpt_error **err)
{
    entry->flags = entry->same_as ? entry->same_as->flags : 0;
    if (entry->dtype != H5CKPT_STRING || entry->rank || !entry->size || entry->size > HC_MAX_TEXT_BYTES ||
        entry->same_as)
        return H5CKPT_OK;
    struct hc_piece whole = {.box = {hc_origin, &entry->size}, .size = entry->size};
    char *bytes = hc_aligned(entry->size);
    h5ckpt_status status =
        bytes ? hc_fetch(source, &(struct hc_write){entry, &whole}, 0, bytes, entry->size, err)
              : hc_nomem(err);
    if (!status && hc_is_text(bytes, entry->size))
        entry->flags = HC_TEXT;
    free(bytes);
    return status;
}

static h5ckpt_status write_converted(struct hc_layout *layout, struct hc_source source, const char *path,
                                     const h5ckpt_save_options *options, h5ckpt_error **err)
{
    struct hc_job job;
    h5ckpt_status status = hc_job_begin(&job, path, options, &source.file->stamp, err);
    for (size_t i = 0; !status && i < layout->catalog.entries.count; i++)
        status = mark_text(&source, layout->catalog.entries.items[i], err);
    if (!status)
        status = hc_job_lay_out(&job, layout, NULL, source, options->max_part_bytes, err);
    if (!status)
        status = hc_job_run(&job, err);
    hc_job_end(&job);
    return status;
}

static h5ckpt_status convert(h5ckpt_file *file, const char *path, const h5ckpt_convert_options *options,
                             const h5ckpt_save_options *save, h5ckpt_error **err)
{
    h5ckpt_format format;
    h5ckpt_id root;
    struct hc_layout *layout;
    h5ckpt_status status = hc_output_format(path, save, &format, err);
    if (!status)
        status = h5ckpt_find_node(file, options->node ? options->node : "", &root, err);
    if (!status)
        status = hc_layout_new(&layout, err);
    if (status)
        return status;
    struct hc_choice choice = {.root = h5ckpt_file_node(file, root),
                               .skip_unsupported = options->flags & H5CKPT_CONVERT_SKIP_UNSUPPORTED};
    struct hc_source source = {file, !(options->flags & H5CKPT_CONVERT_NO_VERIFY),
                               save->flags & H5CKPT_SAVE_REQUIRE_FINITE};
    status = hc_select_for_save(NULL, status, choice, save, &layout->catalog, err);
    if (status)
        hc_error_prefix(err, "%s", file->path);
    else if (format == H5CKPT_FORMAT_H5CKPT)
        status = write_converted(layout, source, path, save, err);
    else
        status = export_as(format, &(struct hc_export){&layout->catalog, source, path, save}, err);
    hc_layout_release(layout);
    return status;
}

h5ckpt_status h5ckpt_convert(h5ckpt_file *file, const char *path, const h5ckpt_convert_options *options,
                             h5ckpt_error **err)
{
    h5ckpt_convert_options checked;
    h5ckpt_save_options save;
    const uint32_t flags = H5CKPT_CONVERT_NO_VERIFY | H5CKPT_CONVERT_SKIP_UNSUPPORTED;
    h5ckpt_status status = HC_OPTIONS_COPY(h5ckpt_convert_options, save, &checked, options, flags, err);
    if (!status)
        status = hc_save_options_copy(&save, checked.save, err);
    return status ? status : hc_save_result(path, convert(file, path, &checked, &save, err), err);
}
