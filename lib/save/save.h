/* Saving, for the layers above. Options have been through hc_save_options_copy. */
#ifndef HC_SAVE_SAVE_H
#define HC_SAVE_SAVE_H

#include "format/formats.h"
#include "h5ckpt_team.h"

/* Checks and packs the graph, and fills `selection`, an empty catalog, with what the options take from it. */
h5ckpt_status hc_select_from_graph(h5ckpt_graph *graph, const h5ckpt_save_options *options,
                                   struct hc_catalog *selection, h5ckpt_error **err);

h5ckpt_status hc_export_as(h5ckpt_format format, const struct hc_export *job, h5ckpt_error **err);

/* h5ckpt_save with a stamp. With a team it is collective, and `err` must not be NULL. */
h5ckpt_status hc_save(const h5ckpt_team *team, h5ckpt_graph *graph, const char *path,
                      const h5ckpt_save_options *options, const struct hc_stamp *stamp, h5ckpt_error **err);

/* What follows a background save that succeeded, on its thread. Its failure is reported as the save's. */
struct hc_follow_up {
    h5ckpt_status (*run)(void *context, h5ckpt_error **err);
    void *context;
};

/* h5ckpt_saver_save with a stamp and a follow_up. */
h5ckpt_status hc_saver_start(h5ckpt_saver *saver, h5ckpt_graph *graph, const char *path,
                             const h5ckpt_save_options *options, const struct hc_stamp *stamp,
                             struct hc_follow_up follow_up, h5ckpt_error **err);

#endif
