/* The main job, as another project would write it: save a graph, and restore one node by its id. */
#include <h5ckpt.h>

#include <stdio.h>

int main(void)
{
    float first[2] = {1, 2}, second[2] = {3, 4}, restored[2] = {0};
    h5ckpt_graph *model = h5ckpt_graph_new(), *layer = h5ckpt_graph_new();
    H5CKPT_BIND(h5ckpt_at(h5ckpt_root(model), "fc1"), "weight", first, 2);
    H5CKPT_BIND(h5ckpt_at(h5ckpt_root(model), "fc2"), "weight", second, 2);
    H5CKPT_BIND(h5ckpt_root(layer), "weight", restored, 2);

    h5ckpt_file *file = NULL;
    h5ckpt_error *err = NULL;
    h5ckpt_target target = {.id = 2, .node = h5ckpt_root(layer), .path = "fc2"};
    bool failed = h5ckpt_save(model, "model.h5", NULL, &err) || h5ckpt_open("model.h5", NULL, &file, &err) ||
                  h5ckpt_verify(file, NULL, &err) || h5ckpt_restore_nodes(file, &target, 1, NULL, &err);
    if (failed)
        fprintf(stderr, "%s\n", h5ckpt_error_message(err));
    else
        printf("h5ckpt %s restored %g %g\n", h5ckpt_version(), restored[0], restored[1]);
    h5ckpt_error_free(err);
    h5ckpt_close(file);
    h5ckpt_graph_free(layer);
    h5ckpt_graph_free(model);
    return failed;
}
