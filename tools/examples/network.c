#include "network.h"

#include <math.h>

enum { BATCH = 32, TEST_POINTS = 1000 };

struct example {
    float point[INPUTS];
    bool is_inside;
};

void hidden_layer_bind(struct hidden_layer *layer, h5ckpt_node *node)
{
    H5CKPT_BIND(node, "weight", layer->weight, HIDDEN, INPUTS);
    H5CKPT_BIND(node, "bias", layer->bias, HIDDEN);
}

/* An error here would stick to the graph and fail its next save or restore, so none needs checking. */
void network_bind(union network *network, h5ckpt_node *node)
{
    hidden_layer_bind(&network->fc1, h5ckpt_child(node, "fc1"));
    h5ckpt_node *fc2 = h5ckpt_child(node, "fc2");
    H5CKPT_BIND(fc2, "weight", network->fc2.weight, HIDDEN);
    H5CKPT_BIND_SCALAR(fc2, "bias", &network->fc2.bias);
}

/* From -1 to 1, by a linear congruential generator. */
static float uniform(uint64_t *random)
{
    *random = *random * 6364136223846793005U + 1442695040888963407U;
    return (float)(*random >> 40) / (1 << 23) - 1;
}

static struct example draw(uint64_t *random)
{
    float x = uniform(random), y = uniform(random);
    return (struct example){{x, y}, x * x + y * y < 0.6F};
}

void network_randomize(union network *network, uint64_t *random)
{
    for (int i = 0; i < PARAMETERS; i++)
        network->all[i] = uniform(random);
}

/* Returns the log-odds that the point is inside. */
static float forward(const union network *network, const float *point, float *hidden)
{
    float output = network->fc2.bias;
    for (int h = 0; h < HIDDEN; h++) {
        float sum = network->fc1.bias[h];
        for (int i = 0; i < INPUTS; i++)
            sum += network->fc1.weight[h][i] * point[i];
        hidden[h] = tanhf(sum);
        output += network->fc2.weight[h] * hidden[h];
    }
    return output;
}

float network_gradient(const union network *network, uint64_t *random, union network *gradient)
{
    *gradient = (union network){.all = {0}};
    float loss = 0, hidden[HIDDEN];
    for (int n = 0; n < BATCH; n++) {
        struct example example = draw(random);
        float output = forward(network, example.point, hidden);
        loss += log1pf(expf(example.is_inside ? -output : output)) / BATCH;
        float slope = (1 / (1 + expf(-output)) - (float)example.is_inside) / BATCH;
        gradient->fc2.bias += slope;
        for (int h = 0; h < HIDDEN; h++) {
            float hidden_slope = slope * network->fc2.weight[h] * (1 - hidden[h] * hidden[h]);
            gradient->fc2.weight[h] += slope * hidden[h];
            gradient->fc1.bias[h] += hidden_slope;
            for (int i = 0; i < INPUTS; i++)
                gradient->fc1.weight[h][i] += hidden_slope * example.point[i];
        }
    }
    return loss;
}

double network_accuracy(const union network *network)
{
    uint64_t random = 0;
    int right = 0;
    float hidden[HIDDEN];
    for (int n = 0; n < TEST_POINTS; n++) {
        struct example example = draw(&random);
        right += (forward(network, example.point, hidden) > 0) == example.is_inside;
    }
    return 100.0 * right / TEST_POINTS;
}
