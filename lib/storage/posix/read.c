/* Reading files on disk. */
#include "base/error.h"
#include "storage/posix/posix.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

static h5ckpt_status open_regular(int folder, const char *path, int *fd, struct stat *about,
                                  h5ckpt_error **err)
{
    int failure = hc_open_to_read(folder, path, fd);
    if (failure) {
        hc_error_set(err, failure, "cannot open %s", path);
        return failure == ENOENT ? H5CKPT_ERR_NOT_FOUND : H5CKPT_ERR_IO;
    }
    h5ckpt_status status = H5CKPT_OK;
    if (fstat(*fd, about) != 0)
        status = hc_fail_errno(err, errno, "cannot examine %s", path);
    else if (!S_ISREG(about->st_mode))
        status = hc_fail(err, H5CKPT_ERR_FORMAT, "%s is not a regular file", path);
    if (status)
        close(*fd);
    return status;
}

bool hc_posix_resolve(const struct hc_stored_file *stored, char *path)
{
    return realpath(stored->name, path) != NULL;
}

/* An open descriptor keeps a part readable after it is deleted, but the upper half of the process's
 * descriptors is left to the host. */
static bool may_keep(int fd)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 && (rlim_t)fd < limit.rlim_cur / 2;
}

h5ckpt_status hc_posix_open(struct hc_store *store, struct hc_stored_file *stored, h5ckpt_error **err)
{
    struct stat about;
    h5ckpt_status status =
        open_regular(hc_posix_base(&store->storage), stored->name, &stored->fd, &about, err);
    if (status)
        return status;
    stored->size = (uint64_t)about.st_size;
    stored->identity = hc_posix_identity(&about);
    stored->changed = hc_changed_at(&about);
    if (!store->files.count || may_keep(stored->fd))
        return H5CKPT_OK;
    close(stored->fd);
    stored->fd = -1;
    /* A file that is opened for each read must still be found after a chdir(). */
    char absolute[PATH_MAX];
    if (hc_posix_resolve(stored, absolute))
        stored->name = hc_arena_string(&store->names, absolute);
    return stored->name ? H5CKPT_OK : hc_nomem(err);
}

/* For a file that no descriptor holds. Its inode may have gone to a successor, so the time must agree. And
 * some mounts number such a file anew, so a new number counts only with a new time of change. */
static bool is_unchanged(const struct hc_stored_file *stored, const struct stat *about)
{
    return hc_modified_at(about) == stored->identity.modified && (uint64_t)about->st_size == stored->size &&
           (about->st_ino == stored->identity.inode || hc_changed_at(about) == stored->changed);
}

static h5ckpt_status borrow_descriptor(const struct hc_stored_file *stored, int *fd, h5ckpt_error **err)
{
    *fd = stored->fd;
    if (*fd >= 0)
        return H5CKPT_OK;
    struct stat about;
    h5ckpt_status status = open_regular(AT_FDCWD, stored->name, fd, &about, err);
    if (status == H5CKPT_ERR_NOT_FOUND)
        hc_error_prefix(err, "a part is missing");
    if (status)
        return status == H5CKPT_ERR_NOT_FOUND ? H5CKPT_ERR_CHECKSUM : status;
    if (is_unchanged(stored, &about))
        return H5CKPT_OK;
    close(*fd);
    return hc_fail(err, H5CKPT_ERR_CHECKSUM, "%s was replaced or changed after it was opened", stored->name);
}

static void return_descriptor(const struct hc_stored_file *stored, int fd)
{
    if (fd != stored->fd)
        close(fd);
}

h5ckpt_status hc_posix_read(struct hc_store *store, const struct hc_stored_file *stored, uint64_t offset,
                            void *buffer, size_t size, h5ckpt_error **err)
{
    (void)store;
    int fd;
    h5ckpt_status status = borrow_descriptor(stored, &fd, err);
    if (status)
        return status;
    size_t got;
    int failure = hc_read_at(fd, offset, buffer, size, &got);
    return_descriptor(stored, fd);
    if (failure)
        return hc_fail_errno(err, failure, "cannot read %s", stored->name);
    if (got < size)
        return hc_fail(err, H5CKPT_ERR_CHECKSUM,
                       "%s is truncated: expected %zu bytes at %" PRIu64 ", found %zu", stored->name, size,
                       offset, got);
    return H5CKPT_OK;
}

h5ckpt_status hc_posix_map(struct hc_stored_file *stored, bool is_writable, h5ckpt_error **err)
{
    int fd;
    h5ckpt_status status = borrow_descriptor(stored, &fd, err);
    if (status)
        return status;
    void *mapping = hc_map_descriptor(fd, stored->size, is_writable);
    int failure = errno;
    return_descriptor(stored, fd);
    if (mapping == MAP_FAILED)
        return hc_fail_errno(err, failure, "cannot map %s", stored->name);
    stored->mapping = mapping;
    return H5CKPT_OK;
}

void hc_posix_close(struct hc_store *store, struct hc_stored_file *stored)
{
    (void)store;
    if (stored->mapping)
        munmap((void *)stored->mapping, stored->size);
    if (stored->fd >= 0)
        close(stored->fd);
}
