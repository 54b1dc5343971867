#include "trial.h"

#include "checkpoint.h"
#include "compare.h"

enum { N_SAVES = 3 };

struct trial {
    struct model model;
    h5ckpt_graph *graph;
    h5ckpt_saver *saver;
    struct checkpoint last;
};

static bool fits_safetensors(const struct model *model, const struct rules *rules)
{
    for (const struct tensor *tensor = model->tensors; tensor < model->tensors + model->n_tensors; tensor++) {
        h5ckpt_dtype dtype = tensor->array->dtype;
        if ((dtype == H5CKPT_STRING || dtype == H5CKPT_C128) && is_saved(rules, model, tensor))
            return false;
    }
    return true;
}

/* Shards go into parts, as everything does under a limit, and a part's name differs with each save. */
static bool is_one_h5ckpt_file(const struct checkpoint *checkpoint, const struct model *model)
{
    for (const struct tensor *tensor = model->tensors; tensor < model->tensors + model->n_tensors; tensor++) {
        if (tensor->array->sharded && is_saved(&checkpoint->rules, model, tensor))
            return false;
    }
    return !checkpoint->safetensors && !checkpoint->max_part_bytes &&
           !(checkpoint->flags & H5CKPT_SAVE_INCREMENTAL);
}

/* From one part to a few dozen. */
static uint64_t draw_part_bytes(const struct model *model)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < model->n_tensors; i++) {
        const struct array *array = model->tensors[i].array;
        bytes += array->count * (h5ckpt_dtype_size(array->dtype) + array->text_size);
    }
    return 16 + bytes / 8 + draw(bytes / 2 + 1);
}

/* Leaves the rules alone, and any cast for which it draws no new one. */
static void draw_storage(struct checkpoint *checkpoint, const struct model *model)
{
    checkpoint->max_part_bytes = one_in(3) ? draw_part_bytes(model) : 0;
    checkpoint->flags = one_in(3) ? H5CKPT_SAVE_INCREMENTAL : 0;
    checkpoint->flags |= one_in(3) ? H5CKPT_SAVE_COMPRESS : 0;
    if (model->castable && one_in(2))
        checkpoint->cast_floats = draw_related_dtype(H5CKPT_F32);
    if (model->castable && one_in(2))
        checkpoint->cast_integers = draw_related_dtype(H5CKPT_I32);
}

static void draw_path(struct checkpoint *checkpoint, const struct model *model)
{
    checkpoint->safetensors = fits_safetensors(model, &checkpoint->rules) && one_in(3);
    checkpoint->path =
        format("%s.%s", one_in(3) ? "other" : "state", checkpoint->safetensors ? "safetensors" : "h5");
}

/* What is drawn here must not change the file. */
static h5ckpt_save_options draw_options(const struct checkpoint *checkpoint, const struct rules *rules)
{
    h5ckpt_save_options options =
        *SAVE_OPTIONS(.max_part_bytes = checkpoint->max_part_bytes, .renames = rules->renames,
                      .n_renames = rules->n_renames, .include = *rules->include ? rules->include : NULL,
                      .exclude = *rules->exclude ? rules->exclude : NULL,
                      .cast_floats = checkpoint->cast_floats, .cast_integers = checkpoint->cast_integers,
                      .threads = draw(5));
    options.flags = one_in(16) ? 0 : H5CKPT_SAVE_NO_SYNC;
    options.flags |= checkpoint->safetensors ? 0 : checkpoint->flags;
    options.progress = one_in(2) ? check_progress : NULL;
    return options;
}

static void save_directly(const struct trial *trial, h5ckpt_graph *graph, const char *path)
{
    h5ckpt_save_options options = draw_options(&trial->last, &trial->last.rules);
    OK(h5ckpt_save(graph, path, &options, ERR));
}

static void save_in_background(struct trial *trial, const char *path)
{
    struct model *model = &trial->model;
    h5ckpt_save_options options = draw_options(&trial->last, &trial->last.rules);
    OK(h5ckpt_saver_save(trial->saver, trial->graph, path, &options, ERR));
    for (size_t i = 0; i < model->n_tensors; i++)
        blank_memory(model->tensors[i].array);
    if (one_in(4)) {
        h5ckpt_graph_free(trial->graph);
        trial->graph = build_graph(model);
    }
    OK(h5ckpt_saver_wait(trial->saver, ERR));
    for (size_t i = 0; i < model->n_tensors; i++)
        store_values(model->tensors[i].array);
}

/* The graph has been saved before, and the new one has not. Both saves overlap one in the background. */
static void check_every_way_gives_the_same_file(struct trial *trial)
{
    h5ckpt_save_options options = draw_options(&trial->last, &trial->last.rules);
    h5ckpt_graph *unsaved = build_graph(&trial->model);
    OK(h5ckpt_saver_save(trial->saver, trial->graph, "background.h5", &options, ERR));
    save_directly(trial, trial->graph, "repeated.h5");
    save_directly(trial, unsaved, "first.h5");
    h5ckpt_graph_free(unsaved);
    OK(h5ckpt_saver_wait(trial->saver, ERR));
    check_same_bytes("first.h5", trial->last.path);
    check_same_bytes("first.h5", "background.h5");
    check_same_bytes("first.h5", "repeated.h5");
}

/* Most saves keep the options of the one before, as a training loop does, so that its layout may be reused.
 */
static void save_and_check(struct trial *trial)
{
    struct checkpoint *last = &trial->last;
    if (!last->path || one_in(4) || !rules_fit(&last->rules, &trial->model)) {
        *last = (struct checkpoint){.rules = draw_rules(&trial->model)};
        draw_storage(last, &trial->model);
    } else if (one_in(4)) {
        draw_storage(last, &trial->model);
    }
    draw_path(last, &trial->model);
    last->flattened = last->safetensors;
    if (!last->safetensors && one_in(2))
        save_in_background(trial, last->path);
    else
        save_directly(trial, trial->graph, last->path);
    check_checkpoint(last, &trial->model);
    if (is_one_h5ckpt_file(last, &trial->model))
        check_every_way_gives_the_same_file(trial);
}

/* The output may be the input's own path. Rules apply if the input still has the program's names. */
static void convert_and_check(const struct trial *trial)
{
    const struct checkpoint *input = &trial->last;
    struct checkpoint output = *input;
    struct rules rules = {0};
    if (!input->flattened && !*input->rules.include && !*input->rules.exclude && !input->rules.n_renames)
        output.rules = rules = draw_rules(&trial->model);
    draw_storage(&output, &trial->model);
    draw_path(&output, &trial->model);
    output.flattened |= output.safetensors;
    h5ckpt_save_options options = draw_options(&output, &rules);
    OK(h5ckpt_convert(open_checkpoint(input), output.path, CONVERT_OPTIONS(.save = &options), ERR));
    check_checkpoint(&output, &trial->model);
}

void run_trial(int seed, enum scale scale)
{
    seed_draws((uint64_t)seed << 8 | scale);
    struct trial trial = {.model = draw_model(scale), .saver = h5ckpt_saver_new()};
    trial.graph = build_graph(&trial.model);
    save_and_check(&trial);
    for (int i = 1; i < N_SAVES; i++) {
        for (uint64_t changes = draw(3); changes; changes--)
            change_model(&trial.model, trial.graph);
        save_and_check(&trial);
    }
    OK(h5ckpt_saver_close(trial.saver, ERR));
    h5ckpt_graph_free(trial.graph);
    convert_and_check(&trial);
    ck_assert_msg(!strstr(list_folder("."), ".tmp "), "a temporary is left");
}
