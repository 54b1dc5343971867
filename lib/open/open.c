#include "open/open.h"

#include "base/error.h"
#include "base/hash.h"
#include "base/options.h"
#include "format/formats.h"
#include "format/hdf5/header.h"
#include "format/json.h"
#include "open/checks.h"
#include "team/team.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* A writer can replace the checkpoint between our opening its main file and its parts. */
enum { ATTEMPTS = 16 };

/* Sets *main_path, for free(), to the file that a folder, prefix or plain path stands for. */
static h5ckpt_status locate(const char *path, char **main_path, h5ckpt_error **err)
{
    static const char *const in_folder[] = {"/model.safetensors", "/model.safetensors.index.json",
                                            "/model.json", "/weights_manifest.json", NULL};
    static const char *const in_its_place[] = {".index.json", NULL};
    h5ckpt_status status = hc_tensorflow_locate(path, main_path, err);
    if (status || *main_path)
        return status;
    struct stat about;
    bool exists = stat(path, &about) == 0, is_folder = exists && S_ISDIR(about.st_mode);
    for (const char *const *ending = is_folder ? in_folder : in_its_place; (is_folder || !exists) && *ending;
         ending++) {
        *main_path = hc_format("%s%s", path, *ending);
        if (!*main_path)
            return hc_nomem(err);
        if (stat(*main_path, &about) == 0)
            return H5CKPT_OK;
        free(*main_path);
        *main_path = NULL;
    }
    if (is_folder)
        return hc_fail(err, H5CKPT_ERR_NOT_FOUND,
                       "%s: the folder holds no TensorFlow, safetensors or TF.js model; for ckpt-<step>.h5 "
                       "files, name one or use a manager",
                       path);
    *main_path = hc_format("%s", path);
    return *main_path ? H5CKPT_OK : hc_nomem(err);
}

static h5ckpt_status read_json(h5ckpt_file *file, h5ckpt_error **err)
{
    json_t *document;
    h5ckpt_status status = hc_json_read(file, 0, 0, file->files.items[0].size, &document, err);
    if (status)
        return status;
    status = hc_safetensors_is_index(document) ? hc_safetensors_read_index(file, document, err)
                                               : hc_tfjs_read(file, document, err);
    json_decref(document);
    return status;
}

static h5ckpt_status read_hdf5(h5ckpt_file *file, h5ckpt_error **err)
{
    return hc_hdf5_read(file, false, err);
}

/* The first bytes give away a Git LFS pointer, an error page or a comment. */
static h5ckpt_status refuse_content(const h5ckpt_file *file, h5ckpt_error **err)
{
    char head[24], quoted[4 * sizeof head + 1];
    size_t size = hc_min(file->files.items[0].size, sizeof head);
    h5ckpt_status status = hc_file_read(file, 0, 0, head, size, err);
    if (status)
        return status;
    h5ckpt_printable(head, size, quoted, sizeof quoted);
    return hc_fail(err, H5CKPT_ERR_FORMAT,
                   "not a checkpoint: expected HDF5, safetensors, TensorFlow or TF.js, found %s%s%s",
                   size ? "a file that begins '" : "an empty file", quoted, size ? "'" : "");
}

static h5ckpt_status read_any(h5ckpt_file *file, h5ckpt_error **err)
{
    /* A safetensors tensor may hold an HDF5 file, and an HDF5 user block may hold JSON; hence this order. */
    static const struct {
        h5ckpt_status (*recognise)(const h5ckpt_file *file, bool *recognised, h5ckpt_error **err);
        h5ckpt_status (*read)(h5ckpt_file *file, h5ckpt_error **err);
    } formats[] = {
        {hc_safetensors_recognise, hc_safetensors_read},
        {hc_hdf5_recognise, read_hdf5},
        {hc_tensorflow_recognise, hc_tensorflow_read},
        {hc_json_recognise, read_json},
    };
    for (size_t i = 0; i < HC_COUNT(formats); i++) {
        bool recognised = false;
        h5ckpt_status status = formats[i].recognise(file, &recognised, err);
        if (status || recognised)
            return status ? status : formats[i].read(file, err);
    }
    return refuse_content(file, err);
}

/* *out is set even on failure, if there is a file to close. */
static h5ckpt_status open_once(const char *path, const h5ckpt_open_options *options, h5ckpt_file **out,
                               h5ckpt_error **err)
{
    bool sealed_only = options->flags & H5CKPT_OPEN_SEALED_ONLY;
    char *main_path = NULL;
    h5ckpt_status status = sealed_only ? H5CKPT_OK : locate(path, &main_path, err);
    if (!status)
        status = hc_file_new(path, out, err);
    if (!status)
        status = hc_file_add(*out, main_path ? main_path : path, err);
    free(main_path);
    if (status)
        return status;
    (*out)->max_load_bytes = hc_max(options->max_bytes, hc_default_budget(*out));
    status = sealed_only ? hc_hdf5_read(*out, true, err) : read_any(*out, err);
    if (!status)
        status = hc_check_catalog(*out, options->max_bytes, err);
    if (status)
        hc_error_prefix(err, "%s", path);
    return status;
}

static h5ckpt_status open_alone(const char *path, const h5ckpt_open_options *given, h5ckpt_file **out,
                                h5ckpt_error **err)
{
    h5ckpt_open_options options;
    if (!path)
        return hc_fail(err, H5CKPT_ERR_INVALID, "the path to open is NULL");
    h5ckpt_status status =
        HC_OPTIONS_COPY(h5ckpt_open_options, max_bytes, &options, given, H5CKPT_OPEN_SEALED_ONLY, err);
    for (int attempt = 1; !status; attempt++) {
        h5ckpt_error *error = NULL;
        status = open_once(path, &options, out, &error);
        if (!status)
            return H5CKPT_OK;
        bool again =
            status == H5CKPT_ERR_CHECKSUM && attempt < ATTEMPTS && *out && hc_file_was_replaced(*out);
        h5ckpt_close(*out);
        *out = NULL;
        hc_error_move(again ? NULL : err, error);
        status = again ? H5CKPT_OK : status;
    }
    return status;
}

/* Ranks that saw different files would go on to disagree about how much to exchange. */
static h5ckpt_status check_same_file(const h5ckpt_team *team, const h5ckpt_file *file, h5ckpt_error **err)
{
    struct hc_header header;
    enum hc_header_state state;
    h5ckpt_status status = hc_team_agree(team, hc_header_read(file, 0, &header, &state, err), err);
    if (status)
        return status;
    uint64_t traits[] = {header.checksum, h5ckpt_file_size(file), file->catalog.entries.count};
    return hc_team_require_equal(team, XXH3_64bits(traits, sizeof traits), "the checkpoint that they opened",
                                 err);
}

h5ckpt_status hc_open(const h5ckpt_team *team, const char *path, const h5ckpt_open_options *options,
                      h5ckpt_file **out, h5ckpt_error **err)
{
    *out = NULL;
    h5ckpt_status status = hc_team_agree(team, open_alone(path, options, out, err), err);
    if (!status && team)
        status = check_same_file(team, *out, err);
    if (status) {
        h5ckpt_close(*out);
        *out = NULL;
    }
    return status;
}

h5ckpt_status h5ckpt_open(const char *path, const h5ckpt_open_options *options, h5ckpt_file **out,
                          h5ckpt_error **err)
{
    return out ? hc_open(NULL, path, options, out, err)
               : hc_fail(err, H5CKPT_ERR_INVALID, "h5ckpt_open: `out` is NULL");
}
