/* Reading one version of an object, by ranges. Small reads are served from a few windows. */
#include "base/error.h"
#include "storage/s3/object.h"
#include "storage/s3/s3.h"

#include <errno.h>
#include <stdlib.h>

enum {
    LEAST_WINDOW = 64 << 10,
    MOST_WINDOW = 4 << 20,
    N_WINDOWS = 48,
    LEAST_DIRECT = 1 << 20,
    MOST_WHOLE = 1 << 30,
};

struct read_window {
    uint64_t start, end, last_use;
    char *bytes; /* NULL once it was read to its end */
};

struct object_reader {
    struct hc_s3_object object;
    struct hc_facts facts;
    struct hc_text start; /* the first bytes, or all */
    _Atomic unsigned n_reading;
    pthread_mutex_t lock; /* guards the rest */
    struct read_window windows[N_WINDOWS];
    uint64_t n_uses;
};

/* Without a size, or a way to tell versions apart, ranges are of no use. */
static bool serves_ranges(const struct hc_answer *answer)
{
    return answer->status == 206 && !answer->offset && answer->size <= answer->total &&
           answer->total != HC_UNKNOWN_SIZE && (*answer->etag || answer->modified);
}

static h5ckpt_status get_start(const struct hc_s3_object *object, struct hc_answer *answer,
                               h5ckpt_error **err)
{
    h5ckpt_status status = hc_object_peek(object, LEAST_WINDOW, answer, err);
    if (status || serves_ranges(answer) || (answer->size == answer->total && !answer->offset))
        return status;
    if (answer->total <= MOST_WHOLE || answer->total == HC_UNKNOWN_SIZE) {
        hc_answer_free(answer);
        status = hc_request(object, (struct hc_s3_request){"GET", .size = MOST_WHOLE}, answer, err);
    }
    return status || answer->size == answer->total
               ? status
               : hc_fail(err, H5CKPT_ERR_LIMIT,
                         "%s is larger than 1 GiB, and its server gives no ranges with a size and a version; "
                         "download it first",
                         object->url);
}

/* A hosted store takes 20 to 100 ms to begin an answer, and gives about 100 MB/s on a connection. A server
 * nearby is kept busy by fewer requests, whose buffers are then used again. */
static struct hc_pace pace_for(const struct hc_answer *first)
{
    enum { NEAR_MICROSECONDS = 8000 };
    return (struct hc_pace){8 << 20, 1 << 20, first->delay < NEAR_MICROSECONDS ? 4 : 16};
}

h5ckpt_status hc_s3_open(struct hc_store *store, struct hc_stored_file *stored, h5ckpt_error **err)
{
    struct object_reader *reader = hc_array(1, sizeof *reader);
    struct hc_answer answer = {0};
    h5ckpt_status status =
        reader ? hc_object_at(&store->storage, stored->name, &reader->object, err) : hc_nomem(err);
    if (!status && store->files.count)
        reader->object.settings = ((const struct object_reader *)store->files.items->handle)->object.settings;
    if (!status)
        status = get_start(&reader->object, &answer, err);
    if (status) {
        hc_answer_free(&answer);
        free(reader);
        return status;
    }
    if (!store->files.count)
        store->pace = pace_for(&answer);
    reader->facts = hc_object_facts(&reader->object, &answer);
    reader->start = answer.body;
    reader->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    stored->handle = reader;
    stored->size = reader->facts.size;
    stored->identity = reader->facts.identity;
    stored->changed = reader->facts.changed;
    return H5CKPT_OK;
}

void hc_s3_close(struct hc_store *store, struct hc_stored_file *stored)
{
    (void)store;
    struct object_reader *reader = stored->handle;
    for (size_t i = 0; i < N_WINDOWS; i++)
        free(reader->windows[i].bytes);
    hc_text_free(&reader->start);
    pthread_mutex_destroy(&reader->lock);
    free(reader);
}

/* The version of each answer is compared, since If-Match is not for weak ETags, and some servers ignore it.
 */
static h5ckpt_status get_range(const struct object_reader *reader, uint64_t offset, char *buffer, size_t size,
                               h5ckpt_error **err)
{
    const struct hc_s3_object *object = &reader->object;
    h5ckpt_status status = H5CKPT_OK;
    /* A server may give less than it is asked for. */
    for (size_t done = 0; !status && done < size;) {
        struct hc_s3_request request = {"GET", .is_ranged = true, .offset = offset + done,
                                        .size = size - done};
        request.buffer = buffer + done;
        struct hc_answer answer;
        h5ckpt_error *error = NULL;
        status = hc_request(object, request, &answer, &error);
        struct hc_facts now = hc_object_facts(object, &answer);
        if (status ? status == H5CKPT_ERR_NOT_FOUND || answer.status == 416
                   : !hc_is_same_file(now.identity, reader->facts.identity) ||
                         (now.size != reader->facts.size && now.size != HC_UNKNOWN_SIZE))
            status =
                hc_fail_errno(err, ESTALE, "%s was replaced or deleted after it was opened", object->url);
        else if (!status && (answer.offset != request.offset || !answer.size))
            status = hc_fail(err, H5CKPT_ERR_IO, "%s: the server did not give the bytes from %" PRIu64 " on",
                             object->url, request.offset);
        hc_error_move(err, error);
        done += answer.size;
        hc_answer_free(&answer);
    }
    return status;
}

/* Copies what a window has from `offset` on, and returns how much. */
static size_t take_from_window(struct object_reader *reader, uint64_t offset, char *buffer, size_t size)
{
    for (struct read_window *window = reader->windows; window < reader->windows + N_WINDOWS; window++) {
        if (!window->bytes || offset < window->start || offset >= window->end)
            continue;
        size = hc_min(size, window->end - offset);
        memcpy(buffer, window->bytes + (offset - window->start), size);
        window->last_use = ++reader->n_uses;
        if (offset + size == window->end && window->end - window->start > LEAST_DIRECT) {
            free(window->bytes);
            window->bytes = NULL;
        }
        return size;
    }
    return 0;
}

/* Chooses a range that holds the read, and returns the window that it is to replace. Where reads go on from
 * the end of a window, the next is larger. */
static struct read_window *plan_window(struct object_reader *reader, uint64_t offset, size_t size,
                                       struct read_window *next)
{
    struct read_window *old = reader->windows;
    *next = (struct read_window){offset - offset % LEAST_WINDOW, hc_round_up(offset + size, LEAST_WINDOW)};
    for (struct read_window *window = reader->windows; window < reader->windows + N_WINDOWS; window++) {
        if (window->end == next->start && window->end) {
            next->end =
                hc_max(next->end, next->start + hc_min(4 * (window->end - window->start), MOST_WINDOW));
            old = window;
            break;
        }
        old = window->last_use < old->last_use ? window : old;
    }
    next->end = hc_min(next->end, reader->facts.size);
    old->last_use = next->last_use = ++reader->n_uses;
    return old;
}

static h5ckpt_status read_range(struct object_reader *reader, uint64_t offset, void *buffer, size_t size,
                                h5ckpt_error **err)
{
    /* Beside other threads, reading ahead would get what they are getting. */
    size_t least_direct = reader->n_reading > 1 ? LEAST_WINDOW : LEAST_DIRECT;
    size_t done = offset < reader->start.length ? hc_min(size, reader->start.length - offset) : 0;
    if (done)
        memcpy(buffer, reader->start.data + offset, done);
    pthread_mutex_lock(&reader->lock);
    for (size_t taken = 1; taken && done < size; done += taken)
        taken = take_from_window(reader, offset + done, (char *)buffer + done, size - done);
    offset += done, size -= done, buffer = (char *)buffer + done;
    struct read_window next,
        *old = size && size < least_direct ? plan_window(reader, offset, size, &next) : NULL;
    pthread_mutex_unlock(&reader->lock);
    if (!old)
        return get_range(reader, offset, buffer, size, err);
    next.bytes = malloc(next.end - next.start);
    h5ckpt_status status =
        next.bytes ? get_range(reader, next.start, next.bytes, next.end - next.start, err) : hc_nomem(err);
    if (status) {
        free(next.bytes);
        return status;
    }
    memcpy(buffer, next.bytes + (offset - next.start), size);
    pthread_mutex_lock(&reader->lock);
    free(old->bytes);
    *old = next;
    pthread_mutex_unlock(&reader->lock);
    return H5CKPT_OK;
}

h5ckpt_status hc_s3_read(struct hc_store *store, const struct hc_stored_file *stored, uint64_t offset,
                         void *buffer, size_t size, h5ckpt_error **err)
{
    (void)store;
    struct object_reader *reader = stored->handle;
    reader->n_reading++;
    h5ckpt_status status = read_range(reader, offset, buffer, size, err);
    reader->n_reading--;
    return status;
}
