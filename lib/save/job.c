#include "save/job.h"

#include "base/error.h"
#include "format/replace.h"
#include "save/source.h"

h5ckpt_status hc_output_format(const char *path, const h5ckpt_save_options *options, h5ckpt_format *format,
                               h5ckpt_error **err)
{
    *format = options->format;
    if (!path || !*path)
        return hc_fail(err, H5CKPT_ERR_INVALID, "the path is NULL or empty");
    if (*format == H5CKPT_FORMAT_AUTO) {
        bool safetensors =
            hc_ends_with(path, ".safetensors") || hc_ends_with(path, ".safetensors.index.json");
        *format = safetensors ? H5CKPT_FORMAT_SAFETENSORS : H5CKPT_FORMAT_H5CKPT;
    }
    if (*format == H5CKPT_FORMAT_HDF5 || *format == H5CKPT_FORMAT_TENSORFLOW)
        return hc_fail(err, H5CKPT_ERR_UNSUPPORTED,
                       "plain HDF5 and TensorFlow checkpoints can be read, but not written");
    return H5CKPT_OK;
}

h5ckpt_status hc_require_own_format(const char *path, const h5ckpt_save_options *options, const char *kind,
                                    h5ckpt_error **err)
{
    h5ckpt_format format;
    h5ckpt_status status = hc_output_format(path, options, &format, err);
    if (!status && format != H5CKPT_FORMAT_H5CKPT)
        return hc_fail(err, H5CKPT_ERR_UNSUPPORTED, "%s writes only h5ckpt's own format", kind);
    return status;
}

h5ckpt_status hc_save_result(const char *path, h5ckpt_status status, h5ckpt_error **err)
{
    if (status)
        hc_error_prefix(err, "saving %s", path ? path : "(NULL)");
    return status;
}

h5ckpt_status hc_job_begin(struct hc_job *job, const char *path, const h5ckpt_save_options *options,
                           const struct hc_stamp *stamp, h5ckpt_error **err)
{
    *job =
        (struct hc_job){.stamp = stamp ? *stamp : (struct hc_stamp){0}, .meter = hc_meter_of_save(options)};
    return hc_replace_begin(&job->publication, path, options->flags, err);
}

h5ckpt_status hc_job_lay_out(struct hc_job *job, struct hc_layout *layout, const struct hc_layout *earlier,
                             struct hc_source source, uint64_t max_part_bytes, h5ckpt_error **err)
{
    struct hc_partition partition = {max_part_bytes, job->publication.name, job->publication.token, 0};
    bool sharded;
    h5ckpt_status status = hc_layout_outline(layout, &sharded, err);
    if (!status)
        status = sharded || max_part_bytes ? hc_layout_place_in_parts(layout, &partition, err)
                                           : hc_layout_place(layout, err);
    if (!status)
        status = hc_layout_finish(layout, earlier, err);
    return status ? status : hc_contents_init(&job->contents, layout, source, err);
}

h5ckpt_status hc_job_take_graph(struct hc_job *job, h5ckpt_graph *graph, const h5ckpt_save_options *options,
                                h5ckpt_error **err)
{
    h5ckpt_status status = hc_graph_refresh(graph, err);
    if (status)
        return status;
    struct hc_layout *kept = graph->layout, *layout;
    uint64_t options_hash = hc_selection_hash(options);
    if (kept && kept->revision == graph->revision && kept->options_hash == options_hash)
        return hc_contents_init(&job->contents, kept, hc_graph_source(options), err);
    status = hc_layout_new(&layout, err);
    if (status)
        return status;
    layout->revision = graph->revision;
    layout->options_hash = options_hash;
    status = hc_select_for_save(NULL, status, (struct hc_choice){.root = h5ckpt_root(graph)}, options,
                                &layout->catalog, err);
    if (!status)
        status = hc_check_bound_shards(&layout->catalog, err);
    if (!status)
        status = hc_job_lay_out(job, layout, kept, hc_graph_source(options), options->max_part_bytes, err);
    /* The names of parts are unique to one save, so their layout cannot serve another. */
    bool reusable = !status && !layout->token;
    if (reusable) {
        graph->layout = layout;
        graph->release_layout = hc_layout_release;
    }
    hc_layout_release(reusable ? kept : layout);
    return status;
}

h5ckpt_status hc_job_run(struct hc_job *job, h5ckpt_error **err)
{
    job->meter.total = job->contents.total_bytes;
    h5ckpt_status status = hc_publish_create_main(&job->publication, err);
    if (!status)
        status = hc_write_parts(&job->contents, &job->publication, &job->meter, err);
    return status ? status : hc_write_main(&job->contents, &job->stamp, &job->publication, &job->meter, err);
}

void hc_job_end(struct hc_job *job)
{
    hc_publish_end(&job->publication);
    hc_contents_free(&job->contents);
}
