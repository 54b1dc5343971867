#include "save/shard_owner.h"

#include "base/error.h"
#include "registry/registry.h"
#include "registry/replace.h"

#include <stdlib.h>
#include <string.h>

struct owner_search {
    const struct hc_publication *publication;
    const struct hc_head *head;
    const char *path;
    struct hc_map examined; /* an index names a shard once for each of its tensors */
    bool is_referred_to;
    const struct hc_format
        *unread; /* of an index that this build cannot parse, which may refer to any file */
    char *owner;
};

/* Our parts, and the shards of TensorFlow, torch.distributed.checkpoint and GGUF, are found by their names.
 */
static bool is_named_as_part(const char *name)
{
    static const char *const patterns[] = {"*.data-[0-9]*-of-[0-9]*[0-9]", "*.distcp",
                                           "*-[0-9]*-of-[0-9]*.gguf", NULL};
    struct hc_save_file file;
    return hc_matches_any(name, patterns) || (hc_parse_save_file(name, &file) && file.is_part);
}

/* A folder may hold gigabytes of other JSON, so that is read only for a target that is named like a shard. */
static bool may_be_index(const char *name, const char *target)
{
    static const char *const usual[] = {"*index.json*", "*weights.json*", "model.json*", "*manifest.json*",
                                        NULL};
    static const char *const shards[] = {"*[0-9]-of-[0-9]*", "*shard*", "*.bin", NULL};
    return name[0] != '.' &&
           (hc_matches_any(name, usual) || (strstr(name, ".json") && hc_matches_any(target, shards)));
}

static bool is_at(const struct hc_head *head, const struct hc_facts *facts)
{
    return head->exists && facts->kind && hc_is_same_file(facts->identity, head->identity);
}

/* By identity, since an index can spell a name in many ways. */
static h5ckpt_status examine_shard(void *context, const char *name, h5ckpt_error **err)
{
    struct owner_search *search = context;
    if (hc_map_find(&search->examined, name, strlen(name), NULL))
        return H5CKPT_OK;
    char *path = hc_path_beside(search->path, name);
    bool is_noted = path && hc_map_add(&search->examined, name, strlen(name), 0);
    struct hc_facts facts;
    search->is_referred_to |= is_noted && !hc_stat(NULL, path, &facts, NULL) && is_at(search->head, &facts);
    free(path);
    return is_noted ? H5CKPT_OK : hc_nomem(err);
}

static h5ckpt_status examine_index(struct owner_search *search, const char *path, h5ckpt_error **err)
{
    h5ckpt_error *error = NULL;
    struct hc_probe probe = {0};
    const struct hc_format *format = NULL;
    h5ckpt_status status = hc_file_open(NULL, path, &probe.file, &error);
    if (!status)
        status = hc_probe(&probe, true, &format, &error);
    struct hc_references shards = {examine_shard, search};
    if (format && !format->read && !probe.json)
        search->unread = format;
    else if (format && format->list_shards)
        status = format->list_shards(&probe, &shards, &error);
    else if (format && format->list_references)
        status = format->list_references(&probe, &shards, &error);
    hc_probe_end(&probe);
    h5ckpt_close(probe.file);
    return hc_unless_files_fault(status, error, err);
}

static h5ckpt_status examine_neighbour(void *context, const char *name, h5ckpt_error **err)
{
    struct owner_search *search = context;
    if (search->owner || !may_be_index(name, search->path + hc_folder_length(search->path)))
        return H5CKPT_OK;
    char *path = hc_path_beside(search->path, name);
    if (!path)
        return hc_nomem(err);
    struct hc_facts facts;
    bool is_other = !hc_stat(NULL, path, &facts, NULL) && facts.kind == HC_REGULAR;
    for (size_t i = 0; is_other && i < search->publication->n_heads; i++)
        is_other = !is_at(&search->publication->heads[i], &facts);
    h5ckpt_status status = is_other ? examine_index(search, path, err) : H5CKPT_OK;
    if (search->is_referred_to || search->unread)
        search->owner = path;
    else
        free(path);
    return status;
}

static h5ckpt_status find_owner(struct owner_search *search, h5ckpt_error **err)
{
    h5ckpt_error *error = NULL;
    char *folder = hc_path_beside(search->path, "");
    h5ckpt_status status =
        folder ? hc_list(NULL, folder, examine_neighbour, search, &error) : hc_nomem(&error);
    free(folder);
    return hc_unless_files_fault(status, error, err);
}

h5ckpt_status hc_refuse_shard(const struct hc_publication *publication, const struct hc_head *head,
                              const char *path, bool may_be_indexed, h5ckpt_error **err)
{
    struct owner_search search = {publication, head, path};
    bool is_part = is_named_as_part(path + hc_folder_length(path));
    h5ckpt_status status = may_be_indexed && !is_part ? find_owner(&search, err) : H5CKPT_OK;
    if (!status && search.unread && (status = hc_require_format(search.unread, err)))
        hc_error_prefix(err, "cannot tell whether %s is a part of %s", path, search.owner);
    if (!status && (is_part || search.owner))
        status = hc_fail(err, H5CKPT_ERR_DUPLICATE,
                         "%s holds a part of %s, which replacing it would break; save to another path", path,
                         search.owner ? search.owner : "another checkpoint");
    free(search.owner);
    hc_map_free(&search.examined);
    return status;
}
