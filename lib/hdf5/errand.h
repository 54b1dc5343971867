/* Work inside libhdf5, on a thread of its own. No libhdf5 type here. */
#ifndef HC_HDF5_ERRAND_H
#define HC_HDF5_ERRAND_H

#include "h5ckpt.h"

struct hc_errand;

/* Whether libhdf5 is thread-safe. Only on the program's thread. */
bool hc_errands_are_possible(void);
/* Only if they are. Once this returns, the work holds libhdf5's lock, and keeps it to its end. So it waits
 * for nobody, whoever waits for it, and the program's H5close() or exit() cannot cut it short. NULL if that
 * cannot be had: libhdf5 is in use, perhaps by a callback of its own that we are called from. */
struct hc_errand *hc_errand_start(h5ckpt_status (*work)(void *context, h5ckpt_error **err), void *context);
/* Waits, frees it and returns the work's result. Accepts NULL. */
h5ckpt_status hc_errand_finish(struct hc_errand *errand, h5ckpt_error **err);

#endif
