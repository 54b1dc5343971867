/* Names in any storage. Every call takes an open folder and a name in it, or NULL and a path or URL. */
#ifndef HC_STORAGE_STORAGE_H
#define HC_STORAGE_STORAGE_H

#include "storage/types.h"

/* The storage that a path or URL lies in. */
const struct hc_storage *hc_storage_of(const char *path);
struct hc_storage hc_in_memory(h5ckpt_bytes bytes);
struct hc_storage hc_behind_callbacks(const h5ckpt_storage *callbacks);

/* That nothing has the name is no error. The second does not follow a symbolic link. */
h5ckpt_status hc_stat(const struct hc_storage *folder, const char *name, struct hc_facts *facts,
                      h5ckpt_error **err);
h5ckpt_status hc_stat_link(const struct hc_storage *folder, const char *name, struct hc_facts *facts,
                           h5ckpt_error **err);
/* As hc_stat, for a search: a path that is not ours to follow counts as absent. A failing disk or server is
 * still an error, since passing over a file could bring up an older one. */
h5ckpt_status hc_look_for(const char *path, struct hc_facts *facts, h5ckpt_error **err);
/* Likewise. In a bucket, a prefix of other names counts as a folder. */
h5ckpt_status hc_look_for_folder(const char *path, struct hc_facts *facts, h5ckpt_error **err);

/* Calls `visit` for each name in the folder at `path`, which is "" for `folder` itself, until one fails. */
h5ckpt_status hc_list(const struct hc_storage *folder, const char *path, hc_name_visitor visit, void *context,
                      h5ckpt_error **err);
/* Likewise, but a missing folder is empty. */
h5ckpt_status hc_list_if_present(const char *path, hc_name_visitor visit, void *context, h5ckpt_error **err);

/* A file that another writer has removed first is no error. */
h5ckpt_status hc_remove(const struct hc_storage *folder, const char *name, h5ckpt_error **err);

h5ckpt_status hc_clone(const struct hc_storage *folder, struct hc_clone clone, h5ckpt_error **err);

/* H5CKPT_ERR_NOT_FOUND if `from` is gone, and H5CKPT_ERR_DUPLICATE if `to` may not be replaced. Without a
 * rename it is a clone and a removal, so a kill may leave both names. */
h5ckpt_status hc_rename(const struct hc_storage *folder, const char *from, const char *to, bool may_replace,
                        h5ckpt_error **err);
bool hc_has_rename(const struct hc_storage *folder);
/* The failure of H5CKPT_SAVE_NO_REPLACE. */
h5ckpt_status hc_refuse_existing(const char *name, h5ckpt_error **err);

/* Sets *target, for free(), to where symbolic links lead, even if nothing is there yet. It stops at a path
 * that names a descriptor. */
h5ckpt_status hc_follow_links(const char *path, char **target, h5ckpt_error **err);
/* Writes the working folder into PATH_MAX bytes if the path counts from there, and else an empty text. */
h5ckpt_status hc_base_of_path(const char *path, char *base, h5ckpt_error **err);
/* Whether the path is one such as /dev/fd/3, which leads to an open file whatever name that has, if any. */
bool hc_names_descriptor(const char *path);

/* Opens the folder that `path` lies in; a later chdir does not move it. *folder is for hc_folder_close
 * whatever the status. Here and below, H5CKPT_SAVE_NO_SYNC in `flags` spares the syncs. */
h5ckpt_status hc_folder_open(const char *path, uint32_t flags, struct hc_storage **folder,
                             h5ckpt_error **err);
/* With `undoes`, folders that were made go again if they are empty. Accepts NULL. */
void hc_folder_close(struct hc_storage *folder, bool undoes);
/* Makes a file durable, or with a NULL name the folder's names. */
h5ckpt_status hc_folder_sync(const struct hc_storage *folder, const char *name, uint32_t flags,
                             h5ckpt_error **err);

/* Shows other processes of this machine that the save with this token lives, until the folder is closed.
 * False if the storage cannot. */
bool hc_folder_claim(const struct hc_storage *folder, uint64_t token);
enum hc_claim_state hc_folder_test_claim(const struct hc_storage *folder, uint64_t token);

bool hc_has_permissions(const struct hc_storage *folder);
/* Makes the files that are created in this open folder no more open than the file `name`, if that is there.
 * With a NULL name and no earlier call, they get the permissions that they would get now, on any thread;
 * `spare` is a free name to find those out with. */
h5ckpt_status hc_folder_limit_access(struct hc_storage *folder, const char *name, const char *spare,
                                     h5ckpt_error **err);

#endif
