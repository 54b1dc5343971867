/* A file in memory: the program's to read, or a buffer of ours to write. */
#include "base/error.h"
#include "base/system.h"
#include "storage/backend.h"
#include "storage/storage.h"

#include <stdlib.h>
#include <string.h>

static h5ckpt_status open_file(struct hc_store *store, struct hc_stored_file *stored, h5ckpt_error **err)
{
    if (store->files.count)
        return hc_fail(
            err, H5CKPT_ERR_UNSUPPORTED,
            "it needs the file %s too, but memory holds only one; h5ckpt_open_storage takes several",
            stored->name);
    stored->size = store->storage.memory.size;
    stored->mapping = store->storage.memory.data;
    return H5CKPT_OK;
}

static h5ckpt_status read_file(struct hc_store *store, const struct hc_stored_file *stored, uint64_t offset,
                               void *buffer, size_t size, h5ckpt_error **err)
{
    (void)store, (void)err;
    memcpy(buffer, stored->mapping + offset, size);
    return H5CKPT_OK;
}

/* Aligned as a mapping is, so that h5ckpt_map can point into it. */
static h5ckpt_status grow(struct hc_sink *sink, uint64_t size, h5ckpt_error **err)
{
    if (size > sink->capacity) {
        uint64_t capacity = hc_max(size, 2 * sink->capacity);
        char *bytes = hc_aligned(capacity);
        if (!bytes)
            return hc_nomem(err);
        hc_prefer_huge_pages(bytes, capacity);
        if (sink->state)
            memcpy(bytes, sink->state, sink->size);
        free(sink->state);
        sink->state = bytes;
        sink->capacity = capacity;
    }
    memset((char *)sink->state + sink->size, 0, size - sink->size);
    return H5CKPT_OK;
}

static h5ckpt_status write_file(const struct hc_sink *sink, uint64_t offset, const void *bytes, size_t size,
                                h5ckpt_error **err)
{
    (void)err;
    memcpy((char *)sink->state + offset, bytes, size);
    return H5CKPT_OK;
}

static h5ckpt_status do_nothing(struct hc_sink *sink, h5ckpt_error **err)
{
    (void)sink, (void)err;
    return H5CKPT_OK;
}

static void release(struct hc_sink *sink)
{
    free(sink->state);
}

struct hc_storage hc_in_memory(h5ckpt_bytes bytes)
{
    static const struct hc_backend memory = {.open = open_file,
                                             .read = read_file,
                                             .create = do_nothing,
                                             .write = write_file,
                                             .finish = do_nothing,
                                             .release = release,
                                             .sole_file = "memory",
                                             .reserve = grow};
    return (struct hc_storage){&memory, "", .memory = bytes};
}
