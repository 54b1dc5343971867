/* Every call that is not in POSIX.1-2008 sits behind this layer, with a POSIX path (-Dposix_only=true).
 * Functions that return int give 0 or an errno. */
#ifndef HC_BASE_SYSTEM_H
#define HC_BASE_SYSTEM_H

#include "base/text.h"

#include <pthread.h>

struct stat;

struct hc_label hc_errno_label(int errno_value);

/* Both counts are 1 or more, and within the process's cgroup quota. */
struct hc_processors {
    unsigned online, allowed; /* of the machine, and of those the ones that this process may run on */
    uint32_t which;           /* a hash of the latter */
};
struct hc_processors hc_processors(void);
/* A few threads fill the bandwidth of memory or of a disk. */
enum { HC_MOST_DEFAULT_THREADS = 8 };

/* Different in every call, process and machine, though not secret. */
uint64_t hc_unique_number(void);
/* A hash of this machine's name. */
uint64_t hc_host_number(void);
/* When the file was last written, in nanoseconds. */
uint64_t hc_modified_at(const struct stat *about);
/* When it was last written, renamed, linked or given other permissions. */
uint64_t hc_changed_at(const struct stat *about);
/* Whether a file's time is so long ago that any change from now on gives it another. */
bool hc_time_has_settled(uint64_t file_time);

/* Starts a thread with the host's signals blocked, so that they keep going to the host's own threads. */
int hc_thread_start(pthread_t *thread, void *(*run)(void *), void *argument);
/* From now on that fails, which each of its callers is prepared for. */
void hc_forbid_threads(void);

/* Opens `path`, which counts from `folder` (or AT_FDCWD). It waits for the holder of a lease, as a file
 * server is, but not for the writer of a FIFO. */
int hc_open_to_read(int folder, const char *path, int *fd);
/* Reads until `size` bytes or the end of the file; *got says how many came. */
int hc_read_at(int fd, uint64_t offset, void *buffer, size_t size, size_t *got);
int hc_write_at(int fd, uint64_t offset, const void *bytes, size_t size);

/* As mmap, of a file's start. Writable pages are private, and take no swap space until they are written. */
void *hc_map_descriptor(int fd, size_t size, bool is_writable);

/* Whether the file lies on a local disk whose file system has direct I/O. */
bool hc_suits_direct_io(int fd);
/* Whether this byte of the file is in the page cache; true if that cannot be told. */
bool hc_is_cached(int fd, uint64_t offset);
int hc_set_direct(int fd, bool is_direct);
/* Another descriptor of the same file, for direct reads; or -1. */
int hc_reopen_direct(int fd);

/* Reserves disk space where that is cheap; a file system that cannot is no error. */
int hc_reserve_space(int fd, uint64_t size);
/* Starts writing a range to disk without waiting, so that a later hc_sync has less to do. */
void hc_start_writeback(int fd, uint64_t offset, uint64_t size);
int hc_sync(int fd);
/* Whether an errno says that the file system has no such operation. */
bool hc_is_unsupported(int failure);
/* A file system that has no such thing as syncing a folder is no error. */
int hc_sync_folder(int fd);
/* Renames within a folder; EEXIST if `to` exists. */
int hc_rename_no_replace(int folder, const char *from, const char *to);
/* Opens a folder that every process of this machine can open, for locks; -1 if it cannot. */
int hc_open_common_folder(void);
int hc_close_on_exec(int fd);
/* Takes lock `number` of an open folder, which lasts until that descriptor is closed. Others on this machine
 * see it; other machines may not. */
int hc_lock_in_folder(int folder, uint64_t number);
/* 0 if no other descriptor has that lock, and EWOULDBLOCK if one has. Any other errno means that locks do not
 * work here. */
int hc_test_lock_in_folder(int folder, uint64_t number);
/* Asks for large pages, where there are any, for a big buffer that is about to be filled. */
void hc_prefer_huge_pages(void *buffer, size_t size);
/* A buffer that begins at a large page, for direct I/O: a disk takes those in far fewer segments. NULL if
 * memory ran out. */
void *hc_pages_new(size_t size);
void hc_pages_free(void *pages, size_t size);

#endif
