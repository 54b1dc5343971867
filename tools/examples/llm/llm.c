/* Runs SmolLM2 from safetensors, a .pt or a .h5, and fine-tunes an adapter on it. Tokens are numbers.
 *
 *     llm logits MODEL TOKEN...             prints the logits of the next token
 *     llm tune MODEL DIR STEPS TOKEN...     learns that text, and resumes from DIR if it is run again
 *
 * Each checkpoint holds the whole model, and only the first costs its size. */
#include "model.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { RANK = 8 };

/* Before the head, a state h becomes h + B A h. B is kept transposed. */
struct tuning {
    struct model model;
    size_t *tokens, count;
    float *states, *a, *b, *logits, *adapted, *gradient;
};

static const void *head_of(const struct model *model)
{
    return model->head ? model->head : model->embedding;
}

static h5ckpt_status train(void *user, int64_t step, double *loss)
{
    const float rate = 2e-4F;
    struct tuning *tuning = user;
    size_t width = tuning->model.width, position = (size_t)step % (tuning->count - 1);
    const float *state = tuning->states + position * width;
    float low[RANK] = {0}, low_gradient[RANK] = {0};
    memcpy(tuning->adapted, state, width * sizeof *state);
    for (size_t row = 0; row < RANK; row++) {
        for (size_t i = 0; i < width; i++)
            low[row] += tuning->a[row * width + i] * state[i];
        for (size_t i = 0; i < width; i++)
            tuning->adapted[i] += tuning->b[row * width + i] * low[row];
    }
    multiply(tuning->logits, head_of(&tuning->model), tuning->adapted, tuning->model.vocabulary, width);
    softmax(tuning->logits, tuning->model.vocabulary);
    *loss = -logf(tuning->logits[tuning->tokens[position + 1]]--);
    memset(tuning->gradient, 0, width * sizeof *state);
    for (size_t token = 0; token < tuning->model.vocabulary; token++) {
        for (size_t i = 0; i < width; i++)
            tuning->gradient[i] += tuning->logits[token] * widen(head_of(&tuning->model), token * width + i);
    }
    for (size_t row = 0; row < RANK; row++) {
        for (size_t i = 0; i < width; i++)
            low_gradient[row] += tuning->b[row * width + i] * tuning->gradient[i];
        for (size_t i = 0; i < width; i++) {
            tuning->a[row * width + i] -= rate * low_gradient[row] * state[i];
            tuning->b[row * width + i] -= rate * low[row] * tuning->gradient[i];
        }
    }
    printf("step %lld: loss %.4f\n", (long long)step, *loss);
    return fflush(stdout) == 0 ? H5CKPT_OK : H5CKPT_ERR_IO;
}

static void tune(struct tuning *tuning, const char *folder, int64_t steps)
{
    size_t width = tuning->model.width;
    tuning->a = zeroed((2 * RANK + 2) * width, sizeof(float));
    tuning->b = tuning->a + RANK * width;
    tuning->adapted = tuning->b + RANK * width;
    tuning->gradient = tuning->adapted + width;
    for (size_t i = 0; i < RANK * width; i++)
        tuning->a[i] = sinf((float)(i * i % 7919)) / sqrtf((float)width);
    h5ckpt_node *adapter = h5ckpt_child(h5ckpt_root(tuning->model.graph), "adapter");
    H5CKPT_BIND(adapter, "lora_A.weight", tuning->a, RANK, width);
    H5CKPT_BIND(adapter, "lora_B.weight", tuning->b, RANK, width);

    uint64_t written = 0, shared = 0;
    h5ckpt_save_options save = {.struct_size = sizeof save,
                                .flags = H5CKPT_SAVE_INCREMENTAL,
                                .written_bytes = &written,
                                .shared_bytes = &shared};
    h5ckpt_manager_options options = {sizeof options, H5CKPT_MANAGER_ASYNC, .keep_last = 3, .save = &save};
    h5ckpt_restore_options resume = {.struct_size = sizeof resume,
                                     .include = (const char *[]){"adapter", NULL}};
    h5ckpt_run_options run = {.struct_size = sizeof run,
                              .step = train,
                              .user = tuning,
                              .last_step = steps,
                              .every_steps = 5,
                              .restore = &resume};
    h5ckpt_manager *manager;
    check(h5ckpt_manager_open(folder, &options, &manager, &error));
    check(h5ckpt_manager_run(manager, tuning->model.graph, &run, NULL, &error));
    check(h5ckpt_manager_close(manager, &error));
    printf("the last save wrote %llu bytes, and shared %llu\n", (unsigned long long)written,
           (unsigned long long)shared);
    free(tuning->a);
}

int main(int argc, char **argv)
{
    bool tunes = argc > 6 && !strcmp(argv[1], "tune");
    if (!tunes && (argc < 4 || strcmp(argv[1], "logits") != 0)) {
        fputs("usage: llm logits MODEL TOKEN... | llm tune MODEL DIR STEPS TOKEN TOKEN...\n", stderr);
        return 2;
    }
    static struct tuning tuning;
    struct model *model = &tuning.model;
    model_open(model, argv[2]);
    tuning.tokens = zeroed((size_t)argc, sizeof *tuning.tokens);
    for (char **word = argv + (tunes ? 5 : 3), *end; *word; word++) {
        if ((tuning.tokens[tuning.count++] = strtoull(*word, &end, 10)) >= model->vocabulary || *end) {
            fprintf(stderr, "llm: expected a token below %zu, found %s\n", model->vocabulary, *word);
            return 2;
        }
    }
    tuning.states = model_run(model, tuning.tokens, tuning.count);
    tuning.logits = zeroed(model->vocabulary, sizeof(float));
    multiply(tuning.logits, head_of(model), tuning.states + (tuning.count - 1) * model->width,
             model->vocabulary, model->width);
    for (size_t i = 0; !tunes && i < model->vocabulary; i++)
        printf("%.9g\n", tuning.logits[i]);
    if (tunes)
        tune(&tuning, argv[3], strtoll(argv[4], NULL, 10));
    free(tuning.tokens);
    free(tuning.states);
    free(tuning.logits);
    model_close(model);
    return fflush(stdout) != 0;
}
