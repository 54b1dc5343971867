#include "save/blend.h"

#include "base/dtype.h"
#include "base/error.h"
#include "base/float_mode.h"
#include "catalog/lookup.h"
#include "catalog/subject.h"
#include "catalog/ties.h"
#include "codec/cast.h"
#include "transfer/inflate.h"
#include "transfer/read.h"

#include <stdlib.h>
#include <string.h>

/* In every type a whole number of checksum blocks, so that none is read twice. */
enum { STEP_ELEMENTS = 1 << 18 };

static h5ckpt_status read_source(struct hc_input_tensor source, uint64_t first, uint64_t count,
                                 h5ckpt_dtype dtype, void *out, h5ckpt_error **err)
{
    struct hc_read_options options = {
        .progress = &(struct hc_progress){0}, .verify = true, .single_thread = true};
    struct hc_box whole = {hc_origin, hc_entry_grid(source.entry).shape};
    h5ckpt_status status =
        hc_transfer_read_run(source.file, source.entry, whole, first, count, dtype, out, &options, err);
    if (status)
        hc_error_prefix(err, "%s", source.file->path);
    return status;
}

/* The sums are wider than any value, so that the mean is rounded once. */
static h5ckpt_status average(const struct hc_blend *blend, uint64_t first, size_t count, void *out,
                             h5ckpt_error **err)
{
    h5ckpt_dtype dtype = blend->sources->entry->dtype,
                 wide = hc_dtype_family(dtype) == HC_COMPLEX ? H5CKPT_C128 : H5CKPT_F64;
    size_t n_reals = count * h5ckpt_dtype_size(wide) / sizeof(double);
    double *values = hc_array(n_reals, sizeof *values);
    long double *sums = hc_array(n_reals, sizeof *sums);
    h5ckpt_status status = values && sums ? H5CKPT_OK : hc_nomem(err);
    for (size_t i = 0; !status && i < blend->count; i++) {
        if ((status = read_source(blend->sources[i], first, count, wide, values, err)))
            break;
        struct hc_float_mode host;
        hc_float_mode_reset(&host);
        for (size_t k = 0; k < n_reals; k++)
            sums[k] = i ? sums[k] + values[k] : values[k];
        for (size_t k = 0; i + 1 == blend->count && k < n_reals; k++)
            values[k] = (double)(sums[k] / (long double)blend->count);
        hc_float_mode_restore(&host);
    }
    if (!status && dtype == wide)
        memcpy(out, values, n_reals * sizeof *values);
    else if (!status)
        status = hc_cast(out, dtype, values, wide, count, false, err);
    free(values);
    free(sums);
    return status;
}

static h5ckpt_status read_blend(const h5ckpt_file *file, const struct hc_piece *piece, uint64_t offset,
                                void *buffer, size_t size, h5ckpt_error **err)
{
    (void)file;
    const struct hc_blend *blend = piece->context;
    struct hc_grid grid = hc_entry_grid(blend->sources->entry);
    uint64_t first = offset / grid.item_size, count = size / grid.item_size;
    if (blend->count == 1)
        return read_source(blend->sources[0], first, count, grid.dtype, buffer, err);
    h5ckpt_status status = H5CKPT_OK;
    for (uint64_t done = 0; !status && done < count; done += STEP_ELEMENTS)
        status = average(blend, first + done, hc_min(count - done, STEP_ELEMENTS),
                         (char *)buffer + done * grid.item_size, err);
    return status;
}

/* Only the tensors that a save selects come here. Once their sources' chunks are known, most can be read on
 * any thread. */
static h5ckpt_status list_chunks(const h5ckpt_file *file, const h5ckpt_entry *entry, uint64_t run_bytes,
                                 const h5ckpt_entry **chunked, h5ckpt_error **err)
{
    static const struct hc_decoder on_any_thread = {.read = read_blend};
    (void)file, (void)chunked;
    struct hc_blend *blend = entry->pieces->context;
    bool is_pinned = false;
    for (struct hc_input_tensor *source = blend->sources; source < blend->sources + blend->count; source++) {
        h5ckpt_status status = hc_prefer_chunks(source->file, &source->entry, run_bytes, err);
        if (status) {
            hc_error_prefix(err, "%s", source->file->path);
            return status;
        }
        for (size_t i = 0; i < source->entry->n_pieces; i++)
            is_pinned |= hc_piece_needs_calling_thread(source->file, &source->entry->pieces[i]);
    }
    if (!is_pinned)
        entry->pieces->decoder = &on_any_thread;
    return H5CKPT_OK;
}

static const struct hc_decoder on_calling_thread = {
    .read = read_blend, .calling_thread_only = true, .list_chunks = list_chunks};

static bool have_one_type(const h5ckpt_entry *a, const h5ckpt_entry *b)
{
    return a->dtype == b->dtype && hc_shape_equal(a->rank, a->shape, b->rank, b->shape);
}

/* A tensor of no known type has none to compare. */
static h5ckpt_status check_agreement(const struct hc_blend *blend, const struct hc_inputs *inputs,
                                     const char *last_path, h5ckpt_entry *entry, h5ckpt_error **err)
{
    const struct hc_input_tensor *first = NULL;
    for (size_t i = 0; i < blend->count; i++) {
        const struct hc_input_tensor *source = &blend->sources[i];
        if (!source->entry && inputs->averages)
            return hc_entry_set_problem(entry, H5CKPT_ERR_MISSING, err, "in %s, but not in %s", last_path,
                                        inputs->files[i]->path);
        if (!source->entry || !source->entry->dtype)
            continue;
        first = first ? first : source;
        if (!have_one_type(first->entry, source->entry))
            return hc_entry_set_problem(
                entry, first->entry->dtype == source->entry->dtype ? H5CKPT_ERR_SHAPE : H5CKPT_ERR_DTYPE, err,
                "%s in %s, but %s in %s", hc_entry_type_label(first->entry).text, first->file->path,
                hc_entry_type_label(source->entry).text, source->file->path);
    }
    return H5CKPT_OK;
}

/* Scales, packed pairs and GGUF's blocks stand for floats. The last input's would pass for the mean. */
static h5ckpt_status check_averageable(struct hc_input_tensor source, h5ckpt_entry *entry, h5ckpt_error **err)
{
    bool is_encoded = source.entry->dtype == H5CKPT_F8E8M0 || source.entry->dtype == H5CKPT_F4E2M1X2;
    if (source.entry->dtype == H5CKPT_U8) {
        char *name = hc_format("%s" HC_QUANTIZATION_SUFFIX, source.entry->name);
        if (!name)
            return hc_nomem(err);
        is_encoded = h5ckpt_metadata(source.entry->node, name) != NULL;
        free(name);
    }
    return is_encoded ? hc_entry_set_problem(entry, H5CKPT_ERR_DTYPE, err,
                                             "%s holds scales or quantised values, which cannot be averaged",
                                             hc_entry_type_label(source.entry).text)
                      : H5CKPT_OK;
}

static h5ckpt_status check_readable(struct hc_input_tensor source, h5ckpt_entry *entry, h5ckpt_error **err)
{
    const struct hc_problem *problem = source.entry->problem;
    h5ckpt_error *error = NULL;
    h5ckpt_status status = problem ? problem->status : hc_entry_check_verifiable(source.entry, &error);
    if (status)
        status = hc_entry_set_problem(entry, status, err, "cannot be read in %s: %s", source.file->path,
                                      problem ? problem->message : h5ckpt_error_message(error));
    h5ckpt_error_free(error);
    return status;
}

h5ckpt_status hc_blend_settle(struct hc_blend *blend, const struct hc_inputs *inputs, h5ckpt_entry *entry,
                              h5ckpt_error **err)
{
    struct hc_input_tensor *last = &blend->sources[blend->count - 1];
    while (!last->entry)
        last--;
    entry->dtype = last->entry->dtype;
    entry->rank = last->entry->rank;
    entry->shape = last->entry->shape;
    entry->size = last->entry->size;
    entry->flags = last->entry->flags & HC_TEXT;
    h5ckpt_status status =
        entry->problem ? H5CKPT_OK : check_agreement(blend, inputs, last->file->path, entry, err);
    bool averages = inputs->averages && inputs->count > 1;
    if (!status && !entry->problem && averages)
        status = check_averageable(*last, entry, err);
    if (!averages ||
        (hc_dtype_family(entry->dtype) != HC_FLOAT && hc_dtype_family(entry->dtype) != HC_COMPLEX)) {
        blend->sources[0] = *last;
        blend->count = 1;
    }
    for (size_t i = 0; !status && !entry->problem && i < blend->count; i++) {
        status = check_readable(blend->sources[i], entry, err);
        blend->sources[i].entry = hc_entry_origin(blend->sources[i].entry);
    }
    struct hc_piece piece = {.decoder = &on_calling_thread, .context = blend};
    return status || entry->problem ? status : hc_entry_set_piece(entry, piece, err);
}

static h5ckpt_status compare_values(struct hc_input_tensor a, struct hc_input_tensor b, bool *are_equal,
                                    h5ckpt_error **err)
{
    struct hc_grid grid = hc_entry_grid(a.entry);
    uint64_t total = a.entry->size / grid.item_size, room = hc_min(total, STEP_ELEMENTS) * grid.item_size;
    char *bytes = hc_array(2, room);
    h5ckpt_status status = bytes ? H5CKPT_OK : hc_nomem(err);
    for (uint64_t done = 0; !status && *are_equal && done < total; done += STEP_ELEMENTS) {
        uint64_t count = hc_min(total - done, STEP_ELEMENTS);
        status = read_source(a, done, count, grid.dtype, bytes, err);
        if (!status)
            status = read_source(b, done, count, grid.dtype, bytes + room, err);
        *are_equal = !memcmp(bytes, bytes + room, count * grid.item_size);
    }
    free(bytes);
    return status;
}

h5ckpt_status hc_blend_check_copy(h5ckpt_entry *merged, struct hc_input_tensor first,
                                  const h5ckpt_entry *copy, h5ckpt_error **err)
{
    if (merged->problem || hc_entry_origin(first.entry) == hc_entry_origin(copy))
        return H5CKPT_OK;
    struct hc_input_tensor second = {first.file, copy};
    h5ckpt_status status = check_readable(first, merged, err);
    if (!status && !merged->problem)
        status = check_readable(second, merged, err);
    if (status || merged->problem)
        return status;
    bool are_equal = have_one_type(first.entry, copy) && first.entry->size == copy->size;
    h5ckpt_error *error = NULL;
    status = are_equal ? compare_values(first, second, &are_equal, &error) : H5CKPT_OK;
    /* Damage matters only if the tensor is selected. */
    if (status == H5CKPT_ERR_CHECKSUM)
        status = hc_entry_set_problem(merged, status, err, "%s", h5ckpt_error_message(error));
    else if (!status && !are_equal)
        status = hc_entry_set_problem(merged, H5CKPT_ERR_ALIAS, err,
                                      "its node is shared, but its copies in %s differ", first.file->path);
    hc_error_move(status ? err : NULL, error);
    return status;
}
