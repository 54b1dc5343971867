/* The states of the golden files, which other tests of the format save too. Never change their values. */
#ifndef TEST_SAMPLE_H
#define TEST_SAMPLE_H

#include "h5ckpt.h"

enum sample_kind {
    SAMPLE_SINGLE,
    SAMPLE_DTYPES,
    SAMPLE_SHARDED,
    SAMPLE_PARTS,
    SAMPLE_SMALL_FLOATS,
    SAMPLE_LINKED,
    SAMPLE_COMPRESSED,
    SAMPLE_COMPRESSED_PARTS,
    SAMPLE_KINDS
};

struct sample {
    const char *name;
    uint64_t max_part_bytes;
    void (*bind)(h5ckpt_node *root);
    void (*bind_earlier)(h5ckpt_node *root); /* if not NULL, a state that it is saved over, incrementally */
    uint32_t flags;
};

extern const struct sample samples[SAMPLE_KINDS];

/* A new graph, whose tensors are static memory. */
h5ckpt_graph *sample_graph(enum sample_kind kind);
h5ckpt_status sample_save(enum sample_kind kind, const char *path, h5ckpt_error **err);

#endif
