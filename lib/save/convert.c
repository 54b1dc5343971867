/* h5ckpt_convert: a save whose source is an open checkpoint, and a report of what it loses. */
#include "base/error.h"
#include "base/options.h"
#include "catalog/lookup.h"
#include "catalog/ties.h"
#include "codec/cast.h"
#include "restore/findings.h"
#include "save/losses.h"
#include "save/overlay.h"
#include "save/pipeline.h"

#include <stdio.h>
#include <stdlib.h>

struct conversion {
    h5ckpt_convert_options options;
    h5ckpt_save_options save;
    struct hc_save_request request;
    struct hc_overlay overlay;
    struct hc_losses losses;
    struct hc_damage lost;       /* what a salvage leaves out */
    struct hc_damage overridden; /* what is taken although its checksums fail */
};

static void report_overflows(h5ckpt_report *report, const struct hc_catalog *selection,
                             _Atomic uint64_t *overflows)
{
    for (size_t i = 0; i < selection->entries.count; i++) {
        const h5ckpt_entry *entry = selection->entries.items[i];
        uint64_t count = overflows[hc_entry_origin(entry)->index];
        char number[24];
        snprintf(number, sizeof number, "%" PRIu64, count);
        if (count)
            hc_report_tensor(
                report,
                (struct hc_finding){H5CKPT_ERR_NOT_FINITE, true, entry->source->node->id, .found = number},
                entry->source, "%s: the cast to %s made %s finite value%s %s",
                hc_key_label(entry->source).text, h5ckpt_dtype_name(entry->dtype), number,
                count == 1 ? "" : "s", hc_cast_overflows_to_nan(entry->dtype) ? "NaN" : "infinite");
    }
}

static void report_overridden(h5ckpt_report *report, const struct hc_catalog *selection,
                              const struct hc_damage *overridden)
{
    for (size_t i = 0; i < selection->entries.count; i++) {
        const h5ckpt_entry *entry = selection->entries.items[i]->source;
        if (hc_damage_of(overridden, entry))
            hc_report_tensor(report, (struct hc_finding){H5CKPT_ERR_CHECKSUM, true, entry->node->id}, entry,
                             "%s did not verify; its values were taken as they are",
                             hc_key_label(entry).text);
    }
}

/* Adds what is known only once the values have been read. */
static h5ckpt_status hand_over_report(const struct hc_save *save, struct conversion *conversion,
                                      h5ckpt_error **err)
{
    h5ckpt_report *report = conversion->losses.report;
    report_overridden(report, &save->plan->selection, &conversion->overridden);
    report_overflows(report, &save->plan->selection, save->source.overflows);
    if (!report->out_of_memory) {
        *conversion->options.report = report;
        conversion->losses.report = NULL;
        return H5CKPT_OK;
    }
    return hc_fail(err, H5CKPT_ERR_NOMEM,
                   "the new checkpoint is in place, but there is no memory for the report");
}

/* A value that a cast has spoilt is lost whether it is written or shared. */
static h5ckpt_status count_shared_overflows(const struct hc_save *save, h5ckpt_error **err)
{
    const hc_placed_list *shared = &save->plan->shared;
    struct hc_write *writes = hc_array(shared->count, sizeof *writes);
    if (!writes)
        return hc_nomem(err);
    size_t count = 0;
    for (size_t i = 0; i < shared->count; i++) {
        if (shared->items[i].entry->dtype != shared->items[i].entry->source->dtype)
            writes[count++] = hc_write_of(shared->items[i], NULL);
    }
    h5ckpt_status status = hc_transfer_write(&save->source, writes, count, NULL,
                                             &(struct hc_progress){.threads = save->progress.threads}, err);
    free(writes);
    return status;
}

static h5ckpt_status convert(struct conversion *conversion, h5ckpt_error **err)
{
    h5ckpt_report **report = conversion->options.report;
    struct hc_save save;
    conversion->losses =
        (struct hc_losses){conversion->request.source.file, conversion->options.flags, &conversion->lost};
    conversion->request.choice.filter = &conversion->losses.filter;
    h5ckpt_status status = hc_losses_begin(&conversion->losses, &save, err);
    if (status)
        return status;
    status = hc_save_plan(&save, &conversion->request, err);
    if (!status)
        status = hc_losses_judge(&conversion->losses, &save.publication, err);
    if (!status && report &&
        !(save.source.overflows =
              hc_array(save.plan->selection.entries.count, sizeof *save.source.overflows)))
        status = hc_nomem(err);
    if (!status && report && save.plan->shared.count)
        status = count_shared_overflows(&save, err);
    if (!status)
        status = hc_save_publish(&save, hc_save_write(&save, err), err);
    if (!status && report)
        status = hand_over_report(&save, conversion, err);
    free(save.source.overflows);
    return hc_save_end(&save, status, err);
}

/* The limit that the parts were cut to is not stored, so the largest of them stands for it. As a limit does,
 * this counts the bytes before compression. */
static h5ckpt_status guess_part_limit(const h5ckpt_file *file, uint64_t *limit, h5ckpt_error **err)
{
    uint64_t *spared = hc_array(hc_stored_count(file), sizeof *spared);
    if (!spared)
        return hc_nomem(err);
    for (size_t i = 0; i < file->catalog.entries.count; i++) {
        const h5ckpt_entry *entry = file->catalog.entries.items[i];
        for (size_t k = 0; !entry->same_as && k < entry->n_pieces; k++) {
            const struct hc_piece *piece = &entry->pieces[k];
            spared[piece->file] += piece->size - hc_min(piece->size, hc_piece_stored_size(piece));
        }
    }
    for (uint32_t number = 1; number < hc_stored_count(file); number++)
        *limit = hc_max(*limit, hc_stored_size(file, number) + spared[number]);
    free(spared);
    return H5CKPT_OK;
}

/* An incremental save keeps the parts that have not changed, and so also what other steps share. */
static h5ckpt_status take_layout(const h5ckpt_file *file, h5ckpt_save_options *save, h5ckpt_error **err)
{
    uint32_t n_parts = hc_stored_count(file) - 1;
    if (file->format != H5CKPT_FORMAT_H5CKPT && (file->format != H5CKPT_FORMAT_SAFETENSORS || n_parts))
        return hc_fail(err, H5CKPT_ERR_UNSUPPORTED,
                       "%s: %s%s cannot be written back as it is; convert it to h5ckpt's format first",
                       file->path, h5ckpt_format_about(file->format)->title,
                       n_parts ? " in several files" : "");
    save->format = file->format;
    save->flags &= ~(uint32_t)(H5CKPT_SAVE_INCREMENTAL | H5CKPT_SAVE_COMPRESS);
    save->flags |= n_parts ? H5CKPT_SAVE_INCREMENTAL : 0;
    save->base = n_parts && hc_file_has_path(file) ? file->path : NULL;
    for (size_t i = 0; i < file->catalog.entries.count; i++) {
        const h5ckpt_entry *entry = file->catalog.entries.items[i];
        if (h5ckpt_entry_stored_size(entry) != entry->size)
            save->flags |= H5CKPT_SAVE_COMPRESS;
    }
    save->max_part_bytes = 0;
    return n_parts > 1 ? guess_part_limit(file, &save->max_part_bytes, err) : H5CKPT_OK;
}

static h5ckpt_status prepare(struct conversion *conversion, const h5ckpt_file *file, const char *path,
                             h5ckpt_error **err)
{
    const h5ckpt_convert_options *options = &conversion->options;
    h5ckpt_id root;
    h5ckpt_status status = hc_save_options_copy(&conversion->save, options->save, err);
    conversion->save.flags |= options->flags & H5CKPT_CONVERT_LOSSY ? H5CKPT_ALLOW_OVERFLOW : 0;
    if (!status)
        status = h5ckpt_find_node(file, options->node ? options->node : "", &root, err);
    if (!status && options->flags & H5CKPT_CONVERT_SAME_LAYOUT)
        status = take_layout(file, &conversion->save, err);
    if (!status && options->overlay)
        status = hc_overlay_make(&conversion->overlay, file, options->overlay, err);
    if (status)
        return status;
    const struct hc_catalog *input = options->overlay ? &conversion->overlay.combined : &file->catalog;
    bool verify = !(options->flags & H5CKPT_CONVERT_NO_VERIFY);
    struct hc_choice choice = {.root = input->nodes.items[root],
                               .root_metadata = options->metadata,
                               .keeps_shards = options->flags & H5CKPT_CONVERT_SAME_LAYOUT,
                               .verify = verify};
    conversion->request = (struct hc_save_request){.path = path,
                                                   .options = &conversion->save,
                                                   .stamp = file->stamp,
                                                   .source = {file, verify},
                                                   .choice = choice};
    if (options->flags & H5CKPT_CONVERT_SALVAGE)
        status = hc_damage_find(&conversion->lost, &conversion->request, verify, err);
    if (!status && !verify && options->report)
        status = hc_damage_find(&conversion->overridden, &conversion->request, true, err);
    return status;
}

h5ckpt_status h5ckpt_convert(h5ckpt_file *file, const char *path, const h5ckpt_convert_options *options,
                             h5ckpt_error **err)
{
    const uint32_t flags = H5CKPT_CONVERT_NO_VERIFY | H5CKPT_CONVERT_SKIP_UNSUPPORTED |
                           H5CKPT_CONVERT_SKIP_IN_COPY | H5CKPT_CONVERT_SALVAGE | H5CKPT_CONVERT_SAME_LAYOUT |
                           H5CKPT_CONVERT_LOSSY;
    struct conversion conversion = {0};
    h5ckpt_status status =
        HC_OPTIONS_COPY(h5ckpt_convert_options, save, &conversion.options, options, flags, err);
    if (conversion.options.report)
        *conversion.options.report = NULL;
    if (!status)
        status = prepare(&conversion, file, path, err);
    if (!status)
        status = convert(&conversion, err);
    hc_arena_free(&conversion.overridden.arena);
    hc_arena_free(&conversion.lost.arena);
    hc_losses_free(&conversion.losses);
    hc_overlay_free(&conversion.overlay);
    return status;
}
