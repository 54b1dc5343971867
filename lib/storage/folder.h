/* Paths, links and folders. */
#ifndef HC_STORAGE_FOLDER_H
#define HC_STORAGE_FOLDER_H

#include "base/memory.h"
#include "h5ckpt.h"

/* The length of the path up to and including its last slash. */
size_t hc_folder_length(const char *path);
/* The path, for free(), of `name` in the folder of `path`. */
char *hc_path_beside(const char *path, const char *name);

/* Whether the path is one such as /dev/fd/3, which leads to an open file whatever name that has, if any. */
bool hc_names_descriptor(const char *path);
/* Sets *target, for free(), to where symbolic links lead, even if nothing is there yet. It stops at a path
 * that names a descriptor. */
h5ckpt_status hc_follow_links(const char *path, char **target, h5ckpt_error **err);

h5ckpt_status hc_open_folder_of(const char *path, int *folder, h5ckpt_error **err);
/* Calls `visit` for each name in a folder, whose path counts from the open folder `base`, until one fails. */
h5ckpt_status hc_list_folder(int base, const char *path,
                             h5ckpt_status (*visit)(void *context, const char *name, h5ckpt_error **err),
                             void *context, h5ckpt_error **err);
/* A file that another writer has removed first is no error. `name` counts from `folder`, or AT_FDCWD. */
h5ckpt_status hc_delete_in(int folder, const char *name, h5ckpt_error **err);
/* Whether a call on that file failed only because it is gone. NFS answers ESTALE for that. */
bool hc_was_gone(int folder, const char *name, int failure);
/* These do nothing if `flags` has H5CKPT_SAVE_NO_SYNC. */
h5ckpt_status hc_sync_open_folder(int folder, uint32_t flags, h5ckpt_error **err);
h5ckpt_status hc_sync_folder_named(const char *path, uint32_t flags, h5ckpt_error **err);

/* Makes a folder and its missing parents, durably unless `flags` has H5CKPT_SAVE_NO_SYNC. */
h5ckpt_status hc_make_folder(const char *path, uint32_t flags, h5ckpt_error **err);
/* Likewise, and lists those that it made, also if it fails. */
typedef HC_VECTOR(char *) hc_made_folders;
h5ckpt_status hc_make_folders(const char *path, uint32_t flags, hc_made_folders *made, h5ckpt_error **err);
/* Frees the list. With `removes`, those that are empty go again. */
void hc_made_folders_free(hc_made_folders *made, bool removes);

#endif
