/* Whether a folder without steps is that of a new run. Starting anew by mistake would throw a run away. */
#ifndef HC_MANAGER_EARLIER_RUN_H
#define HC_MANAGER_EARLIER_RUN_H

#include "h5ckpt.h"

/* Lists the files that a rewind to -1 left, one name to a line. The next save deletes it. */
#define HC_REWOUND_NAME ".rewound"

/* Fails, and names what it found, if the folder is behind a dangling link or shows an earlier run. */
h5ckpt_status hc_require_new_run(const char *folder, h5ckpt_error **err);
/* From now on, what is in the folder shows no earlier run. */
h5ckpt_status hc_disown_earlier_run(const char *folder, h5ckpt_error **err);

#endif
