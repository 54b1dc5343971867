/* The row of TF.js. */
#include "foreign/readers.h"
#include "foreign/tfjs/types.h"
#include "foreign/tfjs/write.h"

#ifdef HC_WITH_JSON
#include "foreign/container/json.h"

const json_t *hc_tfjs_groups(const json_t *document)
{
    return json_is_array(document) ? document : hc_json_member(document, HC_TFJS_MANIFEST_MEMBER);
}

static h5ckpt_status recognise(const struct hc_probe *probe, enum hc_likeness *likeness, h5ckpt_error **err)
{
    (void)err;
    *likeness = json_is_array(hc_tfjs_groups(probe->json)) ? HC_MARKED : HC_UNLIKE;
    return H5CKPT_OK;
}

static h5ckpt_status list_references(const struct hc_probe *probe, struct hc_references *references,
                                     h5ckpt_error **err)
{
    const json_t *groups = hc_tfjs_groups(probe->json);
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; i < json_array_size(groups); i++) {
        const json_t *paths = hc_json_member(json_array_get(groups, i), "paths");
        for (size_t k = 0; !status && k < json_array_size(paths); k++) {
            const char *path = json_string_value(json_array_get(paths, k));
            /* A manifest cannot make another description its shard, and so have it deleted. */
            if (path && !hc_ends_with(path, ".json"))
                status = references->add_shard(references->context, path, err);
        }
    }
    return status;
}
#endif

const struct hc_format hc_tfjs_format = {
    .id = H5CKPT_FORMAT_TFJS,
    .about = {"tfjs", "TF.js", "the format has no checksums", true, true},
    .option = "tfjs",
    .folder_files = (const char *const[]){HC_TFJS_MODEL, HC_TFJS_MANIFEST, NULL},
    .json_member = HC_TFJS_MANIFEST_MEMBER,
    .json_mark = "\"weights\"",
    .json_sign = "a \"weightsManifest\" list",
#ifdef HC_WITH_JSON
    .recognise_json = recognise,
    .list_references = list_references,
#endif
#ifdef HC_WITH_TFJS
    .read = hc_read_tfjs,
    .writer = &hc_tfjs_writer,
#endif
};
