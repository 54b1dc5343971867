/* Holding a checkpoint on disk against the model that it was saved from. */
#ifndef TEST_RANDOM_CHECKPOINT_H
#define TEST_RANDOM_CHECKPOINT_H

#include "model.h"

/* What a checkpoint was saved with. */
struct checkpoint {
    const char *path;
    bool safetensors;
    bool flattened; /* it is safetensors, or was converted from that */
    struct rules rules;
    h5ckpt_dtype cast_floats, cast_integers;
    uint64_t max_part_bytes;
    uint32_t flags; /* incremental, compressed, both or neither */
};

h5ckpt_file *open_checkpoint(const struct checkpoint *checkpoint);
/* It verifies, lists just what it should, and restores into a newly drawn placement of every array. */
void check_checkpoint(const struct checkpoint *checkpoint, const struct model *model);

#endif
