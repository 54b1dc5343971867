/* An open checkpoint: its catalog, and the stored files that hold its bytes. A format's reader fills both.
 * Stored files go by number, the main one being 0, and may lie on disk, in memory or behind callbacks. */
#ifndef HC_STORAGE_FILE_H
#define HC_STORAGE_FILE_H

#include "base/map.h"
#include "catalog/catalog.h"
#include "storage/cache.h"
#include "storage/storage.h"

/* Only a save that has a step looks for NaNs. */
enum hc_nans { HC_NANS_UNKNOWN, HC_NANS_NONE, HC_NANS_FOUND };

/* What a manager saves beside the state. */
struct hc_stamp {
    bool has_step, has_metric;
    int64_t step;
    double metric;
    bool higher_is_better;
    enum hc_nans nans;
    /* Both are 0 for a checkpoint that shares no part. */
    uint64_t generation; /* the manager's saves since one that shared none */
    uint64_t ancestors;  /* its base, the base of that, and so on */
    uint64_t n_ranks;    /* that saved it, if several did; else 0 */
};

/* A tensor that was handed out until close: mapped or copied values, or an array of h5ckpt_bytes. */
struct hc_cached_tensor {
    const void *values;
    void *allocations[2];
};

struct h5ckpt_file {
    struct hc_catalog catalog;
    struct hc_store *store;
    char *path; /* as the caller gave it, for messages */
    h5ckpt_format format;
    const char *changes;  /* see h5ckpt_file_changes */
    hc_problems left_out; /* what the reader could neither read nor list, for verify to name */
    struct hc_stamp stamp;
    uint64_t max_bytes; /* this and the next are of the options that it was opened with */
    uint32_t open_flags;

    void *format_state; /* the reader's own */
    void (*free_format_state)(void *state);

    _Atomic size_t more_references; /* than the opener's; h5ckpt_close drops one */
    pthread_mutex_t lock;           /* guards what follows, and the files' mappings */
    struct hc_map cache_positions;  /* entry index -> position in `cached_tensors` */
    HC_VECTOR(struct hc_cached_tensor) cached_tensors;
    struct hc_map writable_starts; /* the addresses of the writable pages' tensors */
    struct hc_map source_keys;     /* source key -> entry index, built on first use */
    size_t n_source_keys_seen;     /* entries before this are in that map */
};

/* Opens a main file, with an empty catalog. `folder` is NULL for a path. H5CKPT_ERR_NOT_FOUND if it does not
 * exist. *out is for h5ckpt_close whatever the status. */
h5ckpt_status hc_file_open(const struct hc_storage *folder, const char *name, h5ckpt_file **out,
                           h5ckpt_error **err);
/* Adds the problem to `left_out`, with this message. Returns H5CKPT_OK, unless memory runs out. */
h5ckpt_status hc_file_leave_out(h5ckpt_file *file, struct hc_problem problem, h5ckpt_error **err,
                                const char *format, ...) H5CKPT_PRINTF(4);
/* Says whose the problems of `left_out` are, from number `first` on. */
void hc_file_assign_left_out(h5ckpt_file *file, size_t first, const h5ckpt_node *node,
                             const h5ckpt_entry *entry);
/* Opens a file that the main one names, in its folder or, if it is a symbolic link and the name is not there,
 * in its target's. A name that leaves the folder is H5CKPT_ERR_FORMAT, and a missing file
 * H5CKPT_ERR_CHECKSUM. */
h5ckpt_status hc_file_add_sibling(h5ckpt_file *file, const char *name, uint32_t *number, h5ckpt_error **err);
/* The same in two steps, for siblings that may not be needed. The first gives it the next number. */
h5ckpt_status hc_file_list_sibling(h5ckpt_file *file, const char *name, h5ckpt_error **err);
h5ckpt_status hc_file_open_listed(h5ckpt_file *file, uint32_t number, h5ckpt_error **err);
/* Whether a listed sibling with a plain name is nowhere to be found. It stays as it is. */
h5ckpt_status hc_file_lacks_listed(const h5ckpt_file *file, uint32_t number, bool *is_missing,
                                   h5ckpt_error **err);
/* In place of the second step, for a plain name: the first read opens it, and refuses a smaller size. */
void hc_file_defer_listed(h5ckpt_file *file, uint32_t number, uint64_t size);
bool hc_file_has_deferred(const h5ckpt_file *file);
/* Opens a deferred file now. Any thread may. */
h5ckpt_status hc_file_need(const h5ckpt_file *file, uint32_t number, h5ckpt_error **err);
/* As hc_file_add_sibling, for the file whose name is the main one's, with `ending` in place of `main_ending`
 * if it has that.
 */
h5ckpt_status hc_file_add_namesake(h5ckpt_file *file, const char *main_ending, const char *ending,
                                   uint32_t *number, h5ckpt_error **err);

/* Reads the start of a sibling, padded with zeros, without adding it. */
h5ckpt_status hc_file_peek_at_sibling(h5ckpt_file *file, const char *name, void *start, size_t size,
                                      h5ckpt_error **err);

/* Opens one of the stored files again, as the main file of another checkpoint. As hc_file_open. */
h5ckpt_status hc_file_open_apart(const h5ckpt_file *file, uint32_t number, h5ckpt_file **out,
                                 h5ckpt_error **err);
/* From now on the main file is just this range of itself, or else the `unpacked` bytes, which close frees. */
void hc_file_narrow(h5ckpt_file *file, uint64_t start, uint64_t size, char *unpacked);

uint32_t hc_stored_count(const h5ckpt_file *file);
const char *hc_stored_name(const h5ckpt_file *file, uint32_t number);
uint64_t hc_stored_size(const h5ckpt_file *file, uint32_t number);
struct hc_identity hc_stored_identity(const h5ckpt_file *file, uint32_t number);

/* The most memory that `size` of the stored bytes may ask for; and the same of all that have been opened. */
uint64_t hc_budget_for(const h5ckpt_file *file, uint64_t size);
uint64_t hc_file_budget(const h5ckpt_file *file);

/* Reads exactly `size` bytes; a file that ends sooner is H5CKPT_ERR_CHECKSUM. */
h5ckpt_status hc_file_read(const h5ckpt_file *file, uint32_t number, uint64_t offset, void *buffer,
                           size_t size, h5ckpt_error **err);
/* The pace for reading `size` bytes in all. Bytes that will be read again should give 0, so that they stay in
 * the page cache. */
struct hc_pace hc_file_pace(const h5ckpt_file *file, uint64_t size);
/* As hc_file_read, into a place from hc_paced_place. */
h5ckpt_status hc_file_read_paced(const h5ckpt_file *file, struct hc_pace pace, uint32_t number,
                                 uint64_t offset, char *place, size_t size, h5ckpt_error **err);
/* From now on, all reads of this range give the same bytes or fail with H5CKPT_ERR_CHECKSUM. Due before a
 * checksum is taken of bytes that will be read again. */
h5ckpt_status hc_file_guard(const h5ckpt_file *file, uint32_t number, uint64_t offset, uint64_t size,
                            h5ckpt_error **err);
/* Whether it was opened by a path, and so does not lie in the program's memory or behind its callbacks. */
bool hc_file_has_path(const h5ckpt_file *file);
/* Whether a read runs the program's code, which may take long for each call and, unless the program has said
 * otherwise, must run on the calling thread. */
bool hc_file_calls_back(const h5ckpt_file *file);
bool hc_file_needs_calling_thread(const h5ckpt_file *file);

/* Each format that is tried looks at the start of the main file. Between these two calls, one read serves
 * all. */
h5ckpt_status hc_file_cache_start(h5ckpt_file *file, h5ckpt_error **err);
void hc_file_forget_start(h5ckpt_file *file);

struct hc_cache *hc_file_lock_cache(const h5ckpt_file *file);
void hc_file_unlock_cache(const h5ckpt_file *file);

/* Points *bytes at a whole file until close, or at NULL if the storage cannot. The caller holds file->lock.
 * With H5CKPT_OPEN_COPY_ON_WRITE they are writable, and hc_file_read does not see what is written. */
h5ckpt_status hc_file_map(h5ckpt_file *file, uint32_t number, const char **bytes, h5ckpt_error **err);
/* Whether the main file's path now leads to another file, or to none. */
bool hc_file_was_replaced(const h5ckpt_file *file);

#endif
