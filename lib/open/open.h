#ifndef HC_OPEN_OPEN_H
#define HC_OPEN_OPEN_H

#include "h5ckpt_team.h"

/* h5ckpt_open. With a team it is collective: every rank gets the same checkpoint, or the same error. `err`
 * must then not be NULL. */
h5ckpt_status hc_open(const h5ckpt_team *team, const char *path, const h5ckpt_open_options *options,
                      h5ckpt_file **out, h5ckpt_error **err);
/* The same with H5CKPT_OPEN_SEALED_ONLY, for a path that must not be a folder. */
h5ckpt_status hc_open_sealed_file(const h5ckpt_team *team, const char *path, h5ckpt_file **out,
                                  h5ckpt_error **err);

#endif
