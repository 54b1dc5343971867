/* What each kind of storage does for file.c. Nothing outside this folder includes it. */
#ifndef HC_STORAGE_BACKEND_H
#define HC_STORAGE_BACKEND_H

#include "storage/cache.h"
#include "storage/kinds.h"

#include <pthread.h>

struct hc_stored_file {
    const char *name;
    uint64_t size;
    struct hc_identity identity;
    uint64_t changed;    /* on disk: see hc_changed_at */
    int fd;              /* on disk; -1 past the budget of descriptors: then it is opened for each read */
    void *handle;        /* behind callbacks */
    const char *mapping; /* all of its bytes, or NULL */
    bool is_only_listed; /* it has nothing but its name, as the main file spells it, and counts as empty */
    _Atomic bool is_deferred; /* it is listed, but has its size, and is opened by the first read */
    _Atomic uint32_t *_Atomic block_hashes; /* see guard.h; NULL until a range is guarded */
};

enum { HC_CACHED_START = 1024 };

struct hc_store {
    struct hc_storage storage;
    HC_VECTOR(struct hc_stored_file) files;
    uint64_t total_size; /* of those */
    struct hc_arena names;
    pthread_mutex_t callback_lock, cache_lock, opening_lock;
    bool has_deferred;
    struct hc_cache cache;
    struct {
        bool is_set;
        uint64_t start, size;
        char *unpacked;
    } window;          /* see hc_file_narrow */
    size_t start_size; /* of the main file's bytes in `start` */
    char start[HC_CACHED_START];
};

struct hc_backend {
    /* Fills in all but the name. It is the main file if the store has none yet. */
    h5ckpt_status (*open)(struct hc_store *store, struct hc_stored_file *stored, h5ckpt_error **err);
    /* The range lay within the file when that was opened. */
    h5ckpt_status (*read)(struct hc_store *store, const struct hc_stored_file *stored, uint64_t offset,
                          void *buffer, size_t size, h5ckpt_error **err);
    /* The rest are optional. */
    void (*close)(struct hc_store *store, struct hc_stored_file *stored);
    h5ckpt_status (*map)(struct hc_stored_file *stored, bool is_writable, h5ckpt_error **err);
    /* Writes the main file's path without links into PATH_MAX bytes; false if it cannot. */
    bool (*resolve)(const struct hc_stored_file *stored, char *path);
    bool (*was_replaced)(const struct hc_stored_file *stored);
};

#endif
