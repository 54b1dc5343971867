/* The graph of a merge: the nodes of all inputs, and for each tensor where they have it. */
#ifndef CLI_UNION_H
#define CLI_UNION_H

#include "blend.h"
#include "input.h"

/* A tensor of the result. */
struct slot {
    h5ckpt_node *node;
    const char *name;
    size_t first_input;  /* that has it */
    struct blend *blend; /* with a place for each input; the entry is NULL where one lacks it */
};

struct merge {
    struct input *inputs;
    size_t n_inputs;
    bool averages;
    h5ckpt_graph *graph;
    struct slot **slots;
    size_t n_slots, slot_capacity, mismatches;
    h5ckpt_error *error; /* of a read */
};

/* Makes the graph and its slots, and reports and counts each mismatch. */
void union_build(struct merge *merge);
void union_free(struct merge *merge);

#endif
