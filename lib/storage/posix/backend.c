/* The table of a file system. */
#include "storage/posix/posix.h"

const struct hc_backend hc_posix_backend = {
    .open = hc_posix_open,
    .read = hc_posix_read,
    .close = hc_posix_close,
    .stat = hc_posix_stat,
    .list = hc_posix_list,
    .remove = hc_posix_remove,
    .clone = hc_posix_clone,
    .create = hc_posix_create,
    .write = hc_posix_write,
    .finish = hc_posix_finish,
    .release = hc_posix_release,
    .reserve = hc_posix_reserve,
    .prefers_direct = hc_posix_prefers_direct,
    .begin_direct = hc_posix_begin_direct,
    .end_direct = hc_posix_end_direct,
    .read_direct = hc_posix_read_direct,
    .map = hc_posix_map,
    .resolve = hc_posix_resolve,
    .follow_links = hc_posix_follow_links,
    .rename = hc_posix_rename,
    .open_folder = hc_posix_open_folder,
    .close_folder = hc_posix_close_folder,
    .sync = hc_posix_sync,
    /* The lock is not on the save's temporary, since some mounts rename only closed files. */
    .claims = hc_posix_base,
    .limit_access = hc_posix_limit_access,
};
