/* Restoring, for the layers above. */
#ifndef HC_RESTORE_RESTORE_H
#define HC_RESTORE_RESTORE_H

#include "h5ckpt_team.h"

/* h5ckpt_restore. With a team it is collective, every rank has the same file open, and `err` must not be
 * NULL. */
h5ckpt_status hc_restore(const h5ckpt_team *team, h5ckpt_file *file, h5ckpt_graph *graph,
                         const h5ckpt_restore_options *options, h5ckpt_error **err);

#endif
