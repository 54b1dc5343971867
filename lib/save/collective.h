#ifndef HC_SAVE_COLLECTIVE_H
#define HC_SAVE_COLLECTIVE_H

#include "h5ckpt_team.h"
#include "storage/file.h"

/* Each rank writes its own parts, and rank 0 commits a main file that describes them all. */
h5ckpt_status hc_save_collectively(const h5ckpt_team *team, h5ckpt_graph *graph, const char *path,
                                   const h5ckpt_save_options *options, const struct hc_stamp *stamp,
                                   h5ckpt_error **err);

#endif
