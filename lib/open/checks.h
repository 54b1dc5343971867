/* What holds for every open checkpoint, whichever reader made its catalog. */
#ifndef HC_OPEN_CHECKS_H
#define HC_OPEN_CHECKS_H

#include "storage/file.h"

/* Fails if a plain piece lies outside its file. Gives a problem to each tensor that its pieces do not tile,
 * and to the large ones if all together pass the budget. */
h5ckpt_status hc_check_catalog(h5ckpt_file *file, h5ckpt_error **err);

#endif
