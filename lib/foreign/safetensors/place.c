#include "foreign/safetensors/place.h"

#include "base/error.h"
#include "foreign/safetensors/types.h"
#include "registry/registry.h"
#include "registry/replace.h"

#include <stdlib.h>
#include <string.h>

/* Takes over *path. A link to a model's file is followed. A link to anything else, such as a blob in a model
 * cache, is itself replaced: that file may be other models' too, and its folder is no place for shards. */
static h5ckpt_status follow_to_model(char **path, h5ckpt_error **err)
{
    char *target = NULL;
    h5ckpt_status status = *path ? hc_follow_links(*path, &target, err) : hc_nomem(err);
    if (!status && hc_names_descriptor(target))
        status =
            hc_fail(err, H5CKPT_ERR_UNSUPPORTED, "a checkpoint in several files cannot go to a descriptor");
    bool follows =
        !status && (hc_ends_with(target, HC_INDEX_SUFFIX) ||
                    (hc_ends_with(target, HC_SAFETENSORS_SUFFIX) && !hc_ends_with(*path, HC_INDEX_SUFFIX)));
    free(follows ? *path : target);
    *path = follows ? target : *path;
    return status;
}

static h5ckpt_status find_index(const char *path, char **index, h5ckpt_error **err)
{
    *index = hc_format("%s", path);
    h5ckpt_status status = follow_to_model(index, err);
    if (status || hc_ends_with(*index, HC_INDEX_SUFFIX))
        return status;
    char *single = *index;
    struct hc_facts facts;
    /* A single file would hide a link to an index, and one publication cannot reach into two folders. */
    status = hc_look_for(single, &facts, err);
    *index = hc_format("%s" HC_INDEX_SUFFIX, single);
    free(single);
    return status || (facts.kind && *index) ? status : follow_to_model(index, err);
}

/* A path that names no file may stand for another format's checkpoint, such as a TensorFlow prefix. */
static h5ckpt_status check_path_gives_index(const char *path, h5ckpt_error **err)
{
    char *found = NULL;
    h5ckpt_status status = hc_locate(path, &found, err);
    if (!status && found && strcmp(found, path) != 0 && !hc_ends_with(found, HC_INDEX_SUFFIX))
        status = hc_fail(err, H5CKPT_ERR_DUPLICATE, "the path stands for %s, which would hide the new shards",
                         found);
    free(found);
    return status;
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
        status = hc_replace_head(publication, name, err);
    free(name);
    return status;
}

static h5ckpt_status begin_sharded(struct hc_publication *publication, const char *path, uint32_t flags,
                                   h5ckpt_error **err)
{
    char *index = NULL;
    h5ckpt_status status = find_index(path, &index, err);
    if (!status)
        status = hc_publish_begin(publication, index, flags, err);
    free(index);
    if (!status)
        status = supersede_single(publication, !hc_ends_with(path, HC_INDEX_SUFFIX), err);
    if (!status)
        status = hc_replace_head(publication, publication->name, err);
    return status ? status : check_path_gives_index(path, err);
}

h5ckpt_status hc_safetensors_begin(struct hc_publication *publication, const char *path, uint32_t flags,
                                   bool is_sharded, h5ckpt_error **err)
{
    char *target = NULL;
    h5ckpt_status status = hc_follow_links(path, &target, err);
    is_sharded |= !status && (hc_ends_with(path, HC_INDEX_SUFFIX) || hc_ends_with(target, HC_INDEX_SUFFIX));
    free(target);
    if (status)
        return status;
    return is_sharded ? begin_sharded(publication, path, flags, err)
                      : hc_replace_begin(publication, path, flags, err);
}

/* A reader that comes by a link looks for shards beside the link first. */
static h5ckpt_status check_not_hidden(const char *path, const struct hc_publication *publication,
                                      const char *name, h5ckpt_error **err)
{
    char *near_link = hc_path_beside(path, name), *near_index = hc_path_beside(publication->path, name);
    struct hc_facts seen = {0}, meant = {0};
    h5ckpt_status status = near_link && near_index ? H5CKPT_OK : hc_nomem(err);
    if (!status && strcmp(near_link, near_index) != 0)
        status = hc_look_for(near_link, &seen, err);
    if (seen.kind && !(status = hc_look_for(near_index, &meant, err)) &&
        !hc_is_same_file(seen.identity, meant.identity))
        status = hc_fail(err, H5CKPT_ERR_DUPLICATE, "%s would hide the new shard %s", near_link, near_index);
    free(near_link);
    free(near_index);
    return status;
}

h5ckpt_status hc_safetensors_create_shard(struct hc_publication *publication, const char *path, size_t number,
                                          size_t count, struct hc_sink *sink, h5ckpt_error **err)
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
        status = hc_publish_create_shard(publication, name, sink, err);
    free(name);
    return status;
}
