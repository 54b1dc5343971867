/* The table that a kind of storage fills in. Code outside this folder reaches it through storage.h, file.h,
 * sink.h and publish.h, and calls no file system itself. */
#ifndef HC_STORAGE_BACKEND_H
#define HC_STORAGE_BACKEND_H

#include "storage/cache.h"
#include "storage/types.h"

#include <pthread.h>

struct hc_stored_file {
    const char *name;
    uint64_t size;
    struct hc_identity identity;
    uint64_t changed;    /* see struct hc_facts */
    int fd;              /* on disk; -1 past the budget of descriptors: then it is opened for each read */
    void *handle;        /* elsewhere */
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
    struct hc_pace pace; /* of reading, if it is far away; the backend's `open` sets it */
    struct hc_cache cache;
    struct hc_lazy_table *checksums; /* NULL if all were read at once */
    struct {
        bool is_set;
        uint64_t start, size;
        char *unpacked;
    } window;          /* see hc_file_narrow */
    size_t start_size; /* of the main file's bytes in `start` */
    char start[HC_CACHED_START];
};

/* Names count from folder->prefix. A backend that only reads has just the first group. */
struct hc_backend {
    /* Fills in all but the name. It is the main file if the store has none yet. */
    h5ckpt_status (*open)(struct hc_store *store, struct hc_stored_file *stored, h5ckpt_error **err);
    /* The range lay within the file when that was opened. Any thread may call it. */
    h5ckpt_status (*read)(struct hc_store *store, const struct hc_stored_file *stored, uint64_t offset,
                          void *buffer, size_t size, h5ckpt_error **err);
    void (*close)(struct hc_store *store, struct hc_stored_file *stored); /* optional */

    /* As their namesakes in storage.h. `facts` starts zeroed. Removing the name of a file that waits for its
     * commit makes that commit fail. */
    h5ckpt_status (*stat)(const struct hc_storage *folder, const char *name, bool follows_link,
                          struct hc_facts *facts, h5ckpt_error **err);
    h5ckpt_status (*list)(const struct hc_storage *folder, const char *path, hc_name_visitor visit,
                          void *context, h5ckpt_error **err);
    h5ckpt_status (*remove)(const struct hc_storage *folder, const char *name, h5ckpt_error **err);
    h5ckpt_status (*clone)(const struct hc_storage *folder, const struct hc_clone *clone, h5ckpt_error **err);

    /* As their namesakes in sink.h. A failed `create` leaves nothing, and needs no `release`.
     * `commit` and `clone` fail with the errno EINPROGRESS if they cannot tell whether they took effect. */
    h5ckpt_status (*create)(struct hc_sink *sink, h5ckpt_error **err);
    h5ckpt_status (*write)(const struct hc_sink *sink, uint64_t offset, const void *bytes, size_t size,
                           h5ckpt_error **err);
    h5ckpt_status (*finish)(struct hc_sink *sink, h5ckpt_error **err);
    h5ckpt_status (*commit)(struct hc_sink *sink, bool may_replace, h5ckpt_error **err); /* or `rename` */
    void (*release)(struct hc_sink *sink);

    struct hc_pace write_pace; /* if it is far away */

    /* The rest is optional, and what a file system has beyond a bucket. */
    const char *sole_file; /* in words, if it takes one file, in place, and so has no names and no commit */
    h5ckpt_status (*reserve)(struct hc_sink *sink, uint64_t size, h5ckpt_error **err);
    /* Direct I/O. The first two tell whether it wins for `size` bytes in all, and `write` then obeys the
     * sink's pace until `end_direct`. */
    bool (*prefers_direct)(const struct hc_store *store, uint64_t size);
    bool (*begin_direct)(struct hc_sink *sink, uint64_t size);
    h5ckpt_status (*end_direct)(struct hc_sink *sink, h5ckpt_error **err);
    /* False if it is refused or fails, which `read` then meets or explains. */
    bool (*read_direct)(const struct hc_stored_file *stored, uint64_t offset, char *place, size_t size);
    h5ckpt_status (*map)(struct hc_stored_file *stored, bool is_writable, h5ckpt_error **err);
    /* Writes the file's path without links into PATH_MAX bytes; false if it cannot. */
    bool (*resolve)(const struct hc_stored_file *stored, char *path);
    h5ckpt_status (*follow_links)(const char *path, char **target, h5ckpt_error **err);
    h5ckpt_status (*rename)(const struct hc_storage *folder, const char *from, const char *to,
                            bool may_replace, h5ckpt_error **err);
    h5ckpt_status (*open_folder)(struct hc_storage *folder, uint32_t flags, h5ckpt_error **err);
    void (*close_folder)(struct hc_storage *folder, bool undoes);
    h5ckpt_status (*sync)(const struct hc_storage *folder, const char *name, h5ckpt_error **err);
    /* The descriptor of a local folder, whose locks are the claims of this one; or -1. */
    int (*claims)(const struct hc_storage *folder);
    h5ckpt_status (*limit_access)(struct hc_storage *folder, const char *name, const char *spare,
                                  h5ckpt_error **err);
};

/* Four requests keep a disk busy while others are hashed. */
#define HC_DIRECT_PACE ((struct hc_pace){2 << 20, HC_DIRECT_ALIGNMENT, 4, true})

extern const struct hc_backend hc_posix_backend, hc_descriptor_backend, hc_s3_backend, hc_web_backend;

#endif
