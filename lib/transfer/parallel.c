#include "transfer/parallel.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/system.h"
#include "transfer/device.h"

#include <stdlib.h>

enum { MAX_THREADS = 64, SCRATCH_BUDGET = 16 << 20, HEAVY_SCRATCH_BUDGET = 44 << 20 };

/* Threads that wait for a device, beside those that compute or wait for the storage. */
enum { DEVICE_DEPTH = 4 };

/* A task that has started, with its scratch memory. */
struct slot {
    enum { FREE, RUNNING, WAITING } state;
    size_t task;
    unsigned stage, pinned; /* the next stage, and a bit for each pinned one */
    char *scratch;
};

struct crew {
    const struct hc_work *work;
    pthread_mutex_t lock; /* guards what follows */
    pthread_cond_t changed;
    struct slot *slots;
    size_t n_slots, n_busy;
    size_t next_task, end; /* a failure lowers the end to its own task */
    uint64_t unreported_bytes;
    h5ckpt_status status;
    h5ckpt_error *error;
};

h5ckpt_status hc_progress_advance(struct hc_progress *progress, uint64_t bytes, h5ckpt_error **err)
{
    uint64_t counted = hc_min(bytes, progress->ahead);
    progress->ahead -= counted;
    progress->done += bytes - counted;
    if (bytes && progress->callback && !progress->callback(progress->user, progress->done, progress->total))
        return hc_fail(err, H5CKPT_ERR_CANCELLED, "cancelled after %" PRIu64 " of %" PRIu64 " bytes",
                       progress->done, progress->total);
    return H5CKPT_OK;
}

static bool is_pinned(const struct slot *slot)
{
    return slot->pinned >> slot->stage & 1;
}

static bool is_next_in_turn(const struct crew *crew, const struct slot *slot)
{
    for (const struct slot *other = crew->slots; other < crew->slots + crew->n_slots; other++) {
        if (other->state != FREE && other->task < slot->task && other->stage <= slot->stage &&
            other->pinned >> slot->stage & 1)
            return false;
    }
    return true;
}

static struct slot *find_waiting(const struct crew *crew, bool pinned)
{
    struct slot *first = NULL;
    for (struct slot *slot = crew->slots; slot < crew->slots + crew->n_slots; slot++) {
        if (slot->state == WAITING && is_pinned(slot) == pinned && (!first || slot->task < first->task))
            first = slot;
    }
    return first && pinned && !is_next_in_turn(crew, first) ? NULL : first;
}

/* Starts the next task, if its first stage is of the kind asked for. The slot that the thread had last is in
 * its cache. */
static struct slot *start_task(struct crew *crew, bool pinned, struct slot *last)
{
    const struct hc_work *work = crew->work;
    if (crew->next_task >= crew->end || crew->n_busy == crew->n_slots)
        return NULL;
    unsigned stages = work->pinned_stages ? work->pinned_stages(work, crew->next_task) : 0;
    if ((stages & 1) != pinned)
        return NULL;
    struct slot *slot = last && last->state == FREE ? last : crew->slots;
    while (slot->state != FREE)
        slot++;
    *slot = (struct slot){RUNNING, crew->next_task++, 0, stages, slot->scratch};
    crew->n_busy++;
    return slot;
}

/* The calling thread first does what no other can. */
static struct slot *choose(struct crew *crew, bool is_caller, struct slot *last)
{
    struct slot *slot = NULL;
    for (int pinned = is_caller; !slot && pinned >= 0; pinned--) {
        slot = find_waiting(crew, pinned);
        slot = slot ? slot : start_task(crew, pinned, last);
    }
    return slot;
}

static void release(struct crew *crew, struct slot *slot)
{
    slot->state = FREE;
    crew->n_busy--;
}

/* Takes over `error`. */
static void fail(struct crew *crew, size_t task, h5ckpt_status status, h5ckpt_error *error)
{
    if (crew->status && task >= crew->end) {
        h5ckpt_error_free(error);
        return;
    }
    h5ckpt_error_free(crew->error);
    crew->error = error;
    crew->status = status;
    crew->end = task;
    for (struct slot *slot = crew->slots; slot < crew->slots + crew->n_slots; slot++) {
        if (slot->state == WAITING && slot->task >= task)
            release(crew, slot);
    }
}

/* Runs one pinned stage, or a run of others, with the lock released. */
static void advance(struct crew *crew, struct slot *slot)
{
    const struct hc_work *work = crew->work;
    slot->state = RUNNING;
    struct slot own = *slot;
    pthread_mutex_unlock(&crew->lock);
    h5ckpt_error *error = NULL;
    h5ckpt_status status;
    struct hc_task task = {work->context, own.task, own.scratch};
    if (work->plan) {
        task.batch = &work->plan->batches.items[own.task];
        task.spans = &work->plan->spans.items[task.batch->first_span];
    }
    bool was_pinned = is_pinned(&own);
    do
        status = work->stages[own.stage++](&task, &error);
    while (!status && work->stages[own.stage] && !was_pinned && !is_pinned(&own));
    pthread_mutex_lock(&crew->lock);
    crew->unreported_bytes += task.bytes;
    if (status)
        fail(crew, own.task, status, error);
    slot->stage = own.stage;
    slot->state = WAITING;
    if (own.task >= crew->end || !work->stages[own.stage])
        release(crew, slot);
    pthread_cond_broadcast(&crew->changed);
}

static void report_progress(struct crew *crew, struct hc_progress *progress)
{
    uint64_t bytes = crew->unreported_bytes;
    crew->unreported_bytes = 0;
    pthread_mutex_unlock(&crew->lock);
    h5ckpt_error *error = NULL;
    h5ckpt_status status = hc_progress_advance(progress, bytes, &error);
    pthread_mutex_lock(&crew->lock);
    if (status && !crew->status)
        fail(crew, 0, status, error);
    else
        h5ckpt_error_free(error);
    if (status)
        pthread_cond_broadcast(&crew->changed);
}

/* `progress` is NULL on all but the calling thread. */
static void take_part(struct crew *crew, struct hc_progress *progress)
{
    struct slot *last = NULL;
    pthread_mutex_lock(&crew->lock);
    for (;;) {
        if (progress && crew->unreported_bytes && !crew->status)
            report_progress(crew, progress);
        struct slot *slot = choose(crew, progress != NULL, last);
        if (slot)
            advance(crew, last = slot);
        else if (crew->n_busy || crew->next_task < crew->end)
            pthread_cond_wait(&crew->changed, &crew->lock);
        else if (!progress || !crew->unreported_bytes || crew->status)
            break;
    }
    pthread_mutex_unlock(&crew->lock);
}

static void *worker_main(void *crew)
{
    take_part(crew, NULL);
    return NULL;
}

static void run_crew(struct crew *crew, size_t n_threads, struct hc_progress *progress)
{
    pthread_t workers[MAX_THREADS];
    size_t started = 0;
    /* A thread that cannot start only makes the work slower. */
    while (started + 1 < n_threads && hc_thread_start(&workers[started], worker_main, crew) == 0)
        started++;
    take_part(crew, progress);
    while (started)
        pthread_join(workers[--started], NULL);
}

static size_t thread_count(const struct hc_work *work, const struct hc_progress *progress)
{
    if (work->single_thread || work->n_tasks <= 1)
        return 1;
    return hc_min(progress->threads
                      ? progress->threads
                      : hc_max(hc_min(hc_processors().allowed, HC_MOST_DEFAULT_THREADS), work->pace.depth) +
                            (work->device ? DEVICE_DEPTH : 0),
                  MAX_THREADS);
}

h5ckpt_status hc_run_parallel(const struct hc_work *work, struct hc_progress *progress, h5ckpt_error **err)
{
    size_t share = hc_round_up(work->scratch_bytes, 64);
    size_t budget =
        work->is_heavy || work->pace.depth || work->device ? HEAVY_SCRATCH_BUDGET : SCRATCH_BUDGET;
    budget = hc_max(budget, (work->pace.depth + 1) * work->pace.batch_bytes);
    size_t most_slots = hc_max(hc_min(budget / hc_max(share, 1), work->n_tasks), 1);
    size_t n_threads = hc_min(thread_count(work, progress), most_slots);
    struct slot slots[2 * MAX_THREADS];
    /* A task that waits for the calling thread keeps its slot, so the other threads need spare ones. */
    struct crew crew = {.work = work,
                        .lock = PTHREAD_MUTEX_INITIALIZER,
                        .changed = PTHREAD_COND_INITIALIZER,
                        .slots = slots,
                        .n_slots = hc_min(n_threads << (work->pinned_stages && n_threads > 1), most_slots),
                        .end = work->n_tasks};
    size_t size = crew.n_slots * share;
    char *lent = work->lent_scratch;
    h5ckpt_status status =
        work->device && size ? hc_device_lend_scratch(work->device, size, &lent, err) : H5CKPT_OK;
    if (status)
        return status;
    char *pages = work->pace.depth > 1 && !lent && size ? hc_pages_new(size) : NULL,
         *plain = pages || lent ? NULL : hc_aligned(size);
    char *scratch = lent ? lent : pages ? pages : plain;
    if (!scratch)
        return hc_nomem(err);
    for (size_t i = 0; i < crew.n_slots; i++)
        slots[i] = (struct slot){.scratch = scratch + i * share};
    run_crew(&crew, n_threads, progress);
    pthread_cond_destroy(&crew.changed);
    pthread_mutex_destroy(&crew.lock);
    if (work->device)
        hc_device_take_back(work->device, lent);
    if (pages)
        hc_pages_free(pages, size);
    free(plain);
    hc_error_move(err, crew.error);
    return crew.status;
}

static unsigned pins_of_batch(const struct hc_work *work, size_t task)
{
    return work->plan->batches.items[task].pinned_stages;
}

h5ckpt_status hc_run_batches(const struct hc_batches *plan, struct hc_work work, struct hc_progress *progress,
                             h5ckpt_error **err)
{
    work.plan = plan;
    work.n_tasks = plan->batches.count;
    work.pinned_stages = plan->has_pinned_stages ? pins_of_batch : NULL;
    work.pace = plan->pace;
    work.device = plan->device;
    return hc_run_parallel(&work, progress, err);
}
