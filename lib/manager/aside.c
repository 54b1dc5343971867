#include "manager/aside.h"

#include "base/error.h"
#include "base/system.h"
#include "manager/folder.h"
#include "storage/file.h"
#include "storage/publish.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { COPIED_AT_ONCE = 1 << 20 };

static struct hc_full_path new_aside_path(const char *path)
{
    struct hc_full_path aside;
    snprintf(aside.text, sizeof aside.text, "%s.%016" PRIx64 HC_ASIDE_SUFFIX, path, hc_unique_number());
    return aside;
}

h5ckpt_status hc_set_aside(const char *path, h5ckpt_error **err)
{
    struct hc_full_path aside = new_aside_path(path);
    int failure = rename(path, aside.text) == 0 ? 0 : errno;
    if (!failure || hc_was_gone(AT_FDCWD, path, failure))
        return H5CKPT_OK;
    return hc_fail_errno(err, failure, "cannot rename %s to %s", path, aside.text);
}

static h5ckpt_status copy_bytes(const char *path, const struct hc_sink *sink, h5ckpt_error **err)
{
    h5ckpt_file *file = NULL;
    char *buffer = hc_aligned(COPIED_AT_ONCE);
    h5ckpt_status status = buffer ? hc_file_open(hc_on_disk(), path, &file, err) : hc_nomem(err);
    for (uint64_t at = 0; !status && at < hc_stored_size(file, 0); at += COPIED_AT_ONCE) {
        size_t size = hc_min(hc_stored_size(file, 0) - at, COPIED_AT_ONCE);
        status = hc_file_read(file, 0, at, buffer, size, err);
        if (!status)
            status = hc_sink_write(sink, at, buffer, size, err);
    }
    h5ckpt_close(file);
    free(buffer);
    return status;
}

static h5ckpt_status copy(const char *path, const char *to, uint32_t save_flags, h5ckpt_error **err)
{
    struct hc_publication publication;
    h5ckpt_status status = hc_publish_begin(&publication, to, save_flags, err);
    if (!status)
        status = hc_publish_add_head(&publication, publication.name, err);
    if (!status)
        status = hc_publish_heed_access(&publication, path + hc_folder_length(path), err);
    if (!status)
        status = hc_publish_create_main(&publication, err);
    if (!status)
        status = copy_bytes(path, &publication.main, err);
    if (!status)
        status = hc_publish_commit(&publication, &(struct hc_old_files){0}, err);
    hc_publish_end(&publication);
    if (status)
        hc_error_prefix(err, "cannot copy %s to %s", path, to);
    return status;
}

h5ckpt_status hc_keep_aside(const char *folder, const char *path, uint32_t save_flags, h5ckpt_error **err)
{
    struct hc_full_path aside = new_aside_path(path);
    struct stat about;
    /* A symbolic link to a file gets a second name like the file itself. Anything else would fail the save.
     */
    bool is_regular = stat(path, &about) == 0 && S_ISREG(about.st_mode);
    if (is_regular && linkat(AT_FDCWD, path, AT_FDCWD, aside.text, 0) != 0)
        return copy(path, aside.text, save_flags, err);
    h5ckpt_status status = is_regular ? H5CKPT_OK : hc_set_aside(path, err);
    return status ? status : hc_sync_folder_named(folder, save_flags, err);
}
