/* The kinds of storage that a checkpoint is read from. */
#ifndef HC_STORAGE_KINDS_H
#define HC_STORAGE_KINDS_H

#include "h5ckpt.h"

/* Where a checkpoint's files are. */
struct hc_storage {
    const struct hc_backend *backend;
    int folder;               /* on disk: what paths count from */
    h5ckpt_bytes memory;      /* in memory: the only file */
    h5ckpt_storage callbacks; /* behind callbacks */
};

struct hc_storage hc_on_disk(void);
struct hc_storage hc_in_folder(int folder);
struct hc_storage hc_in_memory(h5ckpt_bytes bytes);
struct hc_storage hc_behind_callbacks(const h5ckpt_storage *callbacks);

/* Two stored files with the same device and inode are one. Off the disk, both are made up. */
struct hc_identity {
    uint64_t device, inode, modified;
};

#endif
