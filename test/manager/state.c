#include "state.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <time.h>

/* The weights repeat, so that memcpy and memcmp can do most of the work: a loop is slow under ASan. */
enum { PERIOD = 61 };

static float value_at(int64_t version, size_t i)
{
    return (float)(version % 100000 * 64 + (int64_t)(i % PERIOD));
}

void state_bind(struct state *state, h5ckpt_graph *graph)
{
    h5ckpt_node *layer = h5ckpt_at(h5ckpt_root(graph), "model/fc1");
    H5CKPT_BIND_SCALAR(h5ckpt_root(graph), "version", &state->version);
    h5ckpt_bind_tensor(layer, "bias",
                       TENSOR(.dtype = H5CKPT_F32, .rank = 1, .shape = SHAPE(STATE_BIASES),
                              .strides = STRIDES(2), .data = state->bias));
    H5CKPT_BIND(layer, "weight", state->weight, STATE_WEIGHTS);
    h5ckpt_set_metadata(layer, "activation", "relu");
    state->graph = graph;
}

void state_set(struct state *state, int64_t version)
{
    state->version = version;
    for (size_t i = 0; i < PERIOD; i++)
        state->weight[i] = value_at(version, i);
    for (size_t done = PERIOD; done < STATE_WEIGHTS; done *= 2)
        memcpy(state->weight + done, state->weight,
               (2 * done < STATE_WEIGHTS ? done : STATE_WEIGHTS - done) * sizeof(float));
    for (size_t i = 0; i < STATE_BIASES; i++)
        state->bias[i][0] = -value_at(version, i);
}

int64_t state_version(const struct state *state)
{
    for (size_t i = 0; i < PERIOD; i++) {
        if (state->weight[i] != value_at(state->version, i) ||
            (i < STATE_BIASES && state->bias[i][0] != -state->weight[i]))
            return MIXED;
    }
    const unsigned char *bytes = (const unsigned char *)state->weight;
    size_t shift = PERIOD * sizeof(float);
    return memcmp(bytes, bytes + shift, sizeof state->weight - shift) != 0 ? MIXED : state->version;
}

h5ckpt_status state_restore(struct state *state, const char *path, h5ckpt_error **err)
{
    h5ckpt_file *file;
    h5ckpt_status status = h5ckpt_open(path, NULL, &file, err);
    if (!status)
        status = h5ckpt_restore(file, state->graph, NULL, err);
    h5ckpt_close(file);
    return status;
}

struct state *new_state(void)
{
    struct state *state = scratch(sizeof *state);
    state_bind(state, new_graph());
    state_set(state, -1);
    return state;
}

int64_t saved_version(const char *path)
{
    struct state *state = new_state();
    h5ckpt_file *file;
    OK(h5ckpt_open(path, NULL, &file, ERR));
    OK(h5ckpt_verify(file, NULL, ERR));
    OK(h5ckpt_restore(file, state->graph, NULL, ERR));
    h5ckpt_close(file);
    return state_version(state);
}

h5ckpt_manager *open_manager(const h5ckpt_manager_options *options)
{
    h5ckpt_manager *manager;
    OK(h5ckpt_manager_open("run", options, &manager, ERR));
    return manager;
}

h5ckpt_status save_step(h5ckpt_manager *manager, int64_t step, const double *metric)
{
    struct state *state = new_state();
    state_set(state, step);
    return h5ckpt_manager_save(manager, state->graph, step, metric, ERR);
}

int64_t resumed_step(h5ckpt_manager *manager)
{
    struct state *state = new_state();
    int64_t step;
    OK(h5ckpt_manager_restore_latest(manager, state->graph, NULL, &step, ERR));
    ck_assert_int_eq(state_version(state), step);
    return step;
}

char *steps_of(h5ckpt_manager *manager)
{
    int64_t *steps;
    size_t count;
    OK(h5ckpt_manager_steps(manager, &steps, &count, ERR));
    char *text = scratch(0);
    for (size_t i = 0; i < count; i++)
        text = format("%s%" PRId64 " ", text, steps[i]);
    free(steps);
    return text;
}

char *step_path(int64_t step)
{
    return format("run/ckpt-%" PRId64 ".h5", step);
}

void damage_data(int64_t step)
{
    const float first[] = {value_at(step, 0), value_at(step, 1), value_at(step, 2)};
    flip_bit(step_path(step),
             find_bytes(step_path(step), first, sizeof first) + STATE_WEIGHTS * sizeof(float) - 4);
}

/* Takes the next name that ends in `suffix` from a result of list_folder. */
static const char *next_with_suffix(char **names, const char *suffix)
{
    for (char *end; (end = strchr(*names, ' '));) {
        const char *name = *names;
        *end = '\0';
        *names = end + 1;
        if (strlen(name) >= strlen(suffix) && !strcmp(end - strlen(suffix), suffix))
            return name;
    }
    return NULL;
}

size_t count_files(const char *folder, const char *suffix)
{
    size_t count = 0;
    for (char *names = list_folder(folder); next_with_suffix(&names, suffix);)
        count++;
    return count;
}

void backdate(const char *suffix, int hours)
{
    const struct timespec then = {.tv_sec = time(NULL) - hours * 3600}, times[] = {then, then};
    char *names = list_folder("run");
    for (const char *name; (name = next_with_suffix(&names, suffix));)
        ck_assert_int_eq(utimensat(AT_FDCWD, format("run/%s", name), times, 0), 0);
}

size_t parts_per_step(void)
{
    char folder[] = "sample-XXXXXX";
    ck_assert_ptr_nonnull(mkdtemp(folder));
    OK(h5ckpt_save(new_state()->graph, format("%s/a.h5", folder),
                   SAVE_OPTIONS(.flags = H5CKPT_SAVE_NO_SYNC, .max_part_bytes = PART_BYTES), ERR));
    size_t parts = count_files(folder, ".part");
    ck_assert_uint_gt(parts, 1);
    return parts;
}
