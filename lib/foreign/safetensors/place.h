/* Where a save's files go. */
#ifndef HC_FOREIGN_SAFETENSORS_PLACE_H
#define HC_FOREIGN_SAFETENSORS_PLACE_H

#include "storage/publish.h"

/* hc_publish_begin for the file at `path` or, if the save is to be sharded or the path leads to an index, for
 * the index, which is then the last head. */
h5ckpt_status hc_safetensors_begin(struct hc_publication *publication, const char *path, uint32_t flags,
                                   bool is_sharded, h5ckpt_error **err);
/* Creates shard `number`, from 1, of `count`. */
h5ckpt_status hc_safetensors_create_shard(struct hc_publication *publication, const char *path, size_t number,
                                          size_t count, struct hc_sink *sink, h5ckpt_error **err);

#endif
