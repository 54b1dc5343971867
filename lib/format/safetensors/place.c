#include "format/safetensors/place.h"

#include "base/error.h"
#include "format/replace.h"
#include "format/safetensors/types.h"

#include <stdlib.h>
#include <string.h>

/* A link to an index is followed. A link to anything else, such as a file in a model cache, is replaced: that
 * folder is no place for shards. */
static h5ckpt_status find_index(const char *path, char **index, h5ckpt_error **err)
{
    char *single = NULL, *target = NULL;
    bool names_index = hc_ends_with(path, HC_INDEX_SUFFIX);
    h5ckpt_status status = names_index ? H5CKPT_OK : hc_follow_links(path, &single, err);
    if (!status && single && hc_names_descriptor(single))
        status = hc_fail(err, H5CKPT_ERR_INVALID, "a checkpoint in several files cannot go to a descriptor");
    if (!status) {
        *index = hc_format("%s%s", single ? single : path, names_index ? "" : HC_INDEX_SUFFIX);
        status = *index ? hc_follow_links(*index, &target, err) : hc_nomem(err);
    }
    free(single);
    if (status) {
        free(target);
        return status;
    }
    /* A single file beside the link hides it, and one publication cannot reach into two folders. */
    char *suffix = *index + strlen(*index) - strlen(HC_INDEX_SUFFIX);
    struct stat about;
    *suffix = '\0';
    bool follows = hc_ends_with(target, HC_INDEX_SUFFIX) && stat(*index, &about) != 0;
    *suffix = HC_INDEX_SUFFIX[0];
    free(follows ? *index : target);
    *index = follows ? target : *index;
    return H5CKPT_OK;
}

/* Readers prefer a single file to the index beside it, so one that stayed would hide the new shards. Where
 * the caller named the index, though, that file is not theirs to lose unless it is a safetensors model too.
 */
static h5ckpt_status supersede_single(struct hc_publication *publication, bool was_named, h5ckpt_error **err)
{
    char *name =
        hc_format("%.*s", (int)(strlen(publication->name) - strlen(HC_INDEX_SUFFIX)), publication->name);
    if (!name)
        return hc_nomem(err);
    h5ckpt_format format = H5CKPT_FORMAT_SAFETENSORS;
    h5ckpt_status status = was_named || hc_ends_with(name, HC_SAFETENSORS_SUFFIX)
                               ? H5CKPT_OK
                               : hc_format_beside(publication, name, &format, err);
    if (!status && format == H5CKPT_FORMAT_SAFETENSORS)
        status = hc_publish_add_head(publication, name, err);
    free(name);
    return status;
}

h5ckpt_status hc_safetensors_begin_sharded(struct hc_publication *publication, const char *path,
                                           uint32_t flags, h5ckpt_error **err)
{
    char *index = NULL;
    *publication = HC_NO_PUBLICATION;
    h5ckpt_status status = find_index(path, &index, err);
    if (!status)
        status = hc_publish_begin(publication, index, flags, err);
    free(index);
    if (!status)
        status = supersede_single(publication, !hc_ends_with(path, HC_INDEX_SUFFIX), err);
    return status ? status : hc_publish_add_head(publication, publication->name, err);
}

/* A reader that comes by a link looks for shards beside the link first. */
static h5ckpt_status check_not_hidden(const char *path, const struct hc_publication *publication,
                                      const char *name, h5ckpt_error **err)
{
    char *near_link = hc_path_beside(path, name), *near_index = hc_path_beside(publication->path, name);
    struct stat seen, meant;
    h5ckpt_status status = near_link && near_index ? H5CKPT_OK : hc_nomem(err);
    if (!status && strcmp(near_link, near_index) != 0 && stat(near_link, &seen) == 0 &&
        (stat(near_index, &meant) != 0 || seen.st_dev != meant.st_dev || seen.st_ino != meant.st_ino))
        status = hc_fail(err, H5CKPT_ERR_DUPLICATE, "%s would hide the new shard %s", near_link, near_index);
    free(near_link);
    free(near_index);
    return status;
}

h5ckpt_status hc_safetensors_create_shard(struct hc_publication *publication, const char *path, size_t number,
                                          size_t count, int *fd, h5ckpt_error **err)
{
    const char *index = publication->name;
    const char *ending = hc_ends_with(index, HC_SAFETENSORS_SUFFIX HC_INDEX_SUFFIX)
                             ? HC_SAFETENSORS_SUFFIX HC_INDEX_SUFFIX
                             : HC_INDEX_SUFFIX;
    char *name = hc_format("%.*s-%05zu-of-%05zu" HC_SAFETENSORS_SUFFIX, (int)(strlen(index) - strlen(ending)),
                           index, number, count);
    h5ckpt_status status = name ? check_not_hidden(path, publication, name, err) : hc_nomem(err);
    if (!status && !hc_is_text(name, strlen(name)))
        status = hc_fail(err, H5CKPT_ERR_UNSUPPORTED, "the index cannot name '%s', which is not UTF-8", name);
    if (!status)
        status = hc_publish_create_shard(publication, name, fd, err);
    free(name);
    return status;
}
