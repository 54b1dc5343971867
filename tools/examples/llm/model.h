/* A Llama-style language model, such as SmolLM2, whose bf16 weights are mapped from a checkpoint. */
#ifndef MODEL_H
#define MODEL_H

#include <h5ckpt.h>

struct layer {
    const void *input_norm, *query, *key, *value, *output, *mlp_norm, *gate, *up, *down;
};

struct model {
    size_t n_layers, width, mlp_width, heads, kv_heads, vocabulary;
    float epsilon, rope_theta;
    const void *embedding, *norm, *head; /* no head if the embedding serves as that too */
    struct layer *layers;
    h5ckpt_graph *graph;
};

extern h5ckpt_error *error;
/* These end the program on failure. */
void check(h5ckpt_status status);
void *zeroed(size_t count, size_t size);

/* The model must not move afterwards: its graph points into it. */
void model_open(struct model *model, const char *path);
void model_close(struct model *model);
/* Gives, for free(), what the head sees at each position. */
float *model_run(const struct model *model, const size_t *tokens, size_t count);

float widen(const void *bf16, size_t i);
void multiply(float *out, const void *matrix, const float *in, size_t rows, size_t columns);
void softmax(float *values, size_t count);

#endif
