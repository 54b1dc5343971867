/* Hugging Face's index of a sharded model, which names the file of each tensor. */
#ifndef HC_FOREIGN_CONTAINER_WEIGHT_MAP_H
#define HC_FOREIGN_CONTAINER_WEIGHT_MAP_H

#include "registry/format.h"

#define HC_WEIGHT_MAP "weight_map"

struct hc_shard {
    const char *name;
    uint32_t number; /* as a stored file */
    const struct json_t *weight_map;
    struct hc_map *found;
};

/* Opens each shard in turn for `read`, which claims the tensors that it finds. A tensor that the index
 * expects and no shard claims is H5CKPT_ERR_FORMAT. Keras's index `has_groups` in place of tensors: those are
 * not claimed, and may each have a list of files. */
typedef h5ckpt_status (*hc_read_shard)(void *context, struct hc_shard *shard, h5ckpt_error **err);
h5ckpt_status hc_weight_map_read(const struct hc_probe *probe, bool has_groups, hc_read_shard read,
                                 void *context, h5ckpt_error **err);
/* A tensor that the index does not assign to this shard is left from an earlier model. */
h5ckpt_status hc_shard_claim(struct hc_shard *shard, const char *tensor, bool *is_assigned,
                             h5ckpt_error **err);
/* The name of the first shard, or NULL if the document is no such index. */
const char *hc_weight_map_first(struct json_t *document);
/* A format's `list_shards`. */
h5ckpt_status hc_weight_map_list(const struct hc_probe *probe, struct hc_references *shards,
                                 h5ckpt_error **err);

#endif
