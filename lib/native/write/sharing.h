/* The step that makes a plan incremental. */
#ifndef HC_NATIVE_WRITE_SHARING_H
#define HC_NATIVE_WRITE_SHARING_H

#include "native/write/base.h"

/* Cuts the outlined pieces into runs. Those that the base holds unchanged get their place, in parts that this
 * links. The others are yet to be placed. Some rank must have created the main
 * file. Not collective. */
h5ckpt_status hc_share_with_base(struct hc_save *save, struct hc_base *base, h5ckpt_error **err);

#endif
