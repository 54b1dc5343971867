/* A manager's folder: the names in it, and the system calls on them. */
#ifndef HC_MANAGER_FOLDER_H
#define HC_MANAGER_FOLDER_H

#include "storage/publish.h"

#include <time.h>

#define HC_ASIDE_SUFFIX ".bak"

/* NFS answers ESTALE for a file that another client has deleted, and may go on showing its name for a moment.
 * Looking it up again gives the truth. */
enum { HC_STALE_RETRIES = 3 };

/* Paths go by value, so that no rank of a team can fail to make one. A folder's leaves room for a name. */
struct hc_full_path {
    char text[PATH_MAX];
};

typedef HC_VECTOR(int64_t) hc_steps;

/* Tells a file from one that took its place. All zero for a name that does not exist. */
struct hc_file_identity {
    uint64_t exists, inode, size, modified;
};

/* Makes `dir` absolute, so that a later chdir does not move it. */
h5ckpt_status hc_folder_locate(const char *dir, struct hc_full_path *folder, h5ckpt_error **err);
struct hc_full_path hc_folder_path(const char *folder, const char *name);
struct hc_full_path hc_step_path(const char *folder, int64_t step);

/* Calls `visit`, which returns false if memory ran out, for each name. A missing folder has none. */
h5ckpt_status hc_folder_visit(const char *folder, bool (*visit)(void *context, const char *name),
                              void *context, h5ckpt_error **err);
/* Replaces `steps` with those that have a checkpoint's name, in rising order. */
h5ckpt_status hc_folder_steps(const char *folder, hc_steps *steps, h5ckpt_error **err);

h5ckpt_status hc_identify(const char *path, struct hc_file_identity *identity, h5ckpt_error **err);
/* Whether the file is known to be gone or to have changed. */
bool hc_has_changed(const char *path, const struct hc_file_identity *identity);

/* For both, a file that another writer has removed first is no error. */
h5ckpt_status hc_delete(const char *path, h5ckpt_error **err);
/* Frees a name by renaming its file to "<name>.<token>.bak". Its parts keep their names. A file that a
 * save is about to replace gets that as a second name where it can, so that its successor takes its mode. */
h5ckpt_status hc_set_aside(const char *path, bool is_being_replaced, h5ckpt_error **err);

#endif
