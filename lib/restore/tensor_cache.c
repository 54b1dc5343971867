#include "restore/tensor_cache.h"

#include "base/error.h"
#include "catalog/ties.h"
#include "transfer/strings.h"

#include <stdlib.h>

enum { CACHE_LINE = 64 };

/* Tensors that are not tied may still share stored bytes, and a write to one must not show in the other. So
 * only the first gets the pages. The caller holds the file's lock. */
static h5ckpt_status claim_for_writing(h5ckpt_file *file, const char **values, h5ckpt_error **err)
{
    if (!hc_map_find(&file->writable_starts, values, sizeof *values, NULL))
        return hc_map_add(&file->writable_starts, values, sizeof *values, 0) ? H5CKPT_OK : hc_nomem(err);
    *values = NULL;
    return H5CKPT_OK;
}

/* Points *values at the stored bytes themselves, if they lie whole and as well aligned as h5ckpt_map
 * promises. */
static h5ckpt_status find_in_place(h5ckpt_file *file, const h5ckpt_entry *saved, const char **values,
                                   h5ckpt_error **err)
{
    const struct hc_piece *piece = saved->pieces;
    if (!saved->size || saved->n_pieces != 1 || piece->chunk || (piece->decoder && piece->decoder->read))
        return H5CKPT_OK;
    const char *bytes;
    pthread_mutex_lock(&file->lock);
    h5ckpt_status status = hc_file_map(file, piece->file, &bytes, err);
    bool by_lines = file->format == H5CKPT_FORMAT_H5CKPT && saved->size >= CACHE_LINE;
    if (!status && bytes &&
        ((uintptr_t)bytes + piece->address) % (by_lines ? CACHE_LINE : h5ckpt_dtype_size(saved->dtype)) == 0)
        *values = bytes + piece->address;
    if (*values && file->open_flags & H5CKPT_OPEN_COPY_ON_WRITE)
        status = claim_for_writing(file, values, err);
    pthread_mutex_unlock(&file->lock);
    return status;
}

static h5ckpt_status map_or_read(struct hc_request *request, h5ckpt_dtype dtype,
                                 struct hc_cached_tensor *tensor, h5ckpt_error **err)
{
    const h5ckpt_entry *saved = request->saved;
    const struct hc_piece *piece = saved->pieces;
    struct hc_read_options reading = hc_read_options_of(request->flags, &request->progress);
    if (saved->dtype == H5CKPT_STRING) {
        struct hc_strings strings;
        h5ckpt_status status = hc_strings_read(request->file, saved, &reading, &strings, err);
        *tensor = (struct hc_cached_tensor){strings.elements, {strings.elements, strings.storage}};
        return status;
    }
    const char *in_place = NULL;
    h5ckpt_status status =
        dtype == saved->dtype ? find_in_place(request->file, saved, &in_place, err) : H5CKPT_OK;
    if (status)
        return status;
    if (!in_place) {
        tensor->values = tensor->allocations[0] =
            hc_aligned(h5ckpt_entry_elements(saved) * h5ckpt_dtype_size(dtype));
        return tensor->values ? hc_transfer_read_run(request->file, saved, hc_whole_of(saved), 0,
                                                     h5ckpt_entry_elements(saved), dtype,
                                                     tensor->allocations[0], &reading, err)
                              : hc_nomem(err);
    }
    struct hc_delivery check = hc_check_of(saved);
    tensor->values = in_place;
    reading.is_read_again = true;
    return reading.verify && (piece->checksums || piece->decoder)
               ? hc_transfer_read(request->file, &check, 1, &reading, err)
               : H5CKPT_OK;
}

struct key {
    uint32_t entry, flags, dtype;
};

static bool find_cached(const h5ckpt_file *file, struct key key, const void **values)
{
    size_t position;
    if (!hc_map_find(&file->cache_positions, &key, sizeof key, &position))
        return false;
    *values = file->cached_tensors.items[position].values;
    return true;
}

/* Takes over `tensor`, unless another thread has added the same values meanwhile. */
static h5ckpt_status keep(h5ckpt_file *file, struct key key, struct hc_cached_tensor *tensor,
                          const void **values, h5ckpt_error **err)
{
    if (find_cached(file, key, values))
        return H5CKPT_OK;
    size_t position = file->cached_tensors.count;
    if (!HC_RESERVE(&file->cached_tensors, position + 1) ||
        !hc_map_add(&file->cache_positions, &key, sizeof key, position))
        return hc_nomem(err);
    file->cached_tensors.items[file->cached_tensors.count++] = *tensor;
    *values = tensor->values;
    *tensor = (struct hc_cached_tensor){0};
    return H5CKPT_OK;
}

h5ckpt_status hc_tensor_cache_get(struct hc_request *request, h5ckpt_dtype dtype, const void **values,
                                  h5ckpt_error **err)
{
    h5ckpt_file *file = request->file;
    uint32_t waivers = H5CKPT_NO_VERIFY | (dtype == request->saved->dtype ? 0 : H5CKPT_ALLOW_OVERFLOW);
    struct key key = {hc_entry_origin(request->saved)->index, request->flags & waivers, dtype};
    pthread_mutex_lock(&file->lock);
    bool is_cached = find_cached(file, key, values);
    pthread_mutex_unlock(&file->lock);
    if (is_cached)
        return H5CKPT_OK;
    /* Without the file's lock, since reading may wait for libhdf5's. A mapping reports no progress. */
    struct hc_cached_tensor tensor = {0};
    request->progress.callback = NULL;
    h5ckpt_status status = map_or_read(request, dtype, &tensor, err);
    pthread_mutex_lock(&file->lock);
    status = status ? status : keep(file, key, &tensor, values, err);
    pthread_mutex_unlock(&file->lock);
    for (size_t i = 0; i < HC_COUNT(tensor.allocations); i++)
        free(tensor.allocations[i]);
    return status;
}
