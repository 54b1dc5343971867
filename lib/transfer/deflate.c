#include "transfer/deflate.h"

#include "base/error.h"
#include "base/hash.h"
#include "codec/chunk.h"
#include "transfer/read.h"

#include <stdlib.h>
#include <string.h>

/* A smaller piece would not repay the metadata of a chunked dataset. */
enum { LEAST_COMPRESSED_BYTES = 16 << 10 };
enum { LEAST_SAMPLE_BYTES = 4 << 10, MOST_SAMPLE_BYTES = 16 << 10 };

static const double worthwhile = 0.95;

struct sampling {
    struct hc_source source;
    const struct hc_write *writes;
    size_t *due; /* the numbers of those that are worth a look */
    bool *shrinks;
};

static uint64_t sample_count(uint64_t size)
{
    return 1 + hc_min(size / (256 << 10), 3) + size / (8 << 20);
}

static h5ckpt_status sample_piece(struct hc_task *task, h5ckpt_error **err)
{
    const struct sampling *sampling = task->context;
    const struct hc_write *write = &sampling->writes[sampling->due[task->number]];
    size_t width = h5ckpt_dtype_size(write->entry->dtype);
    uint64_t size = write->piece->size, samples = sample_count(size);
    size_t count = hc_min(hc_max(size / 16, LEAST_SAMPLE_BYTES), MOST_SAMPLE_BYTES) / width;
    uint64_t spacing = (size / width - count) / samples;
    double sum = 0;
    for (uint64_t i = 0; i < samples; i++) {
        h5ckpt_status status = hc_fetch(&sampling->source, write, (i * spacing + spacing / 2) * width,
                                        task->scratch, count * width, err);
        if (status)
            return status;
        sum += hc_chunk_prospect((struct hc_chunk_items){task->scratch, count, count, width},
                                 task->scratch + MOST_SAMPLE_BYTES);
    }
    sampling->shrinks[sampling->due[task->number]] = sum < worthwhile * (double)samples;
    return H5CKPT_OK;
}

static unsigned pins_of_sample(const struct hc_work *work, size_t task)
{
    const struct sampling *sampling = work->context;
    return hc_batching_of(&sampling->source, &sampling->writes[sampling->due[task]]).pinned_stages;
}

/* h5dump 1.10 crashes on a chunked dataset of the greatest rank. */
static bool may_be_compressed(const struct hc_write *write)
{
    return write->entry->dtype != H5CKPT_STRING && write->entry->rank < H5CKPT_MAX_RANK &&
           write->piece->size >= LEAST_COMPRESSED_BYTES;
}

h5ckpt_status hc_transfer_sample(const struct hc_source *source, const struct hc_write *writes, size_t count,
                                 uint64_t threads, bool *shrinks, h5ckpt_error **err)
{
    struct sampling sampling = {
        {source->file, source->verify, .allow_overflow = source->allow_overflow, .panel = source->panel},
        writes,
        hc_array(count, sizeof(size_t)),
        shrinks};
    if (!sampling.due)
        return hc_nomem(err);
    struct hc_work work = {.stages = {sample_piece},
                           .pinned_stages = pins_of_sample,
                           .context = &sampling,
                           .scratch_bytes = MOST_SAMPLE_BYTES + hc_chunk_workspace(MOST_SAMPLE_BYTES)};
    for (size_t i = 0; i < count; i++) {
        shrinks[i] = false;
        if (may_be_compressed(&writes[i]))
            sampling.due[work.n_tasks++] = i;
    }
    h5ckpt_status status = hc_run_parallel(&work, &(struct hc_progress){.threads = threads}, err);
    free(sampling.due);
    return status;
}

struct deflating {
    const struct hc_source *source;
    const struct hc_write *writes;
    struct hc_sink *sink;
    uint64_t *addresses; /* by write, and one past the last */
    size_t largest;      /* chunk */
    struct hc_pace pace;
};

enum { FETCH, DEFLATE, PLACE };

/* Until the stream is made, fetching has the use of it. */
static size_t stream_room(const struct deflating *deflating)
{
    return hc_max(hc_round_up(hc_paced_room(deflating->pace, hc_chunk_bound(deflating->largest)), 64),
                  hc_run_room(deflating->source->pace));
}

/* A task's scratch memory has the stream, the workspace, and last the items unless they lie in a snapshot. */
static char *workspace_of(const struct deflating *deflating, char *scratch)
{
    return scratch + stream_room(deflating);
}

static char *items_of(const struct deflating *deflating, char *scratch)
{
    return workspace_of(deflating, scratch) + hc_chunk_workspace(deflating->largest);
}

static h5ckpt_status fetch_chunk(struct hc_task *task, h5ckpt_error **err)
{
    const struct deflating *deflating = task->context;
    const struct hc_write *write = &deflating->writes[task->number];
    struct hc_source source = *deflating->source;
    source.room = task->scratch;
    return write->is_snapshot
               ? hc_check_finite(deflating->source, write, 0, write->bytes, write->piece->size, err)
               : hc_fetch(&source, write, 0, items_of(deflating, task->scratch), write->piece->size, err);
}

static h5ckpt_status deflate_chunk(struct hc_task *task, h5ckpt_error **err)
{
    (void)err;
    const struct deflating *deflating = task->context;
    const struct hc_write *write = &deflating->writes[task->number];
    const struct hc_piece *piece = write->piece;
    const char *items = write->is_snapshot ? write->bytes : items_of(deflating, task->scratch);
    size_t width = h5ckpt_dtype_size(write->entry->dtype);
    hc_hash_span(deflating->source, write, (struct hc_span){.size = (uint32_t)piece->size}, items);
    piece->chunk->stored_size =
        hc_chunk_deflate((struct hc_chunk_items){items, piece->size / width,
                                                 hc_chunk_size(write->entry, piece) / width, width},
                         task->scratch, workspace_of(deflating, task->scratch));
    piece->chunk->stored_hash = XXH3_64bits(task->scratch, piece->chunk->stored_size);
    task->bytes += piece->size;
    return H5CKPT_OK;
}

/* In turn, so that the same state gives the same file. Memory moves when it grows, so it is written here too.
 */
static h5ckpt_status place_chunk(struct hc_task *task, h5ckpt_error **err)
{
    const struct deflating *deflating = task->context;
    uint64_t address = deflating->addresses[task->number],
             size = deflating->writes[task->number].piece->chunk->stored_size;
    deflating->addresses[task->number + 1] = address + size;
    if (!hc_sink_is_in_memory(deflating->sink))
        return H5CKPT_OK;
    h5ckpt_status status = hc_sink_reserve(deflating->sink, address + size, err);
    return status ? status : hc_sink_write(deflating->sink, address, task->scratch, size, err);
}

static h5ckpt_status store_chunk(struct hc_task *task, h5ckpt_error **err)
{
    const struct deflating *deflating = task->context;
    uint64_t address = deflating->addresses[task->number],
             size = deflating->writes[task->number].piece->chunk->stored_size;
    char *place = hc_paced_place(deflating->sink->pace, task->scratch, address);
    return hc_sink_write(deflating->sink, address,
                         place == task->scratch ? place : memmove(place, task->scratch, size), size, err);
}

static unsigned pins_of_chunk(const struct hc_work *work, size_t task)
{
    const struct deflating *deflating = work->context;
    return hc_batching_of(deflating->source, &deflating->writes[task]).pinned_stages << FETCH | 1U << PLACE;
}

h5ckpt_status hc_transfer_deflate(const struct hc_source *source, const struct hc_write *writes, size_t count,
                                  struct hc_sink *sink, uint64_t address, struct hc_progress *progress,
                                  h5ckpt_error **err)
{
    struct deflating deflating = {source, writes, sink, hc_array(count + 1, sizeof(uint64_t))};
    if (!deflating.addresses)
        return hc_nomem(err);
    deflating.addresses[0] = address;
    size_t fetched = 0;
    uint64_t size = 0;
    h5ckpt_device *device = NULL;
    for (size_t i = 0; i < count; i++) {
        device = device || source->file ? device : hc_batching_of(source, &writes[i]).device;
        size += writes[i].piece->size;
        deflating.largest = hc_max(deflating.largest, hc_chunk_size(writes[i].entry, writes[i].piece));
        fetched = hc_max(fetched, writes[i].is_snapshot ? 0 : writes[i].piece->size);
    }
    hc_sink_begin_bulk(sink, size, progress->total);
    deflating.pace = hc_joint_pace(source, sink->pace);
    struct hc_work work = {
        .n_tasks = count,
        .stages = {fetch_chunk, deflate_chunk, place_chunk, hc_sink_is_in_memory(sink) ? NULL : store_chunk},
        .pinned_stages = pins_of_chunk,
        .context = &deflating,
        .scratch_bytes = stream_room(&deflating) + hc_chunk_workspace(deflating.largest) + fetched,
        .is_heavy = true,
        .pace = deflating.pace,
        .device = device};
    h5ckpt_status status = hc_run_parallel(&work, progress, err);
    free(deflating.addresses);
    return hc_sink_end_bulk(sink, status, err);
}
