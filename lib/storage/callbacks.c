/* Stored files behind the program's callbacks. */
#include "base/error.h"
#include "base/hash.h"
#include "storage/backend.h"
#include "storage/storage.h"
#include "storage/watch.h"

#include <string.h>

/* Completes `error`, and hands it over. */
static void explain(const h5ckpt_storage *callbacks, h5ckpt_status failure, h5ckpt_error *error,
                    h5ckpt_error **err)
{
    const char *text = callbacks->explain ? callbacks->explain(callbacks->user) : NULL;
    if (text && *text)
        hc_error_append(&error, ": %s", text);
    if (failure)
        hc_watch_note(failure, error);
    hc_error_move(err, error);
}

static void close_file(struct hc_store *store, struct hc_stored_file *stored)
{
    const h5ckpt_storage *callbacks = &store->storage.callbacks;
    if (callbacks->close)
        callbacks->close(callbacks->user, stored->handle);
}

static h5ckpt_status open_file(struct hc_store *store, struct hc_stored_file *stored, h5ckpt_error **err)
{
    const h5ckpt_storage *callbacks = &store->storage.callbacks;
    h5ckpt_status status = callbacks->open(callbacks->user, stored->name, &stored->handle, &stored->size);
    if (status) {
        h5ckpt_error *error = NULL;
        hc_error_set(&error, 0, "the open callback returned %s for %s", h5ckpt_status_name(status),
                     stored->name);
        /* That there is no such file is an answer, and some formats look for files that they may lack. */
        explain(callbacks, status == H5CKPT_ERR_NOT_FOUND ? H5CKPT_OK : status, error, err);
        return status;
    }
    stored->identity.inode = XXH3_64bits(stored->name, strlen(stored->name));
    if (stored->size <= INT64_MAX)
        return H5CKPT_OK;
    close_file(store, stored);
    return hc_fail(err, H5CKPT_ERR_INVALID, "the open callback gave %s a size of %" PRIu64 " bytes",
                   stored->name, stored->size);
}

static h5ckpt_status read_file(struct hc_store *store, const struct hc_stored_file *stored, uint64_t offset,
                               void *buffer, size_t size, h5ckpt_error **err)
{
    const h5ckpt_storage *callbacks = &store->storage.callbacks;
    /* Several of the program's threads may share the file. */
    bool takes_turns = !(callbacks->flags & H5CKPT_STORAGE_CONCURRENT);
    if (takes_turns)
        pthread_mutex_lock(&store->callback_lock);
    h5ckpt_status status = callbacks->read(callbacks->user, stored->handle, offset, buffer, size);
    if (status) {
        h5ckpt_error *error = NULL;
        hc_error_set(&error, 0, "the read callback returned %s for %zu bytes at offset %" PRIu64 " of %s",
                     h5ckpt_status_name(status), size, offset, stored->name);
        explain(callbacks, status, error, err);
    }
    if (takes_turns)
        pthread_mutex_unlock(&store->callback_lock);
    return status;
}

struct hc_storage hc_behind_callbacks(const h5ckpt_storage *callbacks)
{
    static const struct hc_backend backend = {open_file, read_file, close_file};
    return (struct hc_storage){&backend, "", .callbacks = *callbacks};
}
