#if defined(__linux__) && !defined(HC_POSIX_ONLY)
#define HC_LINUX 1
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier): the feature test macro */
#elif defined(__APPLE__)
/* Also with HC_POSIX_ONLY, since POSIX's calls alone make nothing durable there. */
#define HC_MACOS 1
#endif

#include "base/system.h"

#include "base/cgroup.h"
#include "base/hash.h"
#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#ifdef HC_LINUX
#include <linux/magic.h>
#include <sched.h>
#include <sys/vfs.h>
#endif

/* macOS refuses a read or write of more than INT_MAX bytes, where others move fewer. */
enum { MOST_BYTES_AT_ONCE = 1 << 30 };

enum { SECOND = 1000000000, HUGE_PAGE = 2 << 20 };

struct hc_label hc_errno_label(int errno_value)
{
    struct hc_label label;
#ifdef HC_MACOS
    char text[128];
    snprintf(label.text, sizeof label.text, "%s (errno %d)",
             strerror_r(errno_value, text, sizeof text) == 0 ? text : "failed", errno_value);
#else
    /* strerror_r has two signatures, and strerror need not be thread-safe. */
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    snprintf(label.text, sizeof label.text, "%s (errno %d)",
             plain ? strerror_l(errno_value, plain) : "failed", errno_value);
    if (plain)
        freelocale(plain);
#endif
    return label;
}

struct hc_processors hc_processors(void)
{
    long online = sysconf(_SC_NPROCESSORS_ONLN);
    struct hc_processors processors = {.online = online > 0 ? (unsigned)online : 1};
    processors.allowed = processors.online;
#ifdef HC_LINUX
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
        processors.allowed = (unsigned)CPU_COUNT(&allowed);
        processors.which = (uint32_t)XXH3_64bits(&allowed, sizeof allowed);
    }
    processors.online = (unsigned)hc_min(processors.online, hc_own_cpu_quota());
#endif
    processors.allowed = (unsigned)hc_min(processors.allowed, processors.online);
    return processors;
}

uint64_t hc_unique_number(void)
{
    static atomic_uint calls;
    struct timespec now = {0};
    /* Should it fail, the other ingredients remain, and files are created exclusively anyway. */
    (void)clock_gettime(CLOCK_REALTIME, &now);
    uint64_t parts[] = {(uint64_t)now.tv_sec, (uint64_t)now.tv_nsec, (uint64_t)getpid(),
                        atomic_fetch_add(&calls, 1), (uintptr_t)&now};
    return XXH3_64bits_withSeed(parts, sizeof parts, hc_host_number());
}

uint64_t hc_host_number(void)
{
    struct utsname host = {0};
    /* It fails only for a bad pointer. */
    (void)uname(&host);
    return XXH3_64bits(host.nodename, strlen(host.nodename));
}

static uint64_t nanoseconds(struct timespec time)
{
    return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

#ifdef HC_MACOS
#define st_mtim st_mtimespec
#define st_ctim st_ctimespec
#endif

uint64_t hc_modified_at(const struct stat *about)
{
    return nanoseconds(about->st_mtim);
}

uint64_t hc_changed_at(const struct stat *about)
{
    return nanoseconds(about->st_ctim);
}

/* The kernel dates files by a clock that ticks at least 100 times a second. A file system that keeps no
 * fractions may count in twos of seconds. */
bool hc_time_has_settled(uint64_t file_time)
{
    struct timespec now;
    uint64_t tick = file_time % SECOND ? SECOND / 100 : 2 * (uint64_t)SECOND;
    return clock_gettime(CLOCK_REALTIME, &now) == 0 && file_time + tick < nanoseconds(now);
}

static atomic_bool threads_are_forbidden;

void hc_forbid_threads(void)
{
    threads_are_forbidden = true;
}

int hc_thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
    if (threads_are_forbidden)
        return EAGAIN;
    sigset_t blocked, before;
    sigfillset(&blocked);
    /* A fault in bound memory must still reach the host's crash handler. */
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    int failure = pthread_sigmask(SIG_BLOCK, &blocked, &before);
    if (failure)
        return failure;
    failure = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return failure;
}

int hc_open_to_read(int folder, const char *path, int *fd)
{
    const int flags = O_RDONLY | O_CLOEXEC | O_NOCTTY;
    *fd = openat(folder, path, flags | O_NONBLOCK);
    /* A FIFO opens at once for a reader that does not wait, so this answer means a lease. */
    while (*fd < 0 && (errno == EWOULDBLOCK || errno == EINTR))
        *fd = openat(folder, path, flags);
    return *fd < 0 ? errno : 0;
}

int hc_open_common_folder(void)
{
    return open("/", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

int hc_close_on_exec(int fd)
{
    return fcntl(fd, F_SETFD, FD_CLOEXEC) == 0 ? 0 : errno;
}

int hc_read_at(int fd, uint64_t offset, void *buffer, size_t size, size_t *got)
{
    for (*got = 0; *got < size;) {
        ssize_t count =
            pread(fd, (char *)buffer + *got, hc_min(size - *got, MOST_BYTES_AT_ONCE), (off_t)(offset + *got));
        if (count == 0)
            break;
        if (count > 0)
            *got += (size_t)count;
        else if (errno != EINTR)
            return errno;
    }
    return 0;
}

void *hc_map_descriptor(int fd, size_t size, bool is_writable)
{
#ifdef HC_LINUX
    const int private = MAP_PRIVATE | MAP_NORESERVE;
#else
    const int private = MAP_PRIVATE;
#endif
    return is_writable ? mmap(NULL, size, PROT_READ | PROT_WRITE, private, fd, 0)
                       : mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);
}

int hc_write_at(int fd, uint64_t offset, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = pwrite(fd, (const char *)bytes + done, hc_min(size - done, MOST_BYTES_AT_ONCE),
                               (off_t)(offset + done));
        if (count == 0)
            return EIO;
        if (count > 0)
            done += (size_t)count;
        else if (errno != EINTR)
            return errno;
    }
    return 0;
}

bool hc_is_unsupported(int failure)
{
    static const int unsupported[] = {EINVAL, ENOTSUP, EOPNOTSUPP, ENOSYS};
    for (size_t i = 0; i < HC_COUNT(unsupported); i++) {
        if (failure == unsupported[i])
            return true;
    }
    return false;
}

int hc_sync(int fd)
{
#ifdef HC_MACOS
    /* There, fsync leaves the data in the drive's cache. It must not hide a flush that was tried and failed.
     */
    int failure;
    do
        failure = fcntl(fd, F_FULLFSYNC) == -1 ? errno : 0;
    while (failure == EINTR);
    if (!hc_is_unsupported(failure) && failure != ENOTTY)
        return failure;
#endif
    while (fsync(fd) != 0) {
        if (errno != EINTR)
            return errno;
    }
    return 0;
}

int hc_sync_folder(int fd)
{
    int failure = hc_sync(fd);
    return hc_is_unsupported(failure) ? 0 : failure;
}

static int link_and_unlink(int folder, const char *from, const char *to)
{
    if (linkat(folder, from, folder, to, 0) != 0)
        return errno;
    /* The new name stands, so the old one is at worst a leftover. */
    (void)unlinkat(folder, from, 0);
    return 0;
}

int hc_rename_no_replace(int folder, const char *from, const char *to)
{
#if defined(HC_LINUX)
    int failure = renameat2(folder, from, folder, to, RENAME_NOREPLACE) == 0 ? 0 : errno;
#elif defined(HC_MACOS)
    int failure = renameatx_np(folder, from, folder, to, RENAME_EXCL) == 0 ? 0 : errno;
#else
    int failure = ENOSYS;
#endif
    return hc_is_unsupported(failure) ? link_and_unlink(folder, from, to) : failure;
}

#ifdef F_OFD_SETLK

static struct flock one_byte(short type, uint64_t number)
{
    return (struct flock){.l_type = type, .l_whence = SEEK_SET, .l_start = (off_t)(number >> 2), .l_len = 1};
}

/* A folder opens only for reading, and so takes only shared locks. */
int hc_lock_in_folder(int folder, uint64_t number)
{
    struct flock lock = one_byte(F_RDLCK, number);
    return fcntl(folder, F_OFD_SETLK, &lock) == 0 ? 0 : errno;
}

int hc_test_lock_in_folder(int folder, uint64_t number)
{
    struct flock lock = one_byte(F_WRLCK, number);
    if (fcntl(folder, F_OFD_GETLK, &lock) != 0)
        return errno;
    return lock.l_type == F_UNLCK ? 0 : EWOULDBLOCK;
}

#else

/* POSIX record locks belong to the process, so they cannot tell two writers in one process apart. */
int hc_lock_in_folder(int folder, uint64_t number)
{
    (void)folder, (void)number;
    return ENOLCK;
}

int hc_test_lock_in_folder(int folder, uint64_t number)
{
    (void)folder, (void)number;
    return ENOLCK;
}

#endif

#ifdef HC_LINUX

int hc_reserve_space(int fd, uint64_t size)
{
    if (fallocate(fd, 0, 0, (off_t)size) == 0)
        return 0;
    return errno == ENOSPC || errno == EDQUOT || errno == EFBIG ? errno : 0;
}

void hc_start_writeback(int fd, uint64_t offset, uint64_t size)
{
    /* A failure is reported by the fsync that follows. */
    (void)sync_file_range(fd, (off_t)offset, (off_t)size, SYNC_FILE_RANGE_WRITE);
}

void hc_prefer_huge_pages(void *buffer, size_t size)
{
    size_t skipped = hc_round_up((uintptr_t)buffer, HUGE_PAGE) - (uintptr_t)buffer;
    if (size >= skipped + HUGE_PAGE)
        (void)madvise((char *)buffer + skipped, (size - skipped) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
}

/* malloc may give memory that has small pages already. */
void *hc_pages_new(size_t size)
{
    size = hc_round_up(size, HUGE_PAGE);
    char *mapped = mmap(NULL, size + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED)
        return NULL;
    size_t skipped = hc_round_up((uintptr_t)mapped, HUGE_PAGE) - (uintptr_t)mapped;
    if (skipped)
        munmap(mapped, skipped);
    munmap(mapped + skipped + size, HUGE_PAGE - skipped);
    hc_prefer_huge_pages(mapped + skipped, size);
    return mapped + skipped;
}

void hc_pages_free(void *pages, size_t size)
{
    munmap(pages, hc_round_up(size, HUGE_PAGE));
}

/* On a network file system the cache is what hides the server's latency, and on tmpfs it is the file. */
bool hc_suits_direct_io(int fd)
{
    static const uint32_t local[] = {EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC, F2FS_SUPER_MAGIC,
                                     OVERLAYFS_SUPER_MAGIC};
    struct statfs about;
    bool is_known = fstatfs(fd, &about) == 0;
    for (size_t i = 0; is_known && i < HC_COUNT(local); i++) {
        if ((uint32_t)about.f_type == local[i])
            return true;
    }
    return false;
}

/* For a file that is another user's, Linux says that every page is cached. */
bool hc_is_cached(int fd, uint64_t offset)
{
    uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE);
    unsigned char state = 1;
    void *mapping = mmap(NULL, 1, PROT_READ, MAP_SHARED, fd, (off_t)(offset / page * page));
    if (mapping == MAP_FAILED)
        return true;
    bool is_cached = mincore(mapping, 1, &state) != 0 || state & 1;
    munmap(mapping, 1);
    return is_cached;
}

int hc_set_direct(int fd, bool is_direct)
{
    return fcntl(fd, F_SETFL, is_direct ? O_DIRECT : 0) == 0 ? 0 : errno;
}

int hc_reopen_direct(int fd)
{
    char path[48];
    snprintf(path, sizeof path, "/proc/thread-self/fd/%d", fd);
    return open(path, O_RDONLY | O_DIRECT | O_CLOEXEC);
}

#else

/* posix_fallocate may write every block, which costs more than it saves. */
int hc_reserve_space(int fd, uint64_t size)
{
    (void)fd, (void)size;
    return 0;
}

void hc_start_writeback(int fd, uint64_t offset, uint64_t size)
{
    (void)fd, (void)offset, (void)size;
}

void hc_prefer_huge_pages(void *buffer, size_t size)
{
    (void)buffer, (void)size;
}

void *hc_pages_new(size_t size)
{
    return hc_aligned(size);
}

void hc_pages_free(void *pages, size_t size)
{
    (void)size;
    free(pages);
}

bool hc_suits_direct_io(int fd)
{
    (void)fd;
    return false;
}

bool hc_is_cached(int fd, uint64_t offset)
{
    (void)fd, (void)offset;
    return true;
}

int hc_set_direct(int fd, bool is_direct)
{
    (void)fd, (void)is_direct;
    return ENOTSUP;
}

int hc_reopen_direct(int fd)
{
    (void)fd;
    return -1;
}

#endif
