/* Writing one group's tensors as a stream of bytes that is cut into shards. */
#ifndef HC_FOREIGN_TFJS_PACK_H
#define HC_FOREIGN_TFJS_PACK_H

#include "registry/writer.h"

struct hc_tfjs_shards {
    size_t group;        /* from 1 */
    size_t first, count; /* of the save's writes */
    uint64_t size, shard_bytes;
    bool bin_suffix;
};

/* The bytes that the entry takes in its group. */
uint64_t hc_tfjs_packed_size(const h5ckpt_entry *entry);
uint64_t hc_tfjs_shard_count(const struct hc_tfjs_shards *shards);

h5ckpt_status hc_tfjs_pack(struct hc_save *save, const struct hc_tfjs_shards *shards, h5ckpt_error **err);

#endif
