/* Listing the steps in a manager's folder, by name alone. */
#ifndef HC_STORAGE_STEPS_H
#define HC_STORAGE_STEPS_H

#include "base/memory.h"
#include "h5ckpt.h"

typedef HC_VECTOR(int64_t) hc_steps;

/* Replaces `steps` with the folder's, in rising order. A missing folder has none.
 *
 * A listing is no snapshot: it can miss both the step that a writer adds and the one that it prunes, and so
 * show an empty folder. The second function therefore lists until two listings agree. */
h5ckpt_status hc_list_steps_once(const char *folder, hc_steps *steps, h5ckpt_error **err);
h5ckpt_status hc_list_steps(const char *folder, hc_steps *steps, h5ckpt_error **err);

#endif
