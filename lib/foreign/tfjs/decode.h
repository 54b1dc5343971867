/* From the bytes of a TF.js group to a tensor's. */
#ifndef HC_FOREIGN_TFJS_DECODE_H
#define HC_FOREIGN_TFJS_DECODE_H

#include "storage/file.h"

/* A group's shards, which hold one stream of bytes. */
struct hc_tfjs_group {
    uint32_t first_file; /* in file->files; the others follow it */
    size_t n_shards;
    const uint64_t *starts; /* of each shard in the stream, then its end */
};

static inline uint64_t hc_tfjs_group_size(const struct hc_tfjs_group *group)
{
    return group->starts[group->n_shards];
}

/* How a weight lies in its group. */
struct hc_tfjs_weight {
    h5ckpt_entry *entry;
    const struct hc_tfjs_group *group;
    uint64_t start;
    h5ckpt_dtype code; /* the type that is stored; the entry's own unless it is quantised */
    double min, scale;
    const uint64_t *string_starts; /* of each string among the bytes of all, then their end */
};

/* Gives the weight's entry its piece, and sets *end to where its bytes end in the group. If that is past the
 * group's end, the entry is not usable, and for strings *end is a lower bound. */
h5ckpt_status hc_tfjs_place(h5ckpt_file *file, struct hc_tfjs_weight *weight, uint64_t *end,
                            h5ckpt_error **err);

#endif
