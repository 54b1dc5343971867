/* What holds for every open checkpoint, whichever reader made its catalog. */
#ifndef HC_OPEN_CHECKS_H
#define HC_OPEN_CHECKS_H

#include "storage/file.h"

/* See h5ckpt_open_options. It grows as files are added. */
uint64_t hc_default_budget(const h5ckpt_file *file);

/* Fails if a plain piece lies outside its file. Gives a problem to each tensor that its pieces do not tile,
 * and to the large ones if all together pass the budget. Sets max_load_bytes. */
h5ckpt_status hc_check_catalog(h5ckpt_file *file, uint64_t max_bytes, h5ckpt_error **err);

#endif
