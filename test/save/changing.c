/* Saving a state that another thread keeps changing. */
#include "../../tools/bench/thread_team.h"
#include "compare.h"

#include <pthread.h>
#include <stdatomic.h>

enum { ROWS = 1024, COLUMNS = 1024, LENGTH = ROWS * COLUMNS, SMALL = 1000, SAVES = 6 };

struct state {
    uint32_t large[LENGTH], strided[LENGTH], small[2][SMALL], frozen[LENGTH];
    atomic_bool is_done;
};

static h5ckpt_graph *graph_of(struct state *state)
{
    h5ckpt_graph *graph = new_graph();
    h5ckpt_node *root = h5ckpt_root(graph);
    H5CKPT_BIND(root, "large", state->large, LENGTH);
    h5ckpt_bind_tensor(root, "strided",
                       TENSOR(.dtype = H5CKPT_U32, .rank = 2, .shape = SHAPE(ROWS, COLUMNS),
                              .strides = STRIDES(1, ROWS), .data = state->strided));
    H5CKPT_BIND(root, "first", state->small[0], SMALL);
    H5CKPT_BIND(root, "second", state->small[1], SMALL);
    H5CKPT_BIND(root, "frozen", state->frozen, LENGTH);
    return graph;
}

/* The race is the subject of the test. */
__attribute__((no_sanitize("thread"))) static void change_every_block(struct state *state)
{
    for (size_t i = 0; i < LENGTH; i += SMALL) {
        ((volatile uint32_t *)state->large)[i]++;
        ((volatile uint32_t *)state->strided)[i]++;
    }
    ((volatile uint32_t *)state->small[0])[0]++;
}

static void *keep_changing(void *context)
{
    struct state *state = context;
    while (!state->is_done)
        change_every_block(state);
    return NULL;
}

static const struct {
    uint32_t flags;
    uint64_t max_part_bytes;
} kinds[] = {{0},
             {0, 3 << 20},
             {H5CKPT_SAVE_COMPRESS},
             {H5CKPT_SAVE_INCREMENTAL},
             {H5CKPT_SAVE_INCREMENTAL | H5CKPT_SAVE_COMPRESS}};

TEST_EACH(the_file_verifies_and_a_later_save_is_exact, 2 * COUNT(kinds))
{
    struct state *state = scratch(sizeof *state), *restored = scratch(sizeof *restored);
    h5ckpt_graph *graph = graph_of(state);
    h5ckpt_save_options *options = SAVE_OPTIONS(.flags = H5CKPT_SAVE_NO_SYNC | kinds[_i / 2].flags,
                                                .max_part_bytes = kinds[_i / 2].max_part_bytes, .threads = 1);
    h5ckpt_saver *saver = h5ckpt_saver_new();
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, keep_changing, state), 0);
    for (int i = 0; i < SAVES; i++) {
        OK(_i % 2 ? h5ckpt_saver_save(saver, graph, "a.h5", options, ERR)
                  : h5ckpt_save(graph, "a.h5", options, ERR));
        OK(h5ckpt_saver_wait(saver, ERR));
        OK(h5ckpt_verify(open_file("a.h5"), NULL, ERR));
    }
    state->is_done = true;
    ck_assert_int_eq(pthread_join(thread, NULL), 0);
    OK(h5ckpt_saver_close(saver, ERR));

    OK(h5ckpt_save(graph, "a.h5", options, ERR));
    OK(h5ckpt_restore(open_file("a.h5"), graph_of(restored), NULL, ERR));
    ck_assert(!memcmp(state, restored, offsetof(struct state, is_done)));
}
END_TEST

struct replicas {
    h5ckpt_graph *graphs[2];
    uint32_t values[2][SMALL];
    h5ckpt_status statuses[2];
};

static bool change_replica(void *values, uint64_t done, uint64_t total)
{
    (void)done, (void)total;
    ((uint32_t *)values)[0]++;
    return true;
}

static void save_rank(const h5ckpt_team *team, void *context)
{
    struct replicas *replicas = context;
    replicas->statuses[team->rank] = h5ckpt_team_save(
        team, replicas->graphs[team->rank], "a.h5",
        SAVE_OPTIONS(.threads = 1, .progress = change_replica, .user = replicas->values[team->rank]), NULL);
}

/* Each rank writes a shard first, and its progress callback changes the replica. */
TEST(a_replica_may_change_after_the_ranks_have_compared_it)
{
    struct replicas *replicas = scratch(sizeof *replicas);
    for (uint64_t rank = 0; rank < 2; rank++) {
        h5ckpt_node *root = h5ckpt_root(replicas->graphs[rank] = new_graph());
        h5ckpt_bind_tensor(root, "sharded",
                           TENSOR(.dtype = H5CKPT_U32, .rank = 2, .shape = SHAPE(2, LENGTH),
                                  .offset = SHAPE(rank, 0), .extent = SHAPE(1, LENGTH),
                                  .data = scratch(LENGTH * sizeof(uint32_t))));
        H5CKPT_BIND(root, "replica", replicas->values[rank], SMALL);
    }
    run_team(2, save_rank, replicas);
    ck_assert(!replicas->statuses[0] && !replicas->statuses[1]);
    h5ckpt_file *file = open_file("a.h5");
    OK(h5ckpt_verify(file, NULL, ERR));
    OK(h5ckpt_read(file, "replica", H5CKPT_U32, replicas->values[0], 1, SHAPE(SMALL), ERR));
    ck_assert_uint_gt(replicas->values[0][0], 0);
}
END_TEST
