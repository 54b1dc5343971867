/* Detects, without libhdf5, a main file that is damaged and cannot merely have been edited. */
#ifndef HC_INDEX_DAMAGE_H
#define HC_INDEX_DAMAGE_H

#include "h5ckpt.h"

/* H5CKPT_ERR_CHECKSUM for a main file that libhdf5 has not rewritten, and that is cut short or has a damaged
 * index. Any other file passes. */
h5ckpt_status hc_refuse_damaged(const h5ckpt_file *file, h5ckpt_error **err);

#endif
