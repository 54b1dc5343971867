/* Keeping a file under the name "<name>.<token>.bak". Its parts keep their names. */
#ifndef HC_MANAGER_ASIDE_H
#define HC_MANAGER_ASIDE_H

#include "h5ckpt.h"

/* Frees the file's name. A file that another writer has removed first is no error. */
h5ckpt_status hc_set_aside(const char *path, h5ckpt_error **err);
/* For a step that a save is about to replace. It keeps its first name too, so that a kill leaves it to be
 * resumed and its successor takes its mode. Durable unless `save_flags` has H5CKPT_SAVE_NO_SYNC. With
 * H5CKPT_SAVE_NO_REPLACE it does nothing. */
h5ckpt_status hc_keep_aside(const char *folder, int64_t step, uint32_t save_flags, h5ckpt_error **err);

#endif
