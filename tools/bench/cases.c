/* The measurements that have no peer: casts, transposes, callbacks, resharding and scaling.
 *
 *     cases [CASE...]      in an empty folder, where it leaves its files */
#include "measure.h"
#include "thread_team.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* 500 MB of f32, as 53 matrices or as one field. */
enum { MATRICES = 53, ROWS = 768, COLUMNS = 3072, SIDE = 11180, RANKS = 4, ROUNDS = 7 };

static h5ckpt_graph *matrices(float *values, const int64_t *strides)
{
    h5ckpt_graph *graph = h5ckpt_graph_new();
    for (size_t i = 0; i < MATRICES; i++) {
        h5ckpt_tensor matrix = {.struct_size = sizeof matrix,
                                .dtype = H5CKPT_F32,
                                .rank = 2,
                                .shape = (uint64_t[]){ROWS, COLUMNS},
                                .strides = strides,
                                .data = values + i * ROWS * COLUMNS};
        h5ckpt_bind_tensor(h5ckpt_at(h5ckpt_root(graph), "%zu", i), "weight", &matrix);
    }
    return graph;
}

static void conversions(void)
{
    float *values = filled(sizeof(float[MATRICES][ROWS][COLUMNS]), 0);
    struct subject plain = {matrices(values, NULL), "f32.h5", 0},
                   cast = {plain.graph, "bf16.h5", H5CKPT_ALLOW_CAST};
    struct subject transposed = {matrices(values, (int64_t[]){1, ROWS}), plain.path, 0};
    MUST(h5ckpt_save(plain.graph, plain.path, NULL, &error));
    MUST(h5ckpt_save(
        plain.graph, cast.path,
        &(h5ckpt_save_options){.struct_size = sizeof(h5ckpt_save_options), .cast_floats = H5CKPT_BF16},
        &error));
    struct trial trials[] = {{"restore 500 MB of matrices", restore_subject, &plain},
                             {"restore them from bf16", restore_subject, &cast},
                             {"restore them transposed", restore_subject, &transposed}};
    compare(trials, 3, ROUNDS);
    h5ckpt_graph_free(plain.graph);
    h5ckpt_graph_free(transposed.graph);
    free(values);
}

static h5ckpt_status copy_out(void *values, uint64_t offset, void *buffer, size_t size)
{
    memcpy(buffer, (char *)values + offset, size);
    return H5CKPT_OK;
}

static h5ckpt_status copy_in(void *values, uint64_t offset, const void *buffer, size_t size)
{
    memcpy((char *)values + offset, buffer, size);
    return H5CKPT_OK;
}

static void callbacks(void)
{
    float *values = filled(sizeof(float[MATRICES][ROWS][COLUMNS]), 0);
    struct subject plain = {matrices(values, NULL), "plain.h5", 0},
                   called = {h5ckpt_graph_new(), "called.h5", 0};
    for (size_t i = 0; i < MATRICES; i++) {
        h5ckpt_tensor matrix = {.struct_size = sizeof matrix,
                                .dtype = H5CKPT_F32,
                                .rank = 2,
                                .shape = (uint64_t[]){ROWS, COLUMNS},
                                .get = copy_out,
                                .set = copy_in,
                                .user = values + i * ROWS * COLUMNS};
        h5ckpt_bind_tensor(h5ckpt_at(h5ckpt_root(called.graph), "%zu", i), "weight", &matrix);
    }
    struct trial saves[] = {{"save 500 MB of matrices", save_subject, &plain, remove_subject},
                            {"save them through callbacks", save_subject, &called, remove_subject}};
    compare(saves, 2, ROUNDS);
    save_subject(&plain);
    called.path = plain.path;
    struct trial restores[] = {{"restore them", restore_subject, &plain},
                               {"restore them through callbacks", restore_subject, &called}};
    compare(restores, 2, ROUNDS);
    h5ckpt_graph_free(plain.graph);
    h5ckpt_graph_free(called.graph);
    free(values);
}

struct background {
    h5ckpt_saver *saver;
    h5ckpt_graph *graph;
    int step;
};

static void start_save(void *context)
{
    const struct background *it = context;
    h5ckpt_save_options options = {.struct_size = sizeof options, .flags = H5CKPT_SAVE_NO_SYNC};
    MUST(h5ckpt_saver_save(it->saver, it->graph, "background.h5", &options, &error));
}

static void annotate_and_start_save(void *context)
{
    struct background *it = context;
    char text[32];
    snprintf(text, sizeof text, "after step %d", it->step += 7);
    MUST(h5ckpt_set_metadata(h5ckpt_root(it->graph), "note", text));
    start_save(it);
}

static void finish_save(void *context)
{
    MUST(h5ckpt_saver_wait(((struct background *)context)->saver, &error));
}

static void repeats(void)
{
    enum { TENSORS = 20000, ELEMENTS = 1024 };
    float *values = filled(sizeof(float[TENSORS][ELEMENTS]), 0);
    struct background it = {h5ckpt_saver_new(), h5ckpt_graph_new(), 0};
    for (size_t i = 0; i < TENSORS; i++)
        H5CKPT_BIND(h5ckpt_at(h5ckpt_root(it.graph), "%zu/%zu", i / 200, i / 2 % 100), i % 2 ? "a" : "b",
                    values + i * ELEMENTS, ELEMENTS);
    struct trial pauses[] = {
        {"async pause, 20,000 tensors, new metadata", annotate_and_start_save, &it, finish_save},
        {"the same, nothing new", start_save, &it, finish_save}};
    compare(pauses, 2, ROUNDS);
    MUST(h5ckpt_saver_close(it.saver, &error));
    struct subject parts = {it.graph, "parts.h5", .max_part_bytes = 20 << 20};
    compare(&(struct trial){"first save of them in 4 parts", save_subject, &parts}, 1, 1);
    compare(&(struct trial){"the same, repeated", save_subject, &parts}, 1, 3);
    h5ckpt_graph_free(it.graph);
    free(values);
}

/* Slab `i` of `count` of the field, cut along `axis`, in dense memory of its own. */
static void bind_slab(h5ckpt_graph *graph, float *values, size_t axis, uint64_t side, size_t i, size_t count)
{
    uint64_t offset[2] = {0}, extent[2] = {side, side};
    offset[axis] = side * i / count;
    extent[axis] = side * (i + 1) / count - offset[axis];
    h5ckpt_tensor slab = {.struct_size = sizeof slab,
                          .dtype = H5CKPT_F32,
                          .rank = 2,
                          .shape = (uint64_t[]){side, side},
                          .offset = offset,
                          .extent = extent,
                          .data = values + offset[axis] * side};
    h5ckpt_bind_tensor(h5ckpt_root(graph), "field", &slab);
}

static void restore_rank(const h5ckpt_team *team, void *graphs)
{
    MUST(h5ckpt_team_restore(team, "rows.h5", ((h5ckpt_graph **)graphs)[team->rank], NULL,
                             team->rank ? NULL : &error));
}

static void restore_on_ranks(void *graphs)
{
    run_team(RANKS, restore_rank, graphs);
}

static void resharding(void)
{
    float *values = filled(sizeof(float[SIDE][SIDE]), 0);
    struct subject rows = {h5ckpt_graph_new(), "rows.h5", 0}, columns = {h5ckpt_graph_new(), rows.path, 0};
    h5ckpt_graph *of_rank[RANKS];
    for (size_t i = 0; i < RANKS; i++) {
        bind_slab(rows.graph, values, 0, SIDE, i, RANKS);
        bind_slab(columns.graph, values, 1, SIDE, i, RANKS);
        bind_slab(of_rank[i] = h5ckpt_graph_new(), values, 1, SIDE, i, RANKS);
    }
    MUST(h5ckpt_save(rows.graph, rows.path, NULL, &error));
    struct trial trials[] = {{"restore a 500 MB field, rows as rows", restore_subject, &rows},
                             {"rows as columns, one process", restore_subject, &columns},
                             {"rows as columns, 4 ranks", restore_on_ranks, of_rank}};
    compare(trials, 3, ROUNDS);
    for (size_t i = 0; i < RANKS; i++)
        h5ckpt_graph_free(of_rank[i]);
    h5ckpt_graph_free(rows.graph);
    h5ckpt_graph_free(columns.graph);
    free(values);
}

/* Times the graph's first save, once, and its restore; then frees it. */
static void save_and_restore(h5ckpt_graph *graph, const char *what, size_t count, uint32_t restore_flags)
{
    char label[160];
    struct subject subject = {graph, "scaling.h5", restore_flags};
    snprintf(label, sizeof label, "first save, %zu %s", count, what);
    compare(&(struct trial){label, save_subject, &subject}, 1, 1);
    snprintf(label, sizeof label, "%s, %zu %s", restore_flags ? "open and validate" : "restore", count, what);
    compare(&(struct trial){label, restore_subject, &subject}, 1, 3);
    h5ckpt_graph_free(graph);
    remove(subject.path);
}

static void width(void)
{
    for (size_t count = 10000; count <= 1000000; count *= 10) {
        float *values = filled(count * sizeof(float[4]), 0);
        h5ckpt_graph *graph = h5ckpt_graph_new();
        for (size_t i = 0; i < count; i++) {
            char name[24];
            snprintf(name, sizeof name, "t%zu", i);
            H5CKPT_BIND(h5ckpt_root(graph), name, values + 4 * i, 4);
        }
        save_and_restore(graph, "tensors on one node", count, 0);
        free(values);
    }
}

static void shards(void)
{
    for (size_t count = 1000; count <= 100000; count *= 10) {
        float *values = filled(count * sizeof(float[16]), 0);
        h5ckpt_graph *graph = h5ckpt_graph_new();
        for (size_t i = 0; i < count; i++) {
            h5ckpt_tensor tile = {.struct_size = sizeof tile,
                                  .dtype = H5CKPT_F32,
                                  .rank = 2,
                                  .shape = (uint64_t[]){count / 25, 400},
                                  .offset = (uint64_t[]){i / 100 * 4, i % 100 * 4},
                                  .extent = (uint64_t[]){4, 4},
                                  .data = values + 16 * i};
            h5ckpt_bind_tensor(h5ckpt_root(graph), "field", &tile);
        }
        save_and_restore(graph, "shards", count, H5CKPT_DRY_RUN);
        free(values);
    }
}

static void huge(void)
{
    for (size_t megabytes = 200; megabytes <= 2000; megabytes *= 10) {
        size_t count = megabytes * 1000000 / sizeof(float);
        float *values = filled(count * sizeof(float), 0), last = values[count - 1];
        struct subject subject = {h5ckpt_graph_new(), "huge.h5", 0};
        H5CKPT_BIND(h5ckpt_root(subject.graph), "values", values, count);
        char label[80];
        snprintf(label, sizeof label, "first save, one tensor of %zu MB", megabytes);
        compare(&(struct trial){label, save_subject, &subject}, 1, 1);
        values[count - 1] = -1;
        snprintf(label, sizeof label, "restore, one tensor of %zu MB", megabytes);
        compare(&(struct trial){label, restore_subject, &subject}, 1, 3);
        MUST(values[count - 1] == last ? H5CKPT_OK : H5CKPT_ERR_CHECKSUM);
        h5ckpt_graph_free(subject.graph);
        remove(subject.path);
        free(values);
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {{"conversions", conversions},
                 {"callbacks", callbacks},
                 {"repeats", repeats},
                 {"resharding", resharding},
                 {"width", width},
                 {"shards", shards},
                 {"huge", huge}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        bool wanted = argc == 1;
        for (int k = 1; k < argc; k++)
            wanted |= !strcmp(argv[k], cases[i].name);
        if (wanted)
            cases[i].run();
    }
    return 0;
}
