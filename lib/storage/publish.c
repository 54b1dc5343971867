/* Staging a checkpoint's files beside their places. commit.c puts them there. */
#include "storage/publish.h"

#include "base/error.h"
#include "base/system.h"
#include "storage/backend.h"
#include "storage/file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static struct hc_sink new_sink(const struct hc_publication *publication, const char *name)
{
    return (struct hc_sink){publication->folder, name,
                            .is_durable = !(publication->flags & H5CKPT_SAVE_NO_SYNC)};
}

static h5ckpt_status begin_sole_file(struct hc_publication *publication, struct hc_storage storage,
                                     h5ckpt_error **err)
{
    if (!(publication->folder = hc_array(1, sizeof storage)))
        return hc_nomem(err);
    *publication->folder = storage;
    publication->main = new_sink(publication, publication->path);
    return hc_sink_create(&publication->main, err);
}

h5ckpt_status hc_publish_begin(struct hc_publication *publication, const char *path, uint32_t flags,
                               h5ckpt_error **err)
{
    *publication = (struct hc_publication){
        .path = hc_format("%s", path ? path : ""), .token = hc_token_new(), .flags = flags};
    if (!publication->path)
        return hc_nomem(err);
    publication->name = publication->path + hc_folder_length(publication->path);
    if (!path)
        return begin_sole_file(publication, hc_in_memory((h5ckpt_bytes){0}), err);
    if (hc_names_descriptor(path))
        return begin_sole_file(publication, (struct hc_storage){&hc_descriptor_backend, ""}, err);
    h5ckpt_status status = hc_folder_open(path, flags, &publication->folder, err);
    if (!status && !hc_folder_claim(publication->folder, publication->token))
        publication->token = hc_token_without_host(publication->token);
    return status;
}

bool hc_publish_is_in_folder(const struct hc_publication *publication)
{
    return !publication->folder->backend->sole_file;
}

h5ckpt_status hc_publish_allow_several(const struct hc_publication *publication, h5ckpt_error **err)
{
    return hc_publish_is_in_folder(publication)
               ? H5CKPT_OK
               : hc_fail(err, H5CKPT_ERR_UNSUPPORTED, "a checkpoint in several files cannot go to %s",
                         publication->folder->backend->sole_file);
}

/* Looks at a name that the commit will take. */
static h5ckpt_status examine(struct hc_publication *publication, const char *name, struct hc_facts *facts,
                             h5ckpt_error **err)
{
    const char *folder = publication->folder->prefix;
    h5ckpt_status status = hc_stat(publication->folder, name, facts, err);
    if (status || facts->kind == HC_ABSENT)
        return status;
    if (facts->kind == HC_FOLDER)
        return hc_fail_errno(err, EISDIR, "cannot replace %s%s", folder, name);
    if (facts->kind != HC_REGULAR)
        return hc_fail(err, H5CKPT_ERR_INVALID, "%s%s exists and is not a regular file", folder, name);
    return publication->flags & H5CKPT_SAVE_NO_REPLACE
               ? hc_refuse_existing(name, err)
               : hc_folder_limit_access(publication->folder, name, NULL, err);
}

h5ckpt_status hc_publish_add_head(struct hc_publication *publication, const char *name, h5ckpt_error **err)
{
    struct hc_facts facts;
    const char *copy = hc_arena_string(&publication->arena, name);
    h5ckpt_status status = copy ? examine(publication, name, &facts, err) : hc_nomem(err);
    if (!status)
        publication->heads[publication->n_heads++] =
            (struct hc_head){copy, facts.kind != HC_ABSENT, facts.identity};
    return status;
}

bool hc_publish_has_head(const struct hc_publication *publication, const char *name)
{
    for (size_t i = 0; i < publication->n_heads; i++) {
        if (!strcmp(name, publication->heads[i].name))
            return true;
    }
    return false;
}

void hc_publish_fix_access(struct hc_publication *publication)
{
    struct hc_file_name spare =
        hc_staging_name(publication->name, publication->token, (uint32_t)hc_unique_number(), ".tmp");
    (void)hc_folder_limit_access(publication->folder, NULL, spare.text, NULL);
}

enum file_kind { MAIN_FILE, TEMPORARY, SHARD, PART };

/* Notes the name, so that a failure deletes the file. A part is read-only, since an edit would reach every
 * checkpoint that has a hard link to it. */
static h5ckpt_status create(struct hc_publication *publication, const char *name, enum file_kind kind,
                            struct hc_sink *sink, h5ckpt_error **err)
{
    h5ckpt_status status = hc_publish_allow_several(publication, err);
    if (status)
        return status;
    hc_name_list *list = kind <= TEMPORARY ? &publication->temporaries : &publication->parts;
    const char *copy = hc_arena_string(&publication->arena, name);
    if (!copy || !HC_RESERVE(list, list->count + 1))
        return hc_nomem(err);
    *sink = new_sink(publication, copy);
    sink->target = kind == MAIN_FILE ? publication->heads[0].name : NULL;
    sink->is_read_only = kind == PART;
    if (!(status = hc_sink_create(sink, err)))
        list->items[list->count++] = copy;
    return status;
}

h5ckpt_status hc_publish_create_main(struct hc_publication *publication, h5ckpt_error **err)
{
    if (publication->main.folder)
        return H5CKPT_OK;
    h5ckpt_status status = create(publication, hc_temporary_name(publication->name, publication->token).text,
                                  MAIN_FILE, &publication->main, err);
    if (!status)
        publication->heads[0].successor = publication->main.name;
    return status;
}

h5ckpt_status hc_publish_create_part(struct hc_publication *publication, const char *name,
                                     struct hc_sink *sink, h5ckpt_error **err)
{
    return create(publication, name, PART, sink, err);
}

/* An interim head refers to a shard by this name, so it keeps the ending that tells other programs its
 * format. */
static struct hc_file_name staging_name(const struct hc_publication *publication, const char *name)
{
    const char *dot = strrchr(name, '.');
    return hc_staging_name(publication->name, publication->token, publication->shards.count, dot ? dot : "");
}

h5ckpt_status hc_publish_create_shard(struct hc_publication *publication, const char *name,
                                      struct hc_sink *sink, h5ckpt_error **err)
{
    struct hc_facts facts;
    struct hc_staged_shard shard = {hc_arena_string(&publication->arena, name)};
    h5ckpt_status status = shard.name && HC_RESERVE(&publication->shards, publication->shards.count + 1)
                               ? examine(publication, name, &facts, err)
                               : hc_nomem(err);
    if (!status)
        status = create(publication, staging_name(publication, name).text, SHARD, sink, err);
    if (status)
        return status;
    shard.staging_name = sink->name;
    shard.exists = facts.kind != HC_ABSENT;
    publication->overwrites_shards |= shard.exists;
    publication->shards.items[publication->shards.count++] = shard;
    return H5CKPT_OK;
}

h5ckpt_status hc_publish_share_part(struct hc_publication *publication, const h5ckpt_file *file,
                                    uint32_t number, const char *name, bool *is_shared, h5ckpt_error **err)
{
    *is_shared = false;
    const char *copy = hc_arena_string(&publication->arena, name);
    if (!copy || !HC_RESERVE(&publication->parts, publication->parts.count + 1))
        return hc_nomem(err);
    struct hc_identity opened = hc_stored_identity(file, number);
    struct hc_file_name main = hc_temporary_name(publication->name, publication->token);
    h5ckpt_status status = hc_clone(
        publication->folder,
        (struct hc_clone){
            .from = hc_stored_name(file, number), .to = name, .identity = &opened, .like = main.text},
        NULL);
    if ((*is_shared = !status))
        publication->parts.items[publication->parts.count++] = copy;
    return status == H5CKPT_ERR_NOMEM ? hc_nomem(err) : H5CKPT_OK;
}

static h5ckpt_status stage_text(struct hc_publication *publication, const struct hc_text *text,
                                const char **name, h5ckpt_error **err)
{
    hc_name_list *temporaries = &publication->temporaries;
    struct hc_sink sink;
    h5ckpt_status status = create(
        publication, hc_staging_name(publication->name, publication->token, temporaries->count, ".tmp").text,
        TEMPORARY, &sink, err);
    if (status)
        return status;
    *name = sink.name;
    return hc_sink_close(&sink, hc_sink_write(&sink, 0, text->data, text->length, err), err);
}

h5ckpt_status hc_publish_write_head(struct hc_publication *publication, struct hc_head *head,
                                    hc_head_writer write, void *context, h5ckpt_error **err)
{
    const struct hc_staged_shard *shards = publication->shards.items;
    const char **names = hc_array(publication->shards.count, sizeof *names);
    struct hc_text text = {0};
    h5ckpt_status status = names ? H5CKPT_OK : hc_nomem(err);
    for (int is_interim = 0; !status && is_interim <= publication->overwrites_shards; is_interim++) {
        for (size_t i = 0; i < publication->shards.count; i++)
            names[i] = is_interim ? shards[i].staging_name : shards[i].name;
        hc_text_clear(&text);
        status = write(context, names, &text, err);
        if (!status)
            status = stage_text(publication, &text, is_interim ? &head->interim : &head->successor, err);
    }
    hc_text_free(&text);
    free(names);
    return status;
}

/* What cannot be deleted is a leftover, and the error that led here matters more. */
static void delete_all(const struct hc_publication *publication, const hc_name_list *names)
{
    for (size_t i = 0; i < names->count; i++)
        (void)hc_remove(publication->folder, names->items[i], NULL);
}

void hc_publish_end(struct hc_publication *publication)
{
    hc_sink_release(&publication->main);
    if (!publication->committed)
        delete_all(publication, &publication->parts);
    delete_all(publication, &publication->temporaries);
    hc_folder_close(publication->folder, !publication->committed);
    hc_arena_free(&publication->arena);
    free(publication->shards.items);
    free(publication->parts.items);
    free(publication->temporaries.items);
    free(publication->path);
}

static h5ckpt_status copy_bytes(const struct hc_storage *folder, const char *name, struct hc_sink *sink,
                                h5ckpt_error **err)
{
    enum { COPIED_AT_ONCE = 16 << 20 };
    h5ckpt_file *file = NULL;
    char *buffer = hc_aligned(COPIED_AT_ONCE);
    h5ckpt_status status = buffer ? hc_file_open(folder, name, &file, err) : hc_nomem(err);
    if (!status)
        status = hc_sink_reserve(sink, hc_stored_size(file, 0), err);
    for (uint64_t at = 0; !status && at < hc_stored_size(file, 0); at += COPIED_AT_ONCE) {
        size_t size = hc_min(hc_stored_size(file, 0) - at, COPIED_AT_ONCE);
        status = hc_file_read(file, 0, at, buffer, size, err);
        if (!status)
            status = hc_sink_write(sink, at, buffer, size, err);
    }
    h5ckpt_close(file);
    free(buffer);
    return status;
}

h5ckpt_status hc_publish_copy(const struct hc_storage *folder, const char *from, const char *to,
                              uint32_t flags, const char *like, h5ckpt_error **err)
{
    struct hc_publication publication;
    h5ckpt_status status = hc_publish_begin(&publication, to, flags, err);
    if (!status)
        status = hc_publish_add_head(&publication, publication.name, err);
    if (!status && like)
        status = hc_folder_limit_access(publication.folder, like, NULL, err);
    if (!status)
        status = hc_publish_create_main(&publication, err);
    if (!status)
        status = copy_bytes(folder, from, &publication.main, err);
    if (!status)
        status = hc_publish_commit(&publication, &(struct hc_old_files){0}, err);
    hc_publish_end(&publication);
    if (status)
        hc_error_prefix(err, "cannot copy %s to %s", from, to);
    return status;
}
