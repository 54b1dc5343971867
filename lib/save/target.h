/* What a save may not write to, although the file system would let it. */
#ifndef HC_SAVE_TARGET_H
#define HC_SAVE_TARGET_H

#include "registry/format.h"
#include "registry/writer.h"

/* For a save whose publication has begun. It refuses to replace a shard or part of another checkpoint, and to
 * export into a folder that stands for another model. Unless the options name the format, it also refuses a
 * name that suggests another format, and a file that holds one. */
h5ckpt_status hc_check_target(const struct hc_save *save, const struct hc_format *format, h5ckpt_error **err);

#endif
