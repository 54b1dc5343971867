#include "manager/aside.h"

#include "base/error.h"
#include "base/system.h"
#include "manager/folder.h"
#include "storage/file.h"
#include "storage/publish.h"

#include <stdio.h>
#include <stdlib.h>

enum { COPIED_AT_ONCE = 1 << 20 };

static struct hc_full_path new_aside_path(const char *path)
{
    struct hc_full_path aside;
    snprintf(aside.text, sizeof aside.text, "%s.%016" PRIx64 HC_ASIDE_SUFFIX, path, hc_unique_number());
    return aside;
}

h5ckpt_status hc_set_aside(const char *path, h5ckpt_error **err)
{
    h5ckpt_error *error = NULL;
    h5ckpt_status status = hc_rename(NULL, path, new_aside_path(path).text, true, &error);
    return hc_error_unless(status == H5CKPT_ERR_NOT_FOUND, status, error, err);
}

static h5ckpt_status copy_bytes(void *path, struct hc_sink *sink, h5ckpt_error **err)
{
    h5ckpt_file *file = NULL;
    char *buffer = hc_aligned(COPIED_AT_ONCE);
    h5ckpt_status status = buffer ? hc_file_open(NULL, path, &file, err) : hc_nomem(err);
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

h5ckpt_status hc_keep_aside(const char *folder, const char *path, uint32_t save_flags, h5ckpt_error **err)
{
    struct hc_full_path aside = new_aside_path(path);
    struct hc_facts facts;
    /* A symbolic link to a file gets a second name like the file itself. Anything else would fail the save.
     */
    h5ckpt_status status = hc_look_for(path, &facts, err);
    if (!status && facts.kind != HC_REGULAR) {
        status = hc_set_aside(path, err);
    } else if (!status && hc_clone(NULL, (struct hc_clone){NULL, path, aside.text}, NULL)) {
        status = hc_publish_file(aside.text, save_flags, path + hc_folder_length(path), copy_bytes,
                                 (char *)path, err);
        if (status)
            hc_error_prefix(err, "cannot copy %s to %s", path, aside.text);
        return status;
    }
    return status ? status : hc_sync_steps(folder, save_flags, err);
}
