/* train DIR STEPS: a training job that can be stopped or killed at any instant. Run it again and it goes on
 * from its last checkpoint, to the same bits as a run that never stopped. */
#include "network.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { SAVE_EVERY = 100, EXIT_USAGE = 2, EXIT_STOPPED = 3 };

/* All that a step depends on. Leave out the moments or the generator, and a resumed run drifts. */
struct trainer {
    union network model, mean, variance;
    uint64_t random;
};

static void trainer_bind(struct trainer *trainer, h5ckpt_node *root)
{
    network_bind(&trainer->model, h5ckpt_at(root, "model"));
    network_bind(&trainer->mean, h5ckpt_at(root, "adam/mean"));
    network_bind(&trainer->variance, h5ckpt_at(root, "adam/variance"));
    H5CKPT_BIND_SCALAR(root, "random", &trainer->random);
}

static h5ckpt_status adam_step(void *user, int64_t step, double *metric)
{
    const float rate = 0.01F, beta1 = 0.9F, beta2 = 0.999F, epsilon = 1e-8F;
    struct trainer *trainer = user;
    union network gradient;
    *metric = network_gradient(&trainer->model, &trainer->random, &gradient);
    float correction1 = 1 - powf(beta1, (float)step), correction2 = 1 - powf(beta2, (float)step);
    for (int i = 0; i < PARAMETERS; i++) {
        float *mean = &trainer->mean.all[i], *variance = &trainer->variance.all[i];
        *mean = beta1 * *mean + (1 - beta1) * gradient.all[i];
        *variance = beta2 * *variance + (1 - beta2) * gradient.all[i] * gradient.all[i];
        trainer->model.all[i] -= rate * (*mean / correction1) / (sqrtf(*variance / correction2) + epsilon);
    }
    if (step % SAVE_EVERY == 0) {
        printf("step %" PRId64 ": loss %.4f\n", step, *metric);
        fflush(stdout);
    }
    return H5CKPT_OK;
}

static h5ckpt_status train(struct trainer *trainer, const char *dir, int64_t steps, h5ckpt_error **err)
{
    h5ckpt_save_options save = {.struct_size = sizeof save, .flags = H5CKPT_SAVE_REQUIRE_FINITE};
    h5ckpt_manager_options keep = {.struct_size = sizeof keep,
                                   .flags = H5CKPT_MANAGER_ASYNC,
                                   .keep_last = 2,
                                   .keep_best = 1,
                                   .save = &save};
    h5ckpt_manager *manager;
    h5ckpt_status status = h5ckpt_manager_open(dir, &keep, &manager, err);
    if (status)
        return status;

    h5ckpt_graph *graph = h5ckpt_graph_new();
    trainer_bind(trainer, h5ckpt_root(graph));
    h5ckpt_run_options run = {.struct_size = sizeof run,
                              .step = adam_step,
                              .user = trainer,
                              .last_step = steps,
                              .every_steps = SAVE_EVERY};
    int64_t step;
    status = h5ckpt_manager_run(manager, graph, &run, &step, err);
    if (!status)
        printf("done at step %" PRId64 ": accuracy %.1f%%\n", step, network_accuracy(&trainer->model));

    const char *reason;
    for (size_t i = 0; (reason = h5ckpt_manager_skipped(manager, i, &step)); i++)
        fprintf(stderr, "train: passed over step %" PRId64 ": %s\n", step, reason);
    h5ckpt_graph_free(graph);
    /* A run waits for its saves, so no error is left for closing to report. */
    h5ckpt_manager_close(manager, NULL);
    return status;
}

int main(int argc, char **argv)
{
    char *end = NULL;
    int64_t steps = argc == 3 ? strtoll(argv[2], &end, 10) : 0;
    if (steps <= 0 || *end) {
        fprintf(stderr, "usage: train DIR STEPS\n");
        return EXIT_USAGE;
    }
    struct trainer trainer = {.random = 1};
    network_randomize(&trainer.model, &trainer.random);

    h5ckpt_error *err = NULL;
    h5ckpt_status status = h5ckpt_signals_watch(NULL, 0, &err);
    if (!status)
        status = train(&trainer, argv[1], steps, &err);
    if (status)
        fprintf(stderr, "train: %s\n", h5ckpt_error_message(err));
    h5ckpt_error_free(err);
    return !status ? EXIT_SUCCESS : status == H5CKPT_ERR_CANCELLED ? EXIT_STOPPED : EXIT_FAILURE;
}
