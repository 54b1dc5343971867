/* Starts a 3-class model from a 10-class checkpoint: the backbone moves to another prefix, the head is left
 * as it was initialised, and the old optimizer is passed over. Writes pretrained.h5 in the working folder. */
#include <h5ckpt.h>

#include <stdio.h>
#include <stdlib.h>

enum { INPUTS = 8, FEATURES = 4, OLD_CLASSES = 10, NEW_CLASSES = 3 };

static h5ckpt_status save_pretrained(h5ckpt_error **err)
{
    float weight[FEATURES][INPUTS] = {{0.5F}}, bias[FEATURES] = {0.25F}, head[OLD_CLASSES][FEATURES] = {{2}};
    int64_t step = 90000;
    h5ckpt_graph *graph = h5ckpt_graph_new();
    h5ckpt_node *root = h5ckpt_root(graph);
    H5CKPT_BIND(h5ckpt_at(root, "net/fc1"), "weight", weight, FEATURES, INPUTS);
    H5CKPT_BIND(h5ckpt_at(root, "net/fc1"), "bias", bias, FEATURES);
    H5CKPT_BIND(h5ckpt_at(root, "head"), "weight", head, OLD_CLASSES, FEATURES);
    H5CKPT_BIND_SCALAR(h5ckpt_at(root, "optimizer"), "step", &step);
    h5ckpt_status status = h5ckpt_save(graph, "pretrained.h5", NULL, err);
    h5ckpt_graph_free(graph);
    return status;
}

struct model {
    float weight[FEATURES][INPUTS], bias[FEATURES], head[NEW_CLASSES][FEATURES];
};

static h5ckpt_status restore_backbone(h5ckpt_file *file, struct model *model, h5ckpt_error **err)
{
    h5ckpt_graph *graph = h5ckpt_graph_new();
    h5ckpt_node *root = h5ckpt_root(graph);
    H5CKPT_BIND(h5ckpt_at(root, "backbone/fc1"), "weight", model->weight, FEATURES, INPUTS);
    H5CKPT_BIND(h5ckpt_at(root, "backbone/fc1"), "bias", model->bias, FEATURES);
    H5CKPT_BIND(h5ckpt_at(root, "head"), "weight", model->head, NEW_CLASSES, FEATURES);

    h5ckpt_report *report;
    h5ckpt_restore_options options = {
        .struct_size = sizeof options,
        .renames = &(h5ckpt_rename){.program = "backbone", .file = "net"},
        .n_renames = 1,
        .flags = H5CKPT_SKIP_MISMATCHED | H5CKPT_ALLOW_UNUSED,
        .allow_only = (const char *[]){"head", "optimizer", NULL}, /* the backbone stays strict */
        .report = &report,
    };
    h5ckpt_status status = h5ckpt_restore(file, graph, &options, err);
    for (size_t i = 0; !status && i < h5ckpt_report_count(report); i++)
        printf("skipped: %s\n", h5ckpt_report_message(report, i));
    h5ckpt_report_free(report);
    h5ckpt_graph_free(graph);
    return status;
}

int main(void)
{
    struct model model = {.head = {{0.125F}}};
    h5ckpt_file *file = NULL;
    h5ckpt_error *err = NULL;
    bool failed = save_pretrained(&err) || h5ckpt_open("pretrained.h5", NULL, &file, &err) ||
                  restore_backbone(file, &model, &err);
    bool right = model.weight[0][0] == 0.5F && model.bias[0] == 0.25F && model.head[0][0] == 0.125F;
    if (failed || !right)
        fprintf(stderr, "%s\n", failed ? h5ckpt_error_message(err) : "the model has the wrong values");
    else
        puts("The backbone is restored, and the head is as it was initialised.");
    h5ckpt_error_free(err);
    h5ckpt_close(file);
    return failed || !right ? EXIT_FAILURE : EXIT_SUCCESS;
}
