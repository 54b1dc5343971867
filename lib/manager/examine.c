#include "manager/examine.h"

#include "base/error.h"
#include "base/hash.h"
#include "base/path.h"
#include "base/system.h"
#include "index/parts.h"
#include "open/open.h"
#include "registry/known_files.h"
#include "restore/deliver.h"
#include "storage/storage.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

h5ckpt_status hc_require_step(const h5ckpt_file *file, int64_t step, h5ckpt_error **err)
{
    if (file->format != H5CKPT_FORMAT_H5CKPT)
        return hc_fail(err, H5CKPT_ERR_FORMAT,
                       "%s is named for step %" PRId64
                       ", but is of another format; convert it or move it away",
                       file->path, step);
    if (file->stamp.has_step && file->stamp.step != step)
        return hc_fail(err, H5CKPT_ERR_FORMAT,
                       "%s holds step %" PRId64 ", but is named for step %" PRId64 "; rename it", file->path,
                       file->stamp.step, step);
    return H5CKPT_OK;
}

void hc_record_forget(struct hc_record *record)
{
    struct hc_record old = *record;
    memset(record, 0, sizeof *record);
    record->step = old.step;
    record->is_kept = old.is_kept;
    for (size_t i = 0; i < old.n_parts; i++)
        free(old.parts[i].path);
    free(old.parts);
}

/* 0 unless any change from now on would give another. */
static uint64_t fingerprint_main(const char *path)
{
    struct hc_facts facts;
    bool has_settled = !hc_stat(NULL, path, &facts, NULL) && facts.kind && hc_time_has_settled(facts.changed);
    return has_settled ? hc_fingerprint_of(&facts) : 0;
}

/* Without the time of change, which moves with each step that links the part. */
static uint64_t fingerprint_part(uint64_t inode, uint64_t size, uint64_t modified)
{
    const uint64_t traits[] = {inode, size, modified};
    return XXH3_64bits(traits, sizeof traits);
}

static bool parts_are_unchanged(const struct hc_record *record)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < record->n_parts; i++) {
        struct hc_facts facts;
        if (hc_stat(NULL, record->parts[i].path, &facts, NULL) || !facts.kind)
            return false;
        sum += fingerprint_part(facts.identity.inode, facts.size, facts.identity.modified);
    }
    return sum == record->parts_fingerprint;
}

static int compare_parts(const void *a, const void *b)
{
    return hc_order(((const struct hc_part_record *)a)->identity,
                    ((const struct hc_part_record *)b)->identity);
}

static h5ckpt_status note_parts(const h5ckpt_file *file, struct hc_record *record, h5ckpt_error **err)
{
    if (!(record->parts = hc_array(hc_stored_count(file), sizeof *record->parts)))
        return hc_nomem(err);
    for (uint32_t number = 1; number < hc_stored_count(file); number++) {
        struct hc_part_record *part = &record->parts[record->n_parts++];
        if (!(part->path = hc_format("%s", hc_stored_name(file, number))))
            return hc_nomem(err);
        const char *name = part->path + hc_folder_length(part->path);
        if (!hc_is_linked_part_name(name, &part->identity))
            part->identity = (uint32_t)hc_part_identity(name);
        struct hc_identity stored = hc_stored_identity(file, number);
        record->parts_fingerprint +=
            fingerprint_part(stored.inode, hc_stored_size(file, number), stored.modified);
        if (!hc_time_has_settled(stored.modified))
            record->main_fingerprint = 0;
    }
    qsort(record->parts, record->n_parts, sizeof *record->parts, compare_parts);
    return H5CKPT_OK;
}

static h5ckpt_status check_seals_of_parts(const h5ckpt_file *file, bool *all_hold, h5ckpt_error **err)
{
    h5ckpt_status status = H5CKPT_OK;
    *all_hold = true;
    for (uint32_t number = 1; !status && *all_hold && number < hc_stored_count(file); number++)
        status = hc_stored_is_sealed(file, number, &(struct hc_header){0}, all_hold, err);
    return status;
}

static bool has_all_checksums(const h5ckpt_file *file)
{
    for (size_t i = 0; i < file->catalog.entries.count; i++) {
        const h5ckpt_entry *entry = file->catalog.entries.items[i];
        if ((entry->problem && entry->problem->status == H5CKPT_ERR_CHECKSUM) ||
            hc_entry_check_verifiable(entry, NULL))
            return false;
    }
    return !file->catalog.checksums_lost;
}

static h5ckpt_status find_bad_block(const h5ckpt_file *file, bool *is_found, h5ckpt_error **err)
{
    struct hc_read_options options = hc_read_options_of(0, &(struct hc_progress){0});
    h5ckpt_error *error = NULL;
    h5ckpt_status status = hc_check_tensors(file, &options, &error);
    /* With an errno, it is a part that could not be opened again. */
    *is_found = hc_is_damage(status) && !h5ckpt_error_errno(error);
    return hc_error_unless(*is_found, status, error, err);
}

static h5ckpt_status judge_content(const h5ckpt_file *file, struct hc_record *record, h5ckpt_error **err)
{
    record->condition = HC_UNUSABLE;
    if (hc_require_step(file, record->step, NULL))
        return H5CKPT_OK;
    if (!record->stamp.has_step)
        record->stamp = file->stamp;
    bool is_sealed = !file->changes && file->stamp.has_step, has_bad_block = false;
    h5ckpt_status status = note_parts(file, record, err);
    if (status || (file->changes && !has_all_checksums(file))) {
        record->main_fingerprint = 0; /* a part may come back */
        return status;
    }
    if (is_sealed)
        status = check_seals_of_parts(file, &is_sealed, err);
    if (!status && record->depth == HC_TO_VALUES)
        status = find_bad_block(file, &has_bad_block, err);
    record->hides_damage = is_sealed && has_bad_block;
    record->condition = has_bad_block ? HC_UNUSABLE : is_sealed ? HC_SEALED : HC_EDITED;
    return status;
}

/* A link that leads nowhere is H5CKPT_ERR_NOT_FOUND. */
static bool shows_damage(h5ckpt_status status)
{
    return hc_is_damage(status) || status == H5CKPT_ERR_NOT_FOUND;
}

static h5ckpt_status judge(const char *path, struct hc_record *record, bool may_use_hdf5, h5ckpt_error **err)
{
    struct hc_stamp stamp;
    h5ckpt_error *error = NULL;
    h5ckpt_status status = hc_header_peek(path, &stamp, &error);
    hc_error_move(shows_damage(status) ? NULL : err, error);
    if (status && !shows_damage(status))
        return status;
    if (stamp.has_step && stamp.step == record->step)
        record->stamp = stamp;
    record->condition = HC_SEALED;
    if (!status && record->stamp.has_step && record->depth == HC_TO_HEADER)
        return H5CKPT_OK;
    if (record->depth < HC_TO_SEALS)
        record->depth = HC_TO_SEALS;
    h5ckpt_file *file;
    error = NULL;
    status = hc_open_step(NULL, path, may_use_hdf5 ? 0 : H5CKPT_OPEN_SEALED_ONLY, &file, &error);
    hc_error_move(shows_damage(status) ? NULL : err, error);
    if (status) {
        record->condition = may_use_hdf5 ? HC_UNUSABLE : HC_UNKNOWN;
        record->main_fingerprint = 0; /* a part may come back */
        return shows_damage(status) ? H5CKPT_OK : status;
    }
    status = judge_content(file, record, err);
    h5ckpt_close(file);
    return status;
}

/* A file that another writer prunes or replaces meanwhile only seems damaged or unreadable. */
static h5ckpt_status judge_if_steady(const char *path, struct hc_record *record, bool may_use_hdf5,
                                     h5ckpt_error **err)
{
    struct hc_facts before;
    h5ckpt_status status = hc_identify(path, &before, err);
    if (status)
        return status;
    h5ckpt_error *error = NULL;
    if (before.kind)
        status = judge(path, record, may_use_hdf5, &error);
    bool is_gone =
        !before.kind || ((status || record->condition != HC_SEALED) && hc_has_changed(path, &before));
    if (is_gone) {
        hc_record_forget(record);
        record->condition = HC_GONE;
    }
    return hc_error_unless(is_gone, status, error, err);
}

h5ckpt_status hc_examine(const char *path, struct hc_record *record, enum hc_depth depth, bool may_use_hdf5,
                         h5ckpt_error **err)
{
    uint64_t fingerprint = fingerprint_main(path);
    if (fingerprint && fingerprint == record->main_fingerprint && record->depth >= depth &&
        (depth == HC_TO_HEADER || parts_are_unchanged(record)))
        return H5CKPT_OK;
    if (record->hides_damage)
        depth = HC_TO_VALUES;
    for (int retries = 0;; retries++) {
        hc_record_forget(record);
        record->depth = depth;
        record->main_fingerprint = fingerprint;
        h5ckpt_error *error = NULL;
        h5ckpt_status status = judge_if_steady(path, record, may_use_hdf5, &error);
        if (status)
            hc_record_forget(record);
        bool again = h5ckpt_error_errno(error) == ESTALE && retries < HC_STALE_RETRIES;
        hc_error_move(again ? NULL : err, error);
        if (!again)
            return status;
    }
}
