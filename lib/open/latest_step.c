#include "open/latest_step.h"

#include "base/error.h"
#include "storage/file_names.h"
#include "storage/folder.h"

#include <fcntl.h>
#include <string.h>

static h5ckpt_status consider(void *context, const char *name, h5ckpt_error **err)
{
    (void)err;
    int64_t *latest = context, step = hc_leading_step(HC_CHECKPOINT_PREFIX, name);
    if (step > *latest && !strcmp(name, hc_numbered_name(HC_CHECKPOINT_PREFIX, step).text))
        *latest = step;
    return H5CKPT_OK;
}

h5ckpt_status hc_find_latest_step(const char *folder, char **path, bool *is_found, h5ckpt_error **err)
{
    int64_t latest = -1;
    h5ckpt_status status = hc_list_folder(AT_FDCWD, folder, consider, &latest, err);
    *is_found = !status && latest >= 0;
    if (!*is_found)
        return status;
    *path = hc_format("%s%s%s", folder, hc_ends_with(folder, "/") ? "" : "/",
                      hc_numbered_name(HC_CHECKPOINT_PREFIX, latest).text);
    return *path ? H5CKPT_OK : hc_nomem(err);
}
