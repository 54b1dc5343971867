/* A small network that learns whether a point lies inside a circle. */
#ifndef NETWORK_H
#define NETWORK_H

#include <h5ckpt.h>

enum { INPUTS = 2, HIDDEN = 16, PARAMETERS = HIDDEN * INPUTS + HIDDEN + HIDDEN + 1 };

struct hidden_layer {
    float weight[HIDDEN][INPUTS], bias[HIDDEN];
};

struct output_layer {
    float weight[HIDDEN], bias;
};

/* Gradients and an optimizer's moments have the same shape. `all` is for code that treats them alike. */
union network {
    struct {
        struct hidden_layer fc1;
        struct output_layer fc2;
    };
    float all[PARAMETERS];
};

/* Describes the memory to h5ckpt, below `node`. */
void hidden_layer_bind(struct hidden_layer *layer, h5ckpt_node *node);
void network_bind(union network *network, h5ckpt_node *node);

/* `random` is the whole state of the random number generator. */
void network_randomize(union network *network, uint64_t *random);
/* Draws a batch of points, sets the gradient of their mean loss, and returns that loss. */
float network_gradient(const union network *network, uint64_t *random, union network *gradient);
/* The percentage of a fixed set of points that it gets right. */
double network_accuracy(const union network *network);

#endif
