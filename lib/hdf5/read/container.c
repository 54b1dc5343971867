#include "hdf5/read/container.h"

#include <stdlib.h>
#include <string.h>

enum { MEBIBYTE = 1 << 20 };

/* libhdf5 counts cached metadata by its size on disk, and keeps some twenty times that in memory. */
enum { NARROW_CACHE_BYTES = 256 << 10, WIDE_CACHE_BYTES = 128 * MEBIBYTE };

void hc_container_init(struct hc_container *h5, const h5ckpt_file *file)
{
    uint64_t size = hc_stored_size(file, 0);
    *h5 = (struct hc_container){.file = file};
    h5->budgets[HC_BUDGET_MEMORY] = 64 * MEBIBYTE + 32 * size;
    h5->budgets[HC_BUDGET_STRINGS] = hc_max(hc_file_budget(file), 256 * MEBIBYTE + 2 * size);
    h5->budgets[HC_BUDGET_STEPS] = 4 * MEBIBYTE + 16 * size;
}

bool hc_container_widen_cache(const struct hc_container *h5, bool wide)
{
    H5AC_cache_config_t config = {.version = H5AC__CURR_CACHE_CONFIG_VERSION};
    if (H5Fget_mdc_config(h5->id, &config) < 0)
        return false;
    config.set_initial_size = true;
    config.initial_size = config.min_size = config.max_size = wide ? WIDE_CACHE_BYTES : NARROW_CACHE_BYTES;
    config.incr_mode = H5C_incr__off;
    config.flash_incr_mode = H5C_flash_incr__off;
    config.decr_mode = H5C_decr__off;
    return H5Fset_mdc_config(h5->id, &config) >= 0;
}

static h5ckpt_status check_range(const struct hc_container *h5, uint64_t address, uint64_t size,
                                 h5ckpt_error **err)
{
    if (address > h5->end || size > h5->end - address)
        return hc_fail(err, H5CKPT_ERR_FORMAT, "address %" PRIu64 " lies outside the file", address);
    return H5CKPT_OK;
}

h5ckpt_status hc_container_read(struct hc_container *h5, uint64_t address, void *out, size_t size,
                                h5ckpt_error **err)
{
    uint64_t file_size = hc_stored_size(h5->file, 0), offset = address + h5->base;
    if (check_range(h5, address, size, err))
        return H5CKPT_ERR_FORMAT;
    if (size > sizeof h5->buffer / 2)
        return hc_file_read(h5->file, 0, offset, out, size, err);
    if (offset < h5->buffer_offset || offset + size > h5->buffer_offset + h5->buffer_size) {
        size_t present = hc_min(sizeof h5->buffer, file_size - offset);
        h5ckpt_status status = hc_file_read(h5->file, 0, offset, h5->buffer, present, err);
        h5->buffer_offset = offset;
        h5->buffer_size = status ? 0 : present;
        if (status)
            return status;
    }
    memcpy(out, h5->buffer + (offset - h5->buffer_offset), size);
    return H5CKPT_OK;
}

h5ckpt_status hc_container_load(struct hc_container *h5, uint64_t address, uint64_t size, char **bytes,
                                h5ckpt_error **err)
{
    *bytes = NULL;
    if (check_range(h5, address, size, err))
        return H5CKPT_ERR_FORMAT;
    *bytes = malloc(hc_max(size, 1));
    return *bytes ? hc_container_read(h5, address, *bytes, size, err) : hc_nomem(err);
}

h5ckpt_status hc_container_keep(struct hc_container *h5, uint64_t address, const char *bytes, size_t size,
                                h5ckpt_error **err)
{
    uint64_t end = h5->base + address + size;
    if (!size || hc_map_find(&h5->kept_ends, &end, sizeof end, NULL))
        return H5CKPT_OK;
    h5ckpt_bytes range = {hc_arena_copy(&h5->kept_bytes, bytes, size, 1), size};
    bool is_kept = range.data && HC_APPEND(&h5->kept, range) &&
                   hc_map_add(&h5->kept_ends, &end, sizeof end, h5->kept.count - 1);
    return is_kept ? H5CKPT_OK : hc_nomem(err);
}

bool hc_container_read_kept(const struct hc_container *h5, uint64_t offset, void *out, size_t size)
{
    uint64_t end = offset + size;
    size_t position;
    if (!hc_map_find(&h5->kept_ends, &end, sizeof end, &position) || size > h5->kept.items[position].size)
        return false;
    memcpy(out, (const char *)h5->kept.items[position].data + (h5->kept.items[position].size - size), size);
    return true;
}

void hc_container_drop_kept(struct hc_container *h5)
{
    hc_arena_free(&h5->kept_bytes);
    free(h5->kept.items);
    memset(&h5->kept, 0, sizeof h5->kept);
    hc_map_free(&h5->kept_ends);
}

h5ckpt_status hc_container_spend(struct hc_container *h5, enum hc_budget budget, uint64_t count,
                                 uint64_t unit, h5ckpt_error **err)
{
    static const char *const subjects[] = {"names, attributes and tables need more memory",
                                           "strings declare more bytes", "links and headers take more steps"};
    if (unit && count > h5->budgets[budget] / unit)
        return hc_fail(err, H5CKPT_ERR_LIMIT, "the file's %s than the limit for a file of %" PRIu64 " bytes",
                       subjects[budget], hc_stored_size(h5->file, 0));
    h5->budgets[budget] -= count * unit;
    return H5CKPT_OK;
}

void hc_container_explain(struct hc_container *h5, const char *what, h5ckpt_error **err)
{
    if (h5->read_status)
        hc_error_move(err, h5->read_error);
    else
        hc_error_set(err, 0, "cannot read %s: %s", what, hc_hdf5_cause().text);
    h5->read_status = H5CKPT_OK;
    h5->read_error = NULL;
}
