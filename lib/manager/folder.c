#include "manager/folder.h"

#include "base/error.h"
#include "storage/storage.h"
#include "storage/url.h"

#include <errno.h>
#include <stdio.h>

h5ckpt_status hc_folder_locate(const char *dir, struct hc_full_path *folder, h5ckpt_error **err)
{
    if (!dir || !*dir)
        return hc_fail(err, H5CKPT_ERR_INVALID, "a manager needs the name of a folder");
    struct hc_full_path base;
    h5ckpt_status status = hc_refuse_web_url(dir, err);
    if (status || (status = hc_base_of_path(dir, base.text, err)))
        return status;
    const char *slash = !*base.text || hc_ends_with(base.text, "/") ? "" : "/";
    const size_t room = sizeof folder->text - sizeof(struct hc_file_name);
    size_t length = (size_t)snprintf(folder->text, room, "%s%s%s", base.text, slash, dir);
    if (length >= room)
        return hc_fail_errno(err, ENAMETOOLONG, "cannot use the folder %.200s...", dir);
    while (length > 1 && folder->text[length - 1] == '/')
        folder->text[--length] = '\0';
    return H5CKPT_OK;
}

struct hc_full_path hc_folder_path(const char *folder, const char *name)
{
    struct hc_full_path path;
    snprintf(path.text, sizeof path.text, "%s/%s", folder, name);
    return path;
}

struct hc_full_path hc_step_path(const char *folder, int64_t step)
{
    return hc_folder_path(folder, hc_numbered_name(HC_CHECKPOINT_PREFIX, step).text);
}

h5ckpt_status hc_open_steps(const char *folder, uint32_t flags, struct hc_storage **opened,
                            h5ckpt_error **err)
{
    return hc_folder_open(hc_folder_path(folder, "").text, flags, opened, err);
}

h5ckpt_status hc_sync_steps(const char *folder, uint32_t flags, h5ckpt_error **err)
{
    struct hc_storage *opened;
    h5ckpt_status status = hc_open_steps(folder, flags, &opened, err);
    if (!status && (status = hc_folder_sync(opened, NULL, flags, err)))
        hc_error_prefix(err, "%s", folder);
    hc_folder_close(opened, false);
    return status;
}

h5ckpt_status hc_make_steps_folder(const char *folder, uint32_t flags, h5ckpt_error **err)
{
    struct hc_storage *opened;
    h5ckpt_status status = hc_open_steps(folder, flags | HC_MAKE_FOLDER, &opened, err);
    hc_folder_close(opened, false);
    return status;
}

h5ckpt_status hc_identify(const char *path, struct hc_facts *facts, h5ckpt_error **err)
{
    for (int retries = 0;; retries++) {
        h5ckpt_error *error = NULL;
        h5ckpt_status status = hc_stat_link(NULL, path, facts, &error);
        status = hc_error_unless(facts->failure == ESTALE, status, error, err);
        if (facts->failure != ESTALE || retries == HC_STALE_RETRIES)
            return status;
    }
}

bool hc_has_changed(const char *path, const struct hc_facts *before)
{
    struct hc_facts now;
    return !hc_identify(path, &now, NULL) && (!now.kind || !before->kind || now.size != before->size ||
                                              now.identity.modified != before->identity.modified);
}
