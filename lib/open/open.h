#ifndef HC_OPEN_OPEN_H
#define HC_OPEN_OPEN_H

#include "h5ckpt_team.h"

/* h5ckpt_open. With a team it is collective: every rank gets the same checkpoint, or the same error. `err`
 * must then not be NULL. */
h5ckpt_status hc_open(const h5ckpt_team *team, const char *path, const h5ckpt_open_options *options,
                      h5ckpt_file **out, h5ckpt_error **err);
/* The same for a manager's file, which is never a folder. Evident damage is refused before libhdf5 sees it.
 */
h5ckpt_status hc_open_step(const h5ckpt_team *team, const char *path, uint32_t open_flags, h5ckpt_file **out,
                           h5ckpt_error **err);

#endif
