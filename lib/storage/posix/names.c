/* Examining, linking, renaming and removing files on disk. */
#include "base/error.h"
#include "base/path.h"
#include "storage/posix/posix.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MAX_LINKS = 40 };

h5ckpt_status hc_posix_stat(const struct hc_storage *folder, const char *name, bool follows_link,
                            struct hc_facts *facts, h5ckpt_error **err)
{
    struct stat about;
    if (fstatat(hc_posix_base(folder), *name || !folder->state ? name : ".", &about,
                follows_link ? 0 : AT_SYMLINK_NOFOLLOW) != 0) {
        if (errno == ENOENT)
            return H5CKPT_OK;
        facts->failure = errno;
        return hc_fail_errno(err, facts->failure, "cannot examine %s%s", folder->prefix, name);
    }
    *facts = (struct hc_facts){S_ISREG(about.st_mode)   ? HC_REGULAR
                               : S_ISDIR(about.st_mode) ? HC_FOLDER
                               : S_ISLNK(about.st_mode) ? HC_LINK
                                                        : HC_SPECIAL,
                               (uint64_t)about.st_size, hc_posix_identity(&about), hc_changed_at(&about)};
    return H5CKPT_OK;
}

/* Whether a call on that file failed only because it is gone. NFS answers ESTALE for that. */
static bool was_gone(int folder, const char *name, int failure)
{
    struct stat about;
    return failure == ENOENT ||
           (failure == ESTALE && fstatat(folder, name, &about, AT_SYMLINK_NOFOLLOW) != 0 &&
            (errno == ENOENT || errno == ESTALE));
}

h5ckpt_status hc_posix_remove(const struct hc_storage *folder, const char *name, h5ckpt_error **err)
{
    int base = hc_posix_base(folder), failure = unlinkat(base, name, 0) == 0 ? 0 : errno;
    return !failure || was_gone(base, name, failure) ? H5CKPT_OK
                                                     : hc_fail_errno(err, failure, "cannot delete %s", name);
}

/* The path may have gone to another file since the part was opened. */
static int check_linked_part(int base, const char *name, struct hc_identity wanted)
{
    struct stat about;
    if (fstatat(base, name, &about, 0) != 0)
        return errno;
    if (!hc_is_same_file(hc_posix_identity(&about), wanted) || hc_modified_at(&about) != wanted.modified)
        return ESTALE;
    return !(about.st_mode & HC_WRITE_BITS) ||
                   fchmodat(base, name, about.st_mode & 0777 & ~(mode_t)HC_WRITE_BITS, 0) == 0
               ? 0
               : errno;
}

h5ckpt_status hc_posix_clone(const struct hc_storage *folder, const struct hc_clone *clone,
                             h5ckpt_error **err)
{
    int base = hc_posix_base(folder), failure = clone->like ? hc_posix_compare_access(folder, clone) : 0;
    if (!failure && linkat(hc_posix_base(clone->folder), clone->from, base, clone->to,
                           clone->identity ? AT_SYMLINK_FOLLOW : 0) != 0)
        failure = errno;
    /* A link that cannot be removed is a part that nothing refers to, which a sweep finds. */
    if (!failure && clone->identity && (failure = check_linked_part(base, clone->to, *clone->identity)))
        (void)unlinkat(base, clone->to, 0);
    if (failure == ENOMEM)
        return hc_nomem(err);
    return failure ? hc_fail_errno(err, failure, "cannot link %s to %s", clone->from, clone->to) : H5CKPT_OK;
}

h5ckpt_status hc_posix_rename(const struct hc_storage *folder, const char *from, const char *to,
                              bool may_replace, h5ckpt_error **err)
{
    int base = hc_posix_base(folder);
    int failure = !may_replace                          ? hc_rename_no_replace(base, from, to)
                  : renameat(base, from, base, to) == 0 ? 0
                                                        : errno;
    if (failure == EEXIST)
        return hc_refuse_existing(to, err);
    if (!failure)
        return H5CKPT_OK;
    hc_error_set(err, failure, "cannot rename %s to %s", from, to);
    /* EPERM is also what a sticky folder answers. */
    if (hc_is_unsupported(failure) || failure == EXDEV || failure == EPERM)
        hc_error_append(err,
                        "; this file system %s no rename, which an atomic save needs: save to a local disk, "
                        "then copy the checkpoint",
                        failure == EPERM ? "may have" : "has");
    return was_gone(base, from, failure) ? H5CKPT_ERR_NOT_FOUND : H5CKPT_ERR_IO;
}

h5ckpt_status hc_posix_follow_links(const char *path, char **target, h5ckpt_error **err)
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
