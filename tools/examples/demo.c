/* Trains a network, saves it as demo.h5 in the working folder, and looks at the checkpoint in three ways. */
#include "network.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { STEPS = 2000 };

static void train(union network *network)
{
    uint64_t random = 1;
    network_randomize(network, &random);
    printf("1. Train a network to tell whether a point is inside a circle\n");
    printf("   accuracy before: %.1f%%\n", network_accuracy(network));
    for (int step = 0; step < STEPS; step++) {
        union network gradient;
        network_gradient(network, &random, &gradient);
        for (int i = 0; i < PARAMETERS; i++)
            network->all[i] -= 0.3F * gradient.all[i];
    }
    printf("   accuracy after %d steps: %.1f%%\n", STEPS, network_accuracy(network));
}

static h5ckpt_status save(union network *network, h5ckpt_error **err)
{
    printf("\n2. Save it as demo.h5\n");
    h5ckpt_graph *graph = h5ckpt_graph_new();
    network_bind(network, h5ckpt_child(h5ckpt_root(graph), "model"));
    h5ckpt_status status = h5ckpt_save(graph, "demo.h5", NULL, err);
    h5ckpt_graph_free(graph);
    return status;
}

static void list_nodes(const h5ckpt_file *file)
{
    for (h5ckpt_id id = 0; id < (h5ckpt_id)h5ckpt_file_node_count(file); id++) {
        const h5ckpt_node *node = h5ckpt_file_node(file, id);
        char path[64];
        h5ckpt_node_path(node, path, sizeof path);
        printf("   node %" PRId64 ": /%-10s %zu tensors\n", id, path, h5ckpt_entry_count(node));
    }
}

static h5ckpt_status restore_layer(h5ckpt_file *file, h5ckpt_id id, struct hidden_layer *layer,
                                   h5ckpt_error **err)
{
    h5ckpt_graph *graph = h5ckpt_graph_new();
    hidden_layer_bind(layer, h5ckpt_root(graph));
    h5ckpt_target target = {.id = id, .node = h5ckpt_root(graph)};
    h5ckpt_status status = h5ckpt_restore_nodes(file, &target, 1, NULL, err);
    h5ckpt_graph_free(graph);
    return status;
}

static h5ckpt_status show_restores(h5ckpt_file *file, const union network *trained, h5ckpt_error **err)
{
    h5ckpt_id fc1, fc2;
    h5ckpt_status status = h5ckpt_find_node(file, "model/fc1", &fc1, err);
    if (!status)
        status = h5ckpt_find_node(file, "model/fc2", &fc2, err);
    if (status)
        return status;

    printf("\n3. Restore node %" PRId64 " alone into a fresh layer, under the trained output layer\n", fc1);
    union network fresh = {.fc2 = trained->fc2};
    printf("   accuracy with the layer all zeros: %.1f%%\n", network_accuracy(&fresh));
    status = restore_layer(file, fc1, &fresh.fc1, err);
    if (status)
        return status;
    printf("   accuracy with the layer restored: %.1f%%\n", network_accuracy(&fresh));

    printf("\n4. Try node %" PRId64 ", which does not fit that layer\n", fc2);
    h5ckpt_error *mismatch = NULL;
    status = restore_layer(file, fc2, &fresh.fc1, &mismatch);
    printf("%s: %s\n", h5ckpt_status_name(status), h5ckpt_error_message(mismatch));
    h5ckpt_error_free(mismatch);
    return H5CKPT_OK;
}

static bool show_h5dump(void)
{
    const char *command = "h5dump -d /model/fc1/.ATTRIBUTES/weight -c 3,2 demo.h5";
    printf("\n5. It is plain HDF5\n$ %s\n", command);
    fflush(stdout);
    return system(command) == 0;
}

int main(void)
{
    union network network;
    train(&network);

    h5ckpt_error *err = NULL;
    h5ckpt_file *file = NULL;
    h5ckpt_status status = save(&network, &err);
    if (!status)
        status = h5ckpt_open("demo.h5", NULL, &file, &err);
    if (!status) {
        list_nodes(file);
        status = show_restores(file, &network, &err);
    }
    if (status)
        fprintf(stderr, "demo: %s\n", h5ckpt_error_message(err));
    h5ckpt_close(file);
    h5ckpt_error_free(err);
    return !status && show_h5dump() ? EXIT_SUCCESS : EXIT_FAILURE;
}
