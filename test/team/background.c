/* An asynchronous manager across ranks. */
#include "../../tools/bench/thread_team.h"
#include "support.h"

#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <unistd.h>

enum { RANKS = 3, LENGTH = 300000 };

static struct rank {
    float values[LENGTH];
    h5ckpt_graph *graph;
    h5ckpt_team transport; /* that the team's calls are passed on to */
    pthread_t thread;
    h5ckpt_status statuses[3];
    bool was_early, called_from_elsewhere;
} ranks[RANKS];

static h5ckpt_team *transport_of(void *user)
{
    struct rank *self = user;
    self->called_from_elsewhere |= !pthread_equal(self->thread, pthread_self());
    return &self->transport;
}

static bool broadcast(void *user, void *buffer, size_t size, uint32_t root)
{
    return transport_of(user)->broadcast(transport_of(user)->user, buffer, size, root);
}

static bool maximum(void *user, uint64_t *values, size_t count)
{
    return transport_of(user)->maximum(transport_of(user)->user, values, count);
}

static bool gather(void *user, const void *mine, void *all, const uint64_t *sizes)
{
    return transport_of(user)->gather(transport_of(user)->user, mine, all, sizes);
}

static void fill(struct rank *self, float value)
{
    for (size_t i = 0; i < LENGTH; i++)
        self->values[i] = value;
}

static h5ckpt_status poll_to_the_end(h5ckpt_manager *manager)
{
    h5ckpt_status status = H5CKPT_OK;
    for (bool done = false; !status && !done; sched_yield())
        status = h5ckpt_manager_poll(manager, &done, NULL);
    return status;
}

/* Step 1 is committed by a poll, 2 fails on the last rank, and 3 is committed by the close. */
static void save_three_steps(const h5ckpt_team *team, void *options)
{
    struct rank *self = &ranks[team->rank];
    self->transport = *team;
    self->thread = pthread_self();
    h5ckpt_team watched = {sizeof watched, 0, team->rank, team->size, broadcast, maximum, gather, NULL, self};
    h5ckpt_manager *manager = NULL;
    (void)h5ckpt_team_manager_open(&watched, "run", options, &manager, NULL);
    for (int step = 1; step <= 3; step++) {
        fill(self, step == 2 && team->rank == team->size - 1 ? NAN : (float)step);
        h5ckpt_status status = h5ckpt_manager_save(manager, self->graph, step, NULL, NULL);
        fill(self, -1);
        self->was_early |= step == 1 && !team->rank && access("run/ckpt-1.h5", F_OK) == 0;
        self->statuses[step - 1] = status     ? H5CKPT_ERR_INVALID
                                   : step < 3 ? poll_to_the_end(manager)
                                              : h5ckpt_manager_close(manager, NULL);
    }
}

TEST_EACH(ranks_go_on_and_commit_together_and_a_failure_reaches_all, 4)
{
    uint32_t n_ranks = _i == 3 ? 1 : RANKS;
    uint32_t flags = _i == 1 ? H5CKPT_SAVE_INCREMENTAL : _i == 2 ? H5CKPT_SAVE_COMPRESS : 0;
    for (uint32_t rank = 0; rank < n_ranks; rank++)
        h5ckpt_bind_tensor(h5ckpt_root(ranks[rank].graph = new_graph()), "t",
                           TENSOR(.flags = H5CKPT_TENSOR_RAGGED, .dtype = H5CKPT_F32, .rank = 1,
                                  .shape = SHAPE(LENGTH), .data = ranks[rank].values));
    h5ckpt_manager_options options = {sizeof options, H5CKPT_MANAGER_ASYNC,
                                      .save = SAVE_OPTIONS(.flags = flags | H5CKPT_SAVE_REQUIRE_FINITE)};
    run_team(n_ranks, save_three_steps, &options);
    for (struct rank *rank = ranks; rank < ranks + n_ranks; rank++) {
        ck_assert_int_eq(rank->statuses[1], H5CKPT_ERR_NOT_FINITE);
        ck_assert(!rank->statuses[0] && !rank->statuses[2] && !rank->called_from_elsewhere);
        ck_assert(n_ranks == 1 || !rank->was_early);
    }
    ck_assert_ptr_null(strstr(list_folder("run"), "ckpt-2"));
    for (int step = 1; step <= 3; step += 2) {
        h5ckpt_file *file = open_file(format("run/ckpt-%d.h5", step));
        const void *values;
        OK(h5ckpt_verify(file, NULL, ERR));
        OK(h5ckpt_map(file, "t", H5CKPT_F32, &values, 1, SHAPE((uint64_t)n_ranks * LENGTH), ERR));
        size_t wrong = 0;
        for (size_t i = 0; i < (size_t)n_ranks * LENGTH; i++)
            wrong += ((const float *)values)[i] != (float)step;
        ck_assert_uint_eq(wrong, 0);
    }
}
END_TEST

static void open_unalike(const h5ckpt_team *team, void *context)
{
    (void)context;
    h5ckpt_manager *manager;
    h5ckpt_manager_options options = {sizeof options, team->rank ? H5CKPT_MANAGER_ASYNC : 0};
    ranks[team->rank].statuses[0] = h5ckpt_team_manager_open(team, "run", &options, &manager, NULL);
}

TEST(all_ranks_or_none_are_asynchronous)
{
    run_team(2, open_unalike, NULL);
    ck_assert(ranks[0].statuses[0] == H5CKPT_ERR_INVALID && ranks[1].statuses[0] == H5CKPT_ERR_INVALID);
}
END_TEST
