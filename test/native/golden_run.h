/* The state of the golden folder "run": large enough for a short seal, and small once it is compressed. */
#ifndef TEST_GOLDEN_RUN_H
#define TEST_GOLDEN_RUN_H

#include "h5ckpt.h"

#include <math.h>

enum { GOLDEN_RUN_STEPS = 3, GOLDEN_RUN_FROZEN = 9 << 20 };

struct golden_run {
    float loss; /* NaN in the last step */
    uint8_t frozen[GOLDEN_RUN_FROZEN];
};

static inline void golden_run_set(struct golden_run *state, int64_t step)
{
    state->loss = step == GOLDEN_RUN_STEPS ? NAN : (float)step;
    for (size_t i = 0; i < GOLDEN_RUN_FROZEN; i++)
        state->frozen[i] = (uint8_t)(i >> 16);
}

static inline void golden_run_bind(struct golden_run *state, h5ckpt_graph *graph)
{
    H5CKPT_BIND_SCALAR(h5ckpt_root(graph), "loss", &state->loss);
    H5CKPT_BIND(h5ckpt_root(graph), "frozen", state->frozen, GOLDEN_RUN_FROZEN);
}

#endif
