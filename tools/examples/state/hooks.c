/* Hooks for three objects whose pointers or sizes change. Each binds anew just before a save or a restore,
 * and keeps its present state until the restore has succeeded. Writes hooks.h5 in the working folder. */
#include <h5ckpt.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CELLS = 4 };

static h5ckpt_status rebind(h5ckpt_node *node, const char *name, float *values, uint64_t count)
{
    h5ckpt_tensor tensor = {.struct_size = sizeof tensor,
                            .flags = H5CKPT_TENSOR_REPLACE,
                            .dtype = H5CKPT_F32,
                            .rank = 1,
                            .shape = &count,
                            .data = values};
    return h5ckpt_bind_tensor(node, name, &tensor);
}

/* Double buffers: the front one is saved, and a restore fills the back one and swaps. */
struct field {
    float buffers[2][CELLS];
    int front;
};

static h5ckpt_status field_before_save(void *user, h5ckpt_node *node)
{
    struct field *field = user;
    return rebind(node, "cells", field->buffers[field->front], CELLS);
}

static h5ckpt_status field_before_restore(void *user, h5ckpt_node *node, const h5ckpt_node *saved)
{
    struct field *field = user;
    (void)saved;
    return rebind(node, "cells", field->buffers[!field->front], CELLS);
}

static void field_after_restore(void *user, h5ckpt_node *node)
{
    struct field *field = user;
    (void)node;
    field->front = !field->front;
}

/* A replay buffer that grows: the checkpoint decides its length. */
struct replay {
    float *rewards;
    size_t count, saved_count;
};

static bool replay_reserve(struct replay *replay, size_t count)
{
    if (count <= replay->count)
        return true;
    float *rewards = realloc(replay->rewards, count * sizeof *rewards);
    if (rewards)
        replay->rewards = rewards;
    return rewards != NULL;
}

static h5ckpt_status replay_before_save(void *user, h5ckpt_node *node)
{
    struct replay *replay = user;
    return rebind(node, "rewards", replay->rewards, replay->count);
}

static h5ckpt_status replay_before_restore(void *user, h5ckpt_node *node, const h5ckpt_node *saved)
{
    struct replay *replay = user;
    replay->saved_count = h5ckpt_entry_elements(h5ckpt_find_entry(saved, "rewards"));
    if (!replay_reserve(replay, replay->saved_count))
        return H5CKPT_ERR_NOMEM;
    return rebind(node, "rewards", replay->rewards, replay->saved_count);
}

static void replay_after_restore(void *user, h5ckpt_node *node)
{
    struct replay *replay = user;
    (void)node;
    replay->count = replay->saved_count;
}

/* Adam's two moments, which exist only from the first step on, in the program and in a checkpoint alike. */
struct adam {
    float *moments;
    bool started;
};

static h5ckpt_status adam_bind(struct adam *adam, h5ckpt_node *node, bool started)
{
    if (!started) {
        h5ckpt_unbind(node, "moments");
        return H5CKPT_OK;
    }
    if (!adam->moments)
        adam->moments = calloc(2 * CELLS, sizeof *adam->moments);
    return adam->moments ? rebind(node, "moments", adam->moments, 2 * CELLS) : H5CKPT_ERR_NOMEM;
}

static h5ckpt_status adam_before_save(void *user, h5ckpt_node *node)
{
    struct adam *adam = user;
    return adam_bind(adam, node, adam->started);
}

static h5ckpt_status adam_before_restore(void *user, h5ckpt_node *node, const h5ckpt_node *saved)
{
    return adam_bind(user, node, h5ckpt_find_entry(saved, "moments") != NULL);
}

static void adam_after_restore(void *user, h5ckpt_node *node)
{
    struct adam *adam = user;
    adam->started = h5ckpt_find_entry(node, "moments") != NULL;
}

struct agent {
    struct field field;
    struct replay replay;
    struct adam adam;
    h5ckpt_graph *graph;
};

static void describe(struct agent *agent)
{
    const uint32_t size = sizeof(h5ckpt_hooks);
    agent->graph = h5ckpt_graph_new();
    h5ckpt_node *root = h5ckpt_root(agent->graph);
    h5ckpt_node_set_hooks(h5ckpt_child(root, "field"),
                          &(h5ckpt_hooks){size, 0, field_before_save, field_before_restore,
                                          field_after_restore, &agent->field});
    h5ckpt_node_set_hooks(h5ckpt_child(root, "replay"),
                          &(h5ckpt_hooks){size, 0, replay_before_save, replay_before_restore,
                                          replay_after_restore, &agent->replay});
    h5ckpt_node_set_hooks(
        h5ckpt_child(root, "adam"),
        &(h5ckpt_hooks){size, 0, adam_before_save, adam_before_restore, adam_after_restore, &agent->adam});
}

/* False if memory runs out. */
static bool step(struct agent *agent)
{
    struct field *field = &agent->field;
    struct adam *adam = &agent->adam;
    if (!adam->moments)
        adam->moments = calloc(2 * CELLS, sizeof *adam->moments);
    if (!adam->moments || !replay_reserve(&agent->replay, agent->replay.count + 1))
        return false;
    for (int i = 0; i < CELLS; i++) {
        float value = field->buffers[field->front][(i + 1) % CELLS] / 2 + (float)i;
        field->buffers[!field->front][i] = value;
        adam->moments[i] = (adam->started ? 0.9F * adam->moments[i] : 0) + 0.1F * value;
        adam->moments[CELLS + i] =
            (adam->started ? 0.999F * adam->moments[CELLS + i] : 0) + 0.001F * value * value;
    }
    adam->started = true;
    field->front = !field->front;
    agent->replay.rewards[agent->replay.count++] = field->buffers[field->front][0];
    return true;
}

static bool same_floats(const float *a, const float *b, size_t count)
{
    return !count || !memcmp((const void *)a, (const void *)b, count * sizeof *a);
}

/* Saves one agent and restores the other from that. */
static bool hand_over(struct agent *from, struct agent *to, h5ckpt_error **err)
{
    h5ckpt_file *file = NULL;
    bool failed = h5ckpt_save(from->graph, "hooks.h5", NULL, err) ||
                  h5ckpt_open("hooks.h5", NULL, &file, err) || h5ckpt_restore(file, to->graph, NULL, err);
    h5ckpt_close(file);
    if (failed)
        return false;
    printf("restored a replay buffer of %zu, %s Adam's moments\n", to->replay.count,
           to->adam.started ? "with" : "without");
    return to->replay.count == from->replay.count && to->adam.started == from->adam.started &&
           same_floats(to->field.buffers[to->field.front], from->field.buffers[from->field.front], CELLS) &&
           same_floats(to->replay.rewards, from->replay.rewards, from->replay.count) &&
           same_floats(to->adam.moments, from->adam.moments, from->adam.started ? 2 * CELLS : 0);
}

static void release(struct agent *agent)
{
    h5ckpt_graph_free(agent->graph);
    free(agent->replay.rewards);
    free(agent->adam.moments);
}

int main(void)
{
    struct agent first = {0}, second = {0};
    h5ckpt_error *err = NULL;
    describe(&first);
    describe(&second);
    bool fine = hand_over(&first, &second, &err);
    for (int i = 0; fine && i < 3; i++)
        fine = step(&first) && hand_over(&first, &second, &err);
    if (!fine)
        fprintf(stderr, "%s\n", err ? h5ckpt_error_message(err) : "the agents differ, or memory ran out");
    h5ckpt_error_free(err);
    release(&first);
    release(&second);
    return fine ? EXIT_SUCCESS : EXIT_FAILURE;
}
