/* Random arrays, and random ways for one to lie in a program's memory. */
#ifndef TEST_RANDOM_ARRAY_H
#define TEST_RANDOM_ARRAY_H

#include "support.h"

enum { MAX_AXES = 4, MAX_SHARDS = 4 };

/* Every draw comes from one sequence. Draw once in a statement, since C leaves the order within one open and
 * a seed must mean the same to every compiler. The thread that seeds it is the one that callbacks expect. */
void seed_draws(uint64_t seed);
uint64_t draw(uint64_t bound);
bool one_in(uint64_t count);
/* Among floats, among integers or among complex types; any other type stays. */
h5ckpt_dtype draw_related_dtype(h5ckpt_dtype dtype);
bool is_float(h5ckpt_dtype dtype);
bool is_integer(h5ckpt_dtype dtype);

/* A box of an array, in memory of its own. */
struct shard {
    uint64_t offset[MAX_AXES], extent[MAX_AXES];
    int64_t strides[MAX_AXES];
    bool strided, through_callbacks, spans_gaps;
    h5ckpt_device *device; /* if not NULL, it takes the place of the callbacks */
    char *memory, *first;  /* `first` is the box's first element, which a negative stride puts further in */
    size_t size;
};

struct array {
    h5ckpt_dtype dtype;
    uint32_t rank;
    uint64_t shape[MAX_AXES], count;
    uint64_t value_seed;
    bool castable; /* the values are exact in every related type; otherwise they are any bits */
    bool sharded;
    size_t n_shards;
    struct shard shards[MAX_SHARDS];
    char *text; /* what the strings in the shards point into */
    size_t text_size;
};

/* A shape with at least `count` elements, and values. It has no memory yet. */
struct array draw_array(h5ckpt_dtype dtype, uint64_t count, bool castable);
/* The same values in new, blank memory: whole or in shards, each with its own strides. */
struct array *draw_placement(struct array array, bool allow_shards, bool allow_callbacks);
void bind_array(h5ckpt_node *node, const char *name, struct array *array, uint32_t flags);

void store_values(struct array *array);
void blank_memory(struct array *array);
/* The memory holds the values, and the padding between them is blank. Leaves all of it blank. */
void check_values(struct array *array, const char *label);
void check_blank(const struct array *array, const char *label);

/* A progress callback that checks how it is called, as the arrays' get and set callbacks do. */
bool check_progress(void *user, uint64_t done, uint64_t total);

#endif
