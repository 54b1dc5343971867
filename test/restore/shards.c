/* Sharded tensors within one process. */
#include "model.h"

struct box {
    uint64_t offset[4], extent[4];
};

/* Shards of an f32[4,6] named "w", as views of `whole`. */
static h5ckpt_graph *shards_of(float *whole, const struct box *boxes, size_t count)
{
    h5ckpt_graph *graph = new_graph();
    for (const struct box *box = boxes; box < boxes + count; box++)
        h5ckpt_bind_tensor(
            h5ckpt_root(graph), "w",
            TENSOR(.dtype = H5CKPT_F32, .rank = 2, .shape = SHAPE(4, 6), .offset = box->offset,
                   .extent = box->extent, .strides = STRIDES(6, 1),
                   .data = box->extent[0] ? whole + 6 * box->offset[0] + box->offset[1] : NULL));
    return graph;
}

#define SHARDS(model, ...)                                                                                   \
    shards_of((model)->values[0], (struct box[]){__VA_ARGS__}, COUNT(((struct box[]){__VA_ARGS__})))
#define HALVES(model) SHARDS(model, {{0, 0}, {2, 6}}, {{4, 0}, {0, 6}}, {{2, 0}, {2, 6}})

TEST(an_overlap_names_both_boxes)
{
    h5ckpt_graph *graph = SHARDS(blank("w:4,6"), {{0, 0}, {4, 3}}, {{0, 3}, {2, 3}}, {{1, 3}, {3, 3}});
    FAILS(H5CKPT_ERR_SHARD_OVERLAP, h5ckpt_save(graph, "a.h5", NULL, ERR), "w", "[0:2,3:6] and [1:4,3:6]");
    SAME(list_folder("."), "");
    FAILS(H5CKPT_ERR_SHARD_OVERLAP,
          h5ckpt_restore(checkpoint("w:4,6"), graph, WITH(.flags = H5CKPT_DRY_RUN), ERR),
          "[0:2,3:6] and [1:4,3:6]");
}

TEST(a_gap_names_an_index_and_matters_only_to_a_save)
{
    struct model *model = blank("w:4,6");
    h5ckpt_graph *graph = SHARDS(model, {{0, 0}, {3, 6}}, {{3, 0}, {1, 4}}, {{3, 5}, {1, 1}});
    FAILS(H5CKPT_ERR_SHARD_GAP, h5ckpt_save(graph, "a.h5", NULL, ERR), "w", "index [3,4]");
    FAILS(H5CKPT_ERR_SHARD_GAP, h5ckpt_save(SHARDS(model, {{0, 0}, {0, 6}}), "a.h5", NULL, ERR),
          "index [0,0]");
    OK(h5ckpt_restore(checkpoint("w:4,6"), graph, NULL, ERR));
    ck_assert(model->values[0][21] == 1021 && model->values[0][22] == 0 && model->values[0][23] == 1023);
}

TEST(a_box_out_of_bounds_is_refused)
{
    FAILS(H5CKPT_ERR_INVALID, h5ckpt_save(SHARDS(blank("w:4,6"), {{2, 0}, {3, 6}}), "a.h5", NULL, ERR),
          "[2:5,0:6] is out of bounds for shape [4,6]");
    FAILS(H5CKPT_ERR_INVALID,
          h5ckpt_save(SHARDS(blank("w:4,6"), {{2, 0}, {UINT64_MAX, 6}}), "a.h5", NULL, ERR), "out of bounds");
}

TEST(same_kind_holds_both_ways)
{
    struct model *model = blank("w:4,6");
    h5ckpt_file *whole = checkpoint("w:4,6"), *sharded = save_and_open(HALVES(filled("w:4,6")), NULL);
    FAILS(H5CKPT_ERR_STORAGE_KIND,
          h5ckpt_restore(sharded, model->graph, WITH(.flags = H5CKPT_SAME_KIND), ERR),
          "whole in the target, sharded in the checkpoint");
    FAILS(H5CKPT_ERR_STORAGE_KIND, h5ckpt_restore(whole, HALVES(model), WITH(.flags = H5CKPT_SAME_KIND), ERR),
          "sharded in the target, whole in the checkpoint");
    SAME(sources(model), "0");
    OK(h5ckpt_restore(sharded, HALVES(model), WITH(.flags = H5CKPT_SAME_KIND), ERR));
    SAME(sources(model), "1");
    const h5ckpt_entry *entry = h5ckpt_find_entry(h5ckpt_file_node(sharded, 0), "w");
    const uint64_t *offset, *extent;
    ck_assert(h5ckpt_entry_shard(entry, 0, &offset, &extent) && offset[0] == 0 && extent[0] == 2);
    ck_assert(!h5ckpt_entry_shard(entry, h5ckpt_entry_shard_count(entry), &offset, &extent));
}

TEST(a_sharded_tensor_is_missing_or_resized_like_any)
{
    h5ckpt_graph *graph = HALVES(blank("w:4,6"));
    FAILS(H5CKPT_ERR_MISSING, h5ckpt_restore(checkpoint("v"), graph, NULL, ERR),
          "missing w: the target has sharded f32[4,6]");
    FAILS(H5CKPT_ERR_SHAPE, h5ckpt_restore(checkpoint("w:5,6"), graph, NULL, ERR), "f32[4,6]", "f32[5,6]");
    OK(h5ckpt_restore(checkpoint("w:4,6"), SHARDS(blank("w:4,6"), {{0, 0}, {0, 0}}), NULL, ERR));
}

TEST(only_the_blocks_that_a_box_needs_are_read)
{
    /* The damage is in the middle of the first row, where a block begins. */
    struct model *state = filled("w:3,65536");
    h5ckpt_file *file = save_and_open(state->graph, NULL);
    flip_bit(saved_path, find_bytes(saved_path, state->values[0], 64) + 2 * 65536);
    float column[3];
    uint64_t offset[] = {0, 32767};
    const h5ckpt_tensor *box = TENSOR(.dtype = H5CKPT_F32, .rank = 2, .shape = SHAPE(3, 65536),
                                      .offset = offset, .extent = SHAPE(3, 1), .data = column);
    OK(h5ckpt_read_tensor(file, "w", box, NULL, ERR));
    ck_assert(column[2] == 1000 + 2 * 65536 + 32767);
    offset[1]++;
    FAILS(H5CKPT_ERR_CHECKSUM, h5ckpt_read_tensor(file, "w", box, NULL, ERR), "w");
}

enum { MOST_BOXES = 24 };

struct layout {
    uint32_t rank;
    uint64_t shape[4];
    size_t count;
    struct box boxes[MOST_BOXES];
    uint32_t *values[MOST_BOXES];
    int64_t strides[MOST_BOXES][4];
    h5ckpt_graph *graph;
};

static uint64_t volume(uint32_t rank, const uint64_t *extent)
{
    uint64_t product = 1;
    for (uint32_t axis = 0; axis < rank; axis++)
        product *= extent[axis];
    return product;
}

/* Cuts random boxes in two, at times leaving one half empty, and gives each its own order of axes. */
static struct layout *random_layout(uint64_t *seed, uint32_t rank, const uint64_t *shape)
{
    struct layout *layout = scratch(sizeof *layout);
    *layout =
        (struct layout){.rank = rank, .count = 1 + random_below(seed, MOST_BOXES), .graph = new_graph()};
    memcpy(layout->shape, shape, sizeof layout->shape);
    memcpy(layout->boxes[0].extent, shape, sizeof layout->shape);
    for (size_t n = 1; n < layout->count; n++) {
        struct box *old = &layout->boxes[random_below(seed, n)], *new = &layout->boxes[n];
        uint64_t axis = random_below(seed, rank), cut = random_below(seed, old->extent[axis] + 1);
        *new = *old;
        new->offset[axis] += cut;
        new->extent[axis] -= cut;
        old->extent[axis] = cut;
    }
    for (size_t n = 0; n < layout->count; n++) {
        const struct box *box = &layout->boxes[n];
        int64_t stride = 1;
        for (uint64_t i = rank, turn = random_below(seed, rank); i-- > 0;
             stride *= (int64_t)box->extent[(i + turn) % rank])
            layout->strides[n][(i + turn) % rank] = stride;
        layout->values[n] = scratch(volume(rank, box->extent) * sizeof(uint32_t));
        OK(h5ckpt_bind_tensor(h5ckpt_root(layout->graph), "w",
                              TENSOR(.dtype = H5CKPT_U32, .rank = rank, .shape = shape, .offset = box->offset,
                                     .extent = box->extent, .strides = layout->strides[n],
                                     .data = layout->values[n])));
    }
    return layout;
}

/* Copies the plain array into the layout, and returns how many elements that changed. */
static uint64_t spread(const uint32_t *plain, struct layout *layout)
{
    uint64_t changed = 0;
    for (size_t n = 0; n < layout->count; n++) {
        const struct box *box = &layout->boxes[n];
        for (uint64_t i = 0, count = volume(layout->rank, box->extent); i < count; i++) {
            uint64_t from = 0, to = 0;
            for (uint64_t axis = 0, rest = i; axis < layout->rank; rest /= box->extent[axis++]) {
                from = from * layout->shape[axis] + box->offset[axis] + rest % box->extent[axis];
                to += rest % box->extent[axis] * (uint64_t)layout->strides[n][axis];
            }
            changed += layout->values[n][to] != plain[from];
            layout->values[n][to] = plain[from];
        }
    }
    return changed;
}

TEST_EACH(any_layout_restores_into_any_other, 48)
{
    static const uint64_t longest[] = {0, 200000, 500, 70, 24};
    uint64_t seed = (uint64_t)_i, shape[4] = {0};
    uint32_t rank = 1 + (uint32_t)_i % 4;
    for (uint32_t axis = 0; axis < rank; axis++)
        shape[axis] = 1 + random_below(&seed, longest[rank]);
    size_t size = volume(rank, shape) * sizeof(uint32_t);
    uint32_t *plain = scratch(size), *whole = scratch(size);
    random_fill(&seed, plain, size);
    struct layout *saved = random_layout(&seed, rank, shape), *restored = random_layout(&seed, rank, shape);
    spread(plain, saved);
    h5ckpt_file *file = save_and_open(saved->graph, SAVE_OPTIONS(.max_part_bytes = _i % 3 ? 0 : 100000));
    OK(h5ckpt_restore(file, restored->graph, NULL, ERR));
    ck_assert_uint_eq(spread(plain, restored), 0);
    OK(h5ckpt_read(file, "w", H5CKPT_U32, whole, rank, shape, ERR));
    ck_assert(!memcmp(whole, plain, size));
}
