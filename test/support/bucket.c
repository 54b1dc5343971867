#include "bucket.h"

#include "base/error.h"
#include "storage/backend.h"
#include "storage/posix/posix.h"
#include "storage/storage.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool is_in_use, (*request_fails)(void);
static const struct hc_storage disk = {&hc_posix_backend, ""};

struct key {
    char text[512];
};

static struct key key_of(const struct hc_storage *folder, const char *name)
{
    struct key key;
    snprintf(key.text, sizeof key.text, "%s%s", folder->prefix, name);
    return key;
}

static struct key upload_of(const char *name)
{
    return key_of(&(struct hc_storage){.prefix = BUCKET_UPLOADS "/"},
                  strrchr(name, '/') ? strrchr(name, '/') + 1 : name);
}

static h5ckpt_status request(const char *name, h5ckpt_error **err)
{
    return request_fails && request_fails() ? hc_fail_errno(err, EIO, "the request for %s failed", name)
                                            : H5CKPT_OK;
}

/* What follows is the server's side, which does not fail. */
static void require(bool holds)
{
    if (!holds)
        abort();
}

static struct hc_facts facts_of(const char *key)
{
    struct hc_facts facts;
    require(!hc_stat(&disk, key, &facts, NULL));
    return facts.kind == HC_REGULAR ? facts : (struct hc_facts){0};
}

static h5ckpt_status complete(struct key upload, struct key key, bool may_replace, h5ckpt_error **err)
{
    (void)mkdir("run", 0777);
    if (!may_replace && facts_of(key.text).kind)
        return hc_refuse_existing(key.text, err);
    if (rename(upload.text, key.text) == 0)
        return H5CKPT_OK;
    hc_error_set(err, ENOENT, "there is no upload for %s", key.text);
    return H5CKPT_ERR_NOT_FOUND;
}

static h5ckpt_status no_such_key(const char *key, h5ckpt_error **err)
{
    hc_error_set(err, ENOENT, "there is no object %s", key);
    return H5CKPT_ERR_NOT_FOUND;
}

static h5ckpt_status open_object(struct hc_store *store, struct hc_stored_file *stored, h5ckpt_error **err)
{
    struct key key = key_of(&store->storage, stored->name);
    h5ckpt_status status = request(key.text, err);
    struct hc_facts facts = facts_of(key.text);
    stored->size = facts.size;
    stored->identity = facts.identity;
    return status || facts.kind ? status : no_such_key(key.text, err);
}

static h5ckpt_status read_object(struct hc_store *store, const struct hc_stored_file *stored, uint64_t offset,
                                 void *buffer, size_t size, h5ckpt_error **err)
{
    struct key key = key_of(&store->storage, stored->name);
    h5ckpt_status status = request(key.text, err);
    int fd = status ? -1 : open(key.text, O_RDONLY);
    struct stat about;
    if (!status &&
        (fd < 0 || fstat(fd, &about) != 0 || !hc_is_same_file(hc_posix_identity(&about), stored->identity) ||
         pread(fd, buffer, size, (off_t)offset) != (ssize_t)size))
        status = hc_fail_errno(err, ESTALE, "%s was replaced or deleted after it was opened", key.text);
    if (fd >= 0)
        close(fd);
    return status;
}

static h5ckpt_status stat_object(const struct hc_storage *folder, const char *name, bool follows_link,
                                 struct hc_facts *facts, h5ckpt_error **err)
{
    (void)follows_link;
    h5ckpt_status status = request(name, err);
    if (!status)
        *facts = facts_of(key_of(folder, name).text);
    return status;
}

static h5ckpt_status list_objects(const struct hc_storage *folder, const char *path, hc_name_visitor visit,
                                  void *context, h5ckpt_error **err)
{
    struct key key = key_of(folder, path);
    struct hc_facts facts;
    require(!hc_stat(&disk, key.text, &facts, NULL));
    h5ckpt_status status = request(key.text, err);
    return status || facts.kind != HC_FOLDER ? status : hc_list(&disk, key.text, visit, context, err);
}

static h5ckpt_status remove_object(const struct hc_storage *folder, const char *name, h5ckpt_error **err)
{
    h5ckpt_status status = request(name, err);
    if (!status) {
        (void)unlink(upload_of(name).text);
        (void)unlink(key_of(folder, name).text);
    }
    return status;
}

static h5ckpt_status copy_object(const struct hc_storage *folder, const struct hc_clone *clone,
                                 h5ckpt_error **err)
{
    struct key from = key_of(clone->folder, clone->from), upload = upload_of(clone->to);
    h5ckpt_status status = request(from.text, err);
    struct hc_facts facts = facts_of(from.text);
    if (!status && (!facts.kind || (clone->identity && !hc_is_same_file(facts.identity, *clone->identity))))
        status = no_such_key(from.text, err);
    if (status)
        return status;
    int in = open(from.text, O_RDONLY), out = creat(upload.text, 0666);
    char bytes[1 << 14];
    for (ssize_t size; (size = read(in, bytes, sizeof bytes)) != 0;)
        require(size > 0 && write(out, bytes, (size_t)size) == size);
    require(close(in) == 0 && close(out) == 0);
    status = complete(upload, key_of(folder, clone->to), clone->may_replace, err);
    (void)unlink(upload.text);
    return status;
}

/* An empty object shows each upload in listings, and removing it aborts the upload. */
static h5ckpt_status begin_upload(struct hc_sink *sink, h5ckpt_error **err)
{
    h5ckpt_status status = request(sink->name, err);
    if (!status) {
        (void)mkdir("run", 0777);
        require(close(creat(key_of(sink->folder, sink->name).text, 0666)) == 0);
        require((sink->fd = creat(upload_of(sink->name).text, 0666)) >= 0);
    }
    return status;
}

static h5ckpt_status upload_bytes(const struct hc_sink *sink, uint64_t offset, const void *bytes, size_t size,
                                  h5ckpt_error **err)
{
    h5ckpt_status status = request(sink->name, err);
    require(status || !hc_write_at(sink->fd, offset, bytes, size));
    return status;
}

static h5ckpt_status finish_upload(struct hc_sink *sink, h5ckpt_error **err)
{
    h5ckpt_status status = request(sink->name, err);
    struct stat about;
    require(fstat(sink->fd, &about) == 0 &&
            ftruncate(sink->fd, (off_t)hc_max(about.st_size, sink->size)) == 0);
    return status || sink->target
               ? status
               : complete(upload_of(sink->name), key_of(sink->folder, sink->name), true, err);
}

static h5ckpt_status commit_upload(struct hc_sink *sink, bool may_replace, h5ckpt_error **err)
{
    h5ckpt_status status = request(sink->target, err);
    if (!status)
        status = complete(upload_of(sink->name), key_of(sink->folder, sink->target), may_replace, err);
    if (!status)
        (void)remove_object(sink->folder, sink->name, NULL);
    return status;
}

static void release_upload(struct hc_sink *sink)
{
    close(sink->fd);
}

/* In place of the library's own, which the linker then leaves out. */
const struct hc_storage *hc_storage_of(const char *path)
{
    static const struct hc_backend backend = {.open = open_object,
                                              .read = read_object,
                                              .stat = stat_object,
                                              .list = list_objects,
                                              .remove = remove_object,
                                              .clone = copy_object,
                                              .create = begin_upload,
                                              .write = upload_bytes,
                                              .finish = finish_upload,
                                              .commit = commit_upload,
                                              .release = release_upload};
    static const struct hc_storage bucket = {&backend, ""};
    return is_in_use && !strncmp(path, "run", 3) && (!path[3] || path[3] == '/') ? &bucket : &disk;
}

void use_bucket(bool (*fails)(void))
{
    (void)mkdir(BUCKET_UPLOADS, 0777);
    is_in_use = true;
    request_fails = fails;
}
