/* An open checkpoint: its catalog and the files that hold its bytes. A format's reader fills both. */
#ifndef HC_STORAGE_FILE_H
#define HC_STORAGE_FILE_H

#include "base/map.h"
#include "catalog/catalog.h"

#include <sys/types.h>

/* What a manager saves beside the state. */
struct hc_stamp {
    bool has_step, has_metric;
    int64_t step;
    double metric;
};

struct hc_stored_file {
    char *path;
    int fd; /* -1 past the budget of descriptors: then it is opened for each read */
    uint64_t size;
    dev_t device;
    ino_t inode;
    uint64_t modified;
    void *mapping;
};

/* A tensor that was handed out until close: mapped or copied values, or an array of h5ckpt_bytes. */
struct hc_holding {
    const void *values;
    void *allocations[2];
};

struct h5ckpt_file {
    struct hc_catalog catalog;
    HC_VECTOR(struct hc_stored_file) files; /* the main file first */
    char *path;                             /* as the caller gave it, for messages */
    h5ckpt_format format;
    const char *changes; /* see h5ckpt_file_changes */
    /* Optional, and ended by a status of 0: what the reader could neither read nor list, for verify to name.
     */
    const struct hc_problem *left_out;
    struct hc_stamp stamp;
    uint64_t max_load_bytes;

    void *format_state; /* the reader's own */
    void (*free_format_state)(void *state);

    pthread_mutex_t lock; /* guards what follows, and the files' mappings */
    struct hc_map held;   /* entry index -> position in `holdings` */
    HC_VECTOR(struct hc_holding) holdings;
    struct hc_map source_keys; /* source key -> entry index, built on first use */
    size_t n_source_keys_seen; /* entries before this are in that map */
};

/* With an empty catalog and no files yet. Released by h5ckpt_close. */
h5ckpt_status hc_file_new(const char *path, h5ckpt_file **out, h5ckpt_error **err);

/* Opens a regular file and appends it to file->files. H5CKPT_ERR_NOT_FOUND if it does not exist. */
h5ckpt_status hc_file_add(h5ckpt_file *file, const char *path, h5ckpt_error **err);
/* Likewise for a main file whose path counts from an open folder. */
h5ckpt_status hc_file_add_at(h5ckpt_file *file, int folder, const char *path, h5ckpt_error **err);
/* Likewise for a name that the main file gives, relative to its folder or, if it is a symbolic link and the
 * name is not there, to its target's. A name that leaves the folder is H5CKPT_ERR_FORMAT, and a missing
 * file H5CKPT_ERR_CHECKSUM. */
h5ckpt_status hc_file_add_sibling(h5ckpt_file *file, const char *name, uint32_t *number, h5ckpt_error **err);

/* Reads exactly `size` bytes; a file that ends sooner is H5CKPT_ERR_CHECKSUM. Safe on any thread. */
h5ckpt_status hc_file_read(const h5ckpt_file *file, uint32_t number, uint64_t offset, void *buffer,
                           size_t size, h5ckpt_error **err);
/* Maps a whole file read-only until close. The caller holds file->lock. */
h5ckpt_status hc_file_map(h5ckpt_file *file, uint32_t number, const char **bytes, h5ckpt_error **err);
/* Whether the main file's path now leads to another file, or to none. */
bool hc_file_was_replaced(const h5ckpt_file *file);
/* Whether that is one of its files. */
bool hc_file_includes(const h5ckpt_file *file, dev_t device, ino_t inode);

#endif
