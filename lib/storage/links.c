#include "storage/links.h"

#include "base/error.h"
#include "base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

/* Who may write does not count, since a part is made read-only when it is linked. */
static int read_access(const char *path, struct hc_access *access)
{
    struct stat about;
    int failure = stat(path, &about) == 0 ? hc_access_read(path, &about, access) : EIO;
    if (!failure)
        hc_access_limit_writers(access, false);
    return failure;
}

h5ckpt_status hc_link_is_allowed(const struct hc_publication *publication, const h5ckpt_file *file,
                                 uint32_t number, bool *is_allowed, h5ckpt_error **err)
{
    struct hc_access wanted = {0}, found = {0};
    char *main_path =
        hc_path_beside(publication->path, hc_temporary_name(publication->name, publication->token).text);
    int failure = main_path ? read_access(main_path, &wanted) : ENOMEM;
    if (!failure)
        failure = read_access(hc_stored_name(file, number), &found);
    *is_allowed = !failure && hc_access_stands_in(&found, &wanted);
    free(main_path);
    free(wanted.acl);
    free(found.acl);
    return failure == ENOMEM ? hc_nomem(err) : H5CKPT_OK;
}

h5ckpt_status hc_link_part(struct hc_publication *publication, const h5ckpt_file *file, uint32_t number,
                           const char *name, bool *is_linked, h5ckpt_error **err)
{
    *is_linked = false;
    const char *copy = hc_arena_string(&publication->arena, name);
    if (!copy || !HC_RESERVE(&publication->parts, publication->parts.count + 1))
        return hc_nomem(err);
    if (linkat(AT_FDCWD, hc_stored_name(file, number), publication->folder, name, AT_SYMLINK_FOLLOW) != 0)
        return H5CKPT_OK;
    struct stat about;
    struct hc_identity opened = hc_stored_identity(file, number);
    *is_linked = fstatat(publication->folder, name, &about, 0) == 0 &&
                 (uint64_t)about.st_dev == opened.device && about.st_ino == opened.inode &&
                 hc_modified_at(&about) == opened.modified &&
                 (!(about.st_mode & HC_WRITE_BITS) ||
                  fchmodat(publication->folder, name, about.st_mode & 0777 & ~(mode_t)HC_WRITE_BITS, 0) == 0);
    if (*is_linked || unlinkat(publication->folder, name, 0) != 0)
        publication->parts.items[publication->parts.count++] = copy;
    return H5CKPT_OK;
}

h5ckpt_status hc_link_sync(const struct hc_publication *publication, const char *name, h5ckpt_error **err)
{
    if (publication->flags & H5CKPT_SAVE_NO_SYNC)
        return H5CKPT_OK;
    int fd, failure = hc_open_to_read(publication->folder, name, &fd);
    h5ckpt_status status = failure ? hc_fail_errno(err, failure, "cannot open")
                                   : hc_publish_close_file(&(struct hc_sink){fd, true}, H5CKPT_OK, err);
    if (status)
        hc_error_prefix(err, "part %s", name);
    return status;
}
