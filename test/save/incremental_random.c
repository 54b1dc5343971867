/* Random lives of a folder of incremental saves, held against plain arrays. */
#include "compare.h"
#include "storage/trust.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

enum { SEEDS = 10, EVENTS = 60, TENSORS = 5, KEPT = 3, MOST_ELEMENTS = 900000 };

struct array {
    uint64_t shape[2]; /* no rows: the tensor is absent */
    uint32_t *values;
};

struct state {
    struct array arrays[TENSORS];
};

struct life {
    uint64_t seed;
    struct state now, saved[KEPT];
    int64_t steps[KEPT], last_step; /* 0 for none */
    bool may_be_damaged[KEPT];
    h5ckpt_manager *manager;
    uint64_t shared, all_shared;
};

static uint64_t below(struct life *life, uint64_t bound)
{
    return random_below(&life->seed, bound);
}

static size_t size_of(const struct array *array)
{
    return array->shape[0] * array->shape[1] * sizeof *array->values;
}

/* Whole, or as two shards of rows or of columns. */
static void bind_array(h5ckpt_node *node, const struct array *array, uint64_t way)
{
    if (way > 1) {
        H5CKPT_BIND(node, "w", array->values, array->shape[0], array->shape[1]);
        return;
    }
    for (uint64_t half = 0; half < 2; half++) {
        uint64_t offset[2] = {0}, extent[] = {array->shape[0], array->shape[1]};
        offset[way] = half * (extent[way] / 2);
        extent[way] = half ? extent[way] - offset[way] : extent[way] / 2;
        h5ckpt_bind_tensor(node, "w",
                           TENSOR(.dtype = H5CKPT_U32, .rank = 2, .shape = array->shape, .offset = offset,
                                  .extent = extent, .strides = STRIDES((int64_t)array->shape[1], 1),
                                  .data = array->values + offset[0] * array->shape[1] + offset[1]));
    }
}

static h5ckpt_graph *graph_of(const struct state *state, uint64_t turn)
{
    h5ckpt_graph *graph = h5ckpt_graph_new();
    for (size_t i = 0; i < TENSORS; i++) {
        if (state->arrays[i].shape[0])
            bind_array(h5ckpt_at(h5ckpt_root(graph), "%zu", i), &state->arrays[i], (i + turn) % TENSORS);
    }
    return graph;
}

static const char *path_of(int64_t step)
{
    return format("run/ckpt-%" PRId64 ".h5", step);
}

static void check_step(const struct life *life, size_t slot)
{
    h5ckpt_file *file;
    h5ckpt_status status = h5ckpt_open(path_of(life->steps[slot]), NULL, &file, ERR);
    for (size_t i = 0; !status && i < TENSORS; i++) {
        const struct array *array = &life->saved[slot].arrays[i];
        const char *key = format("%zu/w", i);
        const void *values;
        ck_assert(!h5ckpt_find_entry(h5ckpt_file_node(file, 0), key) == !array->shape[0]);
        if (array->shape[0] && !(status = h5ckpt_map(file, key, H5CKPT_U32, &values, 2, array->shape, ERR)))
            ck_assert(!memcmp(values, array->values, size_of(array)));
    }
    if (!status)
        status = h5ckpt_verify(file, NULL, ERR);
    h5ckpt_close(file);
    if (status != H5CKPT_ERR_CHECKSUM || !life->may_be_damaged[slot])
        OK(status);
}

static void restart(struct life *life)
{
    OK(h5ckpt_manager_close(life->manager, ERR));
    hc_trust_forget_all();
    h5ckpt_manager_options options = {
        .struct_size = sizeof options,
        .flags = below(life, 2) ? H5CKPT_MANAGER_ASYNC : 0,
        .keep_last = KEPT,
        .save = SAVE_OPTIONS(.flags = H5CKPT_SAVE_INCREMENTAL, .shared_bytes = &life->shared,
                             .max_part_bytes = below(life, 4) ? 0 : 300000 + below(life, 3000000)),
        .full_every = below(life, 3) ? 0 : 4};
    OK(h5ckpt_manager_open("run", &options, &life->manager, ERR));
}

static void edit(struct life *life)
{
    struct array *array = &life->now.arrays[below(life, TENSORS)];
    uint64_t count = array->shape[0] * array->shape[1];
    if (!count)
        return;
    uint64_t first = below(life, count), length = below(life, 2) ? 1 : 1 + below(life, count - first);
    random_fill(&life->seed, array->values + first, length * sizeof *array->values);
}

static void reshape(struct life *life)
{
    struct array *array = &life->now.arrays[below(life, TENSORS)];
    if (!array->shape[1] || below(life, 2))
        array->shape[1] = 1 + below(life, below(life, 4) ? 3000 : MOST_ELEMENTS / 2);
    array->shape[0] = below(life, 1 + MOST_ELEMENTS / array->shape[1]);
}

static void save(struct life *life)
{
    /* Now and then the latest step is replaced. */
    life->last_step += !life->last_step || below(life, 5);
    size_t slot = (size_t)life->last_step % KEPT;
    h5ckpt_graph *graph = graph_of(&life->now, (uint64_t)life->last_step / 8);
    OK(h5ckpt_manager_save(life->manager, graph, life->last_step, NULL, ERR));
    h5ckpt_graph_free(graph);
    OK(h5ckpt_manager_wait(life->manager, ERR));
    life->all_shared += life->shared;
    life->steps[slot] = life->last_step;
    life->may_be_damaged[slot] = false;
    for (size_t i = 0; i < TENSORS; i++) {
        memcpy(life->saved[slot].arrays[i].shape, life->now.arrays[i].shape,
               sizeof life->now.arrays[i].shape);
        memcpy(life->saved[slot].arrays[i].values, life->now.arrays[i].values, size_of(&life->now.arrays[i]));
    }
    for (slot = 0; slot < KEPT; slot++) {
        if (life->steps[slot])
            check_step(life, slot);
    }
}

static void delete_step(struct life *life)
{
    size_t slot = below(life, KEPT);
    run(format("rm -f %s*", path_of(life->steps[slot])), NULL);
    life->steps[slot] = 0;
}

static void damage(struct life *life)
{
    size_t count;
    char **parts = find_files("run/*.part", &count);
    if (!count)
        return;
    const char *part = parts[below(life, count)];
    uint64_t size = size_of_file(part), way = below(life, 4);
    if (way > 1 && size)
        flip_bit(part, below(life, size));
    else
        ck_assert_int_eq(way ? truncate(part, (off_t)(size / 2)) : remove(part), 0);
    memset(life->may_be_damaged, true, sizeof life->may_be_damaged);
}

TEST_EACH(every_kept_step_agrees_with_plain_arrays, SEEDS)
{
    static void (*const events[])(struct life *) = {edit, edit, edit,    edit,    edit,        save,  save,
                                                    save, save, reshape, restart, delete_step, damage};
    struct life life = {.seed = (uint64_t)_i};
    for (size_t i = 0; i < TENSORS; i++) {
        size_t size = MOST_ELEMENTS * sizeof(uint32_t);
        random_fill(&life.seed, life.now.arrays[i].values = scratch(size), size);
        for (size_t slot = 0; slot < KEPT; slot++)
            life.saved[slot].arrays[i].values = scratch(size);
    }
    for (size_t i = 0; i < 2 * (size_t)TENSORS; i++)
        reshape(&life);
    restart(&life);
    for (int event = 0; event < EVENTS; event++)
        events[below(&life, COUNT(events))](&life);
    OK(h5ckpt_manager_close(life.manager, ERR));
    ck_assert_uint_gt(life.all_shared, 0);
}
END_TEST
