/* Staging a checkpoint's files beside their places. commit.c puts them there. */
#include "storage/publish.h"

#include "base/error.h"
#include "base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

h5ckpt_status hc_refuse_existing(const char *name, h5ckpt_error **err)
{
    hc_error_set(err, EEXIST, "H5CKPT_SAVE_NO_REPLACE was given, but there is %s", name);
    return H5CKPT_ERR_DUPLICATE;
}

/* A rename would leave the descriptor with the old file, and writing over content would not be atomic. */
static h5ckpt_status open_descriptor(struct hc_publication *publication, h5ckpt_error **err)
{
    struct stat about;
    if (stat(publication->path, &about) != 0)
        return hc_fail_errno(err, errno, "cannot examine the descriptor");
    if (!S_ISREG(about.st_mode) || about.st_size)
        return hc_fail(err, H5CKPT_ERR_INVALID,
                       "the path names a descriptor, which must be of an empty file: this one %s",
                       S_ISREG(about.st_mode) ? "has content" : "is not a regular file");
    publication->main.fd = open(publication->path, O_WRONLY | O_CLOEXEC);
    return publication->main.fd < 0 ? hc_fail_errno(err, errno, "cannot open the descriptor") : H5CKPT_OK;
}

h5ckpt_status hc_publish_begin(struct hc_publication *publication, const char *path, uint32_t flags,
                               h5ckpt_error **err)
{
    *publication =
        (struct hc_publication){.path = hc_format("%s", path),
                                .folder = -1,
                                .token = hc_token_new(),
                                .flags = flags,
                                .place = hc_names_descriptor(path) ? HC_IN_DESCRIPTOR : HC_IN_FOLDER,
                                .main = {-1, !(flags & H5CKPT_SAVE_NO_SYNC)}};
    if (!publication->path)
        return hc_nomem(err);
    publication->name = publication->path + hc_folder_length(path);
    if (publication->place == HC_IN_DESCRIPTOR)
        return open_descriptor(publication, err);
    h5ckpt_status status = hc_open_folder_of(path, &publication->folder, err);
    /* The lock tells a sweep that this save is alive. It is not on the temporary, since some mounts rename
     * only closed files. */
    if (!status && hc_lock_in_folder(publication->folder, publication->token))
        publication->token = hc_token_without_host(publication->token);
    return status;
}

h5ckpt_status hc_publish_begin_in_new_folder(struct hc_publication *publication, const char *path,
                                             uint32_t flags, h5ckpt_error **err)
{
    char *folder = hc_path_beside(path, "");
    hc_made_folders made = {0};
    *publication = HC_NO_PUBLICATION;
    h5ckpt_status status = folder ? hc_make_folders(folder, flags, &made, err) : hc_nomem(err);
    if (!status)
        status = hc_publish_begin(publication, path, flags, err);
    publication->made_folders = made;
    free(folder);
    return status;
}

void hc_publish_to_memory(struct hc_publication *publication)
{
    *publication = HC_NO_PUBLICATION;
    publication->place = HC_IN_MEMORY;
    publication->name = "";
}

h5ckpt_status hc_publish_allow_several(const struct hc_publication *publication, h5ckpt_error **err)
{
    if (publication->place == HC_IN_FOLDER)
        return H5CKPT_OK;
    return hc_fail(err, H5CKPT_ERR_UNSUPPORTED, "a checkpoint in several files cannot go to %s",
                   publication->place == HC_IN_MEMORY ? "memory" : "a descriptor");
}

/* Of the old files, the first counts, or a later one that keeps more people out. */
static h5ckpt_status inherit_access(struct hc_publication *publication, const char *path,
                                    const struct stat *about, h5ckpt_error **err)
{
    const mode_t readers = S_IRGRP | S_IROTH, known = publication->access.mode & readers,
                 found = about->st_mode & readers;
    if (publication->has_access && (found == known || found & ~known))
        return H5CKPT_OK;
    /* A part is read-only, which says nothing about the main file. */
    bool stays_writable =
        publication->has_access && publication->access.mode & S_IWUSR && !(about->st_mode & HC_WRITE_BITS);
    publication->has_access = true;
    free(publication->access.acl);
    int failure = hc_access_read(path, about, &publication->access);
    if (failure == ENOMEM)
        return hc_nomem(err);
    if (stays_writable)
        hc_access_limit_writers(&publication->access, true);
    return failure ? hc_fail_errno(err, failure, "cannot read the ACL of %s", path) : H5CKPT_OK;
}

static h5ckpt_status check_replaceable(const struct hc_publication *publication, const char *name,
                                       const struct stat *about, h5ckpt_error **err)
{
    if (S_ISDIR(about->st_mode))
        return hc_fail_errno(err, EISDIR, "cannot replace %s", name);
    if (!S_ISREG(about->st_mode))
        return hc_fail(err, H5CKPT_ERR_INVALID, "%s exists and is not a regular file", name);
    return publication->flags & H5CKPT_SAVE_NO_REPLACE ? hc_refuse_existing(name, err) : H5CKPT_OK;
}

/* Looks at a name that the commit will take. about->st_mode stays 0 if nothing is there. */
static h5ckpt_status examine(struct hc_publication *publication, const char *name, struct stat *about,
                             h5ckpt_error **err)
{
    char *path = hc_path_beside(publication->path, name);
    if (!path)
        return hc_nomem(err);
    h5ckpt_status status = H5CKPT_OK;
    if (stat(path, about) == 0)
        status = check_replaceable(publication, path, about, err);
    else if (errno == ENOENT)
        *about = (struct stat){0};
    else
        status = hc_fail_errno(err, errno, "cannot examine %s", path);
    if (!status && about->st_mode)
        status = inherit_access(publication, path, about, err);
    free(path);
    return status;
}

h5ckpt_status hc_publish_add_head(struct hc_publication *publication, const char *name, h5ckpt_error **err)
{
    struct stat about;
    const char *copy = hc_arena_string(&publication->arena, name);
    h5ckpt_status status = copy ? examine(publication, name, &about, err) : hc_nomem(err);
    if (!status)
        publication->heads[publication->n_heads++] =
            (struct hc_head){copy, about.st_mode != 0, about.st_dev, about.st_ino};
    return status;
}

h5ckpt_status hc_publish_heed_access(struct hc_publication *publication, const char *name, h5ckpt_error **err)
{
    char *path = hc_path_beside(publication->path, name);
    struct stat about;
    h5ckpt_status status = path ? H5CKPT_OK : hc_nomem(err);
    if (!status && stat(path, &about) == 0 && S_ISREG(about.st_mode))
        status = inherit_access(publication, path, &about, err);
    free(path);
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

/* The umask cannot be read without changing it, and a folder's default ACL overrides it. */
static int probe_access(struct hc_publication *publication)
{
    struct hc_file_name name =
        hc_staging_name(publication->name, publication->token, (uint32_t)hc_unique_number(), ".tmp");
    char *path = hc_path_beside(publication->path, name.text);
    if (!path)
        return ENOMEM;
    struct stat about;
    int fd = openat(publication->folder, name.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    int failure =
        fd < 0 || fstat(fd, &about) != 0 ? errno : hc_access_read(path, &about, &publication->access);
    if (fd >= 0) {
        close(fd);
        (void)unlinkat(publication->folder, name.text, 0);
    }
    free(path);
    return failure;
}

void hc_publish_fix_access(struct hc_publication *publication)
{
    if (publication->place != HC_IN_FOLDER || publication->has_access)
        return;
    publication->access_failure = probe_access(publication);
    publication->has_access = true;
}

static int apply_access(const struct hc_publication *publication, int fd, bool is_read_only)
{
    struct hc_access access;
    int failure = hc_access_copy(&access, &publication->access);
    if (!failure && is_read_only)
        hc_access_limit_writers(&access, false);
    if (!failure)
        failure = hc_access_apply(fd, &access);
    free(access.acl);
    return failure;
}

enum file_kind { TEMPORARY, SHARD, PART };

/* Notes the name, so that a failure deletes the file. A part is read-only, since an edit would reach every
 * checkpoint that has a hard link to it. */
static h5ckpt_status create(struct hc_publication *publication, const char *name, enum file_kind kind,
                            struct hc_sink *sink, h5ckpt_error **err)
{
    h5ckpt_status status = hc_publish_allow_several(publication, err);
    if (status)
        return status;
    hc_name_list *list = kind == TEMPORARY ? &publication->temporaries : &publication->parts;
    const char *copy = hc_arena_string(&publication->arena, name);
    if (!copy || !HC_RESERVE(list, list->count + 1) || publication->access_failure == ENOMEM)
        return hc_nomem(err);
    if (publication->access_failure)
        return hc_fail_errno(err, publication->access_failure, "cannot create %s", name);
    /* Private at first, since a descriptor that a stranger opens now would outlast any later mode. */
    mode_t mode = publication->has_access ? 0600 : kind == PART ? 0444 : 0666;
    *sink = (struct hc_sink){.is_durable = !(publication->flags & H5CKPT_SAVE_NO_SYNC)};
    sink->fd = openat(publication->folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (sink->fd < 0)
        return hc_fail_errno(err, errno, "cannot create %s", name);
    list->items[list->count++] = copy;
    int failure = publication->has_access ? apply_access(publication, sink->fd, kind == PART) : 0;
    if (!failure)
        return H5CKPT_OK;
    close(sink->fd);
    sink->fd = -1;
    return failure == ENOMEM ? hc_nomem(err)
                             : hc_fail_errno(err, failure, "cannot set the permissions of %s", name);
}

static const char *last_of(const hc_name_list *list)
{
    return list->items[list->count - 1];
}

h5ckpt_status hc_publish_create_main(struct hc_publication *publication, h5ckpt_error **err)
{
    if (publication->place != HC_IN_FOLDER || publication->main.fd >= 0)
        return H5CKPT_OK;
    h5ckpt_status status = create(publication, hc_temporary_name(publication->name, publication->token).text,
                                  TEMPORARY, &publication->main, err);
    if (!status)
        publication->heads[0].successor = last_of(&publication->temporaries);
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
    struct stat about;
    struct hc_staged_shard shard = {hc_arena_string(&publication->arena, name)};
    h5ckpt_status status = shard.name && HC_RESERVE(&publication->shards, publication->shards.count + 1)
                               ? examine(publication, name, &about, err)
                               : hc_nomem(err);
    if (!status)
        status = create(publication, staging_name(publication, name).text, SHARD, sink, err);
    if (status)
        return status;
    shard.staging_name = last_of(&publication->parts);
    shard.exists = about.st_mode != 0;
    publication->overwrites_shards |= shard.exists;
    publication->shards.items[publication->shards.count++] = shard;
    return H5CKPT_OK;
}

h5ckpt_status hc_publish_close_file(const struct hc_sink *sink, h5ckpt_status status, h5ckpt_error **err)
{
    int failure = status || !sink->is_durable ? 0 : hc_sync(sink->fd);
    if (failure)
        status = hc_fail_errno(err, failure, "cannot sync");
    /* NFS reports a failed write only here, and a mounted bucket a failed upload. */
    if (close(sink->fd) != 0 && errno != EINTR && !status)
        status = hc_fail_errno(err, errno, "cannot close");
    return status;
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
    *name = last_of(temporaries);
    return hc_publish_close_file(&sink, hc_sink_write(&sink, 0, text->data, text->length, err), err);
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
        (void)unlinkat(publication->folder, names->items[i], 0);
}

void hc_publish_end(struct hc_publication *publication)
{
    if (!publication->committed)
        delete_all(publication, &publication->parts);
    delete_all(publication, &publication->temporaries);
    if (publication->place == HC_IN_DESCRIPTOR && publication->main.fd >= 0 && !publication->committed)
        (void)!ftruncate(publication->main.fd, 0);
    if (publication->main.fd >= 0)
        close(publication->main.fd);
    if (publication->folder >= 0)
        close(publication->folder);
    hc_made_folders_free(&publication->made_folders, !publication->committed);
    hc_arena_free(&publication->arena);
    free(publication->main.bytes);
    free(publication->access.acl);
    free(publication->shards.items);
    free(publication->parts.items);
    free(publication->temporaries.items);
    free(publication->path);
}
