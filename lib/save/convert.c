/* h5ckpt_convert: a save whose source is an open checkpoint, and a report of what it loses. */
#include "base/error.h"
#include "base/options.h"
#include "catalog/lookup.h"
#include "catalog/ties.h"
#include "codec/cast.h"
#include "restore/findings.h"
#include "save/pipeline.h"

#include <stdio.h>
#include <stdlib.h>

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
                count == 1 ? "" : "s", hc_cast_overflows_to_nan(entry->dtype) ? "NaN" : "infinite");
    }
}

static h5ckpt_status report_losses(const struct hc_save *save, const hc_entry_list *left_out,
                                   h5ckpt_report **out, h5ckpt_error **err)
{
    h5ckpt_report *report = hc_array(1, sizeof *report);
    if (report) {
        if (left_out)
            report_left_out(report, left_out);
        for (const struct hc_problem *unread = save->source.file->left_out; unread && unread->status;
             unread++)
            hc_report_add(report, (struct hc_finding){H5CKPT_ERR_UNSUPPORTED, true, -1}, "left out: %s",
                          unread->message);
        report_overflows(report, &save->plan->selection, save->source.overflows);
        if (!save->plan->writer->has_metadata)
            report_metadata(report, &save->plan->selection);
    }
    if (report && !report->out_of_memory) {
        *out = report;
        return H5CKPT_OK;
    }
    h5ckpt_report_free(report);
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
                                             &(struct hc_meter){.threads = save->meter.threads}, err);
    free(writes);
    return status;
}

static h5ckpt_status convert(const struct hc_save_request *request, h5ckpt_report **report,
                             h5ckpt_error **err)
{
    struct hc_save save;
    h5ckpt_status status = hc_save_plan(&save, request, err);
    if (!status && report &&
        !(save.source.overflows =
              hc_array(save.plan->selection.entries.count, sizeof *save.source.overflows)))
        status = hc_nomem(err);
    if (!status && report && save.plan->shared.count)
        status = count_shared_overflows(&save, err);
    if (!status)
        status = hc_save_publish(&save, hc_save_write(&save, err), err);
    if (!status && report)
        status = report_losses(&save, request->choice.left_out, report, err);
    free(save.source.overflows);
    return hc_save_end(&save, status, err);
}

h5ckpt_status h5ckpt_convert(h5ckpt_file *file, const char *path, const h5ckpt_convert_options *options,
                             h5ckpt_error **err)
{
    const uint32_t skips = H5CKPT_CONVERT_SKIP_UNSUPPORTED | H5CKPT_CONVERT_SKIP_IN_COPY;
    h5ckpt_convert_options checked;
    h5ckpt_save_options save;
    h5ckpt_id root;
    h5ckpt_status status = HC_OPTIONS_COPY(h5ckpt_convert_options, save, &checked, options,
                                           H5CKPT_CONVERT_NO_VERIFY | skips, err);
    if (checked.report)
        *checked.report = NULL;
    if (!status)
        status = hc_save_options_copy(&save, checked.save, err);
    if (!status)
        status = h5ckpt_find_node(file, checked.node ? checked.node : "", &root, err);
    if (status)
        return status;
    hc_entry_list left_out = {0};
    bool verify = !(checked.flags & H5CKPT_CONVERT_NO_VERIFY);
    struct hc_save_request request = {.path = path,
                                      .options = &save,
                                      .stamp = file->stamp,
                                      .source = {file, verify},
                                      .choice = {.root = h5ckpt_file_node(file, root),
                                                 .root_metadata = checked.metadata,
                                                 .left_out = checked.flags & skips ? &left_out : NULL,
                                                 .verify = verify},
                                      .spares_input = (checked.flags & skips) == H5CKPT_CONVERT_SKIP_IN_COPY};
    status = convert(&request, checked.report, err);
    free(left_out.items);
    return status;
}
