#include "manager/folder.h"

#include "base/error.h"
#include "base/system.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

h5ckpt_status hc_folder_locate(const char *dir, struct hc_full_path *folder, h5ckpt_error **err)
{
    if (!dir || !*dir)
        return hc_fail(err, H5CKPT_ERR_INVALID, "a manager needs the name of a folder");
    struct hc_full_path base = {""};
    if (dir[0] != '/' && !getcwd(base.text, sizeof base.text))
        return hc_fail_errno(err, errno, "%s: cannot find the working folder", dir);
    const char *slash = dir[0] == '/' || hc_ends_with(base.text, "/") ? "" : "/";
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

h5ckpt_status hc_identify(const char *path, struct hc_file_identity *identity, h5ckpt_error **err)
{
    struct stat about;
    *identity = (struct hc_file_identity){0};
    int failure = ESTALE;
    for (int retries = 0; failure == ESTALE && retries <= HC_STALE_RETRIES; retries++)
        failure = lstat(path, &about) == 0 ? 0 : errno;
    if (failure == ENOENT || failure == ESTALE)
        return H5CKPT_OK;
    if (failure)
        return hc_fail_errno(err, failure, "cannot examine %s", path);
    *identity = (struct hc_file_identity){true, about.st_size, hc_modified_at(&about)};
    return H5CKPT_OK;
}

bool hc_has_changed(const char *path, const struct hc_file_identity *identity)
{
    struct hc_file_identity now;
    return !hc_identify(path, &now, NULL) && (!now.exists || memcmp(&now, identity, sizeof now) != 0);
}
