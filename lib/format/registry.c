#include "format/registry.h"

#include "base/error.h"
#include "format/formats.h"
#include "format/json.h"
#include "storage/folder.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

static h5ckpt_status read_hdf5(const struct hc_probe *probe, h5ckpt_error **err)
{
    return hc_hdf5_read(probe->file, false, err);
}

static h5ckpt_status read_tensorflow(const struct hc_probe *probe, h5ckpt_error **err)
{
    return hc_tensorflow_read(probe->file, err);
}

/* A safetensors tensor may hold an HDF5 file, and an HDF5 user block may hold JSON; hence this order. */
static const struct hc_format formats[] = {
    {H5CKPT_FORMAT_SAFETENSORS, hc_safetensors_recognise, hc_safetensors_is_index, hc_safetensors_read,
     hc_safetensors_list_references},
    {H5CKPT_FORMAT_H5CKPT, hc_hdf5_recognise, NULL, read_hdf5, hc_hdf5_list_references},
    {H5CKPT_FORMAT_TENSORFLOW, hc_tensorflow_recognise, NULL, read_tensorflow},
    {H5CKPT_FORMAT_TFJS, NULL, hc_tfjs_is_manifest, hc_tfjs_read, hc_tfjs_list_references},
};

static h5ckpt_status probe_json(struct hc_probe *probe, bool only_heads, const struct hc_format **format,
                                h5ckpt_error **err)
{
    /* A model's folder also holds tokenizers and data sets, which would take seconds to parse. */
    static const char *const telling_names[] = {"\"weight_map\"", "\"weights\"", NULL};
    bool is_json = false;
    h5ckpt_status status = hc_json_recognise(probe->file, &is_json, err);
    if (!status && is_json)
        status = hc_json_read_whole(probe->file, only_heads ? telling_names : NULL, &probe->json, err);
    for (size_t i = 0; !status && probe->json && !*format && i < HC_COUNT(formats); i++)
        *format = formats[i].recognise_json && formats[i].recognise_json(probe->json) ? &formats[i] : NULL;
    return status;
}

h5ckpt_status hc_probe(struct hc_probe *probe, bool only_heads, const struct hc_format **format,
                       h5ckpt_error **err)
{
    *format = NULL;
    for (size_t i = 0; i < HC_COUNT(formats); i++) {
        bool recognised = false;
        h5ckpt_status status =
            formats[i].recognise ? formats[i].recognise(probe->file, &recognised, err) : H5CKPT_OK;
        if (status || recognised) {
            *format = status ? NULL : &formats[i];
            return status;
        }
    }
    return probe_json(probe, only_heads, format, err);
}

void hc_probe_end(struct hc_probe *probe)
{
    json_decref(probe->json);
}

/* Takes over `path`, and keeps it in *found if it is the first that names a file. */
static h5ckpt_status try_path(char *path, char **found, h5ckpt_error **err)
{
    struct stat about;
    if (!path)
        return hc_nomem(err);
    bool exists = !*found && stat(path, &about) == 0;
    h5ckpt_status status = H5CKPT_OK;
    /* Passing over a file that is only out of reach could bring up an older one. */
    if (!*found && !exists && (errno == EIO || errno == ESTALE || errno == ENOMEM))
        status = hc_fail_errno(err, errno, "cannot examine %s", path);
    if (exists && !S_ISDIR(about.st_mode))
        *found = path;
    else
        free(path);
    return status;
}

/* The file itself, or the index of the shards that were saved in its place. */
static h5ckpt_status try_file(const char *path, char **found, h5ckpt_error **err)
{
    char *target = NULL;
    h5ckpt_status status = try_path(hc_format("%s", path), found, err);
    if (!status && !*found)
        status = hc_follow_links(path, &target, err);
    if (!status && target)
        status = try_path(hc_format("%s" HC_INDEX_SUFFIX, target), found, err);
    free(target);
    return status ? status : try_path(hc_format("%s" HC_INDEX_SUFFIX, path), found, err);
}

h5ckpt_status hc_locate(const char *path, char **main_path, h5ckpt_error **err)
{
    static const char *const in_folder[] = {"model.safetensors", "model.json", "weights_manifest.json"};
    h5ckpt_status status = hc_tensorflow_locate(path, main_path, err);
    struct stat about;
    bool is_folder = stat(path, &about) == 0 && S_ISDIR(about.st_mode);
    for (size_t i = 0; !status && !*main_path && is_folder && i < HC_COUNT(in_folder); i++) {
        char *inside = hc_format("%s/%s", path, in_folder[i]);
        status = inside ? try_file(inside, main_path, err) : hc_nomem(err);
        free(inside);
    }
    if (!status && !is_folder && !*main_path)
        status = try_file(path, main_path, err);
    if (!status && !is_folder && !*main_path && !(*main_path = hc_format("%s", path)))
        status = hc_nomem(err);
    return status;
}
