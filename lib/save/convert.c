/* h5ckpt_convert: a save whose source is an open checkpoint, and a report of what it loses. */
#include "base/error.h"
#include "base/options.h"
#include "catalog/lookup.h"
#include "catalog/ties.h"
#include "restore/findings.h"
#include "save/job.h"
#include "save/save.h"
#include "save/source.h"
#include "transfer/strings.h"

#include <stdio.h>
#include <stdlib.h>

struct conversion {
    h5ckpt_convert_options options;
    h5ckpt_save_options save;
    struct hc_export job;
    struct hc_layout *layout;
    hc_entry_list left_out;
};

/* Other formats do not say which of their strings are text, and an edit may have changed that in ours. */
static h5ckpt_status mark_text(const struct hc_source *source, h5ckpt_entry *entry, h5ckpt_error **err)
{
    entry->flags = entry->same_as ? entry->same_as->flags : 0;
    if (entry->dtype != H5CKPT_STRING || entry->rank || !entry->size || entry->size > HC_MAX_TEXT_BYTES ||
        entry->same_as)
        return H5CKPT_OK;
    struct hc_piece whole = {.box = {hc_origin, &entry->size}, .size = entry->size};
    char *bytes = hc_aligned(entry->size);
    h5ckpt_status status =
        bytes ? hc_fetch(source, &(struct hc_write){entry, &whole}, 0, bytes, entry->size, err)
              : hc_nomem(err);
    if (!status && hc_is_text(bytes, entry->size))
        entry->flags = HC_TEXT;
    free(bytes);
    return status;
}

static h5ckpt_status write_own_format(const struct conversion *work, h5ckpt_error **err)
{
    struct hc_source source = work->job.source;
    struct hc_job job;
    h5ckpt_status status = hc_job_begin(&job, work->job.path, &work->save, &source.file->stamp, err);
    if (!status)
        status = hc_export_check_input(&work->job, &job.publication, err);
    for (size_t i = 0; !status && i < work->layout->catalog.entries.count; i++)
        status = mark_text(&source, work->layout->catalog.entries.items[i], err);
    if (!status)
        status = hc_job_lay_out(&job, work->layout, NULL, source, work->save.max_part_bytes, err);
    if (!status)
        status = hc_job_run(&job, err);
    hc_job_end(&job);
    return status;
}

static int by_index(const void *a, const void *b)
{
    return hc_order((*(const h5ckpt_entry *const *)a)->index, (*(const h5ckpt_entry *const *)b)->index);
}

static void report_left_out(h5ckpt_report *report, const hc_entry_list *left_out)
{
    if (left_out->count)
        qsort(left_out->items, left_out->count, sizeof *left_out->items, by_index);
    struct hc_text key = {0};
    for (size_t i = 0; i < left_out->count; i++) {
        const h5ckpt_entry *entry = left_out->items[i];
        hc_text_clear(&key);
        hc_text_add_key(&key, entry);
        if (!i || entry != left_out->items[i - 1])
            hc_report_tensor(report, (struct hc_finding){H5CKPT_ERR_UNSUPPORTED, true, entry->node->id},
                             entry, "left out %s: %s", hc_text_string(&key), entry->problem->message);
    }
    report->out_of_memory |= key.failed;
    hc_text_free(&key);
}

static void report_metadata(h5ckpt_report *report, const struct hc_catalog *selection)
{
    size_t count = 0;
    const char *first = NULL;
    for (size_t id = 0; id < selection->nodes.count; id++) {
        const struct hc_names *metadata = &selection->nodes.items[id]->metadata;
        first = first || !metadata->count ? first : metadata->items[0].name;
        count += metadata->count;
    }
    if (count)
        hc_report_add(report, (struct hc_finding){H5CKPT_ERR_UNSUPPORTED, true, -1},
                      "left out %zu metadata item%s, such as '%.200s': the format has no place for any",
                      count, count == 1 ? "" : "s", first);
}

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
                count == 1 ? "" : "s", entry->dtype == H5CKPT_F8E4M3 ? "NaN" : "infinite");
    }
}

static h5ckpt_status report_losses(const struct conversion *work, h5ckpt_error **err)
{
    h5ckpt_report *report = hc_array(1, sizeof *report);
    if (report) {
        report_left_out(report, &work->left_out);
        report_overflows(report, work->job.selection, work->job.source.overflows);
        if (work->save.format == H5CKPT_FORMAT_TFJS)
            report_metadata(report, work->job.selection);
    }
    if (report && !report->out_of_memory) {
        *work->options.report = report;
        return H5CKPT_OK;
    }
    h5ckpt_report_free(report);
    return hc_fail(err, H5CKPT_ERR_NOMEM,
                   "the new checkpoint is in place, but there is no memory for the report");
}

static h5ckpt_status select_input(struct conversion *work, const h5ckpt_file *file, h5ckpt_error **err)
{
    uint32_t flags = work->options.flags;
    h5ckpt_id root;
    h5ckpt_status status = h5ckpt_find_node(file, work->options.node ? work->options.node : "", &root, err);
    if (!status)
        status = hc_layout_new(&work->layout, err);
    if (status)
        return status;
    bool may_skip = flags & (H5CKPT_CONVERT_SKIP_UNSUPPORTED | H5CKPT_CONVERT_SKIP_IN_COPY);
    struct hc_choice choice = {.root = h5ckpt_file_node(file, root),
                               .left_out = may_skip ? &work->left_out : NULL,
                               .verify = work->job.source.verify};
    work->job.selection = &work->layout->catalog;
    status = hc_select_for_save(NULL, status, choice, &work->save, work->job.selection, err);
    if (status)
        hc_error_prefix(err, "%s", file->path);
    if (work->left_out.count && !(flags & H5CKPT_CONVERT_SKIP_UNSUPPORTED))
        work->job.left_out = work->left_out.items[0];
    return status;
}

static h5ckpt_status convert(struct conversion *work, h5ckpt_file *file, const char *path, h5ckpt_error **err)
{
    struct hc_source source = {file, !(work->options.flags & H5CKPT_CONVERT_NO_VERIFY),
                               work->save.flags & H5CKPT_SAVE_REQUIRE_FINITE};
    work->job = (struct hc_export){.source = source, .path = path, .options = &work->save};
    h5ckpt_status status = hc_output_format(path, &work->save, &work->save.format, err);
    if (!status)
        status = select_input(work, file, err);
    if (!status && work->options.report &&
        !(work->job.source.overflows =
              hc_array(work->job.selection->entries.count, sizeof *source.overflows)))
        status = hc_nomem(err);
    if (!status)
        status = work->save.format == H5CKPT_FORMAT_H5CKPT ? write_own_format(work, err)
                                                           : hc_export_as(work->save.format, &work->job, err);
    return status || !work->options.report ? status : report_losses(work, err);
}

h5ckpt_status h5ckpt_convert(h5ckpt_file *file, const char *path, const h5ckpt_convert_options *options,
                             h5ckpt_error **err)
{
    struct conversion work = {0};
    const uint32_t flags =
        H5CKPT_CONVERT_NO_VERIFY | H5CKPT_CONVERT_SKIP_UNSUPPORTED | H5CKPT_CONVERT_SKIP_IN_COPY;
    h5ckpt_status status = HC_OPTIONS_COPY(h5ckpt_convert_options, save, &work.options, options, flags, err);
    if (work.options.report)
        *work.options.report = NULL;
    if (!status)
        status = hc_save_options_copy(&work.save, work.options.save, err);
    if (!status)
        status = hc_save_result(path, convert(&work, file, path, err), err);
    hc_layout_release(work.layout);
    free(work.job.source.overflows);
    free(work.left_out.items);
    return status;
}
