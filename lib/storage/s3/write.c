/* A sink that streams to a bucket. The bytes gather in one buffer for each part of the upload, and a full
 * buffer leaves on a thread of its own. */
#include "base/error.h"
#include "base/system.h"
#include "storage/s3/s3.h"
#include "storage/s3/upload.h"

#include <stdlib.h>

/* Three of the largest fit: the header's, one that fills and one that leaves. */
enum { LEAST_PART = 8 << 20, MOST_PART = 48 << 20, ALL_BUFFERS = 3 * MOST_PART, N_BUFFERS = 64 };

struct buffer {
    struct object_writer *writer;
    enum { FREE, FILLING, LEAVING } state;
    char *bytes; /* zero where nothing was written */
    size_t part, size;
    pthread_t thread;
    bool has_thread;
};

struct object_writer {
    struct hc_upload upload;
    _Atomic bool is_abandoned, is_finishing;
    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t has_left;
    struct buffer buffers[N_BUFFERS];
    size_t n_buffers, n_leaving, part_size;
    uint64_t end;
    bool is_sent[HC_MOST_UPLOAD_PARTS];
    h5ckpt_status status; /* the first failure */
    h5ckpt_error *error;
};

static void note(struct object_writer *writer, h5ckpt_status status, h5ckpt_error *error)
{
    hc_error_move(&writer->error, error);
    writer->status = writer->status ? writer->status : status;
    if (status)
        writer->is_abandoned = true;
}

static h5ckpt_status unlock_and_report(struct object_writer *writer, h5ckpt_error **err)
{
    h5ckpt_status status = writer->status;
    if (status)
        hc_error_set_verbatim(err, h5ckpt_error_errno(writer->error), h5ckpt_error_message(writer->error));
    pthread_mutex_unlock(&writer->lock);
    return status;
}

static void *send_part(void *argument)
{
    struct buffer *buffer = argument;
    struct object_writer *writer = buffer->writer;
    h5ckpt_error *error = NULL;
    h5ckpt_status status =
        hc_upload_part(&writer->upload, buffer->part, (h5ckpt_bytes){buffer->bytes, buffer->size},
                       &writer->is_abandoned, &error);
    bool is_reused = !writer->is_finishing && !writer->is_abandoned;
    if (is_reused)
        memset(buffer->bytes, 0, buffer->size);
    pthread_mutex_lock(&writer->lock);
    if (!is_reused) {
        free(buffer->bytes);
        buffer->bytes = NULL;
    }
    note(writer, status, error);
    buffer->state = FREE;
    writer->n_leaving--;
    pthread_cond_broadcast(&writer->has_left);
    pthread_mutex_unlock(&writer->lock);
    return NULL;
}

/* This and the next three are called with the lock, and leave any failure in the writer. */
static void dispatch(struct object_writer *writer, struct buffer *buffer)
{
    h5ckpt_error *error = NULL;
    if (!writer->status && !writer->upload.id) {
        h5ckpt_status status = hc_upload_begin(&writer->upload, &error);
        note(writer, status, error);
    }
    if (writer->status)
        return;
    buffer->state = LEAVING;
    writer->is_sent[buffer->part] = true;
    writer->n_leaving++;
    if ((buffer->has_thread = hc_thread_start(&buffer->thread, send_part, buffer) == 0))
        return;
    pthread_mutex_unlock(&writer->lock);
    send_part(buffer);
    pthread_mutex_lock(&writer->lock);
}

static struct buffer *begin_part(struct object_writer *writer, struct buffer *buffer, size_t part)
{
    if (buffer->has_thread)
        pthread_join(buffer->thread, NULL);
    char *bytes = buffer->bytes ? buffer->bytes : hc_array(writer->part_size, 1);
    if (bytes && !buffer->bytes && part)
        hc_prefer_huge_pages(bytes, writer->part_size);
    *buffer = (struct buffer){writer, bytes ? FILLING : FREE, bytes, part};
    if (!bytes)
        note(writer, hc_nomem(&writer->error), NULL);
    return bytes ? buffer : NULL;
}

static struct buffer *buffer_of(struct object_writer *writer, size_t part)
{
    while (!writer->status) {
        struct buffer *spare = NULL;
        for (struct buffer *buffer = writer->buffers; buffer < writer->buffers + writer->n_buffers;
             buffer++) {
            if (buffer->state == FILLING && buffer->part == part)
                return buffer;
            spare = buffer->state == FREE ? buffer : spare;
        }
        /* With nothing on its way, waiting would free no buffer. */
        bool may_grow = (writer->n_buffers + 1) * writer->part_size <= ALL_BUFFERS || !writer->n_leaving;
        if (spare || (may_grow && writer->n_buffers < N_BUFFERS))
            return begin_part(writer, spare ? spare : &writer->buffers[writer->n_buffers++], part);
        if (writer->n_leaving)
            pthread_cond_wait(&writer->has_left, &writer->lock);
        else
            writer->status = hc_fail(&writer->error, H5CKPT_ERR_LIMIT, "%s is written with too many gaps",
                                     writer->upload.object.url);
    }
    return NULL;
}

/* Some servers want all parts of one size, so the first write settles it, with room for the file's index. */
static void extend(struct object_writer *writer, const struct hc_sink *sink, uint64_t end)
{
    uint64_t expected = hc_max(hc_max(sink->size, sink->expected_size), end);
    if (!writer->part_size)
        writer->part_size = hc_min(
            hc_max(hc_round_up(expected / (HC_MOST_UPLOAD_PARTS * 9 / 10), 1 << 20), LEAST_PART), MOST_PART);
    writer->end = hc_max(writer->end, hc_max(sink->size, end));
    uint64_t most = (uint64_t)writer->part_size * HC_MOST_UPLOAD_PARTS;
    if (writer->end > most)
        writer->status = hc_fail(&writer->error, H5CKPT_ERR_LIMIT,
                                 "%s would have more than %" PRIu64 " bytes; split it with max_part_bytes",
                                 writer->upload.object.url, most);
}

h5ckpt_status hc_s3_write(const struct hc_sink *sink, uint64_t offset, const void *bytes, size_t size,
                          h5ckpt_error **err)
{
    struct object_writer *writer = sink->state;
    pthread_mutex_lock(&writer->lock);
    extend(writer, sink, offset + size);
    size_t part_size = writer->part_size;
    for (struct buffer *buffer; size && (buffer = buffer_of(writer, offset / part_size));) {
        size_t count = hc_min(size, part_size - offset % part_size);
        pthread_mutex_unlock(&writer->lock);
        memcpy(buffer->bytes + offset % part_size, bytes, count);
        pthread_mutex_lock(&writer->lock);
        if ((buffer->size += count) == part_size)
            dispatch(writer, buffer);
        bytes = (const char *)bytes + count, offset += count, size -= count;
    }
    return unlock_and_report(writer, err);
}

h5ckpt_status hc_s3_finish(struct hc_sink *sink, h5ckpt_error **err)
{
    struct object_writer *writer = sink->state;
    const struct hc_s3_object *object = &writer->upload.object;
    writer->is_finishing = true;
    pthread_mutex_lock(&writer->lock);
    extend(writer, sink, 0);
    bool is_one_put = !writer->upload.id && writer->end <= writer->part_size;
    struct buffer *buffer = NULL;
    for (size_t part = 0; !writer->status && (!part || part * writer->part_size < writer->end); part++) {
        if (writer->is_sent[part] || !(buffer = buffer_of(writer, part)))
            continue;
        buffer->size = hc_min(writer->part_size, writer->end - part * writer->part_size);
        if (!is_one_put)
            dispatch(writer, buffer);
    }
    while (writer->n_leaving)
        pthread_cond_wait(&writer->has_left, &writer->lock);
    h5ckpt_status status = unlock_and_report(writer, err);
    if (status || sink->target)
        return status;
    if (is_one_put && buffer)
        return hc_object_put(object, (h5ckpt_bytes){buffer->bytes, buffer->size}, err);
    status = hc_upload_complete(&writer->upload, true, err);
    return status == H5CKPT_ERR_NOT_FOUND ? H5CKPT_ERR_IO : status;
}

h5ckpt_status hc_s3_commit(struct hc_sink *sink, bool may_replace, h5ckpt_error **err)
{
    const struct object_writer *writer = sink->state;
    h5ckpt_status status = hc_upload_complete(&writer->upload, may_replace, err);
    /* A marker that stays is a leftover. */
    if (!status)
        (void)hc_request(&writer->upload.marker, (struct hc_s3_request){"DELETE"}, NULL, NULL);
    return status;
}

void hc_s3_release(struct hc_sink *sink)
{
    struct object_writer *writer = sink->state;
    writer->is_abandoned = true;
    for (struct buffer *buffer = writer->buffers; buffer < writer->buffers + writer->n_buffers; buffer++) {
        if (buffer->has_thread)
            pthread_join(buffer->thread, NULL);
        free(buffer->bytes);
    }
    hc_upload_free(&writer->upload);
    h5ckpt_error_free(writer->error);
    pthread_cond_destroy(&writer->has_left);
    pthread_mutex_destroy(&writer->lock);
    free(writer);
}

/* A file with a target is an upload however small it is, since only an upload can be aborted by others. */
h5ckpt_status hc_s3_create(struct hc_sink *sink, h5ckpt_error **err)
{
    struct object_writer *writer = sink->state = hc_array(1, sizeof *writer);
    if (!writer)
        return hc_nomem(err);
    writer->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    writer->has_left = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    h5ckpt_status status = hc_object_at(sink->folder, sink->name, &writer->upload.marker, err);
    if (!status)
        status =
            hc_object_at(sink->folder, sink->target ? sink->target : sink->name, &writer->upload.object, err);
    if (!status && sink->target && (status = hc_upload_begin(&writer->upload, err)))
        (void)hc_s3_remove(sink->folder, sink->name, NULL);
    if (status)
        hc_s3_release(sink);
    return status;
}
