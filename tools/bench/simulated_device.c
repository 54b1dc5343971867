#include "simulated_device.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { FAILURE = 719, MOST_ALLOCATIONS = 32 };

struct copy {
    struct copy *next;
    void *to;
    const void *from;
    size_t size;
    double queued_at;
    bool fails, is_done;
};

struct allocation {
    char *memory;
    size_t size;
};

struct engine {
    struct simulation simulation; /* first, so that it leads to its engine */
    pthread_t thread;
    pthread_mutex_t lock; /* guards what follows */
    pthread_cond_t queued, done;
    struct copy *queue;
    size_t unfinished;
    struct allocation allocations[MOST_ALLOCATIONS];
    bool has_begun, is_held, is_closed;
};

static void require(bool holds, const char *rule)
{
    if (holds)
        return;
    fprintf(stderr, "simulated device: %s\n", rule);
    abort();
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void sleep_until(double time)
{
    double left = time - now();
    if (left > 0)
        nanosleep(&(struct timespec){(time_t)left, (long)((left - (double)(time_t)left) * 1e9)}, NULL);
}

static void *run_engine(void *user)
{
    struct engine *engine = user;
    double busy_until = 0;
    pthread_mutex_lock(&engine->lock);
    for (unsigned seed = 1; !engine->is_closed;) {
        if (!engine->queue || engine->is_held) {
            pthread_cond_wait(&engine->queued, &engine->lock);
            continue;
        }
        struct copy **link = &engine->queue;
        for (int skipped = rand_r(&seed) % 8; skipped && (*link)->next; skipped--)
            link = &(*link)->next;
        struct copy *copy = *link;
        *link = copy->next;
        pthread_mutex_unlock(&engine->lock);
        if (!copy->fails)
            memcpy(copy->to, copy->from, copy->size);
        /* The bus keeps its own time, so a thread that wakes late does not slow it. */
        double rate = engine->simulation.bytes_per_second;
        if (rate > 0) {
            busy_until =
                (busy_until > copy->queued_at ? busy_until : copy->queued_at) + (double)copy->size / rate;
            sleep_until(busy_until);
        }
        pthread_mutex_lock(&engine->lock);
        copy->is_done = true;
        engine->unfinished--;
        pthread_cond_broadcast(&engine->done);
    }
    pthread_mutex_unlock(&engine->lock);
    return NULL;
}

static bool fails_now(struct engine *engine)
{
    return --engine->simulation.failing_call == 0;
}

static int pin(void *user, void **memory, size_t size, void **handle)
{
    struct engine *engine = user;
    if (fails_now(engine))
        return FAILURE;
    pthread_mutex_lock(&engine->lock);
    struct allocation *allocation = engine->allocations;
    while (allocation->memory)
        require(++allocation < engine->allocations + MOST_ALLOCATIONS, "too many allocations");
    *allocation = (struct allocation){*memory, size};
    pthread_mutex_unlock(&engine->lock);
    *handle = allocation;
    engine->simulation.allocations++;
    engine->simulation.staging_bytes += size;
    return 0;
}

static void unpin(void *user, void *memory, void *handle)
{
    struct engine *engine = user;
    struct allocation *allocation = handle;
    pthread_mutex_lock(&engine->lock);
    require(allocation->memory == memory, "memory is unpinned with another's handle");
    engine->simulation.staging_bytes -= allocation->size;
    *allocation = (struct allocation){0};
    pthread_mutex_unlock(&engine->lock);
}

static int begin(void *user)
{
    struct engine *engine = user;
    if (fails_now(engine))
        return FAILURE;
    if (engine->simulation.work)
        engine->simulation.work(engine->simulation.context);
    engine->simulation.work = NULL;
    pthread_mutex_lock(&engine->lock);
    engine->has_begun = true;
    pthread_mutex_unlock(&engine->lock);
    return 0;
}

static int fence(void *user)
{
    struct engine *engine = user;
    if (fails_now(engine))
        return FAILURE;
    engine->simulation.fences++;
    /* The program's work is the host's, so it is the host that waits. */
    pthread_mutex_lock(&engine->lock);
    while (engine->unfinished && !engine->is_held)
        pthread_cond_wait(&engine->done, &engine->lock);
    pthread_mutex_unlock(&engine->lock);
    return 0;
}

static bool is_staging(const struct engine *engine, const char *host, size_t size)
{
    for (const struct allocation *it = engine->allocations; it < engine->allocations + MOST_ALLOCATIONS;
         it++) {
        uintptr_t offset = (uintptr_t)host - (uintptr_t)it->memory;
        if (offset < it->size && size <= it->size - offset)
            return true;
    }
    return false;
}

static int start(struct engine *engine, struct copy copy, const char *host, void **event)
{
    struct simulation *simulation = &engine->simulation;
    if (fails_now(engine))
        return FAILURE;
    struct copy *queued = *event = malloc(sizeof copy);
    require(queued != NULL, "out of memory");
    copy.fails = fails_now(engine);
    copy.queued_at = now();
    pthread_mutex_lock(&engine->lock);
    require(engine->has_begun, "a copy comes before `begin`");
    require(copy.size && is_staging(engine, host, copy.size),
            "a copy is empty, or lies outside staging memory");
    copy.next = engine->queue;
    *(engine->queue = queued) = copy;
    engine->unfinished++;
    simulation->copies++;
    if (++simulation->in_flight > simulation->most_in_flight)
        simulation->most_in_flight++;
    pthread_cond_signal(&engine->queued);
    pthread_mutex_unlock(&engine->lock);
    return 0;
}

static void *place(const struct simulation *simulation, void *buffer, uint64_t address)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): either may be the pointer */
    return (void *)((uintptr_t)buffer + address + simulation->shift);
}

static int download(void *user, void *buffer, uint64_t address, void *to, size_t size, void **event)
{
    return start(user, (struct copy){NULL, to, place(user, buffer, address), size}, to, event);
}

static int upload(void *user, void *buffer, uint64_t address, const void *from, size_t size, void **event)
{
    return start(user, (struct copy){NULL, place(user, buffer, address), from, size}, from, event);
}

static int wait_for(void *user, void *event)
{
    struct engine *engine = user;
    struct copy *copy = event;
    pthread_mutex_lock(&engine->lock);
    while (!copy->is_done)
        pthread_cond_wait(&engine->done, &engine->lock);
    engine->simulation.in_flight--;
    pthread_mutex_unlock(&engine->lock);
    int code = copy->fails ? FAILURE : 0;
    free(copy);
    return code;
}

static const char *explain(void *user, int code)
{
    (void)user;
    return code == FAILURE ? "the card fell off the bus" : NULL;
}

static void close_engine(void *user)
{
    struct engine *engine = user;
    require(!engine->simulation.in_flight && !engine->simulation.staging_bytes,
            "the device is closed with a copy or an allocation left");
    pthread_mutex_lock(&engine->lock);
    engine->is_closed = true;
    pthread_cond_signal(&engine->queued);
    pthread_mutex_unlock(&engine->lock);
    pthread_join(engine->thread, NULL);
    free(engine);
}

struct simulation *simulation_new(void)
{
    struct engine *engine = malloc(sizeof *engine);
    require(engine != NULL, "out of memory");
    *engine = (struct engine){.lock = PTHREAD_MUTEX_INITIALIZER,
                              .queued = PTHREAD_COND_INITIALIZER,
                              .done = PTHREAD_COND_INITIALIZER};
    h5ckpt_driver driver = {sizeof driver, 0,      pin,      unpin,   begin,        fence,
                            download,      upload, wait_for, explain, close_engine, engine};
    require(!h5ckpt_device_new(&driver, &engine->simulation.device, NULL) &&
                !pthread_create(&engine->thread, NULL, run_engine, engine),
            "cannot start");
    return &engine->simulation;
}

void simulation_hold(struct simulation *simulation, bool is_held)
{
    struct engine *engine = (struct engine *)simulation;
    pthread_mutex_lock(&engine->lock);
    engine->is_held = is_held;
    pthread_cond_signal(&engine->queued);
    pthread_mutex_unlock(&engine->lock);
}
