#include "registry/replace.h"

#include "base/error.h"
#include "catalog/lookup.h"
#include "registry/garbage.h"
#include "registry/registry.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool is_out_of_reach(const h5ckpt_error *error)
{
    int cause = h5ckpt_error_errno(error);
    return cause == EACCES || cause == EPERM || cause == ELOOP || cause == ENOTDIR || cause == ENAMETOOLONG ||
           cause == ENXIO || cause == ESTALE;
}

h5ckpt_status hc_unless_files_fault(h5ckpt_status status, h5ckpt_error *error, h5ckpt_error **err)
{
    bool is_ours = status == H5CKPT_ERR_NOMEM || (status == H5CKPT_ERR_IO && !is_out_of_reach(error));
    return hc_error_unless(!is_ours, status, error, err);
}

struct sighting {
    h5ckpt_format format;
    bool is_out_of_reach;
};

/* Tells a file's format and, given `references`, fills them in. */
static h5ckpt_status look_at(const struct hc_storage *folder, const char *name,
                             struct hc_references *references, struct sighting *seen, h5ckpt_error **err)
{
    h5ckpt_error *error = NULL;
    struct hc_probe probe = {0};
    const struct hc_format *format = NULL;
    h5ckpt_status status = hc_file_open(folder, name, &probe.file, &error);
    if (!status)
        status = hc_probe(&probe, true, &format, &error);
    if (format && format->list_references && references)
        status = format->list_references(&probe, references, &error);
    *seen = (struct sighting){format ? format->id : H5CKPT_FORMAT_AUTO, is_out_of_reach(error)};
    hc_probe_end(&probe);
    h5ckpt_close(probe.file);
    return hc_unless_files_fault(status, error, err);
}

h5ckpt_status hc_format_beside(const struct hc_publication *publication, const char *name,
                               h5ckpt_format *format, h5ckpt_error **err)
{
    struct hc_facts facts;
    *format = H5CKPT_FORMAT_AUTO;
    /* Merely opening a device or a FIFO can have effects. */
    if (!hc_stat(publication->folder, name, &facts, NULL) && facts.kind != HC_REGULAR)
        return H5CKPT_OK;
    struct sighting seen;
    h5ckpt_status status = look_at(publication->folder, name, NULL, &seen, err);
    *format = seen.format;
    return status;
}

/* NULL for a file in another folder, which other checkpoints may use without our seeing them. */
static const char *name_in_folder(const char *name)
{
    while (!strncmp(name, "./", 2))
        name += 1 + strspn(name + 1, "/");
    return strchr(name, '/') ? NULL : name;
}

struct access_search {
    struct hc_publication *publication;
    char last[sizeof(struct hc_file_name)];
};

static h5ckpt_status heed_shard(void *context, const char *name, h5ckpt_error **err)
{
    struct access_search *search = context;
    /* An index names a shard once for each of its tensors. */
    if (!name_in_folder(name) || !strcmp(name, search->last))
        return H5CKPT_OK;
    snprintf(search->last, sizeof search->last, "%s", name);
    return hc_folder_limit_access(search->publication->folder, name, NULL, err);
}

h5ckpt_status hc_replace_head(struct hc_publication *publication, const char *name, h5ckpt_error **err)
{
    h5ckpt_status status = hc_publish_add_head(publication, name, err);
    if (status || !publication->heads[publication->n_heads - 1].exists ||
        !hc_has_permissions(publication->folder))
        return status;
    struct sighting seen;
    struct hc_references references = {heed_shard, &(struct access_search){publication}};
    status = look_at(publication->folder, name, &references, &seen, err);
    return status || !references.token
               ? status
               : hc_folder_limit_access(publication->folder, hc_part_name(name, references.token, 0, 0).text,
                                        NULL, err);
}

h5ckpt_status hc_replace_begin(struct hc_publication *publication, const char *path, uint32_t flags,
                               h5ckpt_error **err)
{
    char *target = NULL;
    *publication = (struct hc_publication){0};
    h5ckpt_status status = flags & HC_SAVE_OF_STEP ? H5CKPT_OK : hc_follow_links(path, &target, err);
    if (!status)
        status = hc_publish_begin(publication, target ? target : path, flags, err);
    free(target);
    if (status || !hc_publish_is_in_folder(publication))
        return status;
    h5ckpt_format format = H5CKPT_FORMAT_AUTO;
    char *index = hc_format("%s" HC_INDEX_SUFFIX, publication->name);
    status = index ? hc_replace_head(publication, publication->name, err) : hc_nomem(err);
    if (!status)
        status = hc_format_beside(publication, index, &format, err);
    if (!status && format == H5CKPT_FORMAT_SAFETENSORS)
        status = hc_replace_head(publication, index, err);
    free(index);
    return status;
}

static bool is_file_of(const h5ckpt_file *file, struct hc_identity identity)
{
    for (uint32_t number = 0; number < hc_stored_count(file); number++) {
        if (hc_is_same_file(hc_stored_identity(file, number), identity))
            return true;
    }
    return false;
}

h5ckpt_status hc_spare_input(struct hc_publication *publication, const h5ckpt_file *input,
                             const h5ckpt_entry *left_out, h5ckpt_error **err)
{
    publication->spared = input;
    for (const struct hc_head *head = publication->heads; head < publication->heads + publication->n_heads;
         head++) {
        /* Bytes in memory or behind callbacks may have come from anywhere. */
        bool is_known = hc_file_has_path(input);
        if (head->exists && (!is_known || is_file_of(input, head->identity)))
            return hc_fail(err, H5CKPT_ERR_UNSUPPORTED,
                           "it would replace %s without %s (%s); exclude that, or convert to another path",
                           is_known ? "its input" : "what may be its input", hc_key_label(left_out).text,
                           left_out->problem->message);
    }
    return H5CKPT_OK;
}

struct survey {
    struct hc_publication *publication;
    struct hc_old_files old;
    struct hc_map superseded;
    uint64_t token; /* of the old head's parts */
    bool has_unreadable_index;
};

static bool add_once(struct hc_map *set, const char *name)
{
    return hc_map_find(set, name, strlen(name), NULL) || hc_map_add(set, name, strlen(name), 0);
}

static h5ckpt_status note_superseded(void *context, const char *name, h5ckpt_error **err)
{
    struct survey *survey = context;
    name = name_in_folder(name);
    if (!name || hc_map_find(&survey->superseded, name, strlen(name), NULL))
        return H5CKPT_OK;
    const char *copy = hc_arena_string(&survey->publication->arena, name);
    return copy && add_once(&survey->superseded, name) && HC_APPEND(&survey->old.superseded, copy)
               ? H5CKPT_OK
               : hc_nomem(err);
}

static h5ckpt_status note_in_use(void *context, const char *name, h5ckpt_error **err)
{
    struct survey *survey = context;
    name = name_in_folder(name);
    return !name || add_once(&survey->old.in_use, name) ? H5CKPT_OK : hc_nomem(err);
}

static bool shares_stem(const char *own, const char *name)
{
    const char *ending = strrchr(own, '.');
    size_t length = ending ? (size_t)(ending - own) : strlen(own);
    return !strncmp(name, own, length) && name[length] == '.';
}

/* Only an index or a manifest has shards. Parsing every file would make a save cost what the folder holds, so
 * those are looked for under the names that their copies are given. */
static bool may_be_head(const struct hc_publication *publication, const char *name)
{
    const char *own = publication->name, *ending = strrchr(own, '.');
    return !hc_ends_with(name, ".part") && !hc_ends_with(name, ".tmp") &&
           (strstr(name, ".json") || strstr(name, ending ? ending : own) || shares_stem(own, name));
}

/* A symbolic link to a head is no other checkpoint, but a hard link keeps the old one. */
static bool is_link_to_head(const struct hc_publication *publication, const char *name,
                            struct hc_identity identity)
{
    struct hc_facts own;
    for (size_t i = 0; i < publication->n_heads; i++) {
        const struct hc_head *head = &publication->heads[i];
        if (head->exists && hc_is_same_file(identity, head->identity))
            return !hc_stat_link(publication->folder, name, &own, NULL) && own.kind == HC_LINK;
    }
    return false;
}

static h5ckpt_status look_at_neighbour(void *context, const char *name, h5ckpt_error **err)
{
    struct survey *survey = context;
    const struct hc_publication *publication = survey->publication;
    bool may_refer = may_be_head(publication, name) && !hc_publish_has_head(publication, name);
    struct hc_facts facts = {0};
    if (publication->spared || may_refer)
        (void)hc_stat(publication->folder, name, &facts, NULL);
    if (publication->spared &&
        (facts.failure || (facts.kind && is_file_of(publication->spared, facts.identity))))
        return note_in_use(survey, name, err);
    if (!may_refer ||
        (facts.kind && (facts.kind != HC_REGULAR || is_link_to_head(publication, name, facts.identity))))
        return H5CKPT_OK;
    struct sighting seen;
    struct hc_references references = {note_in_use, survey};
    h5ckpt_status status = look_at(publication->folder, name, &references, &seen, err);
    survey->has_unreadable_index |=
        seen.is_out_of_reach && (shares_stem(publication->name, name) || strstr(name, HC_INDEX_SUFFIX));
    return status;
}

static h5ckpt_status look_at_head(struct survey *survey, const char *name, h5ckpt_error **err)
{
    struct sighting seen;
    struct hc_references references = {note_superseded, survey};
    h5ckpt_status status = look_at(survey->publication->folder, name, &references, &seen, err);
    if (references.token)
        survey->token = references.token;
    return status;
}

/* The checkpoint is whole without a sweep, so what cannot be deleted stays for the next save. Without parts
 * there is garbage only after a kill, and the search for it may cost no more than the save did. */
static void sweep_after(const struct hc_publication *publication, uint64_t old_token)
{
    enum { LEAST_NAMES = 256, BYTES_PER_NAME = 16 << 10 };
    struct hc_sweep_scope scope = {.target = publication->name, .token = old_token};
    if (!old_token && !publication->parts.count)
        scope.max_names = LEAST_NAMES + publication->main.size / BYTES_PER_NAME;
    struct hc_known_files known = {0};
    /* The commit has just synced the folder. */
    (void)hc_sweep(publication->folder, scope, H5CKPT_SAVE_NO_SYNC, &known, NULL);
    hc_known_files_free(&known);
}

h5ckpt_status hc_replace_commit(struct hc_publication *publication, h5ckpt_error **err)
{
    struct survey survey = {publication};
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && i < publication->n_heads; i++)
        status = look_at_head(&survey, publication->heads[i].name, err);
    if (!status && (survey.old.superseded.count || publication->overwrites_shards))
        status = hc_list(publication->folder, "", look_at_neighbour, &survey, err);
    if (survey.has_unreadable_index)
        survey.old.superseded.count = 0;
    if (!status)
        status = hc_publish_commit(publication, &survey.old, err);
    if (!status && hc_publish_is_in_folder(publication) && !publication->spared &&
        !(publication->flags & HC_SAVE_OF_STEP))
        sweep_after(publication, survey.token);
    free(survey.old.superseded.items);
    hc_map_free(&survey.old.in_use);
    hc_map_free(&survey.superseded);
    return status;
}
