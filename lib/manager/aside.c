#include "manager/aside.h"

#include "base/error.h"
#include "base/system.h"
#include "manager/folder.h"
#include "storage/publish.h"

#include <stdio.h>
#include <string.h>

static struct hc_full_path new_aside_path(const char *path)
{
    struct hc_full_path aside;
    /* The folder's path leaves room for a whole file name, and a step's is short. */
    char *end = stpcpy(aside.text, path);
    snprintf(end, sizeof aside.text - (size_t)(end - aside.text), ".%016" PRIx64 HC_ASIDE_SUFFIX,
             hc_unique_number());
    return aside;
}

h5ckpt_status hc_set_aside(const char *path, h5ckpt_error **err)
{
    h5ckpt_error *error = NULL;
    h5ckpt_status status = hc_rename(NULL, path, new_aside_path(path).text, true, &error);
    return hc_error_unless(status == H5CKPT_ERR_NOT_FOUND, status, error, err);
}

h5ckpt_status hc_keep_aside(const char *folder, int64_t step, uint32_t save_flags, h5ckpt_error **err)
{
    if (save_flags & H5CKPT_SAVE_NO_REPLACE)
        return H5CKPT_OK;
    struct hc_file_name name = hc_numbered_name(HC_CHECKPOINT_PREFIX, step);
    struct hc_full_path path = hc_folder_path(folder, name.text), aside = new_aside_path(path.text);
    struct hc_facts facts;
    /* A symbolic link to a file gets a second name like the file itself. Anything else would fail the save.
     */
    h5ckpt_status status = hc_look_for(path.text, &facts, err);
    if (!status && facts.kind != HC_REGULAR)
        status = hc_set_aside(path.text, err);
    else if (!status && hc_clone(NULL, (struct hc_clone){NULL, path.text, aside.text}, NULL))
        return hc_publish_copy(NULL, path.text, aside.text, save_flags, name.text, err);
    return status ? status : hc_sync_steps(folder, save_flags, err);
}
