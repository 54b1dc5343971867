/* Writing files on disk. */
#include "base/error.h"
#include "storage/posix/posix.h"

#include <errno.h>
#include <time.h>
#include <unistd.h>

/* A smaller write waits for the sync, since its neighbours may come to share its pages. */
enum { LEAST_PUSHED_BYTES = 8 << 10 };

h5ckpt_status hc_posix_create(struct hc_sink *sink, h5ckpt_error **err)
{
    const struct hc_posix_folder *folder = sink->folder->state;
    /* Private at first, since a descriptor that a stranger opens now would outlast any later mode. */
    mode_t mode = folder->has_access ? 0600 : sink->is_read_only ? 0444 : 0666;
    int failure = folder->access_failure;
    if (!failure &&
        (sink->fd = openat(folder->fd, sink->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode)) < 0)
        failure = errno;
    const char *action = failure ? "create" : "set the permissions of";
    if (!failure && folder->has_access &&
        (failure = hc_access_apply(sink->fd, &folder->access, sink->is_read_only))) {
        close(sink->fd);
        (void)unlinkat(folder->fd, sink->name, 0);
    }
    if (failure == ENOMEM)
        return hc_nomem(err);
    return failure ? hc_fail_errno(err, failure, "cannot %s %s", action, sink->name) : H5CKPT_OK;
}

h5ckpt_status hc_posix_reserve(struct hc_sink *sink, uint64_t size, h5ckpt_error **err)
{
    int failure = hc_reserve_space(sink->fd, size);
    return failure ? hc_fail_errno(err, failure, "cannot reserve %" PRIu64 " bytes", size) : H5CKPT_OK;
}

h5ckpt_status hc_posix_write(const struct hc_sink *sink, uint64_t offset, const void *bytes, size_t size,
                             h5ckpt_error **err)
{
    int failure = sink->pace.is_direct ? hc_posix_write_direct(sink, offset, (char *)bytes, size)
                                       : hc_write_at(sink->fd, offset, bytes, size);
    if (!failure && sink->is_durable && size >= LEAST_PUSHED_BYTES && !sink->pace.is_direct)
        hc_start_writeback(sink->fd, offset, size);
    if (!failure)
        return H5CKPT_OK;
    hc_error_set(err, failure, "cannot write");
    if (hc_is_unsupported(failure) || failure == ESPIPE || failure == EPERM)
        hc_error_append(err, "; this file system seems to allow only sequential writes, as mounts of object "
                             "stores do: save to a local disk, then copy the checkpoint");
    return H5CKPT_ERR_IO;
}

h5ckpt_status hc_posix_finish(struct hc_sink *sink, h5ckpt_error **err)
{
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, {.tv_sec = time(NULL) - HC_SETTLING_SECONDS}};
    /* If it fails, the file is merely verified again before it is shared. */
    if (sink->is_dated_back)
        (void)futimens(sink->fd, times);
    int failure = sink->is_durable ? hc_sync(sink->fd) : 0;
    h5ckpt_status status = failure ? hc_fail_errno(err, failure, "cannot sync") : H5CKPT_OK;
    /* NFS reports a failed write only here, and a mounted bucket a failed upload. */
    if (close(sink->fd) != 0 && errno != EINTR && !status)
        status = hc_fail_errno(err, errno, "cannot close");
    sink->fd = -1;
    return status;
}

void hc_posix_release(struct hc_sink *sink)
{
    if (sink->fd >= 0)
        close(sink->fd);
    sink->fd = -1;
}
