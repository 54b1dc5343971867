#include "transfer/parallel.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/system.h"

#include <stdatomic.h>
#include <stdlib.h>

/* A few threads fill the bandwidth of memory or of a disk. */
enum { MOST_DEFAULT_THREADS = 8, MAX_THREADS = 64, SCRATCH_BUDGET = 16 << 20 };

struct crew {
    const struct hc_work *work;
    atomic_size_t next_task;
    atomic_uint_least64_t unreported_bytes;
    atomic_bool stopped;
};

struct worker {
    struct crew *crew;
    pthread_t thread;
    void *scratch;
    size_t task; /* the one that failed */
    h5ckpt_status status;
    h5ckpt_error *error;
};

h5ckpt_status hc_meter_advance(struct hc_meter *meter, uint64_t bytes, h5ckpt_error **err)
{
    meter->done += bytes;
    if (bytes && meter->progress && !meter->progress(meter->user, meter->done, meter->total))
        return hc_fail(err, H5CKPT_ERR_CANCELLED, "cancelled after %" PRIu64 " of %" PRIu64 " bytes",
                       meter->done, meter->total);
    return H5CKPT_OK;
}

/* `meter` is NULL on all but the calling thread. */
static void take_tasks(struct worker *worker, struct hc_meter *meter)
{
    struct crew *crew = worker->crew;
    while (!atomic_load(&crew->stopped) &&
           (worker->task = atomic_fetch_add(&crew->next_task, 1)) < crew->work->n_tasks) {
        uint64_t bytes = 0;
        worker->status =
            crew->work->run(crew->work->context, worker->task, worker->scratch, &bytes, &worker->error);
        atomic_fetch_add(&crew->unreported_bytes, bytes);
        if (!worker->status && meter)
            worker->status =
                hc_meter_advance(meter, atomic_exchange(&crew->unreported_bytes, 0), &worker->error);
        if (worker->status)
            atomic_store(&crew->stopped, true);
    }
}

static void *worker_main(void *worker)
{
    take_tasks(worker, NULL);
    return NULL;
}

static size_t thread_count(const struct hc_work *work, const struct hc_meter *meter)
{
    if (work->calling_thread_only || work->n_tasks <= 1)
        return 1;
    uint64_t wanted = meter->threads ? hc_min(meter->threads, MAX_THREADS)
                                     : hc_min(hc_processor_count(), MOST_DEFAULT_THREADS);
    uint64_t affordable = SCRATCH_BUDGET / hc_max(work->scratch_bytes, 1);
    return hc_max(hc_min(hc_min(wanted, affordable), work->n_tasks), 1);
}

h5ckpt_status hc_run_parallel(const struct hc_work *work, struct hc_meter *meter, h5ckpt_error **err)
{
    size_t wanted = thread_count(work, meter), share = hc_round_up(work->scratch_bytes, 64);
    char *scratch = hc_aligned(wanted * share);
    if (!scratch)
        return hc_nomem(err);
    struct crew crew = {.work = work};
    struct worker workers[MAX_THREADS];
    size_t started = 0;
    /* A thread that cannot start only makes the work slower. */
    for (; started < wanted; started++) {
        workers[started] = (struct worker){.crew = &crew, .scratch = scratch + started * share};
        if (started && hc_thread_start(&workers[started].thread, worker_main, &workers[started]) != 0)
            break;
    }
    take_tasks(&workers[0], meter);
    struct worker *first = &workers[0];
    for (struct worker *worker = workers + 1; worker < workers + started; worker++) {
        pthread_join(worker->thread, NULL);
        bool earlier = worker->status && (!first->status || worker->task < first->task);
        h5ckpt_error_free(earlier ? first->error : worker->error);
        first = earlier ? worker : first;
    }
    free(scratch);
    hc_error_move(err, first->error);
    return first->status ? first->status : hc_meter_advance(meter, atomic_load(&crew.unreported_bytes), err);
}
