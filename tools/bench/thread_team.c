#include "thread_team.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

struct rank {
    h5ckpt_team team;
    struct meeting *meeting;
    pthread_t thread;
    const void *offered;
};

struct meeting {
    pthread_barrier_t barrier;
    struct rank *ranks;
    void (*work)(const h5ckpt_team *team, void *context);
    void *context;
};

/* Shows this rank's buffer to the others, and returns once all have shown theirs. */
static struct rank *offer(struct rank *self, const void *buffer)
{
    self->offered = buffer;
    pthread_barrier_wait(&self->meeting->barrier);
    return self->meeting->ranks;
}

static bool leave(struct rank *self)
{
    pthread_barrier_wait(&self->meeting->barrier);
    return true;
}

static bool broadcast(void *user, void *buffer, size_t size, uint32_t root)
{
    struct rank *self = user, *ranks = offer(self, buffer);
    if (self->team.rank != root)
        memcpy(buffer, ranks[root].offered, size);
    return leave(self);
}

static bool maximum(void *user, uint64_t *values, size_t count)
{
    struct rank *self = user, *ranks = offer(self, values);
    for (uint32_t rank = 1; !self->team.rank && rank < self->team.size; rank++) {
        const uint64_t *theirs = ranks[rank].offered;
        for (size_t i = 0; i < count; i++)
            values[i] = theirs[i] > values[i] ? theirs[i] : values[i];
    }
    return leave(self) && broadcast(user, values, count * sizeof *values, 0);
}

static bool gather(void *user, const void *mine, void *all, const uint64_t *sizes)
{
    struct rank *self = user, *ranks = offer(self, mine);
    char *next = all;
    for (uint32_t rank = 0; !self->team.rank && rank < self->team.size; next += sizes[rank++])
        memcpy(next, ranks[rank].offered, sizes[rank]);
    return leave(self);
}

static void *rank_main(void *argument)
{
    struct rank *self = argument;
    self->meeting->work(&self->team, self->meeting->context);
    return NULL;
}

void run_team(uint32_t n_ranks, void (*work)(const h5ckpt_team *team, void *context), void *context)
{
    struct meeting meeting = {
        .ranks = calloc(n_ranks, sizeof(struct rank)), .work = work, .context = context};
    if (!meeting.ranks || pthread_barrier_init(&meeting.barrier, NULL, n_ranks) != 0)
        abort();
    for (uint32_t i = 0; i < n_ranks; i++) {
        struct rank *rank = &meeting.ranks[i];
        rank->meeting = &meeting;
        rank->team =
            (h5ckpt_team){sizeof(h5ckpt_team), 0, i, n_ranks, broadcast, maximum, gather, NULL, rank};
        if (pthread_create(&rank->thread, NULL, rank_main, rank) != 0)
            abort();
    }
    for (uint32_t i = 0; i < n_ranks; i++)
        pthread_join(meeting.ranks[i].thread, NULL);
    pthread_barrier_destroy(&meeting.barrier);
    free(meeting.ranks);
}
