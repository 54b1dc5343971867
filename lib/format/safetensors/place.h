/* Where the index and the shards of a sharded save go. */
#ifndef HC_FORMAT_SAFETENSORS_PLACE_H
#define HC_FORMAT_SAFETENSORS_PLACE_H

#include "storage/publish.h"

/* hc_publish_begin for the index that `path` names or stands for. The index is the last head. */
h5ckpt_status hc_safetensors_begin_sharded(struct hc_publication *publication, const char *path,
                                           uint32_t flags, h5ckpt_error **err);
/* Creates shard `number`, from 1, of `count`. */
h5ckpt_status hc_safetensors_create_shard(struct hc_publication *publication, const char *path, size_t number,
                                          size_t count, int *fd, h5ckpt_error **err);

#endif
