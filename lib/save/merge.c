/* h5ckpt_merge: a conversion of a checkpoint that exists only as a catalog over the inputs. */
#include "base/error.h"
#include "base/options.h"
#include "base/path.h"
#include "save/union.h"
#include "storage/file_names.h"
#include "storage/storage.h"

#include <stdlib.h>

/* A step that is written over must stay that step, or a resume would not take it. Any other result has no
 * step, and no metric that was measured on other values. The step may be damaged. */
static h5ckpt_status take_replaced_stamp(const char *path, struct hc_stamp *stamp, h5ckpt_error **err)
{
    char *target = NULL;
    h5ckpt_status status = hc_follow_links(path, &target, err);
    int64_t step = status ? -1 : hc_step_of_name(target + hc_folder_length(target));
    h5ckpt_open_options options = {.struct_size = sizeof options, .flags = H5CKPT_OPEN_SALVAGE};
    h5ckpt_file *replaced = NULL;
    if (step >= 0 && h5ckpt_open(target, &options, &replaced, NULL) == H5CKPT_ERR_NOMEM)
        status = hc_nomem(err);
    if (replaced && replaced->stamp.has_step && replaced->stamp.step == step)
        *stamp = replaced->stamp;
    h5ckpt_close(replaced);
    free(target);
    return status;
}

static h5ckpt_status check_arguments(struct hc_inputs inputs, const char *path, h5ckpt_error **err)
{
    bool are_valid = inputs.files && inputs.count && path && *path;
    for (size_t i = 0; are_valid && i < inputs.count; i++)
        are_valid = inputs.files[i] != NULL;
    return are_valid ? H5CKPT_OK
                     : hc_fail(err, H5CKPT_ERR_INVALID,
                               "h5ckpt_merge needs a path and one or more files, none NULL");
}

h5ckpt_status h5ckpt_merge(h5ckpt_file *const *files, size_t count, const char *path,
                           const h5ckpt_convert_options *options, h5ckpt_error **err)
{
    h5ckpt_convert_options copy = {0};
    h5ckpt_status status = HC_OPTIONS_COPY(h5ckpt_convert_options, save, &copy, options,
                                           H5CKPT_CONVERT_LOSSY | H5CKPT_CONVERT_AVERAGE, err);
    if (copy.report)
        *copy.report = NULL;
    struct hc_inputs inputs = {files, count, copy.flags & H5CKPT_CONVERT_AVERAGE};
    copy.struct_size = sizeof copy;
    copy.flags &= ~(uint32_t)H5CKPT_CONVERT_AVERAGE;
    h5ckpt_file *merged = NULL;
    if (!status)
        status = check_arguments(inputs, path, err);
    struct hc_storage nowhere = hc_in_memory((h5ckpt_bytes){0});
    if (!status)
        status = hc_file_open(&nowhere, "the merge", &merged, err);
    if (!status)
        status = take_replaced_stamp(path, &merged->stamp, err);
    if (!status)
        status = hc_unite(merged, &inputs, err);
    if (!status)
        status = h5ckpt_convert(merged, path, &copy, err);
    h5ckpt_close(merged);
    return status;
}
