#include "save/blend.h"

#include "base/dtype.h"
#include "base/error.h"
#include "base/float_mode.h"
#include "catalog/lookup.h"
#include "catalog/subject.h"
#include "catalog/ties.h"
#include "codec/avx2.h"
#include "codec/cast.h"
#include "codec/special.h"
#include "restore/deliver.h"
#include "transfer/batch.h"
#include "transfer/inflate.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A mean holds a step of each input, and halves the step until they fit. It widens a stage at a time. */
enum { STEPS_BYTES = 2 * HC_WIDE_BATCH_BYTES, STAGE_REALS = 512 };

static h5ckpt_status read_source(struct hc_input_tensor source, uint64_t first, uint64_t count,
                                 h5ckpt_dtype dtype, void *out, h5ckpt_error **err)
{
    struct hc_read_options options = {
        .progress = &(struct hc_progress){0}, .verify = true, .single_thread = true};
    h5ckpt_status status = hc_transfer_read_run(source.file, source.entry, hc_whole_of(source.entry), first,
                                                count, dtype, out, &options, err);
    if (status)
        hc_error_prefix(err, "%s", source.file->path);
    return status;
}

/* A long double has the range for any sum. `values` has a run for each input, `stride` bytes apart. */
static void average_doubles(double *means, const char *values, size_t stride, size_t n_inputs, size_t count)
{
    for (size_t k = 0; k < count; k++) {
        long double sum = -0.0L;
        for (size_t i = 0; i < n_inputs; i++)
            sum += ((const double *)(values + i * stride))[k];
        means[k] = (double)(sum / (long double)n_inputs);
    }
}

/* The same for narrower floats. Beside each sum goes what its roundings have lost, by Knuth's two-sum. */
static void average_narrow(double *means, h5ckpt_dtype dtype, const char *values, size_t stride,
                           size_t n_inputs, size_t count)
{
    double wide[STAGE_REALS], lost[STAGE_REALS] = {0};
    (void)hc_cast(means, H5CKPT_F64, values, dtype, count, true, NULL);
    for (size_t i = 1; i < n_inputs; i++) {
        (void)hc_cast(wide, H5CKPT_F64, values + i * stride, dtype, count, true, NULL);
        for (size_t k = 0; k < count; k++) {
            double sum = means[k] + wide[k], taken = sum - means[k];
            lost[k] += (means[k] - (sum - taken)) + (wide[k] - taken);
            means[k] = sum;
        }
    }
    static const char nothing[sizeof lost];
    if (!memcmp((const char *)lost, nothing, sizeof lost)) {
        for (size_t k = 0; k < count; k++)
            means[k] /= (double)n_inputs;
        return;
    }
    /* What an infinite sum has lost is NaN, and adding 0 would change -0. */
    for (size_t k = 0; k < count; k++)
        means[k] = fabs(lost[k]) > 0 ? (double)(((long double)means[k] + lost[k]) / (long double)n_inputs)
                                     : means[k] / (double)n_inputs;
}

/* `values` has `size` bytes of each input. No cast here can fail, since a mean lies among its values. */
static void average(char *out, h5ckpt_dtype dtype, const char *values, size_t size, size_t n_inputs)
{
    dtype = hc_component_of(dtype);
    size_t item_size = h5ckpt_dtype_size(dtype);
    struct hc_float_mode host;
    hc_float_mode_reset(&host);
    for (size_t at = 0; at < size; at += STAGE_REALS * item_size) {
        double means[STAGE_REALS];
        size_t count = hc_min((size - at) / item_size, STAGE_REALS);
        if (dtype == H5CKPT_F64) {
            average_doubles(means, values + at, size, n_inputs, count);
            memcpy(out + at, means, count * item_size);
        } else {
            average_narrow(means, dtype, values + at, size, n_inputs, count);
            (void)hc_cast(out + at, dtype, means, H5CKPT_F64, count, true, NULL);
        }
    }
    hc_float_mode_restore(&host);
}

HC_FOR_AVX2 static void average_by_avx2(char *out, h5ckpt_dtype dtype, const char *values, size_t size,
                                        size_t n_inputs)
{
    average(out, dtype, values, size, n_inputs);
}

static h5ckpt_status read_blend(const h5ckpt_file *file, const struct hc_piece *piece, uint64_t offset,
                                void *buffer, size_t size, h5ckpt_error **err)
{
    (void)file;
    const struct hc_blend *blend = piece->context;
    struct hc_grid grid = hc_entry_grid(blend->sources->entry);
    if (blend->count == 1)
        return read_source(blend->sources[0], offset / grid.item_size, size / grid.item_size, grid.dtype,
                           buffer, err);
    size_t step = HC_WIDE_BATCH_BYTES;
    while (step > HC_BLOCK_BYTES && step * blend->count > STEPS_BYTES)
        step /= 2;
    char *values = hc_aligned(hc_min(size, step) * blend->count);
    h5ckpt_status status = values ? H5CKPT_OK : hc_nomem(err);
    for (size_t done = 0; !status && done < size; done += step) {
        size_t length = hc_min(size - done, step);
        for (size_t i = 0; !status && i < blend->count; i++)
            status = read_source(blend->sources[i], (offset + done) / grid.item_size, length / grid.item_size,
                                 grid.dtype, values + i * length, err);
        if (!status)
            (HC_HAS_AVX2 ? average_by_avx2 : average)((char *)buffer + done, grid.dtype, values, length,
                                                      blend->count);
    }
    free(values);
    return status;
}

/* Only the tensors that a save selects come here. Once their sources' chunks are known, most can be read on
 * any thread. */
static h5ckpt_status list_chunks(const h5ckpt_file *file, const h5ckpt_entry *entry, uint64_t run_bytes,
                                 const h5ckpt_entry **chunked, h5ckpt_error **err)
{
    static const struct hc_decoder on_any_thread = {.read = read_blend},
                                   over_chunks = {.read = read_blend, .prefers_long_reads = true};
    (void)file, (void)chunked;
    struct hc_blend *blend = entry->pieces->context;
    bool is_pinned = false, has_chunks = false;
    for (struct hc_input_tensor *source = blend->sources; source < blend->sources + blend->count; source++) {
        h5ckpt_status status = hc_prefer_chunks(source->file, &source->entry, run_bytes, err);
        if (status) {
            hc_error_prefix(err, "%s", source->file->path);
            return status;
        }
        for (size_t i = 0; i < source->entry->n_pieces; i++) {
            is_pinned |= hc_piece_needs_calling_thread(source->file, &source->entry->pieces[i]);
            has_chunks |= source->entry->pieces[i].chunk != NULL;
        }
    }
    if (!is_pinned)
        entry->pieces->decoder = has_chunks ? &over_chunks : &on_any_thread;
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

h5ckpt_status hc_blend_check_copy(h5ckpt_entry *merged, struct hc_input_tensor first,
                                  const h5ckpt_entry *copy, h5ckpt_error **err)
{
    if (merged->problem || hc_entry_origin(first.entry) == hc_entry_origin(copy))
        return H5CKPT_OK;
    h5ckpt_status status = check_readable(first, merged, err);
    if (!status && !merged->problem)
        status = check_readable((struct hc_input_tensor){first.file, copy}, merged, err);
    if (status || merged->problem)
        return status;
    bool are_equal = have_one_type(first.entry, copy) && first.entry->size == copy->size;
    h5ckpt_error *error = NULL;
    struct hc_read_options options = hc_read_options_of(0, &(struct hc_progress){.threads = 1});
    status = hc_compare_deliveries(first.file, hc_check_of(first.entry), hc_check_of(copy), &options,
                                   &are_equal, &error);
    hc_error_prefix(&error, "%s", first.file->path);
    /* Damage matters only if the tensor is selected. */
    if (status == H5CKPT_ERR_CHECKSUM)
        status = hc_entry_set_problem(merged, status, err, "%s", h5ckpt_error_message(error));
    else if (!status && !are_equal)
        status = hc_entry_set_problem(merged, H5CKPT_ERR_ALIAS, err,
                                      "its node is shared, but its copies in %s differ", first.file->path);
    hc_error_move(status ? err : NULL, error);
    return status;
}
