/* h5ckpt_save: a selection, written in the format asked for. */
#include "save/save.h"

#include "base/error.h"
#include "base/options.h"
#include "format/formats.h"
#include "save/collective.h"
#include "save/job.h"
#include "save/source.h"
#include "team/team.h"

h5ckpt_status hc_export_as(h5ckpt_format format, const struct hc_export *job, h5ckpt_error **err)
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
        status = hc_export_as(format,
                              &(struct hc_export){&selection, hc_graph_source(options), path, options}, err);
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
    h5ckpt_save_options resolved = *options;
    resolved.format = format;
    if (format != H5CKPT_FORMAT_H5CKPT)
        return export_graph(graph, path, format, &resolved, err);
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
