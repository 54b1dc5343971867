#include "storage/storage.h"

#include "base/error.h"
#include "base/path.h"
#include "base/system.h"
#include "storage/backend.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static const struct hc_storage *given_or_of(const struct hc_storage *folder, const char *path)
{
    return folder ? folder : hc_storage_of(path);
}

static h5ckpt_status examine(const struct hc_storage *folder, const char *name, bool follows_link,
                             struct hc_facts *facts, h5ckpt_error **err)
{
    folder = given_or_of(folder, name);
    *facts = (struct hc_facts){0};
    h5ckpt_error *error = NULL;
    h5ckpt_status status = folder->backend->stat(folder, name, follows_link, facts, &error);
    if (status && !facts->failure)
        *facts = (struct hc_facts){.failure = h5ckpt_error_errno(error) ? h5ckpt_error_errno(error) : EIO};
    hc_error_move(err, error);
    return status;
}

h5ckpt_status hc_stat(const struct hc_storage *folder, const char *name, struct hc_facts *facts,
                      h5ckpt_error **err)
{
    return examine(folder, name, true, facts, err);
}

h5ckpt_status hc_stat_link(const struct hc_storage *folder, const char *name, struct hc_facts *facts,
                           h5ckpt_error **err)
{
    return examine(folder, name, false, facts, err);
}

h5ckpt_status hc_look_for(const char *path, struct hc_facts *facts, h5ckpt_error **err)
{
    h5ckpt_error *error = NULL;
    h5ckpt_status status = hc_stat(NULL, path, facts, &error);
    int cause = facts->failure;
    bool is_barred =
        cause == EACCES || cause == EPERM || cause == ELOOP || cause == ENOTDIR || cause == ENAMETOOLONG;
    return hc_error_unless(is_barred, status, error, err);
}

static h5ckpt_status note_folder(void *facts, const char *name, h5ckpt_error **err)
{
    (void)name, (void)err;
    ((struct hc_facts *)facts)->kind = HC_FOLDER;
    return H5CKPT_ERR_CANCELLED;
}

h5ckpt_status hc_look_for_folder(const char *path, struct hc_facts *facts, h5ckpt_error **err)
{
    const struct hc_backend *backend = hc_storage_of(path)->backend;
    h5ckpt_status status = hc_look_for(path, facts, err);
    if (!status && !facts->kind && !facts->failure && !backend->rename)
        status = hc_list(NULL, path, note_folder, facts, err);
    return facts->kind ? H5CKPT_OK : status;
}

h5ckpt_status hc_list(const struct hc_storage *folder, const char *path, hc_name_visitor visit, void *context,
                      h5ckpt_error **err)
{
    folder = given_or_of(folder, path);
    return folder->backend->list(folder, path, visit, context, err);
}

h5ckpt_status hc_list_if_present(const char *path, hc_name_visitor visit, void *context, h5ckpt_error **err)
{
    h5ckpt_error *error = NULL;
    h5ckpt_status status = hc_list(NULL, path, visit, context, &error);
    return hc_error_unless(h5ckpt_error_errno(error) == ENOENT, status, error, err);
}

h5ckpt_status hc_remove(const struct hc_storage *folder, const char *name, h5ckpt_error **err)
{
    folder = given_or_of(folder, name);
    return folder->backend->remove(folder, name, err);
}

h5ckpt_status hc_clone(const struct hc_storage *folder, struct hc_clone clone, h5ckpt_error **err)
{
    folder = given_or_of(folder, clone.to);
    clone.folder = given_or_of(clone.folder, clone.from);
    if (clone.folder->backend != folder->backend)
        return hc_fail(err, H5CKPT_ERR_UNSUPPORTED, "%s lies in another kind of storage", clone.from);
    return folder->backend->clone(folder, &clone, err);
}

bool hc_has_rename(const struct hc_storage *folder)
{
    return folder->backend->rename != NULL;
}

h5ckpt_status hc_rename(const struct hc_storage *folder, const char *from, const char *to, bool may_replace,
                        h5ckpt_error **err)
{
    folder = given_or_of(folder, from);
    if (hc_has_rename(folder))
        return folder->backend->rename(folder, from, to, may_replace, err);
    h5ckpt_status status = hc_clone(folder, (struct hc_clone){folder, from, to, may_replace}, err);
    return status ? status : hc_remove(folder, from, err);
}

h5ckpt_status hc_refuse_existing(const char *name, h5ckpt_error **err)
{
    hc_error_set(err, EEXIST, "H5CKPT_SAVE_NO_REPLACE was given, but there is %s", name);
    return H5CKPT_ERR_DUPLICATE;
}

h5ckpt_status hc_follow_links(const char *path, char **target, h5ckpt_error **err)
{
    const struct hc_backend *backend = hc_storage_of(path)->backend;
    if (backend->follow_links)
        return backend->follow_links(path, target, err);
    return (*target = hc_format("%s", path)) ? H5CKPT_OK : hc_nomem(err);
}

h5ckpt_status hc_folder_open(const char *path, uint32_t flags, struct hc_storage **folder, h5ckpt_error **err)
{
    const struct hc_backend *backend = hc_storage_of(path)->backend;
    size_t length = hc_folder_length(path);
    if (!(*folder = hc_array(1, sizeof **folder + length + 1)))
        return hc_nomem(err);
    **folder = (struct hc_storage){backend, memcpy(*folder + 1, path, length)};
    return backend->open_folder ? backend->open_folder(*folder, flags, err) : H5CKPT_OK;
}

void hc_folder_close(struct hc_storage *folder, bool undoes)
{
    if (folder && folder->state)
        folder->backend->close_folder(folder, undoes);
    free(folder);
}

h5ckpt_status hc_folder_sync(const struct hc_storage *folder, const char *name, uint32_t flags,
                             h5ckpt_error **err)
{
    return folder->backend->sync && !(flags & H5CKPT_SAVE_NO_SYNC) ? folder->backend->sync(folder, name, err)
                                                                   : H5CKPT_OK;
}

bool hc_folder_claim(const struct hc_storage *folder, uint64_t token)
{
    return folder->backend->claims && !hc_lock_in_folder(folder->backend->claims(folder), token);
}

enum hc_claim_state hc_folder_test_claim(const struct hc_storage *folder, uint64_t token)
{
    int failure =
        folder->backend->claims ? hc_test_lock_in_folder(folder->backend->claims(folder), token) : ENOLCK;
    return !failure ? HC_UNCLAIMED : failure == EWOULDBLOCK ? HC_CLAIMED : HC_CLAIM_UNKNOWN;
}

bool hc_has_permissions(const struct hc_storage *folder)
{
    return folder->backend->limit_access != NULL;
}

h5ckpt_status hc_folder_limit_access(struct hc_storage *folder, const char *name, const char *spare,
                                     h5ckpt_error **err)
{
    return folder->backend->limit_access ? folder->backend->limit_access(folder, name, spare, err)
                                         : H5CKPT_OK;
}
