/* Writes the golden files into the working folder. Those of a released format are never written again. */
#include "golden_run.h"
#include "sample.h"

#include <stdio.h>

static h5ckpt_status save_run(h5ckpt_error **err)
{
    static struct golden_run state;
    h5ckpt_save_options save = {sizeof save, H5CKPT_SAVE_INCREMENTAL | H5CKPT_SAVE_COMPRESS};
    h5ckpt_manager_options options = {sizeof options, .save = &save};
    h5ckpt_graph *graph = h5ckpt_graph_new();
    golden_run_bind(&state, graph);
    h5ckpt_manager *manager;
    h5ckpt_status status = h5ckpt_manager_open("run", &options, &manager, err);
    for (int64_t step = 1; !status && step <= GOLDEN_RUN_STEPS; step++) {
        golden_run_set(&state, step);
        status = h5ckpt_manager_save(manager, graph, step, NULL, err);
    }
    h5ckpt_status closed = h5ckpt_manager_close(manager, err);
    h5ckpt_graph_free(graph);
    return status ? status : closed;
}

int main(void)
{
    h5ckpt_error *error = NULL;
    h5ckpt_status status = save_run(&error);
    for (enum sample_kind kind = 0; !status && kind < SAMPLE_KINDS; kind++)
        status = sample_save(kind, samples[kind].name, &error);
    if (status)
        fprintf(stderr, "%s\n", h5ckpt_error_message(error));
    h5ckpt_error_free(error);
    return status != H5CKPT_OK;
}
