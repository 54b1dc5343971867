#ifndef HC_MANAGER_SWEEP_H
#define HC_MANAGER_SWEEP_H

#include "h5ckpt.h"

/* Deletes the temporaries of saves that died, and the parts that belong to no checkpoint, no file that was
 * set aside and no live save. It is safe beside other writers. `save_flags` may have H5CKPT_SAVE_NO_SYNC. */
h5ckpt_status hc_sweep(const char *folder, uint32_t save_flags, h5ckpt_error **err);

#endif
