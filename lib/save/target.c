#include "save/target.h"

#include "base/error.h"
#include "open/latest_step.h"
#include "registry/registry.h"
#include "registry/replace.h"
#include "save/shard_owner.h"

#include <stdlib.h>
#include <string.h>

#define HOW_TO_ASK "name the format to write (--to, or `format` in the options)"

static h5ckpt_status check_name(const char *path, const struct hc_format *format, h5ckpt_error **err)
{
    const char *suggested = format->id == H5CKPT_FORMAT_H5CKPT ? hc_foreign_format_of_name(path) : NULL;
    return suggested ? hc_fail(err, H5CKPT_ERR_INVALID,
                               "the name %s suggests %s, but the file would be HDF5; end it in .h5 or "
                               ".safetensors, or " HOW_TO_ASK,
                               path + hc_folder_length(path), suggested)
                     : H5CKPT_OK;
}

/* A checkpoint of ours that lost its header, to damage or to a repack, looks like any HDF5 file. */
static h5ckpt_status look_for_our_index(const char *path, const struct hc_format **format, h5ckpt_error **err)
{
    h5ckpt_open_options options = {.struct_size = sizeof options, .flags = H5CKPT_OPEN_SALVAGE};
    h5ckpt_file *file;
    h5ckpt_status status = h5ckpt_open(path, &options, &file, err);
    if (!status)
        *format = hc_format_of(file->format);
    h5ckpt_close(file);
    return status;
}

/* What lies at a head's path now. Neither field is set for an empty file, or one of no known format. */
struct occupant {
    const struct hc_format *format;
    bool is_zip;
};

static h5ckpt_status identify(const char *path, bool format_was_named, struct occupant *occupant,
                              h5ckpt_error **err)
{
    h5ckpt_error *error = NULL;
    struct hc_probe probe = {0};
    h5ckpt_status status = hc_file_open(NULL, path, &probe.file, &error);
    if (!status)
        status = hc_probe(&probe, true, &occupant->format, &error);
    occupant->is_zip = !status && !occupant->format && hc_starts_with(&probe, HC_ZIP_MAGIC);
    hc_probe_end(&probe);
    h5ckpt_close(probe.file);
    if (!status && !format_was_named && occupant->format && occupant->format->id == H5CKPT_FORMAT_HDF5)
        status = look_for_our_index(path, &occupant->format, &error);
    return hc_unless_files_fault(status, error, err);
}

static h5ckpt_status check_head(const struct hc_save *save, const struct hc_head *head,
                                const struct hc_format *format, h5ckpt_error **err)
{
    struct occupant old = {0};
    char *path = hc_path_beside(save->publication.path, head->name);
    h5ckpt_status status = path ? identify(path, save->options->format, &old, err) : hc_nomem(err);
    /* Its shards would be unknown, or could not be deleted. */
    if (!status && old.format && (status = hc_require_format(old.format, err)))
        hc_error_prefix(err, "cannot replace %s", path);
    /* No index has a file of ours for a shard, so the usual save need not list the folder. */
    bool may_be_indexed = !old.format || old.format->id != H5CKPT_FORMAT_H5CKPT;
    if (!status)
        status = hc_refuse_shard(&save->publication, head, path, may_be_indexed, err);
    /* A model cache has its index beside the links to the shards. */
    if (!status && strcmp(path, save->path) != 0 && !format->about.writes_folder)
        status = hc_refuse_shard(&save->publication, head, save->path, may_be_indexed, err);
    if (!status && !save->options->format && (old.is_zip || (old.format && old.format != format)))
        status = hc_fail(err, H5CKPT_ERR_DUPLICATE,
                         "%s is of another format (%s) than the new file (%s); to replace it, " HOW_TO_ASK,
                         path, old.format ? old.format->about.title : "a zip archive", format->about.title);
    free(path);
    return status;
}

/* A folder's usual file names, such as model.safetensors, rank below these two. */
static h5ckpt_status find_prevailing_model(const char *folder, char **found, h5ckpt_error **err)
{
    h5ckpt_error *error = NULL;
    bool has_step;
    h5ckpt_status status = hc_find_latest_step(folder, found, &has_step, &error);
    if (!status && !has_step)
        status = hc_locate_by_convention(folder, found, &error);
    return hc_unless_files_fault(status, error, err);
}

/* Applies if readers are meant to find the new checkpoint by its folder. */
static h5ckpt_status check_folder(const struct hc_save *save, const struct hc_format *format,
                                  h5ckpt_error **err)
{
    const char *path = save->path;
    size_t length = format->about.writes_folder ? strlen(path) : hc_folder_length(path);
    if (format->about.writes_folder ? !save->publication.n_heads : !hc_is_folder_file(format, path + length))
        return H5CKPT_OK;
    while (length > 1 && path[length - 1] == '/')
        length--;
    char *folder = length ? hc_format("%.*s", (int)length, path) : hc_format("."), *found = NULL;
    h5ckpt_status status = folder ? find_prevailing_model(folder, &found, err) : hc_nomem(err);
    if (!status && found)
        status = hc_fail(
            err, H5CKPT_ERR_DUPLICATE,
            "the folder stands for %s, which would hide the new weights; export to another folder", found);
    free(found);
    free(folder);
    return status;
}

h5ckpt_status hc_check_target(const struct hc_save *save, const struct hc_format *format, h5ckpt_error **err)
{
    const struct hc_publication *publication = &save->publication;
    if (!hc_publish_is_in_folder(publication))
        return H5CKPT_OK;
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && i < publication->n_heads; i++) {
        if (publication->heads[i].exists)
            status = check_head(save, &publication->heads[i], format, err);
    }
    if (!status && !save->options->format)
        status = check_name(save->path, format, err);
    /* The two differ if the path is a symbolic link. */
    if (!status && !save->options->format)
        status = check_name(publication->path, format, err);
    return status ? status : check_folder(save, format, err);
}
