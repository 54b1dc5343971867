/* What backends and their callers both speak of. */
#ifndef HC_STORAGE_TYPES_H
#define HC_STORAGE_TYPES_H

#include "h5ckpt.h"

/* Where a checkpoint's files are. */
struct hc_storage {
    const struct hc_backend *backend;
    const char *prefix;       /* of an open folder: its path, up to a slash; else empty */
    void *state;              /* of an open folder: the backend's own */
    const char *given_url;    /* on the web: the main file's URL with its secrets */
    h5ckpt_bytes memory;      /* in memory: the only file */
    h5ckpt_storage callbacks; /* behind callbacks */
};

/* Two names with the same device and inode are one file. Only a disk has real ones. */
struct hc_identity {
    uint64_t device, inode, modified;
};

static inline bool hc_is_same_file(struct hc_identity a, struct hc_identity b)
{
    return a.device == b.device && a.inode == b.inode;
}

struct hc_facts {
    enum { HC_ABSENT, HC_REGULAR, HC_FOLDER, HC_LINK, HC_SPECIAL } kind;
    uint64_t size;
    struct hc_identity identity;
    uint64_t changed; /* when it was last written, renamed or linked, in nanoseconds */
    int failure;      /* the errno that kept it from being examined; the kind is then HC_ABSENT */
};

typedef h5ckpt_status (*hc_name_visitor)(void *context, const char *name, h5ckpt_error **err);

/* A second name for a file, or a copy that the server makes. */
struct hc_clone {
    const struct hc_storage *folder; /* of `from`; NULL for a path */
    const char *from, *to;
    bool may_replace; /* only where there is no rename */
    /* Both optional, for a part. It is cloned only if it is still this file, and if the same people may read
     * it as the file `like` beside `to`. The clone is read-only. */
    const struct hc_identity *identity;
    const char *like;
};

enum hc_claim_state { HC_CLAIM_UNKNOWN, HC_CLAIMED, HC_UNCLAIMED };

/* Beside the flags of a save: make the folder and its parents if they are missing. */
#define HC_MAKE_FOLDER (UINT32_C(1) << 30)

/* How to move many bytes to or from a storage. All zero suits memory and the page cache. */
struct hc_pace {
    size_t batch_bytes; /* of one request, in whole blocks */
    size_t gap;         /* reading this many bytes that are not needed costs less than another request */
    unsigned depth;     /* requests in flight, whatever the number of processors */
    bool is_direct;     /* past the page cache: the bytes must lie as hc_paced_place says */
};

enum { HC_DIRECT_ALIGNMENT = 4096 };

/* The room for a request of `size` bytes, and where in it those of a file's `address` lie. Direct I/O moves
 * whole aligned pages, and so may change the bytes around them. */
static inline size_t hc_paced_room(struct hc_pace pace, size_t size)
{
    return pace.is_direct ? (size / HC_DIRECT_ALIGNMENT + 3) * HC_DIRECT_ALIGNMENT : size;
}

static inline char *hc_paced_place(struct hc_pace pace, char *room, uint64_t address)
{
    const uintptr_t page = HC_DIRECT_ALIGNMENT;
    return pace.is_direct ? room + -(uintptr_t)room % page + address % page : room;
}

/* The coarsest clock of a file system with hard links ticks once a second. */
enum { HC_SETTLING_SECONDS = 2 };

struct hc_sink {
    const struct hc_storage *folder; /* NULL unless it is open */
    const char *name;
    const char *target; /* if not NULL, the name that hc_sink_commit gives it */
    bool is_durable, is_read_only;
    bool is_dated_back;     /* by a moment, when it is finished, so that any later change shows in its time */
    uint64_t size;          /* as reserved */
    uint64_t expected_size; /* optional: about the most that it will have */
    struct hc_pace pace;    /* see hc_sink_begin_bulk */
    int fd;                 /* these are the backend's own */
    void *state;
    uint64_t capacity;
};

#endif
