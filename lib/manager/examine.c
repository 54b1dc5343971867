#include "manager/examine.h"

#include "base/error.h"
#include "base/hash.h"
#include "format/h5ckpt/header.h"
#include "manager/evidence.h"
#include "open/open.h"
#include "team/team.h"

#include <errno.h>
#include <string.h>

struct hc_full_path hc_checkpoint_path(const char *folder, const struct hc_checkpoint *checkpoint)
{
    const char *prefix = checkpoint->is_failure ? HC_FAILURE_PREFIX : HC_CHECKPOINT_PREFIX;
    return hc_folder_path(folder, hc_numbered_name(prefix, checkpoint->step).text);
}

static h5ckpt_status check_step(const h5ckpt_file *file, int64_t step, h5ckpt_error **err)
{
    if (!file->stamp.has_step)
        return hc_fail(err, H5CKPT_ERR_FORMAT, "%s holds no step, so no manager saved it", file->path);
    if (file->stamp.step != step)
        return hc_fail(err, H5CKPT_ERR_FORMAT, "%s holds step %" PRId64 ", but is named for step %" PRId64,
                       file->path, file->stamp.step, step);
    return H5CKPT_OK;
}

h5ckpt_status hc_open_step(const h5ckpt_team *team, const char *path, int64_t step, h5ckpt_file **out,
                           h5ckpt_error **err)
{
    h5ckpt_status status = hc_open_sealed_file(team, path, out, err);
    /* All ranks have the same file, so they come to the same result. */
    if (!status)
        status = check_step(*out, step, err);
    if (status) {
        h5ckpt_close(*out);
        *out = NULL;
    }
    return status;
}

static struct hc_passed_step *find_passed(const hc_passed_steps *passed,
                                          const struct hc_checkpoint *checkpoint)
{
    for (size_t i = 0; i < passed->count; i++) {
        if (passed->items[i].step == checkpoint->step &&
            !memcmp(&passed->items[i].identity, &checkpoint->identity, sizeof checkpoint->identity))
            return &passed->items[i];
    }
    return NULL;
}

/* It changes when a part is put back from a copy, which leaves the main file as it was. */
static uint64_t hash_identities(const h5ckpt_file *file)
{
    uint64_t hash = 0;
    for (uint32_t i = 0; i < hc_stored_count(file); i++) {
        struct hc_identity stored = hc_stored_identity(file, i);
        const uint64_t identity[] = {stored.inode, hc_stored_size(file, i), stored.modified};
        hash = XXH3_64bits_withSeed(identity, sizeof identity, hash);
    }
    return hash | 1;
}

static h5ckpt_status judge_data(const h5ckpt_file *file, struct hc_passed_step *memory,
                                struct hc_checkpoint *checkpoint, h5ckpt_error **err)
{
    uint64_t files = hash_identities(file);
    if (memory->files_read != files) {
        h5ckpt_status status = hc_find_bad_block(file, &memory->has_bad_block, err);
        memory->files_read = status ? 0 : files;
        if (status)
            return status;
    }
    /* An edit may have moved the blocks of a part. */
    if (memory->has_bad_block)
        checkpoint->standing = checkpoint->has_edited_part ? HC_DOUBTFUL : HC_BROKEN;
    return H5CKPT_OK;
}

static h5ckpt_status read_content(const char *path, struct hc_passed_step *passed,
                                  struct hc_checkpoint *checkpoint, h5ckpt_error **err)
{
    if (passed)
        checkpoint->depth = HC_TO_DATA;
    h5ckpt_file *file;
    h5ckpt_status status = hc_open_step(NULL, path, checkpoint->step, &file, err);
    if (!status && checkpoint->depth >= HC_TO_SEALS_OF_PARTS)
        status = hc_find_edited_part(file, &checkpoint->has_edited_part, err);
    if (!status && checkpoint->depth == HC_TO_DATA)
        status = judge_data(file, passed ? passed : &(struct hc_passed_step){0}, checkpoint, err);
    h5ckpt_close(file);
    return status;
}

static h5ckpt_status judge(const char *path, hc_passed_steps *passed, struct hc_checkpoint *checkpoint,
                           h5ckpt_error **err)
{
    h5ckpt_status status = hc_identify(path, &checkpoint->identity, err);
    if (status)
        return status;
    struct hc_passed_step *as_passed = find_passed(passed, checkpoint);
    checkpoint->was_passed_over = as_passed != NULL;
    uint64_t token;
    h5ckpt_error *error = NULL;
    status = hc_header_peek(path, &checkpoint->stamp, &token, &error);
    bool is_ours = checkpoint->stamp.has_step && checkpoint->stamp.step == checkpoint->step;
    checkpoint->standing = is_ours ? HC_SOUND : HC_FOREIGN;
    if (!status && is_ours && checkpoint->depth > HC_TO_HEADER)
        status = read_content(path, as_passed, checkpoint, &error);
    if (status != H5CKPT_ERR_NOT_FOUND && !hc_falls_back(status)) {
        hc_error_move(err, error);
        return status;
    }
    h5ckpt_error_free(error);
    return is_ours ? hc_find_loss(path, &checkpoint->standing, err) : H5CKPT_OK;
}

h5ckpt_status hc_examine(const char *folder, hc_passed_steps *passed, struct hc_checkpoint *checkpoint,
                         enum hc_depth depth, h5ckpt_error **err)
{
    if (checkpoint->depth >= depth || (checkpoint->depth && checkpoint->standing != HC_SOUND))
        return H5CKPT_OK;
    struct hc_full_path path = hc_checkpoint_path(folder, checkpoint);
    checkpoint->depth = depth;
    h5ckpt_error *error = NULL;
    h5ckpt_status status = judge(path.text, passed, checkpoint, &error);
    for (int retries = 0; h5ckpt_error_errno(error) == ESTALE && retries < HC_STALE_RETRIES; retries++) {
        h5ckpt_error_free(error);
        error = NULL;
        status = judge(path.text, passed, checkpoint, &error);
    }
    /* A file that another writer prunes or replaces meanwhile only seems damaged or unreadable. */
    bool is_suspect = status ? checkpoint->identity.exists || h5ckpt_error_errno(error) == ESTALE
                             : checkpoint->standing != HC_SOUND;
    bool has_changed = is_suspect && hc_has_changed(path.text, &checkpoint->identity);
    if (status || has_changed)
        checkpoint->standing = HC_UNKNOWN;
    hc_error_move(has_changed ? NULL : err, error);
    return has_changed ? H5CKPT_OK : status;
}
