#include "storage/lazy_table.h"

#include "base/error.h"
#include "storage/backend.h"

enum { TABLE_PAGE = 4096 };

struct hc_lazy_table {
    char *bytes;
    uint64_t address, size;
    bool is_read[]; /* by page; guarded by the store's opening_lock */
};

h5ckpt_status hc_file_defer_checksums(h5ckpt_file *file, char *bytes, uint64_t address, uint64_t size,
                                      h5ckpt_error **err)
{
    struct hc_lazy_table *table = file->store->checksums =
        hc_arena_array(&file->store->names, 1, sizeof *table + hc_ceil_div(size, TABLE_PAGE));
    if (!table)
        return hc_nomem(err);
    *table = (struct hc_lazy_table){bytes, address, size};
    return H5CKPT_OK;
}

h5ckpt_status hc_file_need_checksums(const h5ckpt_file *file, const uint64_t *first, const uint64_t *end,
                                     h5ckpt_error **err)
{
    struct hc_lazy_table *table = file->store->checksums;
    uint64_t start = table ? (uintptr_t)first - (uintptr_t)table->bytes : 0;
    if (!table || start >= table->size)
        return H5CKPT_OK;
    uint64_t last =
        hc_ceil_div(hc_min(start + (uint64_t)(end - first) * sizeof *first, table->size), TABLE_PAGE);
    h5ckpt_status status = H5CKPT_OK;
    pthread_mutex_lock(&file->store->opening_lock);
    for (uint64_t page = start / TABLE_PAGE, next; !status && page < last; page = next + 1) {
        for (next = page; next < last && !table->is_read[next];)
            next++;
        status = hc_file_read(file, 0, table->address + page * TABLE_PAGE, table->bytes + page * TABLE_PAGE,
                              hc_min(next * TABLE_PAGE, table->size) - page * TABLE_PAGE, err);
        while (!status && page < next)
            table->is_read[page++] = true;
    }
    pthread_mutex_unlock(&file->store->opening_lock);
    return status;
}
