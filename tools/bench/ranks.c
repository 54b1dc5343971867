/* What a save costs each of many ranks, which threads stand for.
 *
 *     ranks commits|pause      in an empty folder, where it leaves its files */
#include "measure.h"
#include "thread_team.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct commit {
    uint32_t n_ranks, n_tensors;
    double leader_ms, other_ms;
};

/* The shards are tiny and not synced, so a rank's processor time is what the protocol costs it. */
static void save_rank(const h5ckpt_team *team, void *context)
{
    struct commit *commit = context;
    float *values = filled(commit->n_tensors * sizeof(float[4]), team->rank);
    h5ckpt_graph *graph = h5ckpt_graph_new();
    for (uint32_t i = 0; i < commit->n_tensors; i++) {
        h5ckpt_tensor row = {.struct_size = sizeof row,
                             .dtype = H5CKPT_F32,
                             .rank = 2,
                             .shape = (uint64_t[]){team->size, 4},
                             .offset = (uint64_t[]){team->rank, 0},
                             .extent = (uint64_t[]){1, 4},
                             .data = values + 4 * i};
        h5ckpt_bind_tensor(h5ckpt_at(h5ckpt_root(graph), "layer/%u", i), "weight", &row);
    }
    h5ckpt_save_options options = {.struct_size = sizeof options, .flags = H5CKPT_SAVE_NO_SYNC, .threads = 1};
    double start = milliseconds(CLOCK_THREAD_CPUTIME_ID);
    MUST(h5ckpt_team_save(team, graph, "ranks.h5", &options, team->rank ? NULL : &error));
    if (team->rank < 2)
        *(team->rank ? &commit->other_ms : &commit->leader_ms) =
            milliseconds(CLOCK_THREAD_CPUTIME_ID) - start;
    h5ckpt_graph_free(graph);
    free(values);
}

static void save_on_ranks(void *commit)
{
    run_team(((struct commit *)commit)->n_ranks, save_rank, commit);
}

static void commits(void)
{
    struct commit sizes[] = {{128, 1}, {1024, 1}, {128, 100}, {1024, 100}};
    for (struct commit *commit = sizes; commit < sizes + 4; commit++) {
        char label[80];
        snprintf(label, sizeof label, "%u ranks, %u sharded tensors: all ranks together", commit->n_ranks,
                 commit->n_tensors);
        compare(&(struct trial){label, save_on_ranks, commit}, 1, 1);
        print_result("  processor time of rank 0", commit->leader_ms, 0);
        print_result("  processor time of rank 1", commit->other_ms, 0);
        remove("ranks.h5");
    }
}

enum { ROUNDS = 9, STATE_BYTES = 128 << 20 };

static int rising(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

/* Also a barrier. */
static uint64_t slowest_since(const h5ckpt_team *team, double start)
{
    uint64_t microseconds = (uint64_t)(1000 * (milliseconds(CLOCK_MONOTONIC) - start));
    team->maximum(team->user, &microseconds, 1);
    return microseconds;
}

static void print_median(const h5ckpt_team *team, const char *what, uint64_t *times)
{
    char label[80];
    snprintf(label, sizeof label, "%u ranks of 134 MB: %s", team->size, what);
    qsort(times, ROUNDS, sizeof *times, rising);
    uint64_t median = times[ROUNDS / 2];
    if (!team->rank)
        print_result(label, (double)median / 1000, 0);
}

static void pause_rank(const h5ckpt_team *team, void *context)
{
    (void)context;
    void *values = filled(STATE_BYTES, team->rank), *copy = filled(STATE_BYTES, 0);
    h5ckpt_graph *graph = h5ckpt_graph_new();
    H5CKPT_BIND_AS(h5ckpt_at(h5ckpt_root(graph), "%u", team->rank), "values", H5CKPT_F32, values,
                   STATE_BYTES / sizeof(float));
    h5ckpt_manager *manager;
    h5ckpt_error **err = team->rank ? NULL : &error;
    h5ckpt_manager_options options = {sizeof options, H5CKPT_MANAGER_ASYNC, .keep_last = 1};
    MUST(h5ckpt_team_manager_open(team, "pause", &options, &manager, err));
    uint64_t pauses[ROUNDS], copies[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        slowest_since(team, 0);
        double start = milliseconds(CLOCK_MONOTONIC);
        memcpy(copy, values, STATE_BYTES);
        copies[round] = slowest_since(team, start);
        start = milliseconds(CLOCK_MONOTONIC);
        MUST(h5ckpt_manager_save(manager, graph, round, NULL, err));
        pauses[round] = slowest_since(team, start);
        MUST(h5ckpt_manager_wait(manager, err));
    }
    MUST(memcmp(copy, values, STATE_BYTES) == 0 ? h5ckpt_manager_close(manager, err) : H5CKPT_ERR_CHECKSUM);
    print_median(team, "memcpy", copies);
    print_median(team, "async pause", pauses);
    h5ckpt_graph_free(graph);
    free(values);
    free(copy);
}

int main(int argc, char **argv)
{
    if (argc == 2 && !strcmp(argv[1], "commits"))
        commits();
    else if (argc == 2 && !strcmp(argv[1], "pause"))
        run_team(4, pause_rank, NULL);
    else
        return 2;
    return 0;
}
