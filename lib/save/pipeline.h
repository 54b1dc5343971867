/* The one way in which anything is saved: any format, from a graph or a file, to a path or to memory, alone
 * or in a team, at once or in the background. registry/writer.h describes the phases. */
#ifndef HC_SAVE_PIPELINE_H
#define HC_SAVE_PIPELINE_H

#include "registry/writer.h"
#include "rules/selection.h"

/* Options have been through hc_save_options_copy. */
struct hc_save_request {
    const h5ckpt_team *team;
    h5ckpt_graph *graph;
    const char *path;
    bool to_memory;     /* in place of `path` */
    bool in_background; /* the later phases will run on another thread */
    const h5ckpt_save_options *options;
    const void *format_options;
    struct hc_stamp stamp;
    struct hc_series series;
    /* In place of a graph: */
    struct hc_source source;
    struct hc_choice choice;
};

/* With a team these are collective, all ranks get the same result, and `err` must not be NULL. */

/* The phase that needs the source and the calling thread. hc_save_end is due whatever it returns. */
h5ckpt_status hc_save_plan(struct hc_save *save, const struct hc_save_request *request, h5ckpt_error **err);
/* The second. It alone is not collective. From here on, neither is needed if save->writes point at a
 * snapshot. */
h5ckpt_status hc_save_write(struct hc_save *save, h5ckpt_error **err);
/* The last two, unless some rank's writing failed. */
h5ckpt_status hc_save_publish(struct hc_save *save, h5ckpt_status written, h5ckpt_error **err);
/* Puts the path before a failure's message, and returns the status. */
h5ckpt_status hc_save_end(struct hc_save *save, h5ckpt_status status, h5ckpt_error **err);

/* All in turn. */
h5ckpt_status hc_save(const struct hc_save_request *request, h5ckpt_error **err);

#endif
