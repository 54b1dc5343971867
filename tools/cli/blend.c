#include "blend.h"

#include "values.h"

#include <stdlib.h>

static h5ckpt_status read_source(const struct blend *blend, size_t i, h5ckpt_dtype dtype, void *out,
                                 uint64_t first, uint64_t count)
{
    h5ckpt_restore_options options = {.struct_size = sizeof options, .flags = H5CKPT_ALLOW_CAST};
    char *key = key_of(blend->sources[i].entry);
    h5ckpt_status status =
        h5ckpt_read_range(blend->sources[i].file, key, dtype, out, first, count, &options, blend->error);
    free(key);
    return status;
}

static h5ckpt_status average(const struct blend *blend, h5ckpt_dtype dtype, void *out, uint64_t first,
                             size_t count)
{
    bool is_complex = widened(dtype) == H5CKPT_C128;
    size_t reals = count << is_complex;
    double *values = allocate(reals, sizeof *values);
    long double *sums = allocate(reals, sizeof *sums);
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && i < blend->count; i++) {
        status = read_source(blend, i, widened(dtype), values, first, count);
        for (size_t k = 0; k < reals; k++)
            sums[k] = i ? sums[k] + values[k] : values[k];
    }
    for (size_t k = 0; k < reals; k++)
        values[k] = (double)(sums[k] / (long double)blend->count);
    if (!status)
        status = round_values(values, count, dtype, out, NULL, blend->error);
    free(values);
    free(sums);
    return status;
}

static h5ckpt_status get(void *user, uint64_t offset, void *buffer, size_t size)
{
    const struct blend *blend = user;
    h5ckpt_dtype dtype = h5ckpt_entry_dtype(blend->sources->entry);
    size_t item_size = h5ckpt_dtype_size(dtype), count = size / item_size;
    if (blend->count == 1)
        return read_source(blend, 0, dtype, buffer, offset / item_size, count);
    h5ckpt_status status = H5CKPT_OK;
    for (size_t done = 0; !status && done < count; done += CHUNK_ELEMENTS)
        status = average(blend, dtype, (char *)buffer + done * item_size, offset / item_size + done,
                         count - done < CHUNK_ELEMENTS ? count - done : CHUNK_ELEMENTS);
    return status;
}

h5ckpt_status blend_bind(struct blend *blend, h5ckpt_node *node, const char *name)
{
    const h5ckpt_entry *entry = blend->sources->entry;
    h5ckpt_tensor tensor = {.struct_size = sizeof tensor,
                            .flags = H5CKPT_TENSOR_TIED_BY_USER | H5CKPT_TENSOR_REPLACE,
                            .dtype = h5ckpt_entry_dtype(entry),
                            .rank = (uint32_t)h5ckpt_entry_rank(entry),
                            .shape = h5ckpt_entry_shape(entry),
                            .user = blend};
    h5ckpt_status status = H5CKPT_OK;
    if (tensor.dtype == H5CKPT_STRING && !blend->strings) {
        blend->strings = allocate(h5ckpt_entry_elements(entry), sizeof *blend->strings);
        status = read_source(blend, 0, H5CKPT_STRING, blend->strings, 0, h5ckpt_entry_elements(entry));
    }
    tensor.data = blend->strings;
    tensor.get = tensor.data ? NULL : get;
    return status ? status : h5ckpt_bind_tensor(node, name, &tensor);
}
