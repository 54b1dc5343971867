/* Reading and writing past the page cache, which spares gigabytes a copy and leaves the program's own pages
 * where they are. Wherever the system refuses, the same bytes go through the cache. */
#include "base/error.h"
#include "storage/posix/posix.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

/* Fewer bytes are quickly moved either way, and are worth having in the cache. */
enum { LEAST_DIRECT_BYTES = 32 << 20 };
enum { PAGE = HC_DIRECT_ALIGNMENT, SAMPLES = 16, MOST_EDGES = 256, GROWTH_BYTES = 32 << 20 };

bool hc_posix_prefers_direct(const struct hc_store *store, uint64_t size)
{
    if (size < LEAST_DIRECT_BYTES || !hc_suits_direct_io(store->files.items->fd))
        return false;
    unsigned cached = 0, missing = 0;
    uint64_t step = store->total_size / SAMPLES + 1, at = step / 2;
    for (size_t i = 0; i < store->files.count; at -= store->files.items[i++].size) {
        const struct hc_stored_file *stored = &store->files.items[i];
        for (; at < stored->size; at += step) {
            if (!stored->is_deferred && !stored->is_only_listed && stored->fd >= 0)
                ++*(hc_is_cached(stored->fd, at) ? &cached : &missing);
        }
    }
    return missing > cached;
}

/* Other threads read the file's own descriptor at any alignment, so this takes another. */
bool hc_posix_read_direct(const struct hc_stored_file *stored, uint64_t offset, char *place, size_t size)
{
    int fd = stored->fd < 0 ? -1 : hc_reopen_direct(stored->fd);
    if (fd < 0)
        return false;
    size_t before = offset % PAGE;
    ssize_t got = pread(fd, place - before, hc_round_up(before + size, PAGE), (off_t)(offset - before));
    close(fd);
    return got >= (ssize_t)(before + size);
}

/* A batch seldom ends where a page does. Of two that meet within a page, the first to come leaves its bytes
 * of that page here, and the second writes them with its own. */
struct edge {
    uint64_t offset;
    size_t size;
    char bytes[PAGE];
};

struct direct_writing {
    pthread_mutex_t lock; /* guards what follows */
    bool is_off;
    uint64_t end, reserved; /* of what is written, and of the file; both at least the sink's size */
    size_t n_edges;
    struct edge edges[MOST_EDGES];
};

bool hc_posix_begin_direct(struct hc_sink *sink, uint64_t size)
{
    if (!sink->is_durable || size < LEAST_DIRECT_BYTES || !hc_suits_direct_io(sink->fd))
        return false;
    struct direct_writing *direct = malloc(sizeof *direct);
    if (!direct || hc_set_direct(sink->fd, true)) {
        free(direct);
        return false;
    }
    direct->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    direct->is_off = false;
    direct->end = direct->reserved = sink->size;
    direct->n_edges = 0;
    sink->state = direct;
    return true;
}

/* The caller has the lock. */
static int turn_off(const struct hc_sink *sink)
{
    struct direct_writing *direct = sink->state;
    int failure = direct->is_off ? 0 : hc_set_direct(sink->fd, false);
    direct->is_off = !failure;
    for (; !failure && direct->n_edges; direct->n_edges--) {
        const struct edge *edge = &direct->edges[direct->n_edges - 1];
        failure = hc_write_at(sink->fd, edge->offset, edge->bytes, edge->size);
    }
    return failure;
}

struct range {
    uint64_t start, end;
    char *bytes; /* of `start` */
};

/* Extends the range over the edges that touch it. */
static void take_edges(struct direct_writing *direct, struct range *range)
{
    for (size_t i = 0; i < direct->n_edges;) {
        struct edge *edge = &direct->edges[i];
        if (range->start % PAGE && edge->offset + edge->size == range->start) {
            range->start -= edge->size;
            range->bytes = memcpy(range->bytes - edge->size, edge->bytes, edge->size);
        } else if (range->end % PAGE && edge->offset == range->end) {
            memcpy(range->bytes + (range->end - range->start), edge->bytes, edge->size);
            range->end += edge->size;
        } else {
            i++;
            continue;
        }
        *edge = direct->edges[--direct->n_edges];
    }
}

static void leave_edge(struct direct_writing *direct, uint64_t offset, const char *bytes, size_t size)
{
    if (!size)
        return;
    struct edge *edge = &direct->edges[direct->n_edges++];
    edge->offset = offset;
    edge->size = size;
    memcpy(edge->bytes, bytes, size);
}

static void trim_to_pages(struct direct_writing *direct, struct range *range)
{
    uint64_t start = hc_min(hc_round_up(range->start, PAGE), range->end),
             end = hc_max(range->end / PAGE * PAGE, start);
    leave_edge(direct, range->start, range->bytes, start - range->start);
    leave_edge(direct, end, range->bytes + (end - range->start), range->end - end);
    *range = (struct range){start, end, range->bytes + (start - range->start)};
}

/* Direct writes that lengthen a file take turns, so a file of unknown size grows ahead of them. If it cannot,
 * the write itself finds out why. Passing the process's limit would raise SIGXFSZ. */
static void grow_ahead(const struct hc_sink *sink, uint64_t end)
{
    struct direct_writing *direct = sink->state;
    struct rlimit limit;
    direct->end = hc_max(direct->end, end);
    if (end <= direct->reserved || getrlimit(RLIMIT_FSIZE, &limit) != 0)
        return;
    direct->reserved = hc_min(end + GROWTH_BYTES, limit.rlim_cur);
    (void)hc_reserve_space(sink->fd, direct->reserved);
}

int hc_posix_write_direct(const struct hc_sink *sink, uint64_t offset, char *place, size_t size)
{
    struct direct_writing *direct = sink->state;
    struct range range = {offset, offset + size, place};
    pthread_mutex_lock(&direct->lock);
    grow_ahead(sink, range.end);
    int failure = direct->n_edges + 2 > MOST_EDGES ? turn_off(sink) : 0;
    if (!failure && !direct->is_off) {
        take_edges(direct, &range);
        trim_to_pages(direct, &range);
    }
    pthread_mutex_unlock(&direct->lock);
    if (!failure)
        failure = hc_write_at(sink->fd, range.start, range.bytes, range.end - range.start);
    /* The disk wants a coarser alignment, or a short write has left the rest off it. Or the bytes lie in
     * memory that a device's driver has mapped, whose pages the kernel cannot pin. */
    if (failure != EINVAL && failure != EFAULT)
        return failure;
    pthread_mutex_lock(&direct->lock);
    failure = turn_off(sink);
    pthread_mutex_unlock(&direct->lock);
    return failure ? failure : hc_write_at(sink->fd, range.start, range.bytes, range.end - range.start);
}

h5ckpt_status hc_posix_end_direct(struct hc_sink *sink, h5ckpt_error **err)
{
    struct direct_writing *direct = sink->state;
    int failure = turn_off(sink);
    if (!failure && direct->reserved > direct->end && ftruncate(sink->fd, (off_t)direct->end) != 0)
        failure = errno;
    pthread_mutex_destroy(&direct->lock);
    free(direct);
    sink->state = NULL;
    return failure ? hc_fail_errno(err, failure, "cannot write") : H5CKPT_OK;
}
