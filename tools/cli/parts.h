/* The files of a checkpoint in parts. */
#ifndef CLI_PARTS_H
#define CLI_PARTS_H

#include "h5ckpt.h"

struct part {
    const char *path;
    uint64_t size;
    bool is_shared; /* it has another name too, so deleting this checkpoint would not free it */
};

/* False past the last, and for any format but h5ckpt's. */
bool part_at(const h5ckpt_file *file, size_t i, struct part *part);
uint64_t shared_size(const h5ckpt_file *file);

#endif
