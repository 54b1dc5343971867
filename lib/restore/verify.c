/* h5ckpt_verify: every tensor, and then whatever else the format can check. */
#include "base/error.h"
#include "base/options.h"
#include "catalog/lookup.h"
#include "catalog/ties.h"
#include "registry/registry.h"
#include "restore/deliver.h"
#include "restore/findings.h"

#include <stdlib.h>

/* Whether a status says that we cannot read something, which is no sign of damage. */
static bool means_unread(h5ckpt_status status)
{
    return status == H5CKPT_ERR_UNSUPPORTED || status == H5CKPT_ERR_LIMIT;
}

static void report_damage(h5ckpt_report *report, const h5ckpt_entry *entry, const h5ckpt_error *damage)
{
    struct hc_finding finding = {H5CKPT_ERR_CHECKSUM, false, entry->node->id};
    if (damage && entry->same_as)
        hc_report_tensor(report, finding, entry, "%s: tied to %s, which is changed or damaged",
                         hc_key_label(entry).text, hc_key_label(entry->same_as).text);
    else if (damage)
        hc_report_tensor(report, finding, entry, "%s", h5ckpt_error_message(damage));
}

/* Reports what opening found it could not read: either what is damaged, or the rest. */
static void report_problems(h5ckpt_report *report, const h5ckpt_file *file, bool unread)
{
    const char *remark = unread ? " was not read" : "";
    for (size_t i = 0; i < file->catalog.entries.count; i++) {
        const h5ckpt_entry *entry = file->catalog.entries.items[i];
        if (entry->problem && means_unread(entry->problem->status) == unread)
            hc_report_tensor(report, (struct hc_finding){entry->problem->status, false, entry->node->id},
                             entry, "%s%s: %s", hc_key_label(entry).text, remark, entry->problem->message);
    }
    for (size_t i = 0; i < file->left_out.count; i++) {
        const struct hc_problem *problem = &file->left_out.items[i];
        if (means_unread(problem->status) == unread)
            hc_report_add(report, (struct hc_finding){problem->status, false, -1}, "%s", problem->message);
    }
}

static void report_unverifiable(h5ckpt_report *report, const h5ckpt_file *file)
{
    for (size_t i = 0; i < file->catalog.entries.count; i++) {
        const h5ckpt_entry *entry = file->catalog.entries.items[i];
        if (!entry->problem && hc_entry_check_verifiable(entry, NULL))
            hc_report_tensor(report, (struct hc_finding){H5CKPT_ERR_CHECKSUM, false, entry->node->id}, entry,
                             "%s: it has lost its checksums", hc_key_label(entry).text);
    }
}

static h5ckpt_status verify_tensors(const h5ckpt_file *file, struct hc_progress *progress,
                                    h5ckpt_report *report, h5ckpt_error **err)
{
    size_t n_entries = file->catalog.entries.count;
    struct hc_read_options reading = {
        .progress = progress, .verify = true, .damage = hc_array(n_entries, sizeof *reading.damage)};
    if (!reading.damage)
        return hc_nomem(err);
    h5ckpt_status status = hc_check_tensors(file, &reading, err);
    for (size_t i = 0; i < n_entries; i++) {
        const h5ckpt_entry *entry = file->catalog.entries.items[i];
        report_damage(report, entry, reading.damage[hc_entry_origin(entry)->index]);
    }
    for (size_t i = 0; i < n_entries; i++)
        h5ckpt_error_free(reading.damage[i]);
    free(reading.damage);
    return status;
}

static h5ckpt_status verify_structure(h5ckpt_file *file, h5ckpt_report *report, h5ckpt_error **err)
{
    h5ckpt_error *error = NULL;
    const struct hc_format *format = hc_format_of(file->format);
    h5ckpt_status status = format->verify ? format->verify(file, &error) : H5CKPT_OK;
    bool is_finding = hc_is_damage(status) || means_unread(status);
    if (is_finding)
        hc_report_add(report, (struct hc_finding){status, false, -1}, "%s", h5ckpt_error_message(error));
    return hc_error_unless(is_finding, status, error, err);
}

/* The first finding gives the status, so damage comes before what was only not read. */
static h5ckpt_status find_faults(h5ckpt_file *file, struct hc_progress *progress, h5ckpt_report *report,
                                 h5ckpt_error **err)
{
    h5ckpt_status status = verify_tensors(file, progress, report, err);
    report_problems(report, file, false);
    if (!status)
        status = verify_structure(file, report, err);
    report_unverifiable(report, file);
    report_problems(report, file, true);
    return status;
}

h5ckpt_status h5ckpt_verify(h5ckpt_file *file, const h5ckpt_restore_options *options, h5ckpt_error **err)
{
    h5ckpt_restore_options checked;
    h5ckpt_status status = hc_restore_options_copy(&checked, options, err);
    if (status || !file)
        return status ? status : hc_fail(err, H5CKPT_ERR_INVALID, "the file to verify is NULL");
    h5ckpt_report *report = hc_array(1, sizeof *report);
    struct hc_progress progress = hc_progress_of_restore(&checked);
    status = report ? find_faults(file, &progress, report, err) : hc_nomem(err);
    if (status)
        hc_error_prefix(err, "%s", file->path);
    else
        status = hc_report_verdict(
            report, (struct hc_headline){file->path, "does not verify", "fault", "faults", ""}, err);
    hc_report_hand_over(report, &checked);
    return status;
}
