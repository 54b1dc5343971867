/* The model in a folder that has none with a usual name. */
#ifndef HC_OPEN_ONLY_MODEL_H
#define HC_OPEN_ONLY_MODEL_H

#include "h5ckpt.h"

/* Sets *path, for free(). H5CKPT_ERR_NOT_FOUND if the folder has none, or several. */
h5ckpt_status hc_find_only_model(const char *folder, char **path, h5ckpt_error **err);

#endif
