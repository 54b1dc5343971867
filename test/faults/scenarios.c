#include "scenarios.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static h5ckpt_save_options options_of(const struct scenario *scenario)
{
    return *SAVE_OPTIONS(.flags = scenario->save_flags, .threads = 2,
                         .max_part_bytes = scenario->max_part_bytes);
}

static void bind_extras(h5ckpt_node *node)
{
    enum { HALF = 300000 };
    static uint8_t halves[2][HALF];
    static h5ckpt_bytes text;
    static double tied;
    text = (h5ckpt_bytes){"text", 4};
    h5ckpt_bind_bytes(node, "text", &text);
    H5CKPT_BIND_SCALAR(node, "tied", &tied);
    H5CKPT_BIND_SCALAR(node, "same", &tied);
    for (uint64_t i = 0; i < 2; i++)
        h5ckpt_bind_tensor(node, "sharded",
                           TENSOR(.dtype = H5CKPT_U8, .rank = 2, .shape = SHAPE(2, HALF),
                                  .offset = SHAPE(i, 0), .extent = SHAPE(1, HALF), .data = halves[i]));
}

/* Building the graph is under test too. */
static h5ckpt_graph *graph_of(const struct scenario *scenario, struct state *state, int64_t version)
{
    state_bind(state, h5ckpt_graph_new());
    if (scenario->has_extras)
        bind_extras(h5ckpt_child(h5ckpt_root(state->graph), "extras"));
    state_set(state, version);
    return state->graph;
}

/* A constructor tells of no memory by NULL, which the next call refuses as a bad argument. */
static h5ckpt_status given(const void *handle, h5ckpt_status status)
{
    return !handle && status == H5CKPT_ERR_INVALID ? H5CKPT_ERR_NOMEM : status;
}

static h5ckpt_status free_graph(struct state *state, h5ckpt_status status)
{
    status = given(state->graph, status);
    h5ckpt_graph_free(state->graph);
    return status;
}

static h5ckpt_status save(const struct scenario *scenario, struct state *state, h5ckpt_error **err)
{
    h5ckpt_save_options options = options_of(scenario);
    h5ckpt_status status = h5ckpt_save(graph_of(scenario, state, NEW), scenario->target, &options, err);
    return free_graph(state, status);
}

static h5ckpt_status save_async(const struct scenario *scenario, struct state *state, h5ckpt_error **err)
{
    h5ckpt_save_options options = options_of(scenario);
    h5ckpt_saver *saver = h5ckpt_saver_new();
    h5ckpt_status status =
        h5ckpt_saver_save(saver, graph_of(scenario, state, NEW), scenario->target, &options, err);
    status = free_graph(state, given(saver, status));
    state_set(state, -1);
    h5ckpt_status late = h5ckpt_saver_close(saver, err);
    return status ? status : late;
}

static h5ckpt_status open_managed(const struct scenario *scenario, h5ckpt_manager **manager,
                                  h5ckpt_error **err)
{
    h5ckpt_save_options options = options_of(scenario);
    options.include = PATTERNS("model", "version");
    return h5ckpt_manager_open(
        "run",
        MANAGER_OPTIONS(.flags = scenario->manager_flags, .keep_last = 1, .keep_best = 1, .save = &options),
        manager, err);
}

static h5ckpt_status save_managed_step(const struct scenario *scenario, struct state *state, int64_t step,
                                       h5ckpt_error **err)
{
    h5ckpt_manager *manager;
    h5ckpt_status status = open_managed(scenario, &manager, err);
    if (status)
        return status;
    status = h5ckpt_manager_save(manager, graph_of(scenario, state, step), step, METRIC((double)step), err);
    status = free_graph(state, status);
    h5ckpt_status late = h5ckpt_manager_close(manager, err);
    return status ? status : late;
}

/* Step 1 stays as the best, and OLD is pruned. */
static h5ckpt_status save_managed(const struct scenario *scenario, struct state *state, h5ckpt_error **err)
{
    return save_managed_step(scenario, state, NEW, err);
}

static h5ckpt_status advance(void *state, int64_t step, double *metric)
{
    *metric = (double)step;
    state_set(state, state_version(state) + 1);
    return H5CKPT_OK;
}

static h5ckpt_status run_one_step(const struct scenario *scenario, struct state *state, h5ckpt_error **err)
{
    h5ckpt_manager *manager;
    h5ckpt_status status = open_managed(scenario, &manager, err);
    if (status)
        return status;
    status = h5ckpt_manager_run(manager, graph_of(scenario, state, -1),
                                RUN_OPTIONS(.step = advance, .user = state, .last_step = NEW), NULL, err);
    status = free_graph(state, status);
    h5ckpt_manager_close(manager, NULL);
    return status;
}

static h5ckpt_status convert(const struct scenario *scenario, struct state *state, h5ckpt_error **err)
{
    (void)state;
    h5ckpt_file *file;
    h5ckpt_status status = h5ckpt_open("new.h5", NULL, &file, err);
    if (!status)
        status = h5ckpt_convert(file, scenario->target, NULL, err);
    h5ckpt_close(file);
    return status;
}

static h5ckpt_status restore(const struct scenario *scenario, struct state *state, h5ckpt_error **err)
{
    graph_of(scenario, state, -1);
    h5ckpt_status status = state_restore(state, scenario->target, err);
    return free_graph(state, status);
}

static void *loaded(h5ckpt_graph *graph, const char *key)
{
    return h5ckpt_entry_data(h5ckpt_find_entry(h5ckpt_root(graph), key));
}

static h5ckpt_status load_and_map(const struct scenario *scenario, struct state *state, h5ckpt_error **err)
{
    h5ckpt_file *file;
    h5ckpt_graph *graph = NULL;
    const void *weight;
    h5ckpt_status status = h5ckpt_open(scenario->target, NULL, &file, err);
    if (!status)
        status = h5ckpt_load(file, NULL, RESTORE_OPTIONS(.threads = 2), &graph, err);
    if (!status)
        status = h5ckpt_map(file, "model/fc1/weight", H5CKPT_F32, &weight, 1, SHAPE(STATE_WEIGHTS), err);
    if (!status) {
        memcpy(&state->version, loaded(graph, "version"), sizeof state->version);
        memcpy(state->weight, weight, sizeof state->weight);
        for (size_t i = 0; i < STATE_BIASES; i++)
            state->bias[i][0] = ((float *)loaded(graph, "model/fc1/bias"))[i];
    }
    h5ckpt_close(file);
    h5ckpt_graph_free(graph);
    return status;
}

/* A fault must not pass for damage, which would bring back step 1. */
static h5ckpt_status restore_latest(const struct scenario *scenario, struct state *state, h5ckpt_error **err)
{
    h5ckpt_manager *manager;
    h5ckpt_status status = open_managed(scenario, &manager, err);
    if (status)
        return status;
    status = h5ckpt_manager_restore_latest(manager, graph_of(scenario, state, -1), NULL, NULL, err);
    status = free_graph(state, status);
    h5ckpt_manager_close(manager, NULL);
    return status;
}

const struct scenario scenarios[SCENARIOS] = {
    {"a save", save, "run/a.h5"},
    {"a save in parts", save, "run/a.h5", PART_BYTES},
    {"a save on several threads", save, "run/a.h5", .has_extras = true},
    {"a safetensors save", save, "run/a.safetensors"},
    {"an async save", save_async, "run/a.h5", .save_flags = H5CKPT_SAVE_REQUIRE_FINITE},
    {"a conversion", convert, "run/a.h5"},
    {"a manager's save in parts", save_managed, NULL, PART_BYTES},
    {"a manager's async save", save_managed, .manager_flags = H5CKPT_MANAGER_ASYNC},
    {"a manager's save that may not replace", save_managed, .save_flags = H5CKPT_SAVE_NO_REPLACE},
    {"a run", run_one_step},
    {"a restore from parts", restore, "run/a.h5", PART_BYTES},
    {"a restore of shards and strings", restore, "run/a.h5", .has_extras = true},
    {"a safetensors restore", restore, "run/a.safetensors"},
    {"a load and a map", load_and_map, "run/a.h5"},
    {"a manager's restore", restore_latest, NULL, PART_BYTES},
};

static void make_start(const struct scenario *scenario)
{
    struct state *state = new_state();
    h5ckpt_save_options options = options_of(scenario);
    state_set(state, NEW);
    OK(h5ckpt_save(state->graph, "new.h5", SAVE_OPTIONS(.max_part_bytes = PART_BYTES), ERR));
    ck_assert_int_eq(mkdir("run", 0777), 0);
    state_set(state, OLD);
    if (scenario->has_extras)
        bind_extras(h5ckpt_child(h5ckpt_root(state->graph), "extras"));
    if (scenario->target)
        OK(h5ckpt_save(state->graph, scenario->target, &options, ERR));
    for (int64_t step = 1; !scenario->target && step <= OLD; step++)
        OK(save_managed_step(scenario, state, step, ERR));
    ck_assert_int_eq(rename("run", "start"), 0);
    ck_assert_int_eq(mkdir("run", 0777), 0);
}

/* No checkpoint is ever changed in place, so links will do for copies. */
void scenario_reset(const struct scenario *scenario)
{
    if (access("start", F_OK) != 0)
        make_start(scenario);
    bool is_reset = true;
    for (char *name = strtok(list_folder("run"), " "); name; name = strtok(NULL, " "))
        is_reset = is_reset && remove(format("run/%s", name)) == 0;
    for (char *name = strtok(list_folder("start"), " "); name; name = strtok(NULL, " "))
        is_reset = is_reset && link(format("start/%s", name), format("run/%s", name)) == 0;
    ck_assert(is_reset);
}

static int64_t version_in(const struct scenario *scenario, const char *path)
{
    struct state *state = scratch(sizeof *state);
    graph_of(scenario, state, -1);
    OK(free_graph(state, state_restore(state, path, ERR)));
    return state_version(state);
}

int64_t scenario_version(const struct scenario *scenario)
{
    if (scenario->target)
        return version_in(scenario, scenario->target);
    ck_assert_int_eq(version_in(scenario, step_path(1)), 1);
    if (access(step_path(OLD), F_OK) == 0)
        ck_assert_int_eq(version_in(scenario, step_path(OLD)), OLD);
    return version_in(scenario, step_path(access(step_path(NEW), F_OK) == 0 ? NEW : OLD));
}
