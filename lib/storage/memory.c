/* A stored file in the program's memory. */
#include "base/error.h"
#include "storage/backend.h"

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

struct hc_storage hc_in_memory(h5ckpt_bytes bytes)
{
    static const struct hc_backend memory = {open_file, read_file};
    return (struct hc_storage){&memory, .memory = bytes};
}
