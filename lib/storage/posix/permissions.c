/* Which permissions the new files of a checkpoint get. */
#include "base/error.h"
#include "storage/posix/posix.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

/* Of the old files, the first counts, or a later one that keeps more people out. */
static int inherit_access(const struct hc_storage *folder, const char *name)
{
    struct hc_posix_folder *own = folder->state;
    struct stat about;
    if (fstatat(own->fd, name, &about, 0) != 0)
        return errno == EIO || errno == ENOMEM ? errno : 0;
    const mode_t readers = S_IRGRP | S_IROTH, known = own->access.mode & readers,
                 found = about.st_mode & readers;
    if (!S_ISREG(about.st_mode) || (own->has_access && (found == known || found & ~known)))
        return 0;
    /* A part is read-only, which says nothing about the main file. */
    bool stays_writable = own->has_access && own->access.mode & S_IWUSR && !(about.st_mode & HC_WRITE_BITS);
    own->has_access = true;
    free(own->access.acl);
    own->access.acl = NULL;
    int failure = hc_access_read(folder->prefix, name, &about, &own->access);
    if (stays_writable)
        hc_access_limit_writers(&own->access, true);
    return failure;
}

/* The umask cannot be read without changing it, and a folder's default ACL overrides it. */
static int probe_access(const struct hc_storage *folder, const char *name)
{
    struct hc_posix_folder *own = folder->state;
    struct stat about;
    int fd = openat(own->fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    int failure =
        fd < 0 || fstat(fd, &about) != 0 ? errno : hc_access_read(folder->prefix, name, &about, &own->access);
    if (fd >= 0) {
        close(fd);
        (void)unlinkat(own->fd, name, 0);
    }
    return failure;
}

h5ckpt_status hc_posix_limit_access(struct hc_storage *folder, const char *name, const char *spare,
                                    h5ckpt_error **err)
{
    struct hc_posix_folder *own = folder->state;
    if (!name && !own->has_access) {
        own->access_failure = probe_access(folder, spare);
        own->has_access = true;
    }
    int failure = name ? inherit_access(folder, name) : 0;
    if (failure == ENOMEM)
        return hc_nomem(err);
    return failure ? hc_fail_errno(err, failure, "cannot read the permissions of %s%s", folder->prefix, name)
                   : H5CKPT_OK;
}

/* Who may write does not count, since a part is made read-only when it is linked. */
static int read_readers(const struct hc_storage *folder, const char *name, struct hc_access *access)
{
    struct stat about;
    int failure = fstatat(hc_posix_base(folder), name, &about, 0) == 0
                      ? hc_access_read(folder->prefix, name, &about, access)
                      : EIO;
    if (!failure)
        hc_access_limit_writers(access, false);
    return failure;
}

/* Two names of one file have one owner, mode and ACL. */
int hc_posix_compare_access(const struct hc_storage *folder, const struct hc_clone *clone)
{
    struct hc_access wanted = {0}, found = {0};
    int failure = read_readers(folder, clone->like, &wanted);
    if (!failure)
        failure = read_readers(clone->folder, clone->from, &found);
    if (!failure && !hc_access_stands_in(&found, &wanted))
        failure = EACCES;
    free(wanted.acl);
    free(found.acl);
    return failure;
}
