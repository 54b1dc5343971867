/* Paths in a manager's folder, and telling whether a file there has changed. */
#ifndef HC_MANAGER_FOLDER_H
#define HC_MANAGER_FOLDER_H

#include "storage/file_names.h"
#include "storage/storage.h"

#include <limits.h>

/* NFS answers ESTALE for a file that another client has deleted, and may go on showing its name for a moment.
 * Looking it up again gives the truth. */
enum { HC_STALE_RETRIES = 3 };

/* Paths go by value, so that no rank of a team can fail to make one. A folder's leaves room for a name. */
struct hc_full_path {
    char text[PATH_MAX];
};

/* Makes `dir` absolute, so that a later chdir does not move it. */
h5ckpt_status hc_folder_locate(const char *dir, struct hc_full_path *folder, h5ckpt_error **err);
struct hc_full_path hc_folder_path(const char *folder, const char *name);
struct hc_full_path hc_step_path(const char *folder, int64_t step);

/* These take the flags of a save. The first is as hc_folder_open. */
h5ckpt_status hc_open_steps(const char *folder, uint32_t flags, struct hc_storage **opened,
                            h5ckpt_error **err);
h5ckpt_status hc_sync_steps(const char *folder, uint32_t flags, h5ckpt_error **err);
h5ckpt_status hc_make_steps_folder(const char *folder, uint32_t flags, h5ckpt_error **err);

/* As hc_stat_link, but a name that stays stale counts as absent. */
h5ckpt_status hc_identify(const char *path, struct hc_facts *facts, h5ckpt_error **err);
/* Whether the file is known to be gone or to have changed. Its inode number does not count, since some mounts
 * change those at will. */
bool hc_has_changed(const char *path, const struct hc_facts *before);

#endif
