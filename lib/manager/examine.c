#include "manager/examine.h"

#include "base/error.h"
#include "format/hdf5/header.h"
#include "open/open.h"
#include "team/team.h"

#include <string.h>

static h5ckpt_status check_step(const h5ckpt_file *file, int64_t step, h5ckpt_error **err)
{
    if (!file->stamp.has_step)
        return hc_fail(err, H5CKPT_ERR_FORMAT, "%s holds no step, so no manager saved it", file->path);
    if (file->stamp.step != step)
        return hc_fail(err, H5CKPT_ERR_FORMAT, "%s holds step %" PRId64 ", but is named for step %" PRId64,
                       file->path, file->stamp.step, step);
    return H5CKPT_OK;
}

h5ckpt_status hc_open_step(const h5ckpt_team *team, const char *folder, int64_t step, h5ckpt_file **out,
                           h5ckpt_error **err)
{
    const h5ckpt_open_options options = {.struct_size = sizeof options, .flags = H5CKPT_OPEN_SEALED_ONLY};
    *out = NULL;
    h5ckpt_status status = hc_open(team, hc_step_path(folder, step).text, &options, out, err);
    /* All ranks have the same file, so they come to the same result. */
    if (!status)
        status = check_step(*out, step, err);
    if (status) {
        h5ckpt_close(*out);
        *out = NULL;
    }
    return status;
}

static bool is_listed(const hc_damage_list *damage, const struct hc_checkpoint *checkpoint)
{
    for (size_t i = 0; i < damage->count; i++) {
        if (damage->items[i].step == checkpoint->step &&
            !memcmp(&damage->items[i].identity, &checkpoint->identity, sizeof checkpoint->identity))
            return true;
    }
    return false;
}

static h5ckpt_status read_header(const char *path, const hc_damage_list *damage,
                                 struct hc_checkpoint *checkpoint, h5ckpt_error **err)
{
    uint64_t token;
    h5ckpt_status status = hc_identify(path, &checkpoint->identity, err);
    if (!status)
        status = hc_header_peek(path, &checkpoint->stamp, &token, err);
    checkpoint->was_passed_over = is_listed(damage, checkpoint);
    return !status && checkpoint->was_passed_over ? H5CKPT_ERR_CHECKSUM : status;
}

static h5ckpt_status read_content(const char *folder, int64_t step, enum hc_depth depth, h5ckpt_error **err)
{
    h5ckpt_file *file;
    h5ckpt_status status = hc_open_step(NULL, folder, step, &file, err);
    if (!status && depth == HC_TO_DATA)
        status = h5ckpt_verify(file, NULL, err);
    h5ckpt_close(file);
    return status;
}

static bool is_ours(const struct hc_checkpoint *checkpoint)
{
    return checkpoint->stamp.has_step && checkpoint->stamp.step == checkpoint->step;
}

h5ckpt_status hc_examine(const char *folder, const hc_damage_list *damage, struct hc_checkpoint *checkpoint,
                         enum hc_depth depth, h5ckpt_error **err)
{
    if (checkpoint->depth >= depth || (checkpoint->depth && checkpoint->standing != HC_SOUND))
        return H5CKPT_OK;
    struct hc_full_path path = hc_step_path(folder, checkpoint->step);
    h5ckpt_error *error = NULL;
    h5ckpt_status status = checkpoint->depth ? H5CKPT_OK : read_header(path.text, damage, checkpoint, &error);
    if (!status && depth > HC_TO_HEADER && is_ours(checkpoint))
        status = read_content(folder, checkpoint->step, depth, &error);
    checkpoint->depth = depth;
    checkpoint->standing = HC_UNKNOWN;
    if (status && status != H5CKPT_ERR_NOT_FOUND && !hc_means_damage(status)) {
        hc_error_move(err, error);
        return status;
    }
    h5ckpt_error_free(error);
    /* A file that another writer prunes or replaces meanwhile only seems damaged. */
    if (status && hc_has_changed(path.text, &checkpoint->identity))
        return H5CKPT_OK;
    checkpoint->standing = !is_ours(checkpoint) ? HC_FOREIGN : status ? HC_DAMAGED : HC_SOUND;
    return H5CKPT_OK;
}
