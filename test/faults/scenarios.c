#include "scenarios.h"

#include "../../tools/bench/thread_team.h"
#include "faults.h"
#include "media.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static h5ckpt_save_options options_of(const struct scenario *scenario)
{
    /* The workers of a rank that is spared would not be. */
    return *SAVE_OPTIONS(.flags = scenario->save_flags, .threads = scenario->victim ? 1 : 2,
                         .max_part_bytes = scenario->max_part_bytes, .format = scenario->format,
                         .cast_integers = scenario->format == H5CKPT_FORMAT_TFJS ? H5CKPT_I32 : 0);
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

/* Each rank has a shard of its own, which holds the version. Without a team, one graph has them all. */
static int64_t shares[RANKS];
static _Thread_local int64_t *own_share; /* NULL unless this thread is a rank */

static void bind_shares(const h5ckpt_team *team, h5ckpt_graph *graph, int64_t version)
{
    for (uint32_t rank = team ? team->rank : 0; rank < (team ? team->rank + 1 : RANKS); rank++) {
        shares[rank] = version;
        h5ckpt_bind_tensor(h5ckpt_child(h5ckpt_root(graph), "model"), "shares",
                           TENSOR(.dtype = H5CKPT_I64, .rank = 1, .shape = SHAPE(RANKS),
                                  .offset = SHAPE(rank), .extent = SHAPE(1), .data = &shares[rank]));
    }
}

static bool shares_are(int64_t version)
{
    size_t rank = 0;
    while (rank < RANKS && shares[rank] == version)
        rank++;
    return rank == RANKS;
}

/* What an incremental save can share. It is blank until it is restored. */
enum { FROZEN = 200000, FROZEN_VALUE = 7 };
static _Thread_local uint8_t frozen[FROZEN];

static bool is_incremental(const struct scenario *scenario)
{
    return scenario->save_flags & H5CKPT_SAVE_INCREMENTAL;
}

/* Building the graph is under test too. */
static h5ckpt_graph *graph_of(const struct scenario *scenario, struct state *state, int64_t version)
{
    state_bind(state, h5ckpt_graph_new());
    if (scenario->has_extras)
        bind_extras(h5ckpt_child(h5ckpt_root(state->graph), "extras"));
    if (scenario->victim)
        bind_shares(scenario->team, state->graph, version);
    /* In a team it is a follower's, so that a rank other than the one that commits makes a link. */
    if (is_incremental(scenario) && (!scenario->team || scenario->team->rank == 1)) {
        memset(frozen, version < 0 ? 0 : FROZEN_VALUE, sizeof frozen);
        H5CKPT_BIND(h5ckpt_child(h5ckpt_root(state->graph), "model"), "frozen", frozen, FROZEN);
    }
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
    h5ckpt_graph *graph = graph_of(scenario, state, NEW);
    return free_graph(state, scenario->team
                                 ? h5ckpt_team_save(scenario->team, graph, scenario->target, &options, err)
                                 : h5ckpt_save(graph, scenario->target, &options, err));
}

static h5ckpt_status export_tfjs(const struct scenario *scenario, struct state *state, h5ckpt_error **err)
{
    state_set(state, NEW);
    const h5ckpt_tfjs_weight weights[] = {
        {"version", TENSOR(.dtype = H5CKPT_I64, .data = &state->version)},
        {"model/fc1/bias", TENSOR(.dtype = H5CKPT_F32, .rank = 1, .shape = SHAPE(STATE_BIASES),
                                  .strides = STRIDES(2), .data = state->bias)},
        {"model/fc1/weight",
         TENSOR(.dtype = H5CKPT_F32, .rank = 1, .shape = SHAPE(STATE_WEIGHTS), .data = state->weight)}};
    const h5ckpt_tfjs_group groups[] = {{weights, COUNT(weights)}};
    const h5ckpt_tfjs_options options = {sizeof options, H5CKPT_TFJS_CAST, scenario->max_part_bytes};
    char *manifest = NULL;
    h5ckpt_status status = h5ckpt_export_tfjs(groups, 1, scenario->target, &options, &manifest, err);
    ARMED_ASSERT(!status == !!manifest);
    free(manifest);
    return status;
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
    const h5ckpt_manager_options *rules =
        MANAGER_OPTIONS(.flags = scenario->manager_flags, .keep_last = 1, .keep_best = 1, .save = &options);
    return scenario->team ? h5ckpt_team_manager_open(scenario->team, "run", rules, manager, err)
                          : h5ckpt_manager_open("run", rules, manager, err);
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
    if (own_share)
        ++*own_share;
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

/* The mean of two equal files, with a filter, so that the metadata's subjects are looked for. */
static h5ckpt_status merge(const struct scenario *scenario, struct state *state, h5ckpt_error **err)
{
    (void)state;
    h5ckpt_file *file;
    h5ckpt_convert_options options = {sizeof options, H5CKPT_CONVERT_AVERAGE,
                                      .save = SAVE_OPTIONS(.include = PATTERNS("*"))};
    h5ckpt_status status = h5ckpt_open("new.h5", NULL, &file, err);
    if (!status)
        status = h5ckpt_merge((h5ckpt_file *[]){file, file}, 2, scenario->target, &options, err);
    h5ckpt_close(file);
    return status;
}

/* TF.js has no i64. */
static h5ckpt_status restore_from(h5ckpt_file *file, const struct scenario *scenario, struct state *state,
                                  h5ckpt_error **err)
{
    uint32_t flags = scenario->format == H5CKPT_FORMAT_TFJS ? H5CKPT_ALLOW_CAST : 0;
    return free_graph(
        state, h5ckpt_restore(file, graph_of(scenario, state, -1), RESTORE_OPTIONS(.flags = flags), err));
}

static h5ckpt_status restore(const struct scenario *scenario, struct state *state, h5ckpt_error **err)
{
    if (scenario->team)
        return free_graph(state, h5ckpt_team_restore(scenario->team, scenario->target,
                                                     graph_of(scenario, state, -1), NULL, err));
    h5ckpt_file *file;
    h5ckpt_status status = scenario->medium == IN_MEMORY ? open_in_memory(scenario->target, &file, err)
                           : scenario->medium == BEHIND_CALLBACKS
                               ? open_behind_callbacks(scenario->target, &file, err)
                               : h5ckpt_open(scenario->target, NULL, &file, err);
    if (!status)
        status = restore_from(file, scenario, state, err);
    if (!status && scenario->medium != ON_DISK)
        status = h5ckpt_verify(file, NULL, err);
    h5ckpt_close(file);
    return status;
}

static h5ckpt_status save_to_memory_and_back(const struct scenario *scenario, struct state *state,
                                             h5ckpt_error **err)
{
    h5ckpt_save_options options = options_of(scenario);
    void *bytes = &bytes;
    size_t size;
    h5ckpt_file *file = NULL;
    h5ckpt_status status =
        free_graph(state, h5ckpt_save_memory(graph_of(scenario, state, OLD), &options, &bytes, &size, err));
    ARMED_ASSERT(!status == !!bytes);
    if (!status)
        status = h5ckpt_open_memory(bytes, size, NULL, &file, err);
    if (!status)
        status = restore_from(file, scenario, state, err);
    h5ckpt_close(file);
    free(bytes);
    return status;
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

/* The collective calls that neither save nor restore. No step is later than OLD, so the rewind deletes none.
 */
static h5ckpt_status list_rewind_and_restore(const struct scenario *scenario, struct state *state,
                                             h5ckpt_error **err)
{
    h5ckpt_manager *manager;
    int64_t *steps = NULL, best = 1;
    size_t count = OLD;
    h5ckpt_status status = open_managed(scenario, &manager, err);
    if (status)
        return status;
    status = h5ckpt_manager_steps(manager, &steps, &count, err);
    ARMED_ASSERT(status || (count == OLD && steps[OLD - 1] == OLD));
    if (!status)
        status = h5ckpt_manager_best(manager, &best, err);
    ARMED_ASSERT(status || best == 1);
    if (!status)
        status = h5ckpt_manager_rewind(manager, OLD, err);
    free(steps);
    h5ckpt_manager_close(manager, NULL);
    return status ? status : restore_latest(scenario, state, err);
}

#define MODEL "run/a.safetensors"
#define INDEX MODEL ".index.json"
#define PLAIN "run/plain.h5"
/* PART_BYTES gives two shards of safetensors and three of TF.js. */
enum { SHARD_PER_TENSOR = 1, ONE_SHARD = 1 << 20 };

const struct scenario scenarios[SCENARIOS] = {
    {"a save", save, "run/a.h5"},
    {"a save in parts", save, "run/a.h5", PART_BYTES},
    {"a save on several threads", save, "run/a.h5", .has_extras = true},
    {"a safetensors save", save, "run/a.safetensors"},
    {"a plain HDF5 save", save, "run/a.h5", .has_extras = true, .format = H5CKPT_FORMAT_HDF5},
    {"an async save", save_async, "run/a.h5", .save_flags = H5CKPT_SAVE_REQUIRE_FINITE},
    {"a conversion", convert, "run/a.h5"},
    {"a merge", merge, "run/a.h5"},
    {"a manager's save in parts", save_managed, NULL, PART_BYTES},
    {"a manager's async save", save_managed, .manager_flags = H5CKPT_MANAGER_ASYNC},
    {"a manager's save that may not replace", save_managed, .save_flags = H5CKPT_SAVE_NO_REPLACE},
    {"a run", run_one_step},
    {"safetensors shards over as many", save, MODEL, PART_BYTES},
    {"safetensors shards over more", save, MODEL, PART_BYTES, .old_part_bytes = SHARD_PER_TENSOR,
     .files_gained = -1},
    {"safetensors shards over one file", save, MODEL, PART_BYTES, .old_part_bytes = UNCUT, .files_gained = 2},
    {"one safetensors file over shards", save, MODEL, .old_part_bytes = PART_BYTES, .files_gained = -2},
    {"TF.js shards over as many", save, "run", PART_BYTES, .format = H5CKPT_FORMAT_TFJS},
    {"TF.js shards over fewer", save, "run", PART_BYTES, .format = H5CKPT_FORMAT_TFJS,
     .old_part_bytes = ONE_SHARD, .files_gained = 2},
    {"a TF.js export beside a model.json", export_tfjs, "run", PART_BYTES, .format = H5CKPT_FORMAT_TFJS},
    {"a team's save, on its leader", save, "run/a.h5", .victim = LEADER, .files_gained = 2},
    {"a team's save, on a follower", save, "run/a.h5", .victim = FOLLOWER, .files_gained = 2},
    {"a team's run, on its leader", run_one_step, .victim = LEADER, .files_gained = 2},
    {"a team's run, on a follower", run_one_step, .victim = FOLLOWER, .files_gained = 2},
    {"a team's background run, on its leader", run_one_step, .manager_flags = H5CKPT_MANAGER_ASYNC,
     .victim = LEADER, .files_gained = 2},
    {"a team's background run, on a follower", run_one_step, .manager_flags = H5CKPT_MANAGER_ASYNC,
     .victim = FOLLOWER, .files_gained = 2},
    {"an incremental save", save, "run/a.h5", .save_flags = H5CKPT_SAVE_INCREMENTAL, .files_gained = 1},
    {"a manager's incremental async save", save_managed, .save_flags = H5CKPT_SAVE_INCREMENTAL,
     .manager_flags = H5CKPT_MANAGER_ASYNC, .files_gained = 1},
    {"a team's incremental save, on its leader", save, "run/a.h5", .save_flags = H5CKPT_SAVE_INCREMENTAL,
     .victim = LEADER, .files_gained = 3},
    {"a team's incremental save, on a follower", save, "run/a.h5", .save_flags = H5CKPT_SAVE_INCREMENTAL,
     .victim = FOLLOWER, .files_gained = 3},
    {"a compressed save", save, "run/a.h5", .save_flags = H5CKPT_SAVE_COMPRESS},
    {"a compressed async save in parts", save_async, "run/a.h5", 2 * PART_BYTES, H5CKPT_SAVE_COMPRESS},
    {"a restore of chunks", restore, "run/a.h5", .save_flags = H5CKPT_SAVE_COMPRESS},
    {"a restore from parts", restore, "run/a.h5", PART_BYTES},
    {"a restore of shards and strings", restore, "run/a.h5", .has_extras = true},
    {"a safetensors restore", restore, "run/a.safetensors"},
    {"a load and a map", load_and_map, "run/a.h5"},
    {"a manager's restore", restore_latest, NULL, PART_BYTES},
    {"a save to memory", save_to_memory_and_back, "run/a.h5", .medium = IN_MEMORY},
    {"a safetensors save to memory", save_to_memory_and_back, MODEL, .format = H5CKPT_FORMAT_SAFETENSORS,
     .medium = IN_MEMORY},
    {"a restore from memory", restore, "run/a.h5", .medium = IN_MEMORY},
    {"a restore of plain HDF5 from memory", restore, PLAIN, .medium = IN_MEMORY},
    {"a restore through callbacks", restore, "run/a.h5", .medium = BEHIND_CALLBACKS},
    {"a restore from parts through callbacks", restore, "run/a.h5", PART_BYTES, .medium = BEHIND_CALLBACKS},
    {"a restore of plain HDF5 through callbacks", restore, PLAIN, .medium = BEHIND_CALLBACKS},
    {"a restore of safetensors shards through callbacks", restore, INDEX, PART_BYTES,
     .medium = BEHIND_CALLBACKS},
    {"a TF.js restore through callbacks", restore, "run/weights_manifest.json", PART_BYTES,
     .format = H5CKPT_FORMAT_TFJS, .medium = BEHIND_CALLBACKS},
    {"a team's restore, on its leader", restore, "run/a.h5", .victim = LEADER},
    {"a team's restore, on a follower", restore, "run/a.h5", .victim = FOLLOWER},
    {"a team's resume, on its leader", list_rewind_and_restore, .victim = LEADER},
    {"a team's resume, on a follower", list_rewind_and_restore, .victim = FOLLOWER},
};

struct rank {
    const struct scenario *scenario;
    struct state *state;
    h5ckpt_status status;
    h5ckpt_error *error;
};

static uint32_t victims_rank(const struct scenario *scenario)
{
    return scenario->victim == LEADER ? 0 : 1;
}

static void act_as_rank(const h5ckpt_team *team, void *ranks)
{
    struct rank *self = (struct rank *)ranks + team->rank;
    struct scenario own = *self->scenario;
    own.team = team;
    own_share = &shares[team->rank];
    fault_spare_this_thread(team->rank != victims_rank(&own));
    self->status = own.act(&own, self->state, &self->error);
}

static void check_agreement(const struct rank *victim, const struct rank *other)
{
    /* The victim may lack the memory for a message, and only it knows why it had no graph. */
    bool agrees = victim->status == H5CKPT_ERR_NOMEM
                      ? other->status == H5CKPT_ERR_NOMEM ||
                            (other->status == H5CKPT_ERR_INVALID && !victim->state->graph)
                      : other->status == victim->status &&
                            !strcmp(h5ckpt_error_message(other->error), h5ckpt_error_message(victim->error));
    if (!agrees)
        ck_abort_msg("%s: it got %s (%s), but another rank %s (%s)", victim->scenario->name,
                     h5ckpt_status_name(victim->status), h5ckpt_error_message(victim->error),
                     h5ckpt_status_name(other->status), h5ckpt_error_message(other->error));
    if (!victim->status && (state_version(other->state) != state_version(victim->state) ||
                            !shares_are(state_version(victim->state))))
        ck_abort_msg("%s: the ranks hold different versions", victim->scenario->name);
}

/* A rank that is left waiting for another runs into the test's time limit. */
h5ckpt_status scenario_act(const struct scenario *scenario, struct state *state, h5ckpt_error **err)
{
    if (!scenario->victim)
        return scenario->act(scenario, state, err);
    static struct state states[RANKS];
    struct rank ranks[RANKS], *victim = &ranks[victims_rank(scenario)];
    for (size_t i = 0; i < RANKS; i++)
        ranks[i] = (struct rank){scenario, &ranks[i] == victim ? state : &states[i]};
    fault_spare_this_thread(true);
    run_team(RANKS, act_as_rank, ranks);
    for (struct rank *other = ranks; other < ranks + RANKS; other++) {
        if (other == victim)
            continue;
        check_agreement(victim, other);
        h5ckpt_error_free(other->error);
    }
    fault_spare_this_thread(false);
    *err = victim->error;
    return victim->status;
}

static void save_old(const struct scenario *scenario, struct state *state)
{
    h5ckpt_save_options options = options_of(scenario);
    if (scenario->old_part_bytes)
        options.max_part_bytes = scenario->old_part_bytes == UNCUT ? 0 : scenario->old_part_bytes;
    if (scenario->act == export_tfjs)
        write_file("run/model.json", "{\"modelTopology\": {}}", 21);
    h5ckpt_graph *graph = graph_of(scenario, state, OLD);
    if (!strcmp(scenario->target, PLAIN))
        write_plain_hdf5(state, PLAIN);
    else
        OK(h5ckpt_save(graph, scenario->format == H5CKPT_FORMAT_TFJS ? "run" : scenario->target, &options,
                       ERR));
    h5ckpt_graph_free(graph);
}

static void make_start(const struct scenario *scenario)
{
    struct state *state = new_state();
    state_set(state, NEW);
    OK(h5ckpt_save(state->graph, "new.h5", SAVE_OPTIONS(.max_part_bytes = PART_BYTES), ERR));
    ck_assert_int_eq(mkdir("run", 0777), 0);
    if (scenario->target)
        save_old(scenario, state);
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
    h5ckpt_file *file;
    OK(h5ckpt_open(path, NULL, &file, ERR));
    OK(restore_from(file, scenario, state, ERR));
    h5ckpt_close(file);
    ck_assert(!is_incremental(scenario) ||
              (frozen[0] == FROZEN_VALUE && !memcmp(frozen, frozen + 1, FROZEN - 1)));
    return !scenario->victim || shares_are(state->version) ? state_version(state) : MIXED;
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
