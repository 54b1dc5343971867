/* A manager's folder as a checkpoint. */
#ifndef HC_OPEN_LATEST_STEP_H
#define HC_OPEN_LATEST_STEP_H

#include "h5ckpt.h"

/* If the folder has a step, sets *is_found, and *path (for free()) to the latest by name. */
h5ckpt_status hc_find_latest_step(const char *folder, char **path, bool *is_found, h5ckpt_error **err);

#endif
