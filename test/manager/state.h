/* A program's state in numbered versions, so that a test can tell which one it got, and that it is whole. */
#ifndef TEST_MANAGER_STATE_H
#define TEST_MANAGER_STATE_H

#include "support.h"

enum { STATE_WEIGHTS = 40000, STATE_BIASES = 8, PART_BYTES = 65536, MIXED = -2 };

struct state {
    int64_t version;
    float weight[STATE_WEIGHTS];
    float bias[STATE_BIASES][2]; /* only the first column is bound */
    h5ckpt_graph *graph;
};

/* These four assert nothing, so they suit other threads and children. */
void state_bind(struct state *state, h5ckpt_graph *graph);
void state_set(struct state *state, int64_t version);
/* MIXED unless every value belongs to one version. */
int64_t state_version(const struct state *state);
h5ckpt_status state_restore(struct state *state, const char *path, h5ckpt_error **err);

/* Bound, at version -1, and released when the test ends. */
struct state *new_state(void);
/* The version in a checkpoint, which must verify. */
int64_t saved_version(const char *path);

/* Managers in these tests keep the folder "run". */
#define MANAGER_OPTIONS(...)                                                                                 \
    (&(h5ckpt_manager_options){.struct_size = sizeof(h5ckpt_manager_options), __VA_ARGS__})
#define RUN_OPTIONS(...) (&(h5ckpt_run_options){.struct_size = sizeof(h5ckpt_run_options), __VA_ARGS__})
#define METRIC(value) (&(const double){value})
#define FOLDER_IS(names) ck_assert_str_eq(list_folder("run"), names)
#define STEPS_ARE(manager, steps) ck_assert_str_eq(steps_of(manager), steps)

h5ckpt_manager *open_manager(const h5ckpt_manager_options *options);
/* Saves version `step` as that step. */
h5ckpt_status save_step(h5ckpt_manager *manager, int64_t step, const double *metric);
/* Restores the latest step, whose version must be its number, and returns it. */
int64_t resumed_step(h5ckpt_manager *manager);
/* Each followed by a space. */
char *steps_of(h5ckpt_manager *manager);
char *step_path(int64_t step);
/* Changes one bit of the weights in a step that is a single file. */
void damage_data(int64_t step);
size_t count_files(const char *folder, const char *suffix);
/* How many parts a state has with PART_BYTES. */
size_t parts_per_step(void);
/* Makes the files in "run" that end in `suffix` look that much older. */
void backdate(const char *suffix, int hours);

#endif
