/* A tensor of a merged checkpoint, whose values are read from the inputs as the save asks for them. */
#ifndef CLI_BLEND_H
#define CLI_BLEND_H

#include "compare.h"

struct blend {
    size_t count;            /* of sources: their mean is taken */
    h5ckpt_error **error;    /* gets the cause of a failure */
    h5ckpt_bytes *strings;   /* once they are bound */
    struct tensor sources[]; /* of one type and shape */
};

/* Blends that are bound with the same `blend` are stored once. Strings are read at once. */
h5ckpt_status blend_bind(struct blend *blend, h5ckpt_node *node, const char *name);

#endif
