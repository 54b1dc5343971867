#include "io/publish.h"

#include "base/error.h"
#include "base/system.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_LINKS = 40 };

struct hc_staged_file {
    const char *name;
    const char *final_name; /* NULL for a part */
};

static size_t folder_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? (size_t)(slash + 1 - path) : 0;
}

/* Unlike realpath, this also follows a link whose target does not exist yet. */
static h5ckpt_status follow_links(char **path, h5ckpt_error **err)
{
    char target[PATH_MAX];
    for (int hops = 0; *path; hops++) {
        ssize_t length = readlink(*path, target, sizeof target);
        if (length <= 0)
            return H5CKPT_OK;
        if (hops == MAX_LINKS)
            return hc_fail_errno(err, ELOOP, "cannot follow the link");
        int kept = target[0] == '/' ? 0 : (int)folder_length(*path);
        char *next = hc_format("%.*s%.*s", kept, *path, (int)length, target);
        free(*path);
        *path = next;
    }
    return hc_nomem(err);
}

static h5ckpt_status open_folder_of(const char *path, int *folder, h5ckpt_error **err)
{
    size_t length = folder_length(path);
    char *name = hc_format("%.*s", length ? (int)length : 1, length ? path : ".");
    if (!name)
        return hc_nomem(err);
    *folder = open(name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    h5ckpt_status status =
        *folder < 0 ? hc_fail_errno(err, errno, "cannot open the folder %s", name) : H5CKPT_OK;
    free(name);
    return status;
}

h5ckpt_status hc_refuse_existing(h5ckpt_error **err)
{
    hc_error_set(err, EEXIST, "H5CKPT_SAVE_NO_REPLACE was given");
    return H5CKPT_ERR_DUPLICATE;
}

static h5ckpt_status examine_target(struct hc_publication *publication, h5ckpt_error **err)
{
    struct stat about;
    if (stat(publication->path, &about) != 0)
        return errno == ENOENT ? H5CKPT_OK : hc_fail_errno(err, errno, "cannot examine the target");
    if (S_ISDIR(about.st_mode))
        return hc_fail_errno(err, EISDIR, "cannot replace the target");
    if (!S_ISREG(about.st_mode))
        return hc_fail(err, H5CKPT_ERR_INVALID, "the target exists and is not a regular file");
    /* A checkpoint that was made private stays so; the umask applies on top. */
    publication->mode = about.st_mode & 0666;
    return publication->flags & H5CKPT_SAVE_NO_REPLACE ? hc_refuse_existing(err) : H5CKPT_OK;
}

h5ckpt_status hc_publish_begin(struct hc_publication *publication, const char *path, uint32_t flags,
                               uint64_t token, h5ckpt_error **err)
{
    *publication =
        (struct hc_publication){.folder = -1, .token = token, .flags = flags, .mode = 0666, .fd = -1};
    publication->path = hc_format("%s", path);
    h5ckpt_status status = follow_links(&publication->path, err);
    if (status)
        return status;
    publication->name = publication->path + folder_length(publication->path);
    status = open_folder_of(publication->path, &publication->folder, err);
    return status ? status : examine_target(publication, err);
}

static h5ckpt_status create(const struct hc_publication *publication, const char *name, int *fd,
                            h5ckpt_error **err)
{
    *fd = openat(publication->folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, publication->mode);
    return *fd < 0 ? hc_fail_errno(err, errno, "cannot create %s", name) : H5CKPT_OK;
}

h5ckpt_status hc_publish_create_main(struct hc_publication *publication, h5ckpt_error **err)
{
    h5ckpt_status status = create(publication, hc_temporary_name(publication->name, publication->token).text,
                                  &publication->fd, err);
    /* The lock tells a sweep that this save is alive. Where locks do not work, a sweep goes by age. */
    if (!status)
        (void)hc_try_lock(publication->fd);
    return status;
}

static h5ckpt_status stage(struct hc_publication *publication, const char *name, const char *final_name,
                           int *fd, h5ckpt_error **err)
{
    struct hc_staged_file staged = {hc_arena_string(&publication->arena, name),
                                    final_name ? hc_arena_string(&publication->arena, final_name) : NULL};
    if (!staged.name || (final_name && !staged.final_name) ||
        !HC_RESERVE(&publication->staged, publication->staged.count + 1))
        return hc_nomem(err);
    h5ckpt_status status = create(publication, name, fd, err);
    if (!status)
        publication->staged.items[publication->staged.count++] = staged;
    return status;
}

h5ckpt_status hc_publish_create_part(struct hc_publication *publication, const char *name, int *fd,
                                     h5ckpt_error **err)
{
    return stage(publication, name, NULL, fd, err);
}

h5ckpt_status hc_publish_create_companion(struct hc_publication *publication, const char *name, int *fd,
                                          h5ckpt_error **err)
{
    return stage(
        publication,
        hc_staging_name(publication->name, publication->token, publication->staged.count, ".tmp").text, name,
        fd, err);
}

h5ckpt_status hc_publish_close_file(struct hc_publication *publication, int fd, h5ckpt_status status,
                                    h5ckpt_error **err)
{
    int failure = status || publication->flags & H5CKPT_SAVE_NO_SYNC ? 0 : hc_sync(fd);
    if (failure)
        status = hc_fail_errno(err, failure, "cannot sync");
    /* NFS reports a failed write only here. */
    if (close(fd) != 0 && errno != EINTR && !status)
        status = hc_fail_errno(err, errno, "cannot close");
    return status;
}

static h5ckpt_status sync_folder(int folder, uint32_t flags, h5ckpt_error **err)
{
    int failure = flags & H5CKPT_SAVE_NO_SYNC ? 0 : hc_sync_folder(folder);
    return failure ? hc_fail_errno(err, failure, "cannot sync the folder") : H5CKPT_OK;
}

h5ckpt_status hc_publish_sync_folder(struct hc_publication *publication, h5ckpt_error **err)
{
    return sync_folder(publication->folder, publication->flags, err);
}

static h5ckpt_status put_in_place(const struct hc_publication *publication, const char *from, const char *to,
                                  h5ckpt_error **err)
{
    int failure;
    if (publication->flags & H5CKPT_SAVE_NO_REPLACE)
        failure = hc_rename_no_replace(publication->folder, from, to);
    else
        failure = renameat(publication->folder, from, publication->folder, to) == 0 ? 0 : errno;
    if (failure == EEXIST)
        return hc_refuse_existing(err);
    return failure ? hc_fail_errno(err, failure, "cannot rename %s to %s", from, to) : H5CKPT_OK;
}

static h5ckpt_status put_staged_in_place(struct hc_publication *publication, h5ckpt_error **err)
{
    for (size_t i = 0; i < publication->staged.count; i++) {
        const struct hc_staged_file *staged = &publication->staged.items[i];
        h5ckpt_status status =
            staged->final_name ? put_in_place(publication, staged->name, staged->final_name, err) : H5CKPT_OK;
        if (status)
            return status;
    }
    /* Their names must be durable before a main file that refers to them is. */
    return publication->staged.count ? hc_publish_sync_folder(publication, err) : H5CKPT_OK;
}

/* A duplicate is closed, so that a late write error shows while the lock stays held through the rename. */
static h5ckpt_status flush_main(struct hc_publication *publication, h5ckpt_error **err)
{
    int duplicate = fcntl(publication->fd, F_DUPFD_CLOEXEC, 0);
    if (duplicate < 0)
        return hc_fail_errno(err, errno, "cannot duplicate a descriptor");
    return hc_publish_close_file(publication, duplicate, H5CKPT_OK, err);
}

h5ckpt_status hc_publish_commit(struct hc_publication *publication, h5ckpt_error **err)
{
    bool has_main = publication->fd >= 0;
    h5ckpt_status status = has_main ? flush_main(publication, err) : H5CKPT_OK;
    if (!status)
        status = put_staged_in_place(publication, err);
    if (!status && has_main)
        status = put_in_place(publication, hc_temporary_name(publication->name, publication->token).text,
                              publication->name, err);
    if (status)
        return status;
    publication->committed = true;
    status = has_main ? hc_publish_sync_folder(publication, err) : H5CKPT_OK;
    if (status)
        hc_error_append(err, "; the new checkpoint is in place, but may not survive a power loss");
    return status;
}

/* Going by name spares the parts of another checkpoint that the replaced file was merely a copy of. */
void hc_publish_delete_parts(const struct hc_publication *publication, uint64_t token)
{
    int fd = openat(publication->folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    for (struct dirent *item; folder && (item = readdir(folder));) {
        uint64_t found;
        if (hc_is_part_name(publication->name, item->d_name, &found) && found == token)
            (void)unlinkat(publication->folder, item->d_name, 0);
    }
    if (folder)
        closedir(folder);
    else if (fd >= 0)
        close(fd);
}

void hc_publish_end(struct hc_publication *publication)
{
    /* What cannot be deleted is a leftover, and the error that led here matters more. */
    for (size_t i = 0; !publication->committed && i < publication->staged.count; i++)
        (void)unlinkat(publication->folder, publication->staged.items[i].name, 0);
    if (publication->fd >= 0) {
        if (!publication->committed)
            (void)unlinkat(publication->folder, hc_temporary_name(publication->name, publication->token).text,
                           0);
        close(publication->fd);
    }
    if (publication->folder >= 0)
        close(publication->folder);
    hc_arena_free(&publication->arena);
    free(publication->staged.items);
    free(publication->path);
}

static h5ckpt_status make_one_folder(const char *path, uint32_t flags, h5ckpt_error **err)
{
    if (access(path, F_OK) == 0)
        return H5CKPT_OK;
    if (mkdir(path, 0777) != 0 && errno != EEXIST)
        return hc_fail_errno(err, errno, "cannot make the folder %s", path);
    int parent;
    h5ckpt_status status = open_folder_of(path, &parent, err);
    if (status)
        return status;
    status = sync_folder(parent, flags, err);
    close(parent);
    return status;
}

h5ckpt_status hc_make_folder(const char *path, uint32_t flags, h5ckpt_error **err)
{
    char *copy = hc_format("%s/", path);
    if (!copy)
        return hc_nomem(err);
    h5ckpt_status status = H5CKPT_OK;
    for (char *slash = copy; !status && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        status = make_one_folder(copy, flags, err);
        *slash = '/';
    }
    free(copy);
    return status;
}

h5ckpt_status hc_write_bytes(int fd, uint64_t offset, const void *bytes, size_t size, h5ckpt_error **err)
{
    int failure = hc_write_at(fd, offset, bytes, size);
    return failure ? hc_fail_errno(err, failure, "cannot write") : H5CKPT_OK;
}
