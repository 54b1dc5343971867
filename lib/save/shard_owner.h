/* Whether a file that a save would replace belongs to another checkpoint. */
#ifndef HC_SAVE_SHARD_OWNER_H
#define HC_SAVE_SHARD_OWNER_H

#include "storage/publish.h"

/* `path` leads to the file that is now at `head`. H5CKPT_ERR_DUPLICATE if its name is one that only a part or
 * shard gets or, with `may_be_indexed`, if another checkpoint's index in the folder of `path` refers to it.
 */
h5ckpt_status hc_refuse_shard(const struct hc_publication *publication, const struct hc_head *head,
                              const char *path, bool may_be_indexed, h5ckpt_error **err);

#endif
