#include "storage/posix/access.h"

#include "base/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* EINVAL is what an id gets that this user namespace does not map. */
static bool is_refusal(int failure)
{
    return failure == EPERM || failure == EACCES || failure == EINVAL || failure == ENOTSUP ||
           failure == ENOSYS;
}

static mode_t without_group_privilege(mode_t mode)
{
    return mode & (~(mode_t)S_IRWXG | (mode & S_IRWXO) << 3);
}

#if defined(__linux__) && !defined(HC_POSIX_ONLY)

#include <linux/limits.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sys/xattr.h>

static const char posix_acl[] = "system.posix_acl_access", nfs_acl[] = "system.nfs4_acl";

static int read_acl(const char *path, struct hc_access *access)
{
    const char *const names[] = {posix_acl, nfs_acl};
    access->acl = hc_aligned(XATTR_SIZE_MAX);
    if (!access->acl)
        return ENOMEM;
    for (size_t i = 0; !access->acl_name && i < HC_COUNT(names); i++) {
        ssize_t size = getxattr(path, names[i], access->acl, XATTR_SIZE_MAX);
        if (size < 0 && errno != ENODATA && errno != ENOENT && !is_refusal(errno))
            return errno;
        access->acl_name = size < 0 ? NULL : names[i];
        access->acl_size = size < 0 ? 0 : (size_t)size;
    }
    return 0;
}

/* Entries that have one of the tags keep the permissions `kept`, and gain `added`. */
static void change_acl(const struct hc_access *access, unsigned tags, unsigned kept, unsigned added)
{
    struct posix_acl_xattr_entry entry;
    for (size_t at = sizeof(struct posix_acl_xattr_header);
         access->acl_name == posix_acl && at + sizeof entry <= access->acl_size; at += sizeof entry) {
        memcpy(&entry, access->acl + at, sizeof entry);
        if (entry.e_tag & tags)
            entry.e_perm = (uint16_t)((entry.e_perm & kept) | added);
        memcpy(access->acl + at, &entry, sizeof entry);
    }
}

static void limit_writers_in_acl(const struct hc_access *access)
{
    change_acl(access, ~0U, ~(unsigned)ACL_WRITE, 0);
    change_acl(access, ACL_USER_OBJ, ~0U, access->mode & S_IWUSR ? ACL_WRITE : 0);
}

/* Setting an ACL sets the mode too. Without one, what the file has inherited from its folder must go. */
static int write_acl(int fd, const struct hc_access *access, bool has_group)
{
    if (!access->acl_name)
        return fremovexattr(fd, posix_acl) == 0 || errno == ENODATA ? 0 : errno;
    if (!has_group && access->acl_name == nfs_acl)
        return EPERM;
    if (!has_group)
        change_acl(access, ACL_GROUP_OBJ, access->mode & S_IRWXO, 0);
    return fsetxattr(fd, access->acl_name, access->acl, access->acl_size, 0) == 0 ? 0 : errno;
}

#else

static int read_acl(const char *path, struct hc_access *access)
{
    (void)path, (void)access;
    return 0;
}

static int write_acl(int fd, const struct hc_access *access, bool has_group)
{
    (void)fd, (void)access, (void)has_group;
    return 0;
}

static void limit_writers_in_acl(const struct hc_access *access)
{
    (void)access;
}

#endif

int hc_access_read(const char *prefix, const char *name, const struct stat *about, struct hc_access *access)
{
    *access = (struct hc_access){about->st_uid, about->st_gid, about->st_mode & 0777};
    char *path = hc_format("%s%s", prefix, name);
    int failure = path ? read_acl(path, access) : ENOMEM;
    free(path);
    return failure;
}

void hc_access_limit_writers(struct hc_access *access, bool owner_may_write)
{
    access->mode = (access->mode & ~(mode_t)HC_WRITE_BITS) | (owner_may_write ? S_IWUSR : 0);
    limit_writers_in_acl(access);
}

/* It may change the ACL in `access`. */
static int apply(int fd, const struct hc_access *access)
{
    bool has_group = fchown(fd, (uid_t)-1, access->group) == 0;
    if (!has_group && !is_refusal(errno))
        return errno;
    int acl_failure = write_acl(fd, access, has_group);
    if (acl_failure && !is_refusal(acl_failure))
        return acl_failure;
    /* Under an ACL, the mode's group bits are the most that any entry grants, not what the group has. */
    mode_t mode = has_group && !access->acl_name ? access->mode : without_group_privilege(access->mode);
    if ((!access->acl_name || acl_failure) && fchmod(fd, mode) != 0 && !is_refusal(errno))
        return errno;
    /* Last, since only the owner may do the rest. */
    return fchown(fd, access->owner, (gid_t)-1) == 0 || is_refusal(errno) ? 0 : errno;
}

int hc_access_apply(int fd, const struct hc_access *access, bool is_read_only)
{
    struct hc_access copy = *access;
    if (!(copy.acl = hc_array(access->acl_size, 1)))
        return ENOMEM;
    if (access->acl_size)
        memcpy(copy.acl, access->acl, access->acl_size);
    if (is_read_only)
        hc_access_limit_writers(&copy, false);
    int failure = apply(fd, &copy);
    free(copy.acl);
    return failure;
}

bool hc_access_stands_in(const struct hc_access *access, const struct hc_access *wanted)
{
    const mode_t readers = S_IRUSR | S_IRGRP | S_IROTH;
    return access->owner == wanted->owner && access->group == wanted->group &&
           !(access->mode & ~wanted->mode) && !((access->mode ^ wanted->mode) & readers) &&
           access->acl_name == wanted->acl_name && access->acl_size == wanted->acl_size &&
           (!access->acl_size || !memcmp(access->acl, wanted->acl, access->acl_size));
}
