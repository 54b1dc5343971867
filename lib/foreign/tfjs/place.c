#include "foreign/tfjs/place.h"

#include "base/error.h"
#include "foreign/container/json.h"
#include "foreign/tfjs/types.h"
#include "registry/registry.h"
#include "registry/replace.h"

#include <stdlib.h>
#include <string.h>

/* The path that the caller gave must give the new weights afterwards. */
static h5ckpt_status check_not_hidden(const char *folder, h5ckpt_error **err)
{
    char *found = NULL;
    h5ckpt_status status = hc_locate(folder, &found, err);
    const char *name = found && strcmp(found, folder) != 0 ? found + hc_folder_length(found) : HC_TFJS_MODEL;
    if (!status && strcmp(name, HC_TFJS_MODEL) != 0 && strcmp(name, HC_TFJS_MANIFEST) != 0)
        status = hc_fail(
            err, H5CKPT_ERR_DUPLICATE,
            "the folder stands for %s, which would hide the new weights; export to another folder", found);
    free(found);
    return status;
}

static h5ckpt_status add_if_present(struct hc_publication *publication, const char *name, h5ckpt_error **err)
{
    h5ckpt_status status = hc_replace_head(publication, name, err);
    if (!status && !publication->heads[publication->n_heads - 1].exists)
        publication->n_heads--;
    return status;
}

h5ckpt_status hc_tfjs_begin(struct hc_publication *publication, const char *folder, uint32_t flags,
                            bool wants_manifest, h5ckpt_error **err)
{
    char *path = hc_format("%s/" HC_TFJS_MANIFEST, folder);
    h5ckpt_status status =
        path ? hc_publish_begin(publication, path, flags | HC_MAKE_FOLDER, err) : hc_nomem(err);
    free(path);
    if (!status)
        status = add_if_present(publication, HC_TFJS_MODEL, err);
    if (!status)
        status = wants_manifest ? hc_replace_head(publication, HC_TFJS_MANIFEST, err)
                                : add_if_present(publication, HC_TFJS_MANIFEST, err);
    return status || !publication->n_heads ? status : check_not_hidden(folder, err);
}

h5ckpt_status hc_tfjs_update_model(const struct hc_publication *publication, const char *manifest,
                                   struct hc_text *text, h5ckpt_error **err)
{
    h5ckpt_file *model = NULL;
    h5ckpt_status status = hc_file_open(publication->folder, HC_TFJS_MODEL, &model, err);
    if (!status)
        status = hc_json_set_member(model, HC_TFJS_MANIFEST_MEMBER, manifest, "modelTopology", text, err);
    h5ckpt_close(model);
    if (status)
        hc_error_prefix(err, "cannot update " HC_TFJS_MODEL ", which would hide the new weights");
    return status;
}
