/* Putting a checkpoint's files in place: write beside the target, sync, rename, sync the folder. */
#ifndef HC_IO_PUBLISH_H
#define HC_IO_PUBLISH_H

#include "base/memory.h"
#include "io/file_names.h"

struct hc_publication {
    char *path;       /* the target, with symbolic links followed */
    const char *name; /* its last segment */
    int folder;
    uint64_t token;
    uint32_t flags; /* H5CKPT_SAVE_NO_SYNC and H5CKPT_SAVE_NO_REPLACE count */
    unsigned mode;
    int fd; /* the main file's temporary, or -1 */
    struct hc_arena arena;
    HC_VECTOR(struct hc_staged_file) staged;
    bool committed; /* the main file is in place, even if the sync after it failed */
};

/* Finds the target and opens its folder, creating nothing. hc_publish_end is due whatever it returns. */
h5ckpt_status hc_publish_begin(struct hc_publication *publication, const char *path, uint32_t flags,
                               uint64_t token, h5ckpt_error **err);
/* Creates the main file's temporary, publication->fd. A process that only writes parts skips this. */
h5ckpt_status hc_publish_create_main(struct hc_publication *publication, h5ckpt_error **err);

/* Each creates one more file in the folder, to be handed to hc_publish_close_file. */
h5ckpt_status hc_publish_create_part(struct hc_publication *publication, const char *name, int *fd,
                                     h5ckpt_error **err);
h5ckpt_status hc_publish_create_companion(struct hc_publication *publication, const char *name, int *fd,
                                          h5ckpt_error **err);
/* Closes `fd`, and if `status` (of writing it) is H5CKPT_OK, syncs it first. Returns the first failure. */
h5ckpt_status hc_publish_close_file(struct hc_publication *publication, int fd, h5ckpt_status status,
                                    h5ckpt_error **err);
h5ckpt_status hc_publish_sync_folder(struct hc_publication *publication, h5ckpt_error **err);

/* Syncs the main file, renames the companions and then it, and syncs the folder. Without a main file, only
 * the companions are put in place. */
h5ckpt_status hc_publish_commit(struct hc_publication *publication, h5ckpt_error **err);
/* Deletes the target's parts that carry `token`. What cannot be deleted stays, as a leftover. */
void hc_publish_delete_parts(const struct hc_publication *publication, uint64_t token);
/* Releases everything and, unless it was committed, deletes all that was created. */
void hc_publish_end(struct hc_publication *publication);

/* The failure of H5CKPT_SAVE_NO_REPLACE. */
h5ckpt_status hc_refuse_existing(h5ckpt_error **err);
/* Makes a folder and its missing parents, durably unless `flags` has H5CKPT_SAVE_NO_SYNC. */
h5ckpt_status hc_make_folder(const char *path, uint32_t flags, h5ckpt_error **err);
/* Writes all the bytes, or fails with errno. */
h5ckpt_status hc_write_bytes(int fd, uint64_t offset, const void *bytes, size_t size, h5ckpt_error **err);

#endif
