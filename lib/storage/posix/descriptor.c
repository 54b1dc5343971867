/* Saving to a path such as /dev/fd/3. A rename would leave the descriptor with the old file, and writing over
 * content would not be atomic, so it must be an empty file, which is written in place. */
#include "base/error.h"
#include "base/path.h"
#include "storage/posix/posix.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool hc_names_descriptor(const char *path)
{
    size_t length = hc_folder_length(path);
    char folder[PATH_MAX], real[PATH_MAX];
    if (!path[length] || path[length + strspn(path + length, "0123456789")])
        return false;
    snprintf(folder, sizeof folder, "%.*s.", (int)length, path);
    return realpath(folder, real) && (!strcmp(real, "/dev/fd") || !fnmatch("/proc/*/fd", real, 0));
}

static h5ckpt_status create(struct hc_sink *sink, h5ckpt_error **err)
{
    struct stat about;
    if (stat(sink->name, &about) != 0)
        return hc_fail_errno(err, errno, "cannot examine the descriptor");
    if (!S_ISREG(about.st_mode) || about.st_size)
        return hc_fail(err, H5CKPT_ERR_INVALID,
                       "the path names a descriptor, which must be of an empty file: this one %s",
                       S_ISREG(about.st_mode) ? "has content" : "is not a regular file");
    sink->fd = open(sink->name, O_WRONLY | O_CLOEXEC);
    return sink->fd < 0 ? hc_fail_errno(err, errno, "cannot open the descriptor") : H5CKPT_OK;
}

/* A failure must leave a descriptor to empty the file with, so a duplicate is closed first. */
static h5ckpt_status finish(struct hc_sink *sink, h5ckpt_error **err)
{
    struct hc_sink duplicate = *sink;
    if ((duplicate.fd = fcntl(sink->fd, F_DUPFD_CLOEXEC, 0)) < 0)
        return hc_fail_errno(err, errno, "cannot duplicate a descriptor");
    h5ckpt_status status = hc_posix_finish(&duplicate, err);
    if (!status)
        hc_posix_release(sink);
    return status;
}

static void release(struct hc_sink *sink)
{
    if (sink->fd >= 0)
        (void)!ftruncate(sink->fd, 0);
    hc_posix_release(sink);
}

const struct hc_backend hc_descriptor_backend = {.create = create,
                                                 .write = hc_posix_write,
                                                 .finish = finish,
                                                 .release = release,
                                                 .sole_file = "a descriptor",
                                                 .reserve = hc_posix_reserve};
