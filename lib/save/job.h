/* One save in h5ckpt's own format, in two halves: preparing it needs the source and libhdf5, and so the
 * calling thread; carrying it out needs neither, once its writes point at a snapshot. */
#ifndef HC_SAVE_JOB_H
#define HC_SAVE_JOB_H

#include "format/h5ckpt/writer.h"
#include "graph/graph.h"

struct hc_job {
    struct hc_publication publication;
    struct hc_contents contents;
    struct hc_stamp stamp;
    struct hc_meter meter;
};

/* Opens the target's folder. hc_job_end is due whatever it returns. */
h5ckpt_status hc_job_begin(struct hc_job *job, const char *path, const h5ckpt_save_options *options,
                           const struct hc_stamp *stamp, h5ckpt_error **err);
/* Lays out a layout whose catalog is a selection from `source`, and makes it the job's. */
h5ckpt_status hc_job_lay_out(struct hc_job *job, struct hc_layout *layout, const struct hc_layout *earlier,
                             struct hc_source source, uint64_t max_part_bytes, h5ckpt_error **err);
/* The same for a graph, by the layout that it kept if that still fits. */
h5ckpt_status hc_job_take_graph(struct hc_job *job, h5ckpt_graph *graph, const h5ckpt_save_options *options,
                                h5ckpt_error **err);
h5ckpt_status hc_job_run(struct hc_job *job, h5ckpt_error **err);
void hc_job_end(struct hc_job *job);

static inline struct hc_source hc_graph_source(const h5ckpt_save_options *options)
{
    return (struct hc_source){.require_finite = options->flags & H5CKPT_SAVE_REQUIRE_FINITE};
}

/* The format that the options and the path ask for. Fails for a bad path, and for formats that are only read.
 */
h5ckpt_status hc_output_format(const char *path, const h5ckpt_save_options *options, h5ckpt_format *format,
                               h5ckpt_error **err);
/* Fails unless that is h5ckpt's own. `kind` names the kind of save. */
h5ckpt_status hc_require_own_format(const char *path, const h5ckpt_save_options *options, const char *kind,
                                    h5ckpt_error **err);
/* Puts the path before a failure's message, and returns the status. */
h5ckpt_status hc_save_result(const char *path, h5ckpt_status status, h5ckpt_error **err);

#endif
