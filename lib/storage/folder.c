#include "storage/folder.h"

#include "base/error.h"
#include "base/system.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_LINKS = 40 };

size_t hc_folder_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? (size_t)(slash + 1 - path) : 0;
}

char *hc_path_beside(const char *path, const char *name)
{
    return hc_format("%.*s%s", (int)hc_folder_length(path), path, name);
}

bool hc_names_descriptor(const char *path)
{
    size_t length = hc_folder_length(path);
    char folder[PATH_MAX], real[PATH_MAX];
    if (!path[length] || path[length + strspn(path + length, "0123456789")])
        return false;
    snprintf(folder, sizeof folder, "%.*s.", (int)length, path);
    return realpath(folder, real) && (!strcmp(real, "/dev/fd") || !fnmatch("/proc/*/fd", real, 0));
}

h5ckpt_status hc_follow_links(const char *path, char **target, h5ckpt_error **err)
{
    char content[PATH_MAX];
    *target = hc_format("%s", path);
    for (int hops = 0; *target; hops++) {
        ssize_t length = hc_names_descriptor(*target) ? 0 : readlink(*target, content, sizeof content - 1);
        if (length < 0 && (errno == EIO || errno == ENOMEM))
            return hc_fail_errno(err, errno, "cannot examine %s", *target);
        if (length <= 0)
            return H5CKPT_OK;
        if (hops == MAX_LINKS)
            return hc_fail_errno(err, ELOOP, "cannot follow the link");
        content[length] = '\0';
        char *next = hc_path_beside(content[0] == '/' ? "" : *target, content);
        free(*target);
        *target = next;
    }
    return hc_nomem(err);
}

h5ckpt_status hc_open_folder_of(const char *path, int *folder, h5ckpt_error **err)
{
    char *name = hc_path_beside(path, hc_folder_length(path) ? "" : ".");
    if (!name)
        return hc_nomem(err);
    *folder = open(name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    h5ckpt_status status =
        *folder < 0 ? hc_fail_errno(err, errno, "cannot open the folder %s", name) : H5CKPT_OK;
    free(name);
    return status;
}

h5ckpt_status hc_list_folder(int base, const char *path,
                             h5ckpt_status (*visit)(void *context, const char *name, h5ckpt_error **err),
                             void *context, h5ckpt_error **err)
{
    /* A listing takes over its descriptor, and moves its position. */
    int fd = openat(base, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *stream = fd < 0 ? NULL : fdopendir(fd);
    h5ckpt_status status = stream ? H5CKPT_OK : hc_fail_errno(err, errno, "cannot list the folder %s", path);
    for (bool more = true; more && !status;) {
        errno = 0;
        const struct dirent *item = readdir(stream);
        more = item != NULL;
        if (item)
            status = visit(context, item->d_name, err);
        else if (errno)
            status = hc_fail_errno(err, errno, "cannot list the folder %s", path);
    }
    if (stream)
        closedir(stream);
    else if (fd >= 0)
        close(fd);
    return status;
}

bool hc_was_gone(int folder, const char *name, int failure)
{
    struct stat about;
    return failure == ENOENT ||
           (failure == ESTALE && fstatat(folder, name, &about, AT_SYMLINK_NOFOLLOW) != 0 &&
            (errno == ENOENT || errno == ESTALE));
}

h5ckpt_status hc_delete_in(int folder, const char *name, h5ckpt_error **err)
{
    int failure = unlinkat(folder, name, 0) == 0 ? 0 : errno;
    return !failure || hc_was_gone(folder, name, failure)
               ? H5CKPT_OK
               : hc_fail_errno(err, failure, "cannot delete %s", name);
}

h5ckpt_status hc_sync_open_folder(int folder, uint32_t flags, h5ckpt_error **err)
{
    int failure = flags & H5CKPT_SAVE_NO_SYNC ? 0 : hc_sync_folder(folder);
    return failure ? hc_fail_errno(err, failure, "cannot sync the folder") : H5CKPT_OK;
}

h5ckpt_status hc_sync_folder_named(const char *path, uint32_t flags, h5ckpt_error **err)
{
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return hc_fail_errno(err, errno, "cannot open the folder %s", path);
    h5ckpt_status status = hc_sync_open_folder(folder, flags, err);
    close(folder);
    if (status)
        hc_error_prefix(err, "%s", path);
    return status;
}

static h5ckpt_status make_one_folder(const char *path, uint32_t flags, hc_made_folders *made,
                                     h5ckpt_error **err)
{
    if (access(path, F_OK) == 0)
        return H5CKPT_OK;
    char *copy = HC_RESERVE(made, made->count + 1) ? hc_format("%s", path) : NULL;
    if (!copy)
        return hc_nomem(err);
    int failure = mkdir(path, 0777) == 0 ? 0 : errno;
    if (failure)
        free(copy);
    else
        made->items[made->count++] = copy;
    if (failure && failure != EEXIST)
        return hc_fail_errno(err, failure, "cannot make the folder %s", path);
    char *parent = hc_path_beside(path, ".");
    h5ckpt_status status = parent ? hc_sync_folder_named(parent, flags, err) : hc_nomem(err);
    free(parent);
    return status;
}

h5ckpt_status hc_make_folders(const char *path, uint32_t flags, hc_made_folders *made, h5ckpt_error **err)
{
    char *copy = hc_format("%s/", path);
    if (!copy)
        return hc_nomem(err);
    h5ckpt_status status = H5CKPT_OK;
    for (char *slash = copy; !status && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        status = make_one_folder(copy, flags, made, err);
        *slash = '/';
    }
    free(copy);
    return status;
}

h5ckpt_status hc_make_folder(const char *path, uint32_t flags, h5ckpt_error **err)
{
    hc_made_folders made = {0};
    h5ckpt_status status = hc_make_folders(path, flags, &made, err);
    hc_made_folders_free(&made, false);
    return status;
}

void hc_made_folders_free(hc_made_folders *made, bool removes)
{
    for (size_t i = made->count; i-- > 0; free(made->items[i])) {
        if (removes)
            (void)rmdir(made->items[i]);
    }
    free(made->items);
}
