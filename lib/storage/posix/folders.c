/* Listing, making and syncing folders on disk. */
#include "base/error.h"
#include "base/path.h"
#include "storage/posix/posix.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int open_folder_at(int base, const char *path)
{
    return openat(base, *path ? path : ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

h5ckpt_status hc_posix_list(const struct hc_storage *folder, const char *path, hc_name_visitor visit,
                            void *context, h5ckpt_error **err)
{
    /* A listing takes over its descriptor, and moves its position. */
    int fd = open_folder_at(hc_posix_base(folder), path);
    DIR *stream = fd < 0 ? NULL : fdopendir(fd);
    int failure = stream ? 0 : errno;
    h5ckpt_status status = H5CKPT_OK;
    while (stream && !status) {
        errno = 0;
        const struct dirent *item = readdir(stream);
        failure = item ? 0 : errno;
        if (!item)
            break;
        if (strcmp(item->d_name, ".") != 0 && strcmp(item->d_name, "..") != 0)
            status = visit(context, item->d_name, err);
    }
    if (stream)
        closedir(stream);
    else if (fd >= 0)
        close(fd);
    return failure ? hc_fail_errno(err, failure, "cannot list the folder %s%s", folder->prefix,
                                   *path || *folder->prefix ? path : ".")
                   : status;
}

h5ckpt_status hc_base_of_path(const char *path, char *base, h5ckpt_error **err)
{
    *base = '\0';
    return *path == '/' || hc_storage_of(path)->backend != &hc_posix_backend || getcwd(base, PATH_MAX)
               ? H5CKPT_OK
               : hc_fail_errno(err, errno, "%s: cannot find the working folder", path);
}

static h5ckpt_status sync_parent(const char *path, h5ckpt_error **err)
{
    char *parent = hc_path_beside(path, ".");
    if (!parent)
        return hc_nomem(err);
    int fd = open_folder_at(AT_FDCWD, parent), failure = fd < 0 ? errno : hc_sync_folder(fd);
    if (fd >= 0)
        close(fd);
    h5ckpt_status status =
        failure ? hc_fail_errno(err, failure, "cannot sync the folder %s", parent) : H5CKPT_OK;
    free(parent);
    return status;
}

static h5ckpt_status make_one_folder(struct hc_posix_folder *own, const char *path, uint32_t flags,
                                     h5ckpt_error **err)
{
    if (access(path, F_OK) == 0)
        return H5CKPT_OK;
    if (!HC_RESERVE(&own->made, own->made.count + 1))
        return hc_nomem(err);
    if (mkdir(path, 0777) == 0)
        own->made.items[own->made.count++] = path;
    else if (errno != EEXIST)
        return hc_fail_errno(err, errno, "cannot make the folder %s", path);
    return flags & H5CKPT_SAVE_NO_SYNC ? H5CKPT_OK : sync_parent(path, err);
}

static h5ckpt_status make_folders(struct hc_posix_folder *own, const char *prefix, uint32_t flags,
                                  h5ckpt_error **err)
{
    h5ckpt_status status = H5CKPT_OK;
    for (const char *slash = prefix; !status && *slash && (slash = strchr(slash + 1, '/'));) {
        const char *path = hc_arena_text(&own->paths, prefix, (size_t)(slash - prefix));
        status = path ? make_one_folder(own, path, flags, err) : hc_nomem(err);
    }
    return status;
}

h5ckpt_status hc_posix_open_folder(struct hc_storage *folder, uint32_t flags, h5ckpt_error **err)
{
    struct hc_posix_folder *own = folder->state = hc_array(1, sizeof *own);
    if (!own)
        return hc_nomem(err);
    own->fd = -1;
    h5ckpt_status status = flags & HC_MAKE_FOLDER ? make_folders(own, folder->prefix, flags, err) : H5CKPT_OK;
    if (!status && (own->fd = open_folder_at(AT_FDCWD, folder->prefix)) < 0)
        return hc_fail_errno(err, errno, "cannot open the folder %s", *folder->prefix ? folder->prefix : ".");
    return status;
}

void hc_posix_close_folder(struct hc_storage *folder, bool undoes)
{
    struct hc_posix_folder *own = folder->state;
    if (own->fd >= 0)
        close(own->fd);
    while (undoes && own->made.count)
        (void)rmdir(own->made.items[--own->made.count]);
    hc_arena_free(&own->paths);
    free(own->made.items);
    free(own->access.acl);
    free(own);
}

h5ckpt_status hc_posix_sync(const struct hc_storage *folder, const char *name, h5ckpt_error **err)
{
    int base = hc_posix_base(folder), fd = -1;
    int failure = name ? hc_open_to_read(base, name, &fd) : hc_sync_folder(base);
    if (fd >= 0) {
        failure = hc_sync(fd);
        close(fd);
    }
    return failure ? hc_fail_errno(err, failure, "cannot sync %s", name ? name : "the folder") : H5CKPT_OK;
}
